/* Images that a caller hands over one by one: as a path, as a file's bytes, or as pixels. */
#ifndef FSL_DATA_GIVEN_H
#define FSL_DATA_GIVEN_H

#include "data/dataset.h"
#include "data/image/decoding.h"

/* One of the three pointers is set. */
struct fsl_given_image {
    const char *path;

    const void *bytes;
    size_t size;

    const uint8_t *pixels; /* the first channel of the top left one */
    size_t height, width, channels;
    ptrdiff_t row_stride, pixel_stride, channel_stride;
};

/* A set with no classes, in the order given. It borrows `images`. The `path` of an item that is no file only
 * names it, as "images[3]". The caller frees *out, on failure too. */
bool fsl_dataset_of_given(fsl_dataset **out, const fsl_given_image *images, size_t count, fsl_error *err);

/* As fsl_image_open, for a path or bytes. */
bool fsl_given_open(FILE **out, size_t *size, const fsl_given_image *image, fsl_error *err);

/* As fsl_image_decode_path, which `name` is for. */
bool fsl_given_decode(const fsl_given_image *image, const char *name, fsl_row_sink *sink,
                      fsl_scratch *scratch, fsl_error *err);

#endif
