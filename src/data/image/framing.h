/* How large an image is scaled, and which part is kept. The rounding is torchvision's. */
#ifndef FSL_DATA_IMAGE_FRAMING_H
#define FSL_DATA_IMAGE_FRAMING_H

#include "data/image/resample.h"
#include "data/transform.h"

int64_t fsl_side_with_margin(int size, double margin);

/* Resize and then CenterCrop, which pads where the image is the smaller. */
fsl_framing fsl_framing_fit(fsl_picture_shape source, fsl_picture_shape target, fsl_fit_mode fit,
                            double margin);

/* The whole image, scaled down if need be to at most `pixels`. */
fsl_framing fsl_framing_reduce(fsl_picture_shape source, size_t pixels);

#endif
