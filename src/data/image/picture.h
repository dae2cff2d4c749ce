/* Images in memory. */
#ifndef FSL_DATA_IMAGE_PICTURE_H
#define FSL_DATA_IMAGE_PICTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int height, width, channels; /* 1 or 3 channels */
} fsl_picture_shape;

typedef struct {
    fsl_picture_shape shape;
    uint8_t *pixels; /* [height][width][channels] */
} fsl_picture;

typedef struct {
    int top, left, height, width;
} fsl_pixel_box;

/* How stored pixels are set upright: first the reversals, then rows and columns change places. */
typedef struct {
    bool reverse_rows, reverse_columns, transpose;
} fsl_orientation;

/* The stored values that become 0 and 255, in an image of more than 8 bits. Zeroed for none. */
typedef struct {
    double low, high;
} fsl_value_range;

static inline bool fsl_value_range_is_set(fsl_value_range range)
{
    return range.low < range.high;
}

static inline size_t fsl_picture_bytes(fsl_picture_shape shape)
{
    return (size_t)shape.height * shape.width * shape.channels;
}

static inline fsl_picture_shape fsl_picture_upright(fsl_picture_shape shape, fsl_orientation orientation)
{
    return orientation.transpose ? (fsl_picture_shape){shape.width, shape.height, shape.channels} : shape;
}

/* ITU-R 601's shares of 65,536. */
enum { FSL_LUMA_RED = 19595, FSL_LUMA_GREEN = 38470, FSL_LUMA_BLUE = 7471 };

/* Rounded as Pillow's mode "L" rounds it. */
static inline uint8_t fsl_luma(const uint8_t *rgb)
{
    return (uint8_t)((rgb[0] * FSL_LUMA_RED + rgb[1] * FSL_LUMA_GREEN + rgb[2] * FSL_LUMA_BLUE + 0x8000) >>
                     16);
}

#endif
