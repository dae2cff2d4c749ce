/* Element-wise layers and pools. */
#include "backend/reference/loops.h"

bool fsl_reference_unpack(fsl_backend *be, const fsl_unpack_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const uint8_t *byte = args->pixels;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        int c = (int)(i % args->extent.channels);
        *fsl_element_at(args->out, n, i) = fmaf(*byte++, args->scale[c], args->shift[c]);
    }
    return true;
}

bool fsl_reference_copy(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i)
        *fsl_element_at(args->out, n, i) = *fsl_element_at(args->in, n, i);
    return true;
}

bool fsl_reference_transpose(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    FSL_EACH_ELEMENT (extent, n, i) {
        int64_t turned = i % extent.channels * extent.pixels + i / extent.channels;
        *fsl_element_at(args->out, n, turned) = *fsl_element_at(args->in, n, i);
    }
    return true;
}

bool fsl_reference_normalize(fsl_backend *be, const fsl_normalize_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i)
        *fsl_element_at(args->out, n, i) =
            fsl_reference_map(&args->map, (int)(i % args->extent.channels), *fsl_element_at(args->x, n, i),
                              fsl_element_at(args->residual, n, i));
    return true;
}

bool fsl_reference_activation_grad(fsl_backend *be, const fsl_activation_grad_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        float grad = *fsl_element_at(args->grad, n, i);
        if (args->other_grad.data) grad += *fsl_element_at(args->other_grad, n, i);
        *fsl_element_at(args->out, n, i) = *fsl_element_at(args->y, n, i) > 0 ? grad : grad * args->slope;
    }
    return true;
}

static fsl_extent pooled_extent(const fsl_pool_args *args)
{
    const fsl_window *w = &args->window;
    return (fsl_extent){args->images, w->out_height * w->out_width, w->out_channels};
}

/* The element of x that wins the window of output element `i`. */
static int64_t pool_winner(const fsl_window *w, const float *x, int64_t i)
{
    int pixel = (int)(i / w->out_channels);
    int top = pixel / w->out_width * w->stride - w->padding;
    int left = pixel % w->out_width * w->stride - w->padding;
    int64_t winner = -1;
    for (int row = FSL_MAX(top, 0); row < FSL_MIN(top + w->kernel, w->in_height); row++)
        for (int column = FSL_MAX(left, 0); column < FSL_MIN(left + w->kernel, w->in_width); column++) {
            int64_t at = ((int64_t)row * w->in_width + column) * w->in_channels + i % w->out_channels;
            if (winner < 0 || x[at] > x[winner] || (isnan(x[at]) && !isnan(x[winner]))) winner = at;
        }
    return winner;
}

bool fsl_reference_max_pool(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent pooled = pooled_extent(args);
    FSL_EACH_ELEMENT (pooled, n, i) {
        const float *x = fsl_element_at(args->x, n, 0);
        *fsl_element_at(args->out, n, i) = x[pool_winner(&args->window, x, i)];
    }
    return true;
}

bool fsl_reference_max_pool_grad(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const fsl_window *w = &args->window;
    fsl_extent whole = {args->images, w->in_height * w->in_width, w->in_channels};
    fsl_extent pooled = pooled_extent(args);
    FSL_EACH_ELEMENT (whole, n, i)
        *fsl_element_at(args->out, n, i) = 0;
    FSL_EACH_ELEMENT (pooled, n, i) {
        int64_t winner = pool_winner(w, fsl_element_at(args->x, n, 0), i);
        *fsl_element_at(args->out, n, winner) += *fsl_element_at(args->grad, n, i);
    }
    return true;
}

bool fsl_reference_average_pool(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    for (int n = 0; n < extent.images; n++)
        for (int c = 0; c < extent.channels; c++) {
            double sum = 0;
            for (int pixel = 0; pixel < extent.pixels; pixel++)
                sum += fsl_pixel_at(args->in, n, pixel, extent.channels)[c];
            *fsl_element_at(args->out, n, c) = (float)(sum / extent.pixels);
        }
    return true;
}

bool fsl_reference_average_pool_grad(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_extent extent = args->extent;
    FSL_EACH_ELEMENT (extent, n, i)
        *fsl_element_at(args->out, n, i) =
            *fsl_element_at(args->in, n, i % extent.channels) / (float)extent.pixels;
    return true;
}
