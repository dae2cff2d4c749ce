/* Reads PNG, JPEG, BMP and TIFF, whatever the file's name, and hands on one row at a time, so that a large
 * photo needs little more memory than a small one. Rows are 8-bit grey or RGB; what is transparent lies on
 * white. Errors give the cause and the way out, and leave the path to the caller. */
#ifndef FSL_DATA_IMAGE_DECODE_H
#define FSL_DATA_IMAGE_DECODE_H

#include <stdio.h>

#include "data/image/picture.h"
#include "data/image/scratch.h"

enum {
    FSL_IMAGE_MAX_SIDE = 65500,
    FSL_IMAGE_MAX_PIXELS = 1 << 28,
    FSL_IMAGE_MAX_FILE_BYTES = 1 << 30,

    /* Progressive JPEG, interlaced PNG and TIFF's strips cannot be read by the row. A thread may hold the
     * first amount for them. Larger ones wait for a share of the second, and one beyond that goes alone. */
    FSL_DECODE_THREAD_BYTES = 1 << 20,
    FSL_DECODE_SHARED_BYTES = 16 << 20,
    FSL_DECODE_MAX_BYTES = 1 << 30,
};

/* The caller embeds this as the first member of its own state. */
typedef struct fsl_row_sink {
    bool grey; /* colour is wanted as grey */
    bool (*begin)(struct fsl_row_sink *sink, fsl_picture_shape stored, fsl_orientation orientation,
                  fsl_error *err);
    void (*row)(struct fsl_row_sink *sink, const uint8_t *pixels); /* each stored row, in order */
} fsl_row_sink;

/* Refuses all but regular files, so that a pipe cannot stall a run. */
bool fsl_image_open(FILE **out, size_t *size, const char *path, fsl_error *err);

/* With NULL for `sink` and `scratch`, only the header is checked. */
bool fsl_image_decode(FILE *file, size_t size, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err);
bool fsl_image_decode_path(const char *path, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err);

#endif
