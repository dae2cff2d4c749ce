/* The one thing that we need of EXIF: which way up a photo is. */
#ifndef FSL_DATA_IMAGE_EXIF_H
#define FSL_DATA_IMAGE_EXIF_H

#include "data/image/picture.h"

/* EXIF's and TIFF's codes 1 to 8. Any other leaves the image as it is stored. */
fsl_orientation fsl_orientation_of_code(unsigned code);

/* `bytes` start at the TIFF header. Broken metadata is no reason to refuse a photo: it counts as upright. */
fsl_orientation fsl_exif_orientation(const uint8_t *bytes, size_t size);

#endif
