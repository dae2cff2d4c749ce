/* The two ways to a TIFF's pixels, for tiff.c. */
#ifndef FSL_DATA_IMAGE_TIFF_PIXELS_H
#define FSL_DATA_IMAGE_TIFF_PIXELS_H

#include <tiffio.h>

#include "data/image/decoding.h"

/* `cause` is libtiff's latest error. */
typedef struct {
    fsl_decoding *decoding;
    TIFF *tiff;
    fsl_image_header header; /* with its size and orientation */
    const char *cause;
} fsl_tiff;

static inline bool fsl_tiff_is_lab(uint16_t photometric)
{
    return photometric == PHOTOMETRIC_CIELAB || photometric == PHOTOMETRIC_ICCLAB;
}

/* Grey, RGB, palette, CMYK and L*a*b* samples, which we convert ourselves: libtiff's converter knows few
 * types, takes any further band for alpha, misplaces the edges of tiles, and shows L*a*b* on a display of its
 * own. */
bool fsl_tiff_read_samples(fsl_tiff *image, uint16_t photometric);

/* Other colour spaces, such as YCbCr, through that converter. */
bool fsl_tiff_read_converted(fsl_tiff *image);

#endif
