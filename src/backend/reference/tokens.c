/* The layers of a transformer that take each token alone: LayerNorm and GELU. */
#include "backend/reference/loops.h"

/* One pixel of a call of LayerNorm. */
typedef struct {
    const fsl_layer_norm_args *args;
    int image;
    int64_t start;
    double mean, inv_std;
} token;

static double channel_of(const token *t, fsl_images operand, int c)
{
    return fsl_element(operand, t->image, t->start + c);
}

static int64_t token_count(fsl_extent extent)
{
    return (int64_t)extent.images * extent.pixels;
}

static token measure_token(const fsl_layer_norm_args *args, int64_t index)
{
    int pixels = args->extent.pixels, channels = args->extent.channels;
    token t = {.args = args, .image = (int)(index / pixels), .start = index % pixels * channels};
    for (int c = 0; c < channels; c++)
        t.mean += channel_of(&t, args->x, c);
    t.mean /= channels;
    double squares = 0;
    for (int c = 0; c < channels; c++) {
        double deviation = channel_of(&t, args->x, c) - t.mean;
        squares += deviation * deviation;
    }
    t.inv_std = 1 / sqrt(squares / channels + args->epsilon);
    return t;
}

static double xhat(const token *t, int c)
{
    return (channel_of(t, t->args->x, c) - t->mean) * t->inv_std;
}

static double xhat_grad(const token *t, int c)
{
    return channel_of(t, t->args->grad, c) * t->args->gamma[c];
}

bool fsl_reference_layer_norm(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int64_t index = 0; index < token_count(args->extent); index++) {
        token t = measure_token(args, index);
        for (int c = 0; c < args->extent.channels; c++)
            fsl_set_element(args->out, t.image, t.start + c,
                            (float)(xhat(&t, c) * args->gamma[c] + args->beta[c]));
    }
    return true;
}

bool fsl_reference_layer_norm_grad(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    (void)be, (void)err;
    int channels = args->extent.channels;
    for (int64_t index = 0; index < token_count(args->extent); index++) {
        token t = measure_token(args, index);
        double mean = 0, tilt = 0;
        for (int c = 0; c < channels; c++) {
            mean += xhat_grad(&t, c) / channels;
            tilt += xhat_grad(&t, c) * xhat(&t, c) / channels;
        }
        for (int c = 0; c < channels; c++) {
            float grad = (float)(t.inv_std * (xhat_grad(&t, c) - mean - xhat(&t, c) * tilt));
            if (args->other_grad.data)
                grad = fsl_precision_round(args->out.precision, grad) +
                       fsl_element(args->other_grad, t.image, t.start + c);
            fsl_set_element(args->out, t.image, t.start + c, grad);
        }
    }
    return true;
}

bool fsl_reference_add_layer_norm_sums(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    (void)be, (void)err;
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, args->extent.channels, 0);
    for (int64_t index = 0; index < token_count(args->extent); index++) {
        token t = measure_token(args, index);
        for (int c = 0; c < args->extent.channels; c++) {
            sums.first[c] += channel_of(&t, args->grad, c);
            sums.second[c] += channel_of(&t, args->grad, c) * xhat(&t, c);
        }
    }
    return true;
}

static double normal_distribution(double x)
{
    return erfc(-x / sqrt(2)) / 2;
}

bool fsl_reference_gelu(fsl_backend *be, const fsl_gelu_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        double x = fsl_element(args->x, n, i);
        fsl_set_element(args->out, n, i, (float)(x * normal_distribution(x)));
    }
    return true;
}

bool fsl_reference_gelu_grad(fsl_backend *be, const fsl_gelu_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        double x = fsl_element(args->x, n, i);
        double slope = normal_distribution(x) + x * exp(-x * x / 2) / sqrt(2 * M_PI);
        fsl_set_element(args->out, n, i, (float)(fsl_element(args->grad, n, i) * slope));
    }
    return true;
}
