/* BatchNorm's sums, coefficients and gradient. */
#include "backend/reference/loops.h"

typedef struct {
    double first, second;
} sum_pair;

static sum_pair total(const fsl_backend *be, const void *sums, int channels, int c)
{
    sum_pair pair = {0, 0};
    for (int thread = 0; thread < fsl_sum_parts(be, channels); thread++) {
        fsl_sum_rows rows = fsl_sum_rows_of(sums, channels, thread);
        pair.first += rows.first[c];
        pair.second += rows.second[c];
    }
    return pair;
}

bool fsl_reference_add_moments(fsl_backend *be, const fsl_moments_args *args, fsl_error *err)
{
    (void)be, (void)err;
    int channels = args->extent.channels;
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, channels, 0);
    FSL_EACH_ELEMENT (args->extent, n, i) {
        double x = fsl_element(args->x, n, i);
        sums.first[i % channels] += x;
        sums.second[i % channels] += x * x;
    }
    return true;
}

static void move_towards(float *running, double target, double momentum)
{
    *running = (float)(*running + momentum * (target - *running));
}

bool fsl_reference_finish_moments(fsl_backend *be, const fsl_finish_moments_args *args, fsl_error *err)
{
    (void)err;
    size_t row = (size_t)args->channels;
    double count = (double)args->count;
    for (int c = 0; c < args->channels; c++) {
        double mean = args->running_mean[c];
        double variance = args->running_var[c];
        if (args->sums) {
            sum_pair sums = total(be, args->sums, args->channels, c);
            mean = sums.first / count;
            variance = sums.second / count - mean * mean;
            if (variance < 0) variance = 0;
            move_towards(&args->running_mean[c], mean, args->momentum);
            move_towards(&args->running_var[c], variance * count / fmax(count - 1, 1), args->momentum);
        }
        double inv_std = 1 / sqrt(variance + args->epsilon);
        float scale = (float)(args->gamma[c] * inv_std);
        float *out = args->coefficients + c;
        out[FSL_NORM_MEAN * row] = (float)mean;
        out[FSL_NORM_INV_STD * row] = (float)inv_std;
        out[FSL_NORM_SCALE * row] = scale;
        out[FSL_NORM_SHIFT * row] = (float)(args->beta[c] - mean * scale);
        out[FSL_NORM_MEAN_GRAD * row] = 0;
        out[FSL_NORM_MEAN_GRAD_XHAT * row] = 0;
    }
    return true;
}

static float coefficient(const fsl_norm_grad_args *args, int row, int64_t i)
{
    int64_t channels = args->extent.channels;
    return args->coefficients[row * channels + i % channels];
}

static double masked_grad(const fsl_norm_grad_args *args, int n, int64_t i)
{
    double grad = fsl_element(args->grad, n, i);
    if (args->activation == FSL_IDENTITY) return grad;
    float y = fmaf(fsl_element(args->x, n, i), coefficient(args, FSL_NORM_SCALE, i),
                   coefficient(args, FSL_NORM_SHIFT, i));
    return grad * fsl_reference_derivative(args->activation, args->slope, y);
}

static double xhat(const fsl_norm_grad_args *args, int n, int64_t i)
{
    double x = fsl_element(args->x, n, i);
    if (!args->coefficients) return x;
    return (x - coefficient(args, FSL_NORM_MEAN, i)) * coefficient(args, FSL_NORM_INV_STD, i);
}

bool fsl_reference_add_norm_sums(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    (void)be, (void)err;
    int channels = args->extent.channels;
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, channels, 0);
    FSL_EACH_ELEMENT (args->extent, n, i) {
        double grad = masked_grad(args, n, i);
        sums.first[i % channels] += grad;
        if (args->x.data) sums.second[i % channels] += grad * xhat(args, n, i);
    }
    return true;
}

bool fsl_reference_finish_norm_sums(fsl_backend *be, const fsl_finish_norm_sums_args *args, fsl_error *err)
{
    (void)err;
    size_t row = (size_t)args->channels;
    for (int c = 0; c < args->channels; c++) {
        sum_pair sums = total(be, args->sums, args->channels, c);
        if (args->beta_grad) args->beta_grad[c] = (float)sums.first;
        if (args->gamma_grad) args->gamma_grad[c] = (float)sums.second;
        if (!args->coefficients) continue;
        args->coefficients[FSL_NORM_MEAN_GRAD * row + c] = (float)(sums.first / (double)args->count);
        args->coefficients[FSL_NORM_MEAN_GRAD_XHAT * row + c] = (float)(sums.second / (double)args->count);
    }
    return true;
}

bool fsl_reference_norm_grad(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    (void)be, (void)err;
    FSL_EACH_ELEMENT (args->extent, n, i) {
        double centred = masked_grad(args, n, i) - coefficient(args, FSL_NORM_MEAN_GRAD, i) -
                         xhat(args, n, i) * coefficient(args, FSL_NORM_MEAN_GRAD_XHAT, i);
        fsl_set_element(args->out, n, i, (float)(coefficient(args, FSL_NORM_SCALE, i) * centred));
    }
    return true;
}
