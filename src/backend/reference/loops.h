/* The reference's kernels. The CPU back end borrows the few that have too little work to vectorise. */
#ifndef FSL_BACKEND_REFERENCE_LOOPS_H
#define FSL_BACKEND_REFERENCE_LOOPS_H

#include <math.h>

#include "backend/host.h"

#define FSL_KERNEL(name, args_type)                                                                          \
    bool fsl_reference_##name(fsl_backend *be, const args_type *args, fsl_error *err);
#include "backend/kernels.def"

size_t fsl_reference_attention_bytes(const fsl_attention_problem *problem);

/* Element `i` of one image. */
static inline float fsl_element(fsl_images images, int image, int64_t i)
{
    int64_t at = image * images.stride + i;
    if (images.precision == FSL_FLOAT32) return ((const float *)images.data)[at];
    return fsl_precision_load(images.precision, images.data, at);
}

static inline void fsl_set_element(fsl_images images, int image, int64_t i, float value)
{
    fsl_precision_store(images.precision, images.data, image * images.stride + i, value);
}

float fsl_reference_activate(fsl_activation activation, float slope, float v);
double fsl_reference_derivative(fsl_activation activation, float slope, float v);

/* Adds element `i` of one image of `residual`, if there is one. */
static inline float fsl_reference_map(const fsl_channel_map *map, int channel, float x, fsl_images residual,
                                      int image, int64_t i)
{
    if (map->scale || map->shift)
        x = fmaf(x, map->scale ? map->scale[channel] : 1, map->shift ? map->shift[channel] : 0);
    if (residual.data) x += fsl_element(residual, image, i);
    return map->activation == FSL_IDENTITY ? x : fsl_reference_activate(map->activation, map->slope, x);
}

/* Runs its statement for each image `n` and each element `i` of that image. */
// NOLINTBEGIN(bugprone-macro-parentheses): they are names to declare
#define FSL_EACH_ELEMENT(extent, n, i)                                                                       \
    for (int n = 0; (n) < (extent).images; (n)++)                                                            \
        for (int64_t i = 0; (i) < (int64_t)(extent).pixels * (extent).channels; (i)++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
