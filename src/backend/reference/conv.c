/* Convolutions and matrix products. Each output is one sum, taken in double. */
#include <string.h>

#include "backend/reference/loops.h"

/* Sums are taken for this many channels at a time, so that the innermost loop runs along memory. */
enum { RUN = 64 };

/* Where in an image of x the pixel under one tap of one output pixel's window starts, or -1 for padding that
 * is not stored. */
static int64_t tapped_pixel(const fsl_conv_problem *problem, int out_pixel, int tap)
{
    const fsl_window *w = &problem->window, stored = fsl_conv_stored_window(problem);
    int row = out_pixel / w->out_width * w->stride - stored.padding + tap / w->kernel;
    int column = out_pixel % w->out_width * w->stride - stored.padding + tap % w->kernel;
    int64_t side = problem->block;
    if (side)
        return (row / side * stored.in_width + column / side) * stored.in_channels +
               (row % side * side + column % side) * w->in_channels;
    bool inside = row >= 0 && row < w->in_height && column >= 0 && column < w->in_width;
    return inside ? ((int64_t)row * w->in_width + column) * stored.in_channels : -1;
}

/* The output pixel whose window has `tap` over `in_pixel`, or -1 if there is none. */
static int tapping_pixel(const fsl_window *w, int in_pixel, int tap)
{
    int row = in_pixel / w->in_width + w->padding - tap / w->kernel;
    int column = in_pixel % w->in_width + w->padding - tap % w->kernel;
    if (row < 0 || column < 0 || row % w->stride || column % w->stride) return -1;
    row /= w->stride;
    column /= w->stride;
    return row < w->out_height && column < w->out_width ? row * w->out_width + column : -1;
}

/* The channels of one group. A run stays within them. */
typedef struct {
    int first_in, end_in, first_out, end_out;
} group;

static float *weights_at(const fsl_conv_args *args, int out_channel, int tap)
{
    const fsl_window *w = &args->problem.window;
    return (float *)args->weights +
           ((int64_t)out_channel * w->kernel * w->kernel + tap) * fsl_filter_channels(w);
}

/* One value of x as the convolution sees it: mapped, and rounded as if that had been stored. */
static double mapped_x(const fsl_conv_args *args, int n, int64_t tapped, int c)
{
    float raw = fsl_element(args->x, n, tapped + c);
    return fsl_precision_round(args->x.precision,
                               fsl_reference_map(&args->x_map, c, raw, (fsl_images){0}, 0, 0));
}

/* y[n][pixel][k] = the sum over taps and c of x[n][tapped][c] w[k][tap][c], for a run of k. */
static void forward_run(const fsl_conv_args *args, group g, int n, int pixel, int first)
{
    const fsl_window *w = &args->problem.window;
    int count = FSL_MIN(RUN, g.end_out - first);
    int64_t filter = (int64_t)w->kernel * w->kernel * fsl_filter_channels(w);
    double sums[RUN] = {0};
    for (int tap = 0; tap < w->kernel * w->kernel; tap++) {
        int64_t tapped = tapped_pixel(&args->problem, pixel, tap);
        const float *weights = weights_at(args, first, tap);
        for (int c = g.first_in; tapped >= 0 && c < g.end_in; c++) {
            double x = mapped_x(args, n, tapped, c);
            for (int k = 0; k < count; k++)
                sums[k] += x * weights[k * filter + c - g.first_in];
        }
    }
    for (int k = 0; k < count; k++) {
        int64_t i = (int64_t)pixel * w->out_channels + first + k;
        float y = fsl_precision_round(args->y.precision, (float)sums[k]);
        fsl_set_element(args->y, n, i, fsl_reference_map(&args->y_map, first + k, y, args->residual, n, i));
    }
}

/* dx[n][pixel][c] = the sum over taps and k of dy[n][tapping][k] w[k][tap][c], for a run of c. */
static void data_grad_run(const fsl_conv_args *args, group g, int n, int pixel, int first)
{
    const fsl_window *w = &args->problem.window;
    int count = FSL_MIN(RUN, g.end_in - first);
    double sums[RUN] = {0};
    for (int tap = 0; tap < w->kernel * w->kernel; tap++) {
        int tapping = tapping_pixel(w, pixel, tap);
        for (int k = g.first_out; tapping >= 0 && k < g.end_out; k++) {
            double dy = fsl_element(args->y, n, (int64_t)tapping * w->out_channels + k);
            const float *weights = weights_at(args, k, tap) + (first - g.first_in);
            for (int c = 0; c < count; c++)
                sums[c] += dy * weights[c];
        }
    }
    for (int c = 0; c < count; c++)
        fsl_set_element(args->x, n, (int64_t)pixel * w->in_channels + first + c, (float)sums[c]);
}

/* dw[k][tap][c] = the sum over images and pixels of dy[n][pixel][k] x[n][tapped][c], for one run of k and one
 * of c. */
static void weight_grad_run(const fsl_conv_args *args, group g, int tap, int k_run, int first_c)
{
    const fsl_window *w = &args->problem.window;
    int first_k = g.first_out + k_run * RUN;
    int k_count = FSL_MIN(RUN, g.end_out - first_k), c_count = FSL_MIN(RUN, g.end_in - first_c);
    double sums[RUN][RUN];
    memset(sums, 0, sizeof *sums * k_count);
    for (int pixel = 0; pixel < w->out_height * w->out_width; pixel++) {
        int64_t tapped = tapped_pixel(&args->problem, pixel, tap);
        for (int n = 0; tapped >= 0 && n < args->problem.images; n++) {
            double x[RUN];
            for (int c = 0; c < c_count; c++)
                x[c] = mapped_x(args, n, tapped, first_c + c);
            for (int k = 0; k < k_count; k++) {
                double dy = fsl_element(args->y, n, (int64_t)pixel * w->out_channels + first_k + k);
                for (int c = 0; c < c_count; c++)
                    sums[k][c] += x[c] * dy;
            }
        }
    }
    for (int k = 0; k < k_count; k++) {
        float *grads = weights_at(args, first_k + k, tap) + (first_c - g.first_in);
        for (int c = 0; c < c_count; c++)
            grads[c] = (float)(args->first ? sums[k][c] : sums[k][c] + grads[c]);
    }
}

static void each_run(void (*run)(const fsl_conv_args *, group, int, int, int), const fsl_conv_args *args,
                     group g, int outer, int inner)
{
    bool forward = args->problem.direction == FSL_CONV_FORWARD;
    for (int i = 0; i < outer; i++)
        for (int j = 0; j < inner; j++)
            for (int first = forward ? g.first_out : g.first_in; first < (forward ? g.end_out : g.end_in);
                 first += RUN)
                run(args, g, i, j, first);
}

static void convolve_group(const fsl_conv_args *args, group g)
{
    const fsl_window *w = &args->problem.window;
    int images = args->problem.images;
    switch (args->problem.direction) {
    case FSL_CONV_FORWARD: each_run(forward_run, args, g, images, w->out_height * w->out_width); break;
    case FSL_CONV_DATA_GRAD: each_run(data_grad_run, args, g, images, w->in_height * w->in_width); break;
    case FSL_CONV_WEIGHT_GRAD:
        each_run(weight_grad_run, args, g, w->kernel * w->kernel, FSL_CEIL_DIV(g.end_out - g.first_out, RUN));
        break;
    }
}

bool fsl_reference_conv_run(fsl_backend *be, const fsl_conv_args *args, fsl_error *err)
{
    const fsl_window *w = &args->problem.window;
    int groups = FSL_MAX(w->groups, 1), ins = w->in_channels / groups, outs = w->out_channels / groups;
    for (int i = 0; i < groups; i++)
        convolve_group(args, (group){i * ins, (i + 1) * ins, i * outs, (i + 1) * outs});
    if (args->problem.direction != FSL_CONV_FORWARD || !args->y_sums) return true;
    fsl_moments_args moments = {fsl_window_output(w, args->problem.images), args->y, args->y_sums};
    return fsl_reference_add_moments(be, &moments, err);
}

bool fsl_reference_matmul(fsl_backend *be, const fsl_matmul_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->columns; column++) {
            double sum = 0;
            for (int64_t i = 0; i < args->inner; i++) {
                double a = args->a[args->a_transposed ? i * args->rows + row : row * args->inner + i];
                sum +=
                    a * args->b[args->b_transposed ? column * args->inner + i : i * args->columns + column];
            }
            args->out[row * args->columns + column] = (float)sum;
        }
    return true;
}
