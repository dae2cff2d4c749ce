/* Image formats by their first bytes, and what their decoders share. */
#ifndef FSL_DATA_IMAGE_FORMATS_H
#define FSL_DATA_IMAGE_FORMATS_H

#include "data/image/decode.h"

enum { FSL_SIGNATURE_BYTES = 32 };

typedef struct {
    FILE *file; /* at its start */
    size_t file_size;
    const char *format;
    fsl_row_sink *sink; /* NULL when only the header is checked */
    fsl_scratch *scratch;
    fsl_error *err;
    int width, samples;
    size_t shared_bytes;
} fsl_decoding;

typedef struct {
    const char *name;
    bool (*decode)(fsl_decoding *decoding); /* NULL for a format that we know and cannot read */
} fsl_image_format;

/* `start` holds a file's first FSL_SIGNATURE_BYTES, padded with zeros. The name is NULL if it is no image. */
fsl_image_format fsl_image_format_of(const uint8_t *start);

/* Whether the extension is one that images have. */
bool fsl_image_named(const char *path);

typedef struct {
    uint64_t height, width;
    int samples; /* to a pixel: grey, grey and alpha, RGB or RGBA */
    fsl_orientation orientation;
    size_t held_bytes; /* what the decoder must hold at once, if that is more than a few rows */
} fsl_image_header;

/* A decoder calls this once it has read the header, and stops after it if there is no sink. */
bool fsl_decoding_begin(fsl_decoding *decoding, const fsl_image_header *header);

/* Hands on the next row, and may overwrite it. */
void fsl_decoding_row(fsl_decoding *decoding, uint8_t *row);

/* Both record an error and are false. `kind` completes "it is ...": "a 12-bit JPEG". */
bool fsl_decoding_damaged(fsl_decoding *decoding, const char *cause);
bool fsl_decoding_unsupported(fsl_decoding *decoding, const char *kind);

bool fsl_decode_bmp(fsl_decoding *decoding);
bool fsl_decode_jpeg(fsl_decoding *decoding);
bool fsl_decode_png(fsl_decoding *decoding);
bool fsl_decode_tiff(fsl_decoding *decoding);

#endif
