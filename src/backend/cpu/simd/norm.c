/* BatchNorm's sums and gradient. */
#include "backend/cpu/simd/layers.h"

/* Sums stay in registers, as floats, down this many pixels of one vector of channels. That order defeats
 * the processor's prefetcher, so each block asks for the next. */
enum { BLOCK = 32 };

INLINE vec load_and_look_ahead(const float *from, int64_t count, int channels)
{
    prefetch_past(from, (ptrdiff_t)BLOCK * channels);
    return vec_load_some(from, count);
}

static void moments_run(const void *context, fsl_pixel_run run)
{
    const fsl_moments_args *args = context;
    int channels = args->extent.channels;
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, channels, run.worker);
    const float *x = run_start(args->x, run, channels);
    for (int64_t first = 0; first < run.count; first += BLOCK)
        for (int c = 0; c < channels; c += LANES) {
            lane_moments moments = {0};
            for (int64_t pixel = first; pixel < FSL_MIN(first + BLOCK, run.count); pixel++)
                lane_moments_add(&moments,
                                 load_and_look_ahead(x + pixel * channels + c, channels - c, channels));
            lane_moments_flush(&moments, sums, c);
        }
}

bool simd_add_moments(fsl_backend *be, const fsl_moments_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, moments_run, args);
    return true;
}

INLINE vec coefficient(const fsl_norm_grad_args *args, int row, int c)
{
    int channels = args->extent.channels;
    return args->coefficients
               ? vec_load_some(args->coefficients + (ptrdiff_t)row * channels + c, channels - c)
               : vec_all(0);
}

/* The forward map, which gives the activation's mask. */
INLINE lane_map forward_map(const fsl_norm_grad_args *args, int c)
{
    return (lane_map){coefficient(args, FSL_NORM_SCALE, c), coefficient(args, FSL_NORM_SHIFT, c),
                      vec_all(args->masked ? args->slope : 1)};
}

INLINE vec masked_grad(const lane_map *map, vec x, vec grad)
{
    return vec_gate(vec_fma(x, map->scale, map->shift), grad, map->slope);
}

static void norm_sums_run(const void *context, fsl_pixel_run run)
{
    const fsl_norm_grad_args *args = context;
    int channels = args->extent.channels;
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, channels, run.worker);
    const float *grads = run_start(args->grad, run, channels);
    const float *xs = run_start(args->x, run, channels);
    for (int64_t first = 0; first < run.count; first += BLOCK)
        for (int c = 0; c < channels; c += LANES) {
            lane_map map = forward_map(args, c);
            vec mean = coefficient(args, FSL_NORM_MEAN, c);
            vec sum = vec_all(0);
            vec weighted = vec_all(0);
            for (int64_t pixel = first; pixel < FSL_MIN(first + BLOCK, run.count); pixel++) {
                int64_t i = pixel * channels + c;
                vec x = xs ? load_and_look_ahead(xs + i, channels - c, channels) : vec_all(0);
                vec grad = masked_grad(&map, x, load_and_look_ahead(grads + i, channels - c, channels));
                sum += grad;
                weighted = vec_fma(grad, x - mean, weighted);
            }
            vec_wide wide = __builtin_convertvector(sum, vec_wide);
            add_wide(sums.first + c, &wide);
            wide = __builtin_convertvector(weighted * coefficient(args, FSL_NORM_INV_STD, c), vec_wide);
            add_wide(sums.second + c, &wide);
        }
}

bool simd_add_norm_sums(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, norm_sums_run, args);
    return true;
}

static void norm_grad_run(const void *context, fsl_pixel_run run)
{
    const fsl_norm_grad_args args = *(const fsl_norm_grad_args *)context;
    int channels = args.extent.channels;
    const float *grads = run_start(args.grad, run, channels);
    const float *xs = run_start(args.x, run, channels);
    float *out = run_start(args.out, run, channels);
    for (int64_t pixel = 0; pixel < run.count; pixel++)
        for (int c = 0; c < channels; c += LANES) {
            int64_t i = pixel * channels + c;
            lane_map map = forward_map(&args, c);
            vec x = vec_load_some(xs + i, channels - c);
            vec grad = masked_grad(&map, x, vec_load_some(grads + i, channels - c));
            vec xhat = (x - coefficient(&args, FSL_NORM_MEAN, c)) * coefficient(&args, FSL_NORM_INV_STD, c);
            vec centred = vec_fma(-xhat, coefficient(&args, FSL_NORM_MEAN_GRAD_XHAT, c),
                                  grad - coefficient(&args, FSL_NORM_MEAN_GRAD, c));
            vec_store_some(out + i, map.scale * centred, channels - c);
        }
}

bool simd_norm_grad(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, norm_grad_run, args);
    return true;
}
