#include "backend/cpu/simd/layers.h"
#include "backend/cpu/simd/pack.h"

static void unpack_run(const void *context, fsl_pixel_run run)
{
    const fsl_unpack_args *args = context;
    int channels = args->extent.channels;
    const uint8_t *bytes = args->pixels + ((int64_t)run.image * args->extent.pixels + run.first) * channels;
    float *out = run_start(args->out, run, channels);
    int64_t count = (int64_t)run.count * channels;
    /* The lanes' channels repeat after `channels` vectors. */
    vec scale[FSL_MAX_IMAGE_CHANNELS] = {0};
    vec shift[FSL_MAX_IMAGE_CHANNELS] = {0};
    for (int i = 0; i < channels * LANES; i++) {
        scale[i / LANES][i % LANES] = args->scale[i % channels];
        shift[i / LANES][i % LANES] = args->shift[i % channels];
    }
    int phase = 0;
    for (int64_t i = 0; i < count; i += LANES) {
        uint8_t __attribute__((vector_size(LANES))) narrow = {0};
        if (count - i >= LANES)
            memcpy(&narrow, bytes + i, LANES);
        else
            memcpy(&narrow, bytes + i, (size_t)(count - i));
        vec x = __builtin_convertvector(__builtin_convertvector(narrow, vec_mask), vec);
        vec_store_some(out + i, vec_fma(x, scale[phase], shift[phase]), count - i);
        phase = phase + 1 < channels ? phase + 1 : 0;
    }
}

bool simd_unpack(fsl_backend *be, const fsl_unpack_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, unpack_run, args);
    return true;
}

static void copy_run(const void *context, fsl_pixel_run run)
{
    const fsl_unary_args *args = context;
    int channels = args->extent.channels;
    memcpy(fsl_pixel_at(args->out, run.image, run.first, channels),
           fsl_pixel_at(args->in, run.image, run.first, channels), sizeof(float) * run.count * channels);
}

bool simd_copy(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, copy_run, args);
    return true;
}

static void transpose_run(const void *context, fsl_pixel_run run)
{
    const fsl_unary_args *args = context;
    int channels = args->extent.channels;
    transpose_matrix(fsl_pixel_at(args->out, run.image, run.first, 1), args->extent.pixels,
                     run_start(args->in, run, channels), channels, run.count, channels);
}

bool simd_transpose(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, transpose_run, args);
    return true;
}

static void activation_grad_run(const void *context, fsl_pixel_run run)
{
    const fsl_activation_grad_args *args = context;
    int channels = args->extent.channels;
    const float *grad = run_start(args->grad, run, channels);
    const float *other = run_start(args->other_grad, run, channels);
    const float *y = run_start(args->y, run, channels);
    float *out = run_start(args->out, run, channels);
    vec slope = vec_all(args->slope);
    int64_t count = (int64_t)run.count * channels;
    for (int64_t i = 0; i < count; i += LANES) {
        vec sum = vec_load_some(grad + i, count - i);
        if (other) sum += vec_load_some(other + i, count - i);
        vec_store_some(out + i, vec_gate(vec_load_some(y + i, count - i), sum, slope), count - i);
    }
}

bool simd_activation_grad(fsl_backend *be, const fsl_activation_grad_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, activation_grad_run, args);
    return true;
}
