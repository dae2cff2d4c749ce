#include <assert.h>

#include "backend/cpu/simd/layers.h"

#define UNROLLED_A_LITTLE _Pragma("GCC unroll 3")

enum { ELEMENTS_AHEAD = 1024 };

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

/* What x is multiplied by before it is compared. */
INLINE vec signs_of(const float *gamma, int first_channel, int count)
{
    if (!gamma) return vec_all(1);
    vec scale = vec_load_some(gamma + first_channel, count);
    return __builtin_convertvector((scale < 0) - (scale > 0), vec); /* a true comparison is -1 */
}

/* The largest of x * signs. The window's corner is at element `corner` of `x`, which has `count` channels
 * left there. */
INLINE vec window_max(const fsl_window *w, box window, fsl_images x, vec signs, int64_t corner, int count)
{
    vec best = signs * load_activations(x, corner, count);
    UNROLLED_A_LITTLE
    for (int row = 0; row < window.rows; row++) {
        prefetch(address_in(x, corner + input_offset(w, row, 0) + ELEMENTS_AHEAD));
        UNROLLED_A_LITTLE
        for (int column = 0; column < window.columns; column++)
            if (row || column)
                best =
                    vec_max(best, signs * load_activations(x, corner + input_offset(w, row, column), count));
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

INLINE void pool_window(const fsl_window *w, box window, const float *gamma, fsl_images x, fsl_images out)
{
    int64_t corner = input_offset(w, window.top, window.left);
    for (int c = 0; c < w->out_channels; c += LANES) {
        int count = w->out_channels - c;
        vec signs = signs_of(gamma, c, count), best = window_max(w, window, x, signs, corner + c, count);
        /* With a sign of 0 all tie and the first wins; `best` is then 0, or a NaN that must show. */
        vec first = load_activations(x, corner + c, count) + best;
        store_activations(out, c, vec_select(signs == 0, first, best * signs), count);
    }
}

/* A pool's rows are dealt out as if each were one wide pixel. */
INLINE void max_pool_rows_as(const fsl_pool_args *args, fsl_pixel_run rows, fsl_precision precision)
{
    const fsl_window w = args->window;
    fsl_images x = from_pixel(known_as(precision, args->x), rows.image, 0, 0);
    fsl_images out = run_start(known_as(precision, args->out), rows, w.out_width * w.out_channels);
    for (int row = rows.first; row < rows.first + rows.count; row++)
        for (int column = 0; column < w.out_width; column++, out = fsl_images_from(out, w.out_channels)) {
            box window = window_box(&w, row, column);
            if (is_square(window, 3))
                pool_window(&w, as_square(window, 3), args->gamma, x, out);
            else if (is_square(window, 2))
                pool_window(&w, as_square(window, 2), args->gamma, x, out);
            else
                pool_window(&w, window, args->gamma, x, out);
        }
}

FOR_EACH_PRECISION(max_pool_rows, fsl_pool_args, x)

bool simd_max_pool(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)err;
    const fsl_window *w = &args->window;
    fsl_parallel_pixels(be, (fsl_extent){args->images, w->out_height, w->in_width * w->in_channels},
                        max_pool_rows, args);
    return true;
}

/* A part of one image's input, with float32 sums for its gradients: [row][column][channel]. */
typedef struct {
    box pixels;
    int first_channel, channels;
    float *sums;
    ptrdiff_t sums_row;
} region;

INLINE bool is_within(int position, int first, int count)
{
    return position >= first && position < first + count;
}

/* Adds `grads` at the window's first largest value, if that lies in the region. */
INLINE void route_grads(const fsl_window *w, box window, region own, const float *gamma, fsl_images x,
                        fsl_images grads)
{
    int64_t corner = input_offset(w, window.top, window.left) + own.first_channel;
    int64_t sums_corner = (window.top - own.pixels.top) * own.sums_row +
                          (int64_t)(window.left - own.pixels.left) * own.channels;
    /* A region of float32 has whole rows. */
    bool owns_all_columns = x.precision == FSL_FLOAT32;
    for (int c = 0; c < own.channels; c += LANES) {
        int count = own.channels - c;
        vec grad = load_activations(grads, own.first_channel + c, count);
        vec signs = signs_of(gamma, own.first_channel + c, count);
        vec best = window_max(w, window, x, signs, corner + c, count);
        UNROLLED_A_LITTLE
        for (int row = 0; row < window.rows; row++) {
            bool owns_row = is_within(window.top + row, own.pixels.top, own.pixels.rows);
            UNROLLED_A_LITTLE
            for (int column = 0; column < window.columns; column++) {
                vec_mask loses =
                    signs * load_activations(x, corner + c + input_offset(w, row, column), count) < best;
                if (owns_row && (owns_all_columns ||
                                 is_within(window.left + column, own.pixels.left, own.pixels.columns))) {
                    float *at = own.sums + (sums_corner + row * own.sums_row + column * own.channels + c);
                    vec sum = vec_load_some(at, count);
                    vec_store_some(at, vec_select(loses, sum, sum + grad), count);
                }
                grad = vec_select(loses, grad, vec_all(0));
            }
        }
    }
}

/* Rows are zeroed just before their first use, while they are in the cache. */
static void zero_rows(const region *own, int *next, int end)
{
    end = FSL_MIN(end, own->pixels.rows);
    if (end <= *next) return;
    memset(own->sums + *next * own->sums_row, 0, sizeof(float) * (end - *next) * own->sums_row);
    *next = end;
}

/* Turns one row's sums into results: rounds them, and takes them through BatchNorm's gradient if asked to. */
INLINE void finish_row(const fsl_pool_args *args, int image, const region *own, int row,
                       fsl_precision precision)
{
    enum { COLUMNS_AT_ONCE = 16 }; /* whose lines stay in the first cache from one vector to the next */
    const fsl_window w = args->window;
    fsl_images x = from_pixel(known_as(precision, args->x), image, 0, 0);
    fsl_images out = from_pixel(known_as(precision, args->out), image, 0, 0);
    bool normalizes = args->coefficients != NULL;
    vec slope = slope_of(args->activation, args->slope);
    for (int first = 0; first < own->pixels.columns; first += COLUMNS_AT_ONCE)
        for (int c = 0; c < own->channels; c += LANES) {
            int count = own->channels - c, channel = own->first_channel + c;
            int columns = FSL_MIN(COLUMNS_AT_ONCE, own->pixels.columns - first), step = own->channels;
            lane_norm_grad norm = lane_norm_grad_of(args->coefficients, w.in_channels, channel, count);
            const float *sum = own->sums + (row * own->sums_row + (ptrdiff_t)first * step + c);
            int64_t at = input_offset(&w, own->pixels.top + row, own->pixels.left + first) + channel;
            for (int column = 0; column < columns; column++, sum += step, at += w.in_channels) {
                vec grad = vec_load_some(sum, count);
                if (normalizes) {
                    vec input = load_activations(x, at, count);
                    grad =
                        vec_gate(vec_fma(input, norm.scale, norm.shift), as_stored(precision, grad), slope);
                    grad = lane_norm_grad_apply(&norm, grad, input);
                }
                store_activations(out, at, grad, count);
            }
        }
}

/* Rows are finished as soon as no more windows touch them, while they are in the cache. */
static void finish_rows(const fsl_pool_args *args, int image, const region *own, int *next, int end)
{
    for (; *next < FSL_MIN(end, own->pixels.rows); ++*next)
        if (args->x.precision != FSL_FLOAT32)
            finish_row(args, image, own, *next, FSL_BFLOAT16);
        else if (args->coefficients)
            finish_row(args, image, own, *next, FSL_FLOAT32);
}

INLINE void sum_region(const fsl_pool_args *args, int image, region own, fsl_precision precision)
{
    const fsl_window w = args->window;
    fsl_images x = from_pixel(known_as(precision, args->x), image, 0, 0);
    fsl_range rows = windows_over(&w, own.pixels.top, own.pixels.rows, w.out_height);
    fsl_range columns = windows_over(&w, own.pixels.left, own.pixels.columns, w.out_width);
    int zeroed = 0, finished = 0;
    for (int row = (int)rows.first; row < fsl_range_end(rows); row++) {
        int top = row * w.stride - w.padding - own.pixels.top;
        zero_rows(&own, &zeroed, top + w.kernel);
        finish_rows(args, image, &own, &finished, top);
        for (int column = (int)columns.first; column < fsl_range_end(columns); column++) {
            fsl_images grads = from_pixel(known_as(precision, args->grad), image,
                                          (int64_t)row * w.out_width + column, w.out_channels);
            box window = window_box(&w, row, column);
            if (is_square(window, 3))
                route_grads(&w, as_square(window, 3), own, args->gamma, x, grads);
            else if (is_square(window, 2))
                route_grads(&w, as_square(window, 2), own, args->gamma, x, grads);
            else
                route_grads(&w, window, own, args->gamma, x, grads);
        }
    }
    zero_rows(&own, &zeroed, own.pixels.rows);
    finish_rows(args, image, &own, &finished, own.pixels.rows);
}

/* Each worker owns rows of the input. float32 is summed where it belongs. */
static void max_pool_grad_rows(const void *context, fsl_pixel_run rows)
{
    const fsl_pool_args *args = context;
    const fsl_window *w = &args->window;
    int row_length = w->in_width * w->in_channels;
    region own = {{rows.first, 0, rows.count, w->in_width},
                  0,
                  w->in_channels,
                  run_start(args->out, rows, row_length).data,
                  row_length};
    assert(own.sums);
    sum_region(args, rows.image, own, FSL_FLOAT32);
}

/* Windows overlap, and their sum may be rounded only once. So bfloat16 is summed on the stack, a tile at a
 * time. */
static void max_pool_grad_tiles(const void *context, fsl_pixel_run rows)
{
    enum { TILE_SIDE = 16, TILE_CHANNELS = 64 };
    const fsl_pool_args *args = context;
    const fsl_window *w = &args->window;
    _Alignas(LINE_BYTES) float sums[TILE_SIDE * TILE_SIDE * TILE_CHANNELS];
    for (int top = rows.first, end = rows.first + rows.count; top < end; top += TILE_SIDE)
        for (int left = 0; left < w->in_width; left += TILE_SIDE)
            for (int c = 0; c < w->in_channels; c += TILE_CHANNELS) {
                box pixels = {top, left, FSL_MIN(TILE_SIDE, end - top),
                              FSL_MIN(TILE_SIDE, w->in_width - left)};
                int channels = FSL_MIN(TILE_CHANNELS, w->in_channels - c);
                region tile = {pixels, c, channels, sums, (ptrdiff_t)pixels.columns * channels};
                sum_region(args, rows.image, tile, FSL_BFLOAT16);
            }
}

bool simd_max_pool_grad(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)err;
    const fsl_window *w = &args->window;
    fsl_parallel_pixels(be, (fsl_extent){args->images, w->in_height, w->in_width * w->in_channels},
                        args->x.precision == FSL_FLOAT32 ? max_pool_grad_rows : max_pool_grad_tiles, args);
    return true;
}
