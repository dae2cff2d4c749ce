/* The kernels' declarations, and what those other than convolutions share. */
#ifndef FSL_BACKEND_CPU_SIMD_LAYERS_H
#define FSL_BACKEND_CPU_SIMD_LAYERS_H

#include "backend/cpu/simd/channels.h"
#include "backend/cpu/threads.h"

#define FSL_KERNEL(name, args_type)                                                                          \
    bool simd_##name(fsl_backend *be, const args_type *args, fsl_error *err) SIMD_SYMBOL(name);
#include "backend/kernels.def"

fsl_call_cost attention_cost(const fsl_attention_problem *p, int threads, bool has_tiles)
    SIMD_SYMBOL(attention_cost);

/* The images from one pixel on. An absent operand stays absent. */
INLINE fsl_images from_pixel(fsl_images images, int64_t image, int64_t pixel, int channels)
{
    return images.data ? fsl_images_from(images, image * images.stride + pixel * channels) : images;
}

INLINE fsl_images run_start(fsl_images images, fsl_pixel_run run, int channels)
{
    return from_pixel(images, run.image, run.first, channels);
}

/* The windows, of `limit` down or across, that touch `count` rows or columns from `first`. */
INLINE fsl_range windows_over(const fsl_window *w, int first, int count, int limit)
{
    int start = FSL_MAX(first + w->padding - w->kernel + w->stride, 0) / w->stride;
    return (fsl_range){start, FSL_MIN((first + count - 1 + w->padding) / w->stride + 1, limit) - start};
}

/* Defines `name` for fsl_parallel_pixels. It calls name##_as(args, run, precision) with the precision of
 * `operand` as a constant. */
#define FOR_EACH_PRECISION(name, args_type, operand)                                                         \
    static void name(const void *context, fsl_pixel_run run)                                                 \
    {                                                                                                        \
        const args_type args = *(const args_type *)context;                                                  \
        if (args.operand.precision == FSL_FLOAT32)                                                           \
            name##_as(&args, run, FSL_FLOAT32);                                                              \
        else                                                                                                 \
            name##_as(&args, run, FSL_BFLOAT16);                                                             \
    }

#endif
