#include "backend/cpu/simd/layers.h"

/* The part of a window that is not padding: rows and columns from the first up to the end. */
typedef struct {
    int top, bottom, left, right;
} box;

INLINE box window_box(const fsl_window *w, int row, int column)
{
    int top = row * w->stride - w->padding;
    int left = column * w->stride - w->padding;
    return (box){FSL_MAX(top, 0), FSL_MIN(top + w->kernel, w->in_height), FSL_MAX(left, 0),
                 FSL_MIN(left + w->kernel, w->in_width)};
}

INLINE int64_t input_offset(const fsl_window *w, int row, int column)
{
    return ((int64_t)row * w->in_width + column) * w->in_channels;
}

/* `x` is an image, from the first of `count` channels. A NaN stays once it is there. */
INLINE vec window_max(const fsl_window *w, box window, const float *x, int count)
{
    vec best = vec_all(-__builtin_inff());
    for (int row = window.top; row < window.bottom; row++)
        for (int column = window.left; column < window.right; column++) {
            vec v = vec_load_some(x + input_offset(w, row, column), count);
            best = vec_select((v > best) | vec_is_nan(v), v, best);
        }
    return best;
}

/* A pool's rows are dealt out as if each were one wide pixel. */
static void max_pool_rows(const void *context, fsl_pixel_run rows)
{
    const fsl_pool_args *args = context;
    const fsl_window w = args->window;
    const float *x = fsl_pixel_at(args->x, rows.image, 0, 0);
    float *out = run_start(args->out, rows, w.out_width * w.out_channels);
    for (int row = rows.first; row < rows.first + rows.count; row++)
        for (int column = 0; column < w.out_width; column++, out += w.out_channels) {
            box window = window_box(&w, row, column);
            for (int c = 0; c < w.out_channels; c += LANES)
                vec_store_some(out + c, window_max(&w, window, x + c, w.out_channels - c),
                               w.out_channels - c);
        }
}

bool simd_max_pool(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)err;
    const fsl_window *w = &args->window;
    fsl_parallel_pixels(be, (fsl_extent){args->images, w->out_height, w->in_width * w->in_channels},
                        max_pool_rows, args);
    return true;
}

/* Adds `grad` at the window's first largest value, if that lies in `rows`. */
INLINE void route_grad(const fsl_window *w, box window, fsl_pixel_run rows, const float *x, vec grad,
                       float *out, int count)
{
    vec best = window_max(w, window, x, count);
    for (int row = window.top; row < FSL_MIN(window.bottom, rows.first + rows.count); row++)
        for (int column = window.left; column < window.right; column++) {
            int64_t at = input_offset(w, row, column);
            vec v = vec_load_some(x + at, count);
            vec_mask wins = (v == best) | vec_is_nan(v);
            if (row >= rows.first)
                vec_store_some(out + at, vec_load_some(out + at, count) + vec_select(wins, grad, vec_all(0)),
                               count);
            grad = vec_select(wins, vec_all(0), grad);
        }
}

static void zero_rows(const fsl_window *w, float *image, int *next, int end)
{
    if (end <= *next) return;
    memset(image + input_offset(w, *next, 0), 0, sizeof(float) * input_offset(w, end - *next, 0));
    *next = end;
}

/* Each worker owns rows of the input, and visits every window that touches them. */
static void max_pool_grad_rows(const void *context, fsl_pixel_run rows)
{
    const fsl_pool_args *args = context;
    const fsl_window w = args->window;
    const float *x = fsl_pixel_at(args->x, rows.image, 0, 0);
    float *out = fsl_pixel_at(args->out, rows.image, 0, 0);
    int end = rows.first + rows.count;
    int zeroed = rows.first;
    for (int row = 0; row < w.out_height; row++) {
        box band = window_box(&w, row, 0);
        if (band.bottom <= rows.first || band.top >= end) continue;
        zero_rows(&w, out, &zeroed, FSL_MIN(band.bottom, end));
        const float *grad = fsl_pixel_at(args->grad, rows.image, (int64_t)row * w.out_width, w.out_channels);
        for (int column = 0; column < w.out_width; column++, grad += w.out_channels)
            for (int c = 0; c < w.out_channels; c += LANES)
                route_grad(&w, window_box(&w, row, column), rows, x + c,
                           vec_load_some(grad + c, w.out_channels - c), out + c, w.out_channels - c);
    }
    zero_rows(&w, out, &zeroed, end);
}

bool simd_max_pool_grad(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)err;
    const fsl_window *w = &args->window;
    fsl_parallel_pixels(be, (fsl_extent){args->images, w->in_height, w->in_width * w->in_channels},
                        max_pool_grad_rows, args);
    return true;
}

/* What is dealt out here is an image's vectors of channels. */
static void average_vectors(const void *context, fsl_pixel_run vectors)
{
    const fsl_unary_args *args = context;
    fsl_extent extent = args->extent;
    for (int c = vectors.first * LANES; c < (vectors.first + vectors.count) * LANES; c += LANES) {
        vec_wide sum = {0};
        for (int pixel = 0; pixel < extent.pixels; pixel++) {
            vec x = vec_load_some(fsl_pixel_at(args->in, vectors.image, pixel, extent.channels) + c,
                                  extent.channels - c);
            sum += __builtin_convertvector(x, vec_wide);
        }
        vec mean = __builtin_convertvector(sum / (double)extent.pixels, vec);
        vec_store_some(fsl_pixel_at(args->out, vectors.image, c, 1), mean, extent.channels - c);
    }
}

bool simd_average_pool(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_extent extent = args->extent;
    fsl_parallel_pixels(
        be, (fsl_extent){extent.images, FSL_CEIL_DIV(extent.channels, LANES), extent.pixels * LANES},
        average_vectors, args);
    return true;
}

static void average_grad_run(const void *context, fsl_pixel_run run)
{
    const fsl_unary_args *args = context;
    int channels = args->extent.channels;
    const float *in = fsl_pixel_at(args->in, run.image, 0, 0);
    float *out = fsl_pixel_at(args->out, run.image, run.first, channels);
    for (int c = 0; c < channels; c += LANES)
        vec_store_some(out + c, vec_load_some(in + c, channels - c) / (float)args->extent.pixels,
                       channels - c);
    for (int64_t pixel = 1; pixel < run.count; pixel++)
        memcpy(out + pixel * channels, out, sizeof(float) * channels);
}

bool simd_average_pool_grad(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, average_grad_run, args);
    return true;
}
