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

/* The window's corner is at element `corner` of `x`, which has `count` channels left there. */
INLINE vec window_max(const fsl_window *w, box window, fsl_images x, int64_t corner, int count)
{
    vec best = load_activations(x, corner, count);
    UNROLLED_A_LITTLE
    for (int row = 0; row < window.rows; row++) {
        prefetch(address_in(x, corner + input_offset(w, row, 0) + ELEMENTS_AHEAD));
        UNROLLED_A_LITTLE
        for (int column = 0; column < window.columns; column++)
            if (row || column)
                best = vec_max(best, load_activations(x, corner + input_offset(w, row, column), count));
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

INLINE void pool_window(const fsl_window *w, box window, fsl_images x, fsl_images out)
{
    int64_t corner = input_offset(w, window.top, window.left);
    for (int c = 0; c < w->out_channels; c += LANES)
        store_activations(out, c, window_max(w, window, x, corner + c, w->out_channels - c),
                          w->out_channels - c);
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
                pool_window(&w, as_square(window, 3), x, out);
            else if (is_square(window, 2))
                pool_window(&w, as_square(window, 2), x, out);
            else
                pool_window(&w, window, x, out);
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
INLINE void route_grads(const fsl_window *w, box window, region own, fsl_images x, fsl_images grads)
{
    int64_t corner = input_offset(w, window.top, window.left) + own.first_channel;
    int64_t sums_corner = (window.top - own.pixels.top) * own.sums_row +
                          (int64_t)(window.left - own.pixels.left) * own.channels;
    /* A region of float32 has whole rows. */
    bool owns_all_columns = x.precision == FSL_FLOAT32;
    for (int c = 0; c < own.channels; c += LANES) {
        int count = own.channels - c;
        vec grad = load_activations(grads, own.first_channel + c, count);
        vec best = window_max(w, window, x, corner + c, count);
        UNROLLED_A_LITTLE
        for (int row = 0; row < window.rows; row++) {
            bool owns_row = is_within(window.top + row, own.pixels.top, own.pixels.rows);
            UNROLLED_A_LITTLE
            for (int column = 0; column < window.columns; column++) {
                vec_mask loses = load_activations(x, corner + c + input_offset(w, row, column), count) < best;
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

/* The windows, of `limit` down or across, that touch `count` rows or columns from `first`. */
static fsl_range windows_over(const fsl_window *w, int first, int count, int limit)
{
    int start = FSL_MAX(first + w->padding - w->kernel + w->stride, 0) / w->stride;
    return (fsl_range){start, FSL_MIN((first + count - 1 + w->padding) / w->stride + 1, limit) - start};
}

/* Rows are zeroed just before their first use, while they are in the cache. */
static void zero_rows(const region *own, int *next, int end)
{
    end = FSL_MIN(end, own->pixels.rows);
    if (end <= *next) return;
    memset(own->sums + *next * own->sums_row, 0, sizeof(float) * (end - *next) * own->sums_row);
    *next = end;
}

INLINE void sum_region(const fsl_pool_args *args, int image, region own, fsl_precision precision)
{
    const fsl_window w = args->window;
    fsl_images x = from_pixel(known_as(precision, args->x), image, 0, 0);
    fsl_range rows = windows_over(&w, own.pixels.top, own.pixels.rows, w.out_height);
    fsl_range columns = windows_over(&w, own.pixels.left, own.pixels.columns, w.out_width);
    int zeroed = 0;
    for (int row = (int)rows.first; row < fsl_range_end(rows); row++) {
        zero_rows(&own, &zeroed, row * w.stride - w.padding + w.kernel - own.pixels.top);
        for (int column = (int)columns.first; column < fsl_range_end(columns); column++) {
            fsl_images grads = from_pixel(known_as(precision, args->grad), image,
                                          (int64_t)row * w.out_width + column, w.out_channels);
            box window = window_box(&w, row, column);
            if (is_square(window, 3))
                route_grads(&w, as_square(window, 3), own, x, grads);
            else if (is_square(window, 2))
                route_grads(&w, as_square(window, 2), own, x, grads);
            else
                route_grads(&w, window, own, x, grads);
        }
    }
    zero_rows(&own, &zeroed, own.pixels.rows);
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

static void round_region(const fsl_pool_args *args, int image, region own)
{
    fsl_images out = from_pixel(known_as(FSL_BFLOAT16, args->out), image, 0, 0);
    const float *sums = own.sums;
    for (int row = 0; row < own.pixels.rows; row++)
        for (int column = 0; column < own.pixels.columns; column++, sums += own.channels) {
            int64_t at = input_offset(&args->window, own.pixels.top + row, own.pixels.left + column) +
                         own.first_channel;
            for (int c = 0; c < own.channels; c += LANES)
                store_activations(out, at + c, vec_load_some(sums + c, own.channels - c), own.channels - c);
        }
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
                round_region(args, rows.image, tile);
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

/* What is dealt out here is an image's vectors of channels. */
static void average_vectors(const void *context, fsl_pixel_run vectors)
{
    const fsl_unary_args *args = context;
    fsl_extent extent = args->extent;
    for (int c = vectors.first * LANES; c < (vectors.first + vectors.count) * LANES; c += LANES) {
        vec_wide sum = {0};
        for (int pixel = 0; pixel < extent.pixels; pixel++) {
            vec x = load_activations(from_pixel(args->in, vectors.image, pixel, extent.channels), c,
                                     extent.channels - c);
            sum += __builtin_convertvector(x, vec_wide);
        }
        vec mean = __builtin_convertvector(sum / (double)extent.pixels, vec);
        store_activations(from_pixel(args->out, vectors.image, 0, 0), c, mean, extent.channels - c);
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
    fsl_images in = from_pixel(args->in, run.image, 0, 0);
    fsl_images out = run_start(args->out, run, channels);
    for (int c = 0; c < channels; c += LANES)
        store_activations(out, c, load_activations(in, c, channels - c) / (float)args->extent.pixels,
                          channels - c);
    for (int64_t pixel = 1; pixel < run.count; pixel++)
        memcpy(fsl_images_from(out, pixel * channels).data, out.data,
               fsl_precision_bytes(out.precision) * channels);
}

bool simd_average_pool_grad(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, average_grad_run, args);
    return true;
}
