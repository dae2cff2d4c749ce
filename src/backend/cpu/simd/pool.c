#include "backend/cpu/simd/layers.h"

#define UNROLLED_A_LITTLE _Pragma("GCC unroll 3")

enum { PREFETCH_FLOATS = 1024 };

/* The part of a window that is not padding. */
typedef struct {
    int top, left, rows, columns;
} box;

INLINE box window_box(const fsl_window *w, int row, int column)
{
    int top = row * w->stride - w->padding;
    int left = column * w->stride - w->padding;
    box window = {FSL_MAX(top, 0), FSL_MAX(left, 0), 0, 0};
    window.rows = FSL_MIN(top + w->kernel, w->in_height) - window.top;
    window.columns = FSL_MIN(left + w->kernel, w->in_width) - window.left;
    return window;
}

INLINE int64_t input_offset(const fsl_window *w, int row, int column)
{
    return ((int64_t)row * w->in_width + column) * w->in_channels;
}

/* `x` is at the window's corner, and has `count` channels left. */
INLINE vec window_max(const fsl_window *w, box window, const float *x, int count)
{
    vec best = vec_load_some(x, count);
    UNROLLED_A_LITTLE
    for (int row = 0; row < window.rows; row++) {
        prefetch_past(x + input_offset(w, row, 0), PREFETCH_FLOATS);
        UNROLLED_A_LITTLE
        for (int column = 0; column < window.columns; column++)
            if (row || column) best = vec_max(best, vec_load_some(x + input_offset(w, row, column), count));
    }
    return best;
}

INLINE bool is_square(box window, int side)
{
    return window.rows == side && window.columns == side;
}

/* With a constant side, the loops over the window unroll. */
INLINE box as_square(box window, int side)
{
    return (box){window.top, window.left, side, side};
}

INLINE void pool_window(const fsl_window *w, box window, const float *image, float *out)
{
    const float *x = image + input_offset(w, window.top, window.left);
    for (int c = 0; c < w->out_channels; c += LANES)
        vec_store_some(out + c, window_max(w, window, x + c, w->out_channels - c), w->out_channels - c);
}

/* A pool's rows are dealt out as if each were one wide pixel. */
static void max_pool_rows(const void *context, fsl_pixel_run rows)
{
    const fsl_pool_args *args = context;
    const fsl_window w = args->window;
    const float *x = fsl_pixel_at(args->x, rows.image, 0, 0);
    float *out = fsl_pixel_at(args->out, rows.image, rows.first, w.out_width * w.out_channels);
    for (int row = rows.first; row < rows.first + rows.count; row++)
        for (int column = 0; column < w.out_width; column++, out += w.out_channels) {
            box window = window_box(&w, row, column);
            if (is_square(window, 3))
                pool_window(&w, as_square(window, 3), x, out);
            else if (is_square(window, 2))
                pool_window(&w, as_square(window, 2), x, out);
            else
                pool_window(&w, window, x, out);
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

/* One image, of which a worker owns some rows. */
typedef struct {
    const float *x;
    float *out;
    int first_row, end_row;
} band;

/* Adds `grads` at the window's first largest value, if that lies in the band. */
INLINE void route_grads(const fsl_window *w, box window, band own, const float *grads)
{
    int64_t corner = input_offset(w, window.top, window.left);
    for (int c = 0; c < w->out_channels; c += LANES) {
        int count = w->out_channels - c;
        vec grad = vec_load_some(grads + c, count);
        vec best = window_max(w, window, own.x + corner + c, count);
        UNROLLED_A_LITTLE
        for (int row = 0; row < window.rows; row++) {
            bool owned = window.top + row >= own.first_row && window.top + row < own.end_row;
            UNROLLED_A_LITTLE
            for (int column = 0; column < window.columns; column++) {
                int64_t at = corner + c + input_offset(w, row, column);
                vec_mask loses = vec_load_some(own.x + at, count) < best;
                if (owned) {
                    vec sum = vec_load_some(own.out + at, count);
                    vec_store_some(own.out + at, vec_select(loses, sum, sum + grad), count);
                }
                grad = vec_select(loses, grad, vec_all(0));
            }
        }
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
    band own = {fsl_pixel_at(args->x, rows.image, 0, 0), fsl_pixel_at(args->out, rows.image, 0, 0),
                rows.first, rows.first + rows.count};
    int zeroed = own.first_row;
    for (int row = 0; row < w.out_height; row++) {
        box first = window_box(&w, row, 0);
        if (first.top + first.rows <= own.first_row || first.top >= own.end_row) continue;
        zero_rows(&w, own.out, &zeroed, FSL_MIN(first.top + first.rows, own.end_row));
        const float *grads = fsl_pixel_at(args->grad, rows.image, (int64_t)row * w.out_width, w.out_channels);
        for (int column = 0; column < w.out_width; column++, grads += w.out_channels) {
            box window = window_box(&w, row, column);
            if (is_square(window, 3))
                route_grads(&w, as_square(window, 3), own, grads);
            else if (is_square(window, 2))
                route_grads(&w, as_square(window, 2), own, grads);
            else
                route_grads(&w, window, own, grads);
        }
    }
    zero_rows(&w, own.out, &zeroed, own.end_row);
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
