/* BatchNorm's sums, coefficients and gradient. Sums are taken in two chunks, and seen through the kernels
 * that finish them. */
#include "selftest/cases.h"

static float *channel_input(fsl_trial *trial, const char *name, int channels)
{
    return fsl_trial_float_input(trial, name, 1, channels, FSL_POSITIVE).data;
}

float *fsl_case_finish_moments(fsl_trial *trial, const void *sums, fsl_extent extent)
{
    fsl_finish_moments_args args = {.channels = extent.channels,
                                    .count = (int64_t)extent.images * extent.pixels,
                                    .sums = sums,
                                    .epsilon = 1e-5F,
                                    .momentum = 0.1F};
    trial->strided = false;
    args.gamma = channel_input(trial, "gamma", extent.channels);
    args.beta = channel_input(trial, "beta", extent.channels);
    args.running_mean = channel_input(trial, "running_mean", extent.channels);
    args.running_var = channel_input(trial, "running_var", extent.channels);
    args.coefficients = fsl_trial_float_output(trial, "coefficients", FSL_NORM_ROWS, extent.channels).data;
    fsl_trial_set_role(trial, args.coefficients, FSL_ROLE_ROWS);
    if (sums) {
        fsl_trial_set_role(trial, args.running_mean, FSL_ROLE_RESULT);
        fsl_trial_set_role(trial, args.running_var, FSL_ROLE_RESULT);
    }
    FSL_TRIAL_CALL(trial, finish_moments, &args);
    return args.coefficients;
}

/* A second chunk of this many images follows the case's extent. */
enum { MORE_IMAGES = 2 };

static fsl_extent with_images(fsl_extent extent, int images)
{
    extent.images = images;
    return extent;
}

static void play_moments_of(fsl_trial *trial, const fsl_case *a_case, fsl_trial_values values)
{
    fsl_extent extent = fsl_case_extent(trial, a_case);
    fsl_extent batch = with_images(extent, extent.images + MORE_IMAGES);
    fsl_images x = fsl_trial_input(trial, "x", batch.images, fsl_image_elements(extent), values);
    void *sums = fsl_trial_sums(trial, extent.channels);
    fsl_moments_args first = {extent, x, sums};
    fsl_moments_args second = {with_images(extent, MORE_IMAGES), fsl_trial_skip(trial, x, extent.images),
                               sums};
    FSL_TRIAL_CALL(trial, add_moments, &first);
    FSL_TRIAL_CALL(trial, add_moments, &second);
    fsl_case_finish_moments(trial, sums, batch);
}

static void play_moments(fsl_trial *trial, const void *spec)
{
    play_moments_of(trial, spec, FSL_BETWEEN(-1, 2));
}

static void play_far_moments(fsl_trial *trial, const void *spec)
{
    /* A deviation of 1, unless the precision's values lie too far apart for that. */
    float spread = fmaxf(1.7F, 2000 * (float)fsl_precision_definition(trial->precision)->unit_roundoff);
    play_moments_of(trial, spec, FSL_BETWEEN(1000 - spread, 1000 + spread));
}

static void play_running_moments(fsl_trial *trial, const void *spec)
{
    fsl_case_finish_moments(trial, NULL, fsl_case_extent(trial, spec));
}

/* Declares `grad`, `x` and `coefficients` for `images`. The case chooses the activation. */
static fsl_norm_grad_args norm_grad_args(fsl_trial *trial, fsl_extent extent, int images,
                                         const fsl_case *a_case)
{
    int form = a_case->form;
    fsl_norm_grad_args args = {.extent = extent, .slope = form % 2 ? 0 : 0.1F};
    if (form % 3) args.activation = form % 3 == 1 ? FSL_RELU : fsl_case_activation(a_case->shape + form / 3);
    args.grad = fsl_trial_input(trial, "grad", images, fsl_image_elements(extent), FSL_BETWEEN(-1, 2));
    args.x = fsl_trial_input(trial, "x", images, fsl_image_elements(extent), FSL_BETWEEN(-2, 3));
    args.coefficients =
        fsl_trial_float_input(trial, "coefficients", 1, (int64_t)FSL_NORM_ROWS * extent.channels, FSL_SIGNED)
            .data;
    return args;
}

enum { SUMS_OF_BIAS = 3, SUMS_OF_FROZEN = 4 };

static void play_norm_sums(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_extent extent = fsl_case_extent(trial, a_case);
    int images = extent.images + MORE_IMAGES;
    fsl_norm_grad_args args = norm_grad_args(trial, extent, images, a_case);
    args.sums = fsl_trial_sums(trial, extent.channels);
    fsl_finish_norm_sums_args finish = {
        .channels = extent.channels, .count = (int64_t)images * extent.pixels, .sums = args.sums};
    if (a_case->form != SUMS_OF_FROZEN)
        finish.beta_grad = fsl_trial_float_output(trial, "beta_grad", 1, extent.channels).data;
    if (a_case->form == SUMS_OF_BIAS) {
        args.x = (fsl_images){0};
        args.coefficients = NULL;
    } else {
        if (finish.beta_grad)
            finish.gamma_grad = fsl_trial_float_output(trial, "gamma_grad", 1, extent.channels).data;
        finish.coefficients = (float *)args.coefficients;
        fsl_trial_set_role(trial, finish.coefficients, FSL_ROLE_RESULT);
    }
    FSL_TRIAL_CALL(trial, add_norm_sums, &args);
    args.extent.images = MORE_IMAGES;
    args.grad = fsl_trial_skip(trial, args.grad, extent.images);
    args.x = fsl_trial_skip(trial, args.x, extent.images);
    FSL_TRIAL_CALL(trial, add_norm_sums, &args);
    FSL_TRIAL_CALL(trial, finish_norm_sums, &finish);
}

static void play_norm_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_extent extent = fsl_case_extent(trial, a_case);
    fsl_norm_grad_args args = norm_grad_args(trial, extent, extent.images, a_case);
    int place = a_case->form / 3;
    args.out = place == 0 ? fsl_trial_output(trial, "out", extent.images, fsl_image_elements(extent))
                          : fsl_trial_overwritten(trial, place == 1 ? args.grad : args.x);
    FSL_TRIAL_CALL(trial, norm_grad, &args);
}

const fsl_check fsl_norm_checks[] = {
    {"moments", play_moments, FSL_CASE_EXTENTS, 2, 1e-5, 1},
    {"moments, far from 0", play_far_moments, FSL_CASE_EXTENTS, 1, 1e-3, 1},
    {"moments, running", play_running_moments, FSL_CASE_EXTENTS, 1, 2e-6, 0},
    {"norm_sums", play_norm_sums, FSL_CASE_EXTENTS, SUMS_OF_FROZEN + 1, 1e-5, 1},
    {"norm_grad", play_norm_grad, FSL_CASE_EXTENTS, 9, 1e-5, 1},
    {0},
};
