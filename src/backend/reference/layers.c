/* Element-wise layers and pools. */
#include "backend/reference/loops.h"

/* The byte of an image that becomes element `i` of its unpacked form, or -1 where that is 0. */
static int64_t unpacked_byte(const fsl_unpack_args *args, int64_t i)
{
    const fsl_window *w = &args->in_blocks_for;
    int channels = args->extent.channels, out_channels = fsl_unpacked_extent(args).channels;
    int64_t pixel = i / out_channels;
    int c = (int)(i % out_channels);
    if (c >= out_channels - args->zero_channels) return -1;
    if (!w->stride) return pixel * channels + c;

    int across = fsl_window_in_blocks(*w).in_width, within = c / channels;
    int64_t row = pixel / across * w->stride + within / w->stride - w->padding;
    int64_t column = pixel % across * w->stride + within % w->stride - w->padding;
    bool inside = row >= 0 && row < w->in_height && column >= 0 && column < w->in_width;
    return inside ? (row * w->in_width + column) * channels + c % channels : -1;
}

bool fsl_reference_unpack(fsl_backend *be, const fsl_unpack_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent in = args->extent, out = fsl_unpacked_extent(args);
    FSL_EACH_ELEMENT (out, n, i) {
        const uint8_t *image = args->pixels + (int64_t)n * in.pixels * in.channels;
        int64_t at = unpacked_byte(args, i), c = at % in.channels;
        fsl_set_element(args->out, n, i, at < 0 ? 0 : fmaf(image[at], args->scale[c], args->shift[c]));
    }
    return true;
}

bool fsl_reference_copy(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i)
        fsl_set_element(args->out, n, i, args->in.data ? fsl_element(args->in, n, i) : 0);
    return true;
}

bool fsl_reference_transpose(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    FSL_EACH_ELEMENT (extent, n, i) {
        int64_t turned = i % extent.channels * extent.pixels + i / extent.channels;
        fsl_set_element(args->out, n, turned, fsl_element(args->in, n, i));
    }
    return true;
}

bool fsl_reference_normalize(fsl_backend *be, const fsl_normalize_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        int c = (int)(i % args->extent.channels);
        float x = fsl_element(args->x, n, i);
        fsl_set_element(args->out, n, i, fsl_reference_map(&args->map, c, x, args->residual, n, i));
    }
    return true;
}

bool fsl_reference_activation_grad(fsl_backend *be, const fsl_activation_grad_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        float grad = fsl_element(args->grad, n, i);
        if (args->other_grad.data) grad += fsl_element(args->other_grad, n, i);
        double derivative =
            fsl_reference_derivative(args->activation, args->slope, fsl_element(args->at, n, i));
        fsl_set_element(args->out, n, i, (float)(grad * derivative));
    }
    return true;
}

/* The element of image `n` that wins one window in channel `c`. */
static int64_t pool_winner(const fsl_pool_args *args, int n, int out_row, int out_column, int c)
{
    const fsl_window *w = &args->window;
    int top = out_row * w->stride - w->padding;
    int left = out_column * w->stride - w->padding;
    int64_t winner = -1;
    float best = 0, sign = args->gamma ? (float)((args->gamma[c] > 0) - (args->gamma[c] < 0)) : 1;
    for (int row = FSL_MAX(top, 0); row < FSL_MIN(top + w->kernel, w->in_height); row++)
        for (int column = FSL_MAX(left, 0); column < FSL_MIN(left + w->kernel, w->in_width); column++) {
            int64_t at = ((int64_t)row * w->in_width + column) * w->in_channels + c;
            float x = sign * fsl_element(args->x, n, at);
            if (winner < 0 || x > best || (isnan(x) && !isnan(best))) {
                winner = at;
                best = x;
            }
        }
    return winner;
}

bool fsl_reference_max_pool(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const fsl_window *w = &args->window;
    fsl_extent pooled = fsl_window_output(w, args->images);
    FSL_EACH_ELEMENT (pooled, n, i) {
        int pixel = (int)(i / pooled.channels), c = (int)(i % pooled.channels);
        int64_t winner = pool_winner(args, n, pixel / w->out_width, pixel % w->out_width, c);
        fsl_set_element(args->out, n, i, fsl_element(args->x, n, winner));
    }
    return true;
}

/* The first window, down or across, that reaches this row or column of the input. */
static int first_window(const fsl_window *w, int position)
{
    return FSL_MAX(position + w->padding - w->kernel + w->stride, 0) / w->stride;
}

/* The sum of the gradients of the windows that element `i` wins. */
static float gradient_won(const fsl_pool_args *args, int n, int64_t i)
{
    const fsl_window *w = &args->window;
    int pixel = (int)(i / w->in_channels), c = (int)(i % w->in_channels);
    int in_row = pixel / w->in_width, in_column = pixel % w->in_width;
    int last_row = FSL_MIN((in_row + w->padding) / w->stride, w->out_height - 1);
    int last_column = FSL_MIN((in_column + w->padding) / w->stride, w->out_width - 1);
    float sum = 0;
    for (int row = first_window(w, in_row); row <= last_row; row++)
        for (int column = first_window(w, in_column); column <= last_column; column++)
            if (pool_winner(args, n, row, column, c) == i)
                sum +=
                    fsl_element(args->grad, n, ((int64_t)row * w->out_width + column) * w->out_channels + c);
    return sum;
}

bool fsl_reference_max_pool_grad(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    const fsl_window *w = &args->window;
    fsl_extent whole = fsl_window_input(w, args->images);
    FSL_EACH_ELEMENT (whole, n, i)
        fsl_set_element(args->out, n, i, gradient_won(args, n, i));
    if (!args->coefficients) return true;
    fsl_norm_grad_args norm = {
        whole, args->out, args->out, args->x, args->coefficients, args->activation, args->slope, NULL};
    return fsl_reference_norm_grad(be, &norm, err);
}

bool fsl_reference_average_pool(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    for (int n = 0; n < extent.images; n++)
        for (int c = 0; c < extent.channels; c++) {
            double sum = 0;
            for (int pixel = 0; pixel < extent.pixels; pixel++)
                sum += fsl_element(args->in, n, (int64_t)pixel * extent.channels + c);
            fsl_set_element(args->out, n, c, (float)(sum / extent.pixels));
        }
    return true;
}

bool fsl_reference_average_pool_grad(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    FSL_EACH_ELEMENT (extent, n, i)
        fsl_set_element(args->out, n, i,
                        fsl_element(args->in, n, i % extent.channels) / (float)extent.pixels);
    return true;
}

/* How many of `size` rows or columns lie under a window. */
static int covered(const fsl_window *w, int window, int size)
{
    int start = window * w->stride - w->padding;
    return FSL_MIN(start + w->kernel, size) - FSL_MAX(start, 0);
}

/* The share that a pixel of the image has in one window's average. */
static double share_in_window(const fsl_window_average_args *args, int64_t pixel, int64_t window)
{
    const fsl_window *w = &args->window;
    int row = (int)(window / w->out_width), column = (int)(window % w->out_width);
    int64_t down = pixel / w->in_width + w->padding - (int64_t)row * w->stride;
    int64_t across = pixel % w->in_width + w->padding - (int64_t)column * w->stride;
    if (down < 0 || down >= w->kernel || across < 0 || across >= w->kernel) return 0;
    return 1.0 / (args->counts_padding ? w->kernel * w->kernel
                                       : covered(w, row, w->in_height) * covered(w, column, w->in_width));
}

bool fsl_reference_window_average(fsl_backend *be, const fsl_window_average_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const fsl_window *w = &args->window;
    fsl_extent pooled = fsl_window_output(w, args->images);
    FSL_EACH_ELEMENT (pooled, n, i) {
        int window = (int)(i / pooled.channels), c = (int)(i % pooled.channels);
        int top = window / w->out_width * w->stride - w->padding,
            left = window % w->out_width * w->stride - w->padding;
        double sum = 0;
        for (int row = FSL_MAX(top, 0); row < FSL_MIN(top + w->kernel, w->in_height); row++)
            for (int column = FSL_MAX(left, 0); column < FSL_MIN(left + w->kernel, w->in_width); column++) {
                int64_t pixel = (int64_t)row * w->in_width + column;
                sum += share_in_window(args, pixel, window) *
                       fsl_element(args->in, n, pixel * pooled.channels + c);
            }
        fsl_set_element(args->out, n, i, (float)sum);
    }
    return true;
}

bool fsl_reference_window_average_grad(fsl_backend *be, const fsl_window_average_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const fsl_window *w = &args->window;
    fsl_extent whole = fsl_window_input(w, args->images);
    FSL_EACH_ELEMENT (whole, n, i) {
        int pixel = (int)(i / whole.channels), c = (int)(i % whole.channels);
        int first_row = first_window(w, pixel / w->in_width),
            first_column = first_window(w, pixel % w->in_width);
        double sum = 0;
        for (int row = first_row; row < FSL_MIN(first_row + w->kernel, w->out_height); row++)
            for (int column = first_column; column < FSL_MIN(first_column + w->kernel, w->out_width);
                 column++) {
                int64_t window = (int64_t)row * w->out_width + column;
                double share = share_in_window(args, pixel, window);
                if (share > 0) sum += share * fsl_element(args->in, n, window * whole.channels + c);
            }
        fsl_set_element(args->out, n, i, (float)sum);
    }
    return true;
}

bool fsl_reference_gate(fsl_backend *be, const fsl_gate_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i)
        fsl_set_element(args->out, n, i,
                        fsl_element(args->x, n, i) * fsl_element(args->gates, n, i % args->extent.channels));
    return true;
}

bool fsl_reference_gate_grad(fsl_backend *be, const fsl_gate_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    for (int n = 0; n < extent.images; n++)
        for (int c = 0; c < extent.channels; c++) {
            double sum = 0;
            for (int64_t i = c; i < (int64_t)extent.pixels * extent.channels; i += extent.channels)
                sum += (double)fsl_element(args->grad, n, i) * fsl_element(args->x, n, i);
            fsl_set_element(args->out, n, c, (float)sum);
        }
    return true;
}

/* The part that holds element `i` of the whole, and where. */
static fsl_images part_holding(const fsl_concatenation_args *args, int64_t i, int64_t *at)
{
    int64_t pixel = i / args->extent.channels, c = i % args->extent.channels;
    bool in_first = c < args->first_channels;
    *at = in_first ? pixel * args->first_channels + c : i - (pixel + 1) * args->first_channels;
    return in_first ? args->first : args->second;
}

bool fsl_reference_concatenate(fsl_backend *be, const fsl_concatenation_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        int64_t at;
        fsl_images part = part_holding(args, i, &at);
        fsl_set_element(args->whole, n, i, fsl_element(part, n, at));
    }
    return true;
}

bool fsl_reference_split(fsl_backend *be, const fsl_concatenation_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        int64_t at;
        fsl_images part = part_holding(args, i, &at);
        if (part.data) fsl_set_element(part, n, at, fsl_element(args->whole, n, i));
    }
    return true;
}
