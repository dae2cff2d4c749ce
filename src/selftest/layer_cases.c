/* Element-wise layers and pools. */
#include <math.h>
#include <string.h>

#include "selftest/cases.h"

static const fsl_extent extents[FSL_CASE_EXTENTS + 1] = {
    {1, 1, 1}, {3, 5, 3}, {2, 35, 19}, {4, 1, 100}, {2, 9, 64}, {2, 3, 530}, {5, 131, 40}, {8, 12544, 64},
};

fsl_extent fsl_case_extent(fsl_trial *trial, const fsl_case *a_case)
{
    fsl_extent extent = extents[a_case->shape];
    trial->strided = (a_case->form + a_case->shape) % 2;
    fsl_trial_label(trial, "%d images of %d pixels of %d channels, form %d", extent.images, extent.pixels,
                    extent.channels, a_case->form);
    return extent;
}

static fsl_images input(fsl_trial *trial, const char *name, fsl_extent extent)
{
    return fsl_trial_input(trial, name, extent.images, fsl_image_elements(extent), FSL_SIGNED);
}

static fsl_images output(fsl_trial *trial, fsl_extent extent)
{
    return fsl_trial_output(trial, "out", extent.images, fsl_image_elements(extent));
}

/* The first layers of networks, without the output's size. */
static const fsl_window first_windows[] = {
    {1, 1, .kernel = 3, .stride = 2, .padding = 1},
    {5, 1, .kernel = 3, .stride = 1, .padding = 1},
    {7, 9, .kernel = 7, .stride = 2, .padding = 3},
    {8, 6, .kernel = 7, .stride = 2, .padding = 3},
    {10, 7, .kernel = 5, .stride = 3, .padding = 2},
    {29, 14, .kernel = 14, .stride = 14},
    {16, 32, .kernel = 16, .stride = 16},
    {23, 30, .kernel = 3, .stride = 2},
};

/* An image is stored plainly, or as the tested back end would have it for several readers or for one. */
enum { PLAINLY, FOR_SEVERAL, FOR_ONE, WAYS_TO_STORE };

static void play_unpack(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_conv_problem reader = {fsl_case_window(first_windows[a_case->shape]), .precision = trial->precision};
    fsl_window *w = &reader.window;
    w->in_channels = a_case->form < WAYS_TO_STORE ? 1 : FSL_MAX_IMAGE_CHANNELS;
    int way = a_case->form % WAYS_TO_STORE;
    if (way != PLAINLY) fsl_case_store_as_image(&reader, a_case->tested, way == FOR_ONE);
    trial->strided = (a_case->form + a_case->shape) % 2;
    fsl_trial_label(trial, "%d x %d x %d for kernel %d, stride %d, form %d", w->in_height, w->in_width,
                    w->in_channels, w->kernel, w->stride, a_case->form);

    fsl_unpack_args args = {{1 + a_case->shape % 3, w->in_height * w->in_width, w->in_channels},
                            .scale = {0.017F, 0.018F, 0.019F},
                            .shift = {-2.1F, -2, -1.8F},
                            .zero_channels = reader.zero_channels};
    if (reader.block) args.in_blocks_for = *w;
    uint8_t bytes[4608];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)fsl_random_bits(&trial->random);
    args.pixels = (const uint8_t *)fsl_trial_bytes(trial, "pixels", bytes, sizeof bytes) + a_case->form;
    args.out = output(trial, fsl_unpacked_extent(&args));
    FSL_TRIAL_CALL(trial, unpack, &args);
}

/* The first two forms have both operands in the trial's precision. */
enum { FLOAT32_IN = 2, FLOAT32_OUT, UNARY_FORMS };

static fsl_unary_args unary_args(fsl_trial *trial, const fsl_case *a_case, bool pools_in, bool pools_out)
{
    fsl_unary_args args = {.extent = fsl_case_extent(trial, a_case)};
    int images = args.extent.images;
    int64_t in = pools_in ? args.extent.channels : fsl_image_elements(args.extent);
    int64_t out = pools_out ? args.extent.channels : fsl_image_elements(args.extent);
    args.in = a_case->form == FLOAT32_IN ? fsl_trial_float_input(trial, "in", images, in, FSL_SIGNED)
                                         : fsl_trial_input(trial, "in", images, in, FSL_SIGNED);
    args.out = a_case->form == FLOAT32_OUT ? fsl_trial_float_output(trial, "out", images, out)
                                           : fsl_trial_output(trial, "out", images, out);
    return args;
}

/* For bfloat16 and then float16: ties that go down and up, just over a tie, the least value that overflows,
 * and a tie among the subnormal values. */
static const float hard_to_round[] = {
    0x1.01p0F,     0x1.03p0F, 0x1.010002p0F, 0x1.ffp127F, 0x3p-134F, 0x1.002p0F, 0x1.006p0F,
    0x1.002002p0F, 65520,     0x3p-25F,      65519,       INFINITY,  NAN,
};

static void play_rounding(fsl_trial *trial, const void *spec)
{
    (void)spec;
    enum { HARD = FSL_COUNT(hard_to_round), COUNT = 2 * HARD + 1 };
    fsl_trial_label(trial, "ties, overflows and NaNs");
    float values[COUNT];
    for (int i = 0; i < HARD; i++) {
        values[i] = hard_to_round[i];
        values[HARD + i] = -hard_to_round[i];
    }
    memset(&values[COUNT - 1], 0xff, sizeof *values); /* a NaN that rounding up would carry to 0 */
    trial->expects_nan = true;
    fsl_unary_args args = {.extent = {1, 1, COUNT}};
    args.in = (fsl_images){fsl_trial_bytes(trial, "in", values, sizeof values), COUNT, FSL_FLOAT32};
    args.out = output(trial, args.extent);
    FSL_TRIAL_CALL(trial, copy, &args);
}

static void play_copy(fsl_trial *trial, const void *spec)
{
    fsl_unary_args args = unary_args(trial, spec, false, false);
    FSL_TRIAL_CALL(trial, copy, &args);
}

static void play_transpose(fsl_trial *trial, const void *spec)
{
    fsl_unary_args args = unary_args(trial, spec, false, false);
    FSL_TRIAL_CALL(trial, transpose, &args);
}

static void play_average_pool(fsl_trial *trial, const void *spec)
{
    fsl_unary_args args = unary_args(trial, spec, false, true);
    FSL_TRIAL_CALL(trial, average_pool, &args);
}

static void play_average_pool_grad(fsl_trial *trial, const void *spec)
{
    fsl_unary_args args = unary_args(trial, spec, true, false);
    FSL_TRIAL_CALL(trial, average_pool_grad, &args);
}

/* Which operand of up to three is also the output. */
enum { APART, OVER_FIRST, OVER_SECOND, OVER_THIRD };

static fsl_images place_output(fsl_trial *trial, fsl_extent extent, int place, const fsl_images operands[])
{
    return place == APART ? output(trial, extent)
                          : fsl_trial_overwritten(trial, operands[place - OVER_FIRST]);
}

typedef struct {
    bool scale, shift, residual, residual_is_x, activates, nan;
    float slope;
    int place;
} normalize_form;

static const normalize_form normalize_forms[] = {
    {.scale = true, .shift = true},
    {.scale = true, .shift = true, .activates = true, .place = OVER_FIRST},
    {.scale = true, .shift = true, .residual = true, .activates = true, .slope = 0.1F},
    {.scale = true, .shift = true, .residual = true, .activates = true, .place = OVER_SECOND},
    {.shift = true, .place = OVER_FIRST},
    {.scale = true},
    {.residual = true, .place = OVER_FIRST},
    {.residual_is_x = true, .place = OVER_FIRST},
    {.activates = true, .nan = true},
};

static void play_normalize(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    normalize_form form = normalize_forms[a_case->form];
    fsl_normalize_args args = {
        .extent = fsl_case_extent(trial, a_case),
        .map = {.activation = form.activates ? FSL_RELU : FSL_IDENTITY, .slope = form.slope}};
    args.x = input(trial, "x", args.extent);
    if (form.residual) args.residual = input(trial, "residual", args.extent);
    if (form.residual_is_x) args.residual = args.x;
    if (form.scale)
        args.map.scale = fsl_trial_float_input(trial, "scale", 1, args.extent.channels, FSL_SIGNED).data;
    if (form.shift)
        args.map.shift = fsl_trial_float_input(trial, "shift", 1, args.extent.channels, FSL_SIGNED).data;
    if (form.nan) fsl_trial_poke(trial, args.x.data, 0, 1, NAN);
    trial->expects_nan = form.nan;
    args.out = place_output(trial, args.extent, form.place, (fsl_images[]){args.x, args.residual});
    FSL_TRIAL_CALL(trial, normalize, &args);
}

static void play_activation_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    int place = a_case->form % 4;
    fsl_activation_grad_args args = {.extent = fsl_case_extent(trial, a_case),
                                     .activation = FSL_RELU,
                                     .slope = a_case->form % 3 ? 0 : 0.1F};
    args.grad = input(trial, "grad", args.extent);
    if (a_case->form < 4) args.other_grad = input(trial, "other_grad", args.extent);
    args.at = fsl_trial_input(trial, "y", args.extent.images, fsl_image_elements(args.extent),
                              FSL_WHOLE_BETWEEN(-1, 3));
    args.out = place_output(trial, args.extent, place, (fsl_images[]){args.grad, args.at, args.other_grad});
    FSL_TRIAL_CALL(trial, activation_grad, &args);
}

/* From far below the curves' bends to far above them, and right on those of the hard ones. */
static fsl_images curve_input(fsl_trial *trial, fsl_extent extent)
{
    static const float marks[] = {-3, 3, -100, 0};
    fsl_images x = fsl_trial_input(trial, "x", extent.images, fsl_image_elements(extent), FSL_BETWEEN(-6, 6));
    for (int i = 0; fsl_image_elements(extent) > 8 && i < (int)FSL_COUNT(marks); i++)
        fsl_trial_poke(trial, x.data, i + 1, 1, marks[i]);
    if (fsl_image_elements(extent) == 1) fsl_trial_poke(trial, x.data, 0, 1, 0.5F);
    return x;
}

static void play_curve(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_normalize_args args = {.extent = fsl_case_extent(trial, a_case),
                               .map.activation = fsl_case_activation(a_case->form)};
    args.x = curve_input(trial, args.extent);
    if (a_case->shape % 2)
        args.map.scale = fsl_trial_float_input(trial, "scale", 1, args.extent.channels, FSL_SIGNED).data;
    trial->expects_nan = a_case->shape == 2;
    if (trial->expects_nan) fsl_trial_poke(trial, args.x.data, 0, 1, NAN);
    args.out = place_output(trial, args.extent, a_case->shape % 3 ? APART : OVER_FIRST, &args.x);
    FSL_TRIAL_CALL(trial, normalize, &args);
}

static void play_curve_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_activation_grad_args args = {.extent = fsl_case_extent(trial, a_case),
                                     .activation = fsl_case_activation(a_case->form)};
    args.at = curve_input(trial, args.extent);
    args.grad = input(trial, "grad", args.extent);
    if (a_case->shape % 2) args.other_grad = input(trial, "other_grad", args.extent);
    args.out = place_output(trial, args.extent, a_case->shape % 3, (fsl_images[]){args.grad, args.at});
    FSL_TRIAL_CALL(trial, activation_grad, &args);
}

#define POOL(height, width, channels, kernel, stride, padding)                                               \
    {                                                                                                        \
        height, width, channels, 0, 0, channels, kernel, stride, padding, 1                                  \
    }

static const fsl_window pools[] = {
    POOL(2, 2, 1, 2, 2, 0),  POOL(7, 9, 3, 2, 2, 0),    POOL(8, 5, 19, 3, 2, 1),
    POOL(5, 6, 32, 3, 1, 1), POOL(11, 8, 5, 2, 3, 0),   POOL(1, 1, 8, 3, 2, 1),
    POOL(3, 4, 70, 3, 2, 1), POOL(23, 18, 40, 3, 2, 1), POOL(112, 112, 64, 3, 2, 1),
};

enum { POOL_SHAPES = FSL_COUNT(pools) - 1 }; /* the last is large */

/* The forms from POOL_NORMALIZED to POOL_NORMALIZED_TIED have scales of either sign and of 0. */
enum { POOL_DISTINCT, POOL_TIED, POOL_NEGATIVE, POOL_NORMALIZED, POOL_NORMALIZED_TIED, POOL_NAN };

static fsl_pool_args pool_args(fsl_trial *trial, const fsl_case *a_case)
{
    fsl_window w = fsl_case_window(pools[a_case->shape]);
    fsl_trial_label(trial, "%d x %d x %d, window %d, stride %d, form %d", w.in_height, w.in_width,
                    w.in_channels, w.kernel, w.stride, a_case->form);
    trial->strided = (a_case->form + a_case->shape) % 2;
    fsl_trial_values values = {-2, a_case->form == POOL_NEGATIVE ? -1 : 2,
                               .whole = a_case->form == POOL_TIED || a_case->form == POOL_NORMALIZED_TIED};
    fsl_pool_args args = {.window = w, .images = 3};
    args.x =
        fsl_trial_input(trial, "x", args.images, (int64_t)w.in_height * w.in_width * w.in_channels, values);
    if (a_case->form == POOL_NORMALIZED || a_case->form == POOL_NORMALIZED_TIED)
        args.gamma = fsl_trial_float_input(trial, "gamma", 1, w.in_channels, FSL_WHOLE_BETWEEN(-2, 3)).data;
    return args;
}

static int64_t pooled_elements(const fsl_window *w)
{
    return (int64_t)w->out_height * w->out_width * w->out_channels;
}

static void play_max_pool(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_pool_args args = pool_args(trial, a_case);
    trial->expects_nan = a_case->form == POOL_NAN;
    if (trial->expects_nan) fsl_trial_poke(trial, args.x.data, 0, 1, NAN);
    args.out = fsl_trial_output(trial, "out", args.images, pooled_elements(&args.window));
    FSL_TRIAL_CALL(trial, max_pool, &args);
}

static void play_max_pool_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_pool_args args = pool_args(trial, a_case);
    const fsl_window *w = &args.window;
    if (args.gamma) {
        int64_t count = (int64_t)FSL_NORM_ROWS * w->in_channels;
        args.coefficients = fsl_trial_float_input(trial, "coefficients", 1, count, FSL_SIGNED).data;
        args.activation = a_case->shape % 3 ? FSL_RELU : FSL_IDENTITY;
        args.slope = a_case->form == POOL_NORMALIZED ? 0 : 0.1F;
    }
    args.grad = fsl_trial_input(trial, "grad", args.images, pooled_elements(w), FSL_SIGNED);
    args.out =
        fsl_trial_output(trial, "out", args.images, (int64_t)w->in_height * w->in_width * w->in_channels);
    FSL_TRIAL_CALL(trial, max_pool_grad, &args);
}

const fsl_check fsl_layer_checks[] = {
    {"unpack", play_unpack, FSL_COUNT(first_windows), 2 * WAYS_TO_STORE, 2e-6, 0},
    {"copy", play_copy, FSL_CASE_EXTENTS, UNARY_FORMS, 0, 1},
    {"rounding", play_rounding, 1, 1, 0, 0},
    {"transpose", play_transpose, FSL_CASE_EXTENTS, UNARY_FORMS, 0, 0},
    {"normalize", play_normalize, FSL_CASE_EXTENTS, FSL_COUNT(normalize_forms), 2e-6, 1},
    {"activation_grad", play_activation_grad, FSL_CASE_EXTENTS, 7, 2e-6, 1},
    {"curve", play_curve, FSL_CASE_EXTENTS, FSL_CASE_ACTIVATIONS, 2e-6, 0},
    {"curve_grad", play_curve_grad, FSL_CASE_EXTENTS, FSL_CASE_ACTIVATIONS, 2e-6, 0},
    {"max_pool", play_max_pool, POOL_SHAPES, POOL_NAN + 1, 0, 1},
    {"max_pool_grad", play_max_pool_grad, POOL_SHAPES, POOL_NAN, 2e-6, 1},
    {"average_pool", play_average_pool, FSL_CASE_EXTENTS, UNARY_FORMS, 2e-6, 0},
    {"average_pool_grad", play_average_pool_grad, FSL_CASE_EXTENTS, UNARY_FORMS, 2e-6, 0},
    {0},
};
