/* CIE L*a*b* under D50 as sRGB. */
#ifndef FSL_DATA_IMAGE_LAB_H
#define FSL_DATA_IMAGE_LAB_H

#include <stdint.h>

/* In place. L* runs from 0 to 255, and a* and b* are neutral at 128. */
void fsl_lab_to_rgb(uint8_t pixel[3]);

#endif
