/* Averages over a whole image or over windows, and the gates of squeeze-and-excite, whose gradient is such a
 * sum too. */
#include "backend/cpu/simd/layers.h"

/* A block of an image stays in the first cache while it is summed, a vector of channels at a time. */
enum { BLOCK_PIXELS = 16, BLOCK_VECTORS = 32 };

/* out[c] = the sum over the pixels of x, times `weights` if there are any, over `divisor`. */
typedef struct {
    fsl_extent extent;
    fsl_images out, x, weights;
    double divisor;
} pixel_sum;

INLINE void sum_block(vec_wide *sums, fsl_images x, fsl_images weights, int pixels, int channels,
                      fsl_range vectors)
{
    for (int v = 0; v < vectors.count; v++) {
        int64_t c = (vectors.first + v) * LANES;
        vec_wide sum = sums[v];
        for (int64_t pixel = 0, at = c; pixel < pixels; pixel++, at += channels) {
            vec term = load_activations(x, at, channels - c);
            if (weights.data) term *= load_activations(weights, at, channels - c);
            sum += __builtin_convertvector(term, vec_wide);
        }
        sums[v] = sum;
    }
}

/* What is dealt out here is an image's vectors of channels, so a sum's order does not depend on the threads.
 */
INLINE void sum_vectors_as(const pixel_sum *args, fsl_pixel_run run, fsl_precision precision)
{
    int pixels = args->extent.pixels, channels = args->extent.channels;
    for (int first = run.first, end = run.first + run.count; first < end; first += BLOCK_VECTORS) {
        fsl_range vectors = {first, FSL_MIN(BLOCK_VECTORS, end - first)};
        vec_wide sums[BLOCK_VECTORS] = {0};
        for (int pixel = 0; pixel < pixels; pixel += BLOCK_PIXELS)
            sum_block(sums, from_pixel(known_as(precision, args->x), run.image, pixel, channels),
                      from_pixel(known_as(precision, args->weights), run.image, pixel, channels),
                      FSL_MIN(BLOCK_PIXELS, pixels - pixel), channels, vectors);
        for (int v = 0, c = first * LANES; v < vectors.count; v++, c += LANES)
            store_activations(from_pixel(args->out, run.image, 0, 0), c,
                              __builtin_convertvector(sums[v] / args->divisor, vec), channels - c);
    }
}

FOR_EACH_PRECISION(sum_vectors, pixel_sum, x)

static void sum_pixels(const fsl_backend *be, pixel_sum sum)
{
    fsl_extent extent = sum.extent;
    fsl_parallel_pixels(be,
                        (fsl_extent){extent.images, FSL_CEIL_DIV(extent.channels, LANES),
                                     extent.pixels * FSL_MIN(LANES, extent.channels)},
                        sum_vectors, &sum);
}

bool simd_average_pool(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    sum_pixels(be, (pixel_sum){args->extent, args->out, args->in, NO_IMAGES, args->extent.pixels});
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

INLINE void gate_run_as(const fsl_gate_args *args, fsl_pixel_run run, fsl_precision precision)
{
    int channels = args->extent.channels;
    fsl_images gates = from_pixel(known_as(precision, args->gates), run.image, 0, 0);
    fsl_images x = run_start(known_as(precision, args->x), run, channels);
    fsl_images out = run_start(known_as(precision, args->out), run, channels);
    for (int64_t at = 0; at < (int64_t)run.count * channels; at += channels)
        for (int c = 0; c < channels; c += LANES) {
            vec product =
                load_activations(x, at + c, channels - c) * load_activations(gates, c, channels - c);
            store_activations(out, at + c, product, channels - c);
        }
}

FOR_EACH_PRECISION(gate_run, fsl_gate_args, x)

bool simd_gate(fsl_backend *be, const fsl_gate_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, gate_run, args);
    return true;
}

bool simd_gate_grad(fsl_backend *be, const fsl_gate_args *args, fsl_error *err)
{
    (void)err;
    sum_pixels(be, (pixel_sum){args->extent, args->out, args->x, args->grad, 1});
    return true;
}

/* The rows or columns, of `size`, under a window. */
INLINE fsl_range under_window(const fsl_window *w, int64_t window, int size)
{
    int64_t start = window * w->stride - w->padding, first = FSL_MAX(start, 0);
    return (fsl_range){first, FSL_MIN(start + w->kernel, size) - first};
}

INLINE float divisor_of(const fsl_window_average_args *args, int64_t row, int64_t column)
{
    const fsl_window *w = &args->window;
    return (float)(args->counts_padding ? (int64_t)w->kernel * w->kernel
                                        : under_window(w, row, w->in_height).count *
                                              under_window(w, column, w->in_width).count);
}

/* One pixel of `out` from some rows and columns of `in`. Forward it divides their sum, and backward each. */
INLINE void average_pixel(const fsl_window_average_args *args, fsl_images out, fsl_images in, int row,
                          int column, bool backward)
{
    const fsl_window *w = &args->window;
    fsl_range rows = backward ? windows_over(w, row, 1, w->out_height) : under_window(w, row, w->in_height);
    fsl_range columns =
        backward ? windows_over(w, column, 1, w->out_width) : under_window(w, column, w->in_width);
    int channels = w->in_channels, width = backward ? w->out_width : w->in_width;
    for (int c = 0; c < channels; c += LANES) {
        vec sum = {0};
        for (int64_t down = rows.first; down < fsl_range_end(rows); down++)
            for (int64_t across = columns.first; across < fsl_range_end(columns); across++) {
                vec term = load_activations(in, (down * width + across) * channels + c, channels - c);
                sum += backward ? term / divisor_of(args, down, across) : term;
            }
        store_activations(out, c, backward ? sum : sum / divisor_of(args, row, column), channels - c);
    }
}

INLINE void average_run(fsl_window_average_args args, fsl_pixel_run run, bool backward)
{
    int width = backward ? args.window.in_width : args.window.out_width;
    fsl_images in = from_pixel(args.in, run.image, 0, 0);
    for (int pixel = run.first; pixel < run.first + run.count; pixel++)
        average_pixel(&args, from_pixel(args.out, run.image, pixel, args.window.in_channels), in,
                      pixel / width, pixel % width, backward);
}

static void window_average_run(const void *args, fsl_pixel_run run)
{
    average_run(*(const fsl_window_average_args *)args, run, false);
}

static void window_average_grad_run(const void *args, fsl_pixel_run run)
{
    average_run(*(const fsl_window_average_args *)args, run, true);
}

bool simd_window_average(fsl_backend *be, const fsl_window_average_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, fsl_window_output(&args->window, args->images), window_average_run, args);
    return true;
}

bool simd_window_average_grad(fsl_backend *be, const fsl_window_average_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, fsl_window_input(&args->window, args->images), window_average_grad_run, args);
    return true;
}
