/* The kernels other than convolutions. */
#ifndef FSL_BACKEND_CPU_SIMD_LAYERS_H
#define FSL_BACKEND_CPU_SIMD_LAYERS_H

#include "backend/cpu/simd/channels.h"
#include "backend/cpu/threads.h"

#define SIMD_KERNEL(name, args_type)                                                                         \
    bool simd_##name(fsl_backend *be, const args_type *args, fsl_error *err) SIMD_SYMBOL(name)

SIMD_KERNEL(unpack, fsl_unpack_args);
SIMD_KERNEL(copy, fsl_unary_args);
SIMD_KERNEL(transpose, fsl_unary_args);
SIMD_KERNEL(normalize, fsl_normalize_args);
SIMD_KERNEL(activation_grad, fsl_activation_grad_args);
SIMD_KERNEL(add_moments, fsl_moments_args);
SIMD_KERNEL(add_norm_sums, fsl_norm_grad_args);
SIMD_KERNEL(norm_grad, fsl_norm_grad_args);
SIMD_KERNEL(max_pool, fsl_pool_args);
SIMD_KERNEL(max_pool_grad, fsl_pool_args);
SIMD_KERNEL(average_pool, fsl_unary_args);
SIMD_KERNEL(average_pool_grad, fsl_unary_args);
SIMD_KERNEL(matmul, fsl_matmul_args);
SIMD_KERNEL(fold_gradient, fsl_optimizer_args);
SIMD_KERNEL(update_weights, fsl_optimizer_args);

/* Where a run starts, or NULL if the operand is absent. */
INLINE float *run_start(fsl_images images, fsl_pixel_run run, int channels)
{
    return images.data ? fsl_pixel_at(images, run.image, run.first, channels) : NULL;
}

#endif
