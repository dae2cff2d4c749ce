/* Reads an image, whatever its file's name, and hands on one row at a time, so that a large photo needs
 * little more memory than a small one. Rows are 8-bit grey or RGB; what is transparent lies on white. Errors
 * give the cause and the way out, and leave the path to the caller. */
#ifndef FSL_DATA_IMAGE_DECODE_H
#define FSL_DATA_IMAGE_DECODE_H

#include "data/image/decoding.h"

/* For messages. */
#define FSL_IMAGE_FORMATS "PNG, JPEG, BMP, TIFF, WebP, GIF, HEIC or AVIF"

#define FSL_LOST_PIXELS                                                                                      \
    "this JPEG has lost some pixels, and is used with them filled in, as Pillow would use it"

/* Refuses all but regular files, so that a pipe cannot stall a run. */
bool fsl_image_open(FILE **out, size_t *size, const char *path, fsl_error *err);

/* Checks the header alone. */
bool fsl_image_inspect(fsl_image_header *out, FILE *file, size_t size, fsl_error *err);

bool fsl_image_decode(FILE *file, size_t size, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err);

/* With NULL for `sink` and `scratch`, only the header is checked. A file whose lost pixels were filled in
 * gets a warning, once for the whole process. */
bool fsl_image_decode_path(const char *path, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err);

/* Decodes a whole file, only to learn about it. */
bool fsl_image_examine(fsl_image_findings *out, const char *path, fsl_value_range range, fsl_error *err);

#endif
