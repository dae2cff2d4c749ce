/* Convolutions. Most cases run a chunk of two images and then one more, with the same packed buffer. */
#include "selftest/cases.h"

enum { FIRST_CHUNK = 2, IMAGES = 3 };

#define GROUPED(height, width, ins, outs, kernel, stride, padding, groups)                                   \
    {                                                                                                        \
        height, width, ins, 0, 0, outs, kernel, stride, padding, groups                                      \
    }
#define CONV(...) GROUPED(__VA_ARGS__, 1)

/* Sides of each remainder by 4, and channels on either side of a vector's and a panel's width. */
static const fsl_window windows[] = {
    CONV(1, 1, 8, 4, 3, 1, 1),
    CONV(2, 3, 5, 7, 3, 1, 1),
    CONV(9, 6, 1, 16, 3, 1, 1),
    CONV(8, 7, 16, 19, 3, 1, 1),
    CONV(7, 12, 4, 5, 3, 1, 0),
    CONV(3, 4, 3, 2, 3, 1, 2),
    CONV(13, 18, 3, 8, 7, 2, 3),
    CONV(7, 8, 17, 8, 3, 2, 1),
    CONV(6, 5, 8, 33, 1, 2, 0),
    CONV(3, 5, 20, 12, 1, 1, 0),
    CONV(9, 11, 2, 3, 2, 3, 1),
    CONV(6, 7, 3, 4, 5, 1, 2),
    CONV(2, 1, 4, 3, 3, 2, 1),
    CONV(41, 36, 2, 3, 3, 2, 1),
    CONV(38, 45, 3, 4, 3, 1, 1),
    CONV(9, 7, 1, 5, 5, 3, 2),
    CONV(28, 15, 3, 8, 14, 14, 0),
    CONV(9, 12, 3, 6, 4, 4, 0),
    GROUPED(9, 16, 24, 24, 3, 1, 1, 24),
    GROUPED(11, 8, 19, 19, 5, 2, 2, 19),
    GROUPED(2, 3, 16, 16, 7, 1, 3, 16),
    GROUPED(23, 75, 3, 3, 3, 2, 1, 3),
    GROUPED(7, 9, 5, 10, 2, 3, 0, 5),
    GROUPED(6, 5, 32, 32, 3, 2, 1, 8),
    GROUPED(4, 3, 6, 34, 1, 1, 0, 2),
    CONV(5, 3, 70, 66, 3, 2, 1),
    CONV(6, 5, 67, 70, 3, 1, 1),
    /* The large ones: layers of ResNet-18 and ResNet-50, DINOv2's patch embedding, and layers of
     * EfficientNet, ConvNeXt and ResNeXt. */
    CONV(56, 56, 64, 64, 3, 1, 1),
    CONV(7, 7, 512, 512, 3, 1, 1),
    CONV(224, 224, 3, 64, 7, 2, 3),
    CONV(56, 56, 64, 128, 3, 2, 1),
    CONV(56, 56, 64, 128, 1, 2, 0),
    CONV(14, 14, 1024, 256, 1, 1, 0),
    CONV(224, 224, 3, 384, 14, 14, 0),
    GROUPED(56, 56, 144, 144, 5, 2, 2, 144),
    GROUPED(14, 14, 384, 384, 7, 1, 3, 384),
    GROUPED(28, 28, 256, 256, 3, 1, 1, 32),
};

enum { LARGE_SHAPES = 10, SHAPES = FSL_COUNT(windows) - LARGE_SHAPES };

typedef struct {
    fsl_trial *trial;
    fsl_conv_args args; /* for all the images */
    fsl_extent x_extent, y_extent;
    bool fuses;                /* the tested back end does, and this form tries it */
    fsl_activation activation; /* of the maps that it is given */
    float *plain;
    size_t packed_bytes;
} conv_play;

static fsl_conv_cost cost_of(fsl_trial *trial, fsl_costs *costs, fsl_conv_problem problem, int images)
{
    fsl_conv_cost cost = {0};
    problem.images = images;
    if (!trial->failed) trial->failed = !costs->conv(costs, &cost, &problem, trial->err);
    return cost;
}

/* Declares the weights, or their gradient, and the workspace, for calls of `chunk` images and of one. */
static conv_play set_up(fsl_trial *trial, const fsl_case *a_case, int chunk)
{
    const fsl_window *w = &a_case->problem->window;
    const fsl_window stored = fsl_conv_stored_window(a_case->problem);
    bool is_plain = !a_case->problem->zero_channels && !a_case->problem->block;
    fsl_trial_label(trial,
                    "%d x %d x %d to %d channels, kernel %d, stride %d, padding %d, groups %d, form %d",
                    w->in_height, w->in_width, w->in_channels, w->out_channels, w->kernel, w->stride,
                    w->padding, w->groups, a_case->form);
    conv_play play = {.trial = trial,
                      .args.problem = *a_case->problem,
                      .x_extent = {IMAGES, stored.in_height * stored.in_width, stored.in_channels},
                      .y_extent = {IMAGES, w->out_height * w->out_width, w->out_channels},
                      .fuses = a_case->form > 0 && is_plain &&
                               cost_of(trial, a_case->tested, *a_case->problem, 1).fuses};
    bool takes_curves = play.fuses && cost_of(trial, a_case->tested, *a_case->problem, 1).fuses_curves;
    play.activation = takes_curves ? fsl_case_activation(a_case->shape + a_case->form) : FSL_RELU;
    fsl_costs *costs = &trial->be->costs;
    if (costs != a_case->tested) play.args.problem.algorithm = 0;
    const int call_sizes[] = {1, chunk};
    for (size_t i = 0; i < FSL_COUNT(call_sizes); i++) {
        fsl_conv_cost cost = cost_of(trial, costs, play.args.problem, call_sizes[i]);
        play.packed_bytes = cost.packed_bytes;
        play.args.workspace_bytes = FSL_MAX(play.args.workspace_bytes, cost.workspace_bytes);
        play.args.problem.images = call_sizes[i];
        FSL_TRIAL_CALL(trial, conv_build, &play.args.problem);
    }
    int64_t weights = fsl_conv_weight_count(w);
    play.plain = a_case->problem->direction == FSL_CONV_WEIGHT_GRAD
                     ? fsl_trial_float_output(trial, "dw", 1, weights).data
                     : fsl_trial_float_input(trial, "w", 1, weights, FSL_SIGNED).data;
    void *packed = fsl_trial_opaque(trial, "packed", play.packed_bytes);
    play.args.weights = play.packed_bytes ? packed : play.plain;
    play.args.workspace = fsl_trial_opaque(trial, "workspace", play.args.workspace_bytes);
    trial->strided = play.fuses;
    return play;
}

static void prepare_or_finish(const conv_play *play)
{
    fsl_conv_pack_args args = {play->args.problem, play->args.weights, play->plain};
    if (!play->packed_bytes) return;
    if (args.problem.direction == FSL_CONV_WEIGHT_GRAD)
        FSL_TRIAL_CALL(play->trial, conv_finish, &args);
    else
        FSL_TRIAL_CALL(play->trial, conv_prepare, &args);
}

/* A call that does not fuse may count on aligned operands, so its later images go through `staged`. */
static fsl_images chunk_of(const conv_play *play, fsl_images all, int first, fsl_images staged)
{
    return first && staged.data ? staged : fsl_trial_skip(play->trial, all, first);
}

static void copy_image(fsl_trial *trial, fsl_images to, fsl_images from, fsl_extent extent)
{
    fsl_unary_args args = {{1, extent.pixels, extent.channels}, to, from};
    if (to.data != from.data) FSL_TRIAL_CALL(trial, copy, &args);
}

static fsl_images staging(const conv_play *play, fsl_extent extent)
{
    if (play->fuses) return (fsl_images){0};
    fsl_images staged = fsl_trial_output(play->trial, "chunk", 1, fsl_image_elements(extent));
    fsl_trial_set_role(play->trial, staged.data, FSL_ROLE_OPAQUE);
    return staged;
}

static void run_chunks(const conv_play *play, const fsl_conv_args *all, int chunk)
{
    fsl_trial *trial = play->trial;
    fsl_conv_direction direction = all->problem.direction;
    fsl_images staged_x = staging(play, play->x_extent);
    fsl_images staged_y = staging(play, play->y_extent);
    for (int first = 0; first < IMAGES; first += chunk) {
        fsl_conv_args args = *all;
        fsl_images x = fsl_trial_skip(trial, all->x, first);
        fsl_images y = fsl_trial_skip(trial, all->y, first);
        args.problem.images = FSL_MIN(chunk, IMAGES - first);
        args.first = first == 0;
        args.x = chunk_of(play, all->x, first, staged_x);
        args.y = chunk_of(play, all->y, first, staged_y);
        args.residual = fsl_trial_skip(trial, all->residual, first);
        if (direction != FSL_CONV_DATA_GRAD) copy_image(trial, args.x, x, play->x_extent);
        if (direction != FSL_CONV_FORWARD) copy_image(trial, args.y, y, play->y_extent);
        FSL_TRIAL_CALL(trial, conv_run, &args);
        if (direction == FSL_CONV_DATA_GRAD) copy_image(trial, x, args.x, play->x_extent);
        if (direction == FSL_CONV_FORWARD) copy_image(trial, y, args.y, play->y_extent);
    }
}

static fsl_images input(fsl_trial *trial, const char *name, fsl_extent extent)
{
    return fsl_trial_input(trial, name, IMAGES, fsl_image_elements(extent), FSL_SIGNED);
}

static fsl_images x_input(const conv_play *play, int images, fsl_trial_values values)
{
    values.channels = play->x_extent.channels;
    values.zero_channels = play->args.problem.zero_channels;
    return fsl_trial_input(play->trial, "x", images, fsl_image_elements(play->x_extent), values);
}

static fsl_images output(fsl_trial *trial, const char *name, fsl_extent extent)
{
    return fsl_trial_output(trial, name, IMAGES, fsl_image_elements(extent));
}

static fsl_channel_map random_map(const conv_play *play, int channels, float slope)
{
    fsl_trial *trial = play->trial;
    fsl_channel_map map = {.activation = play->activation, .slope = slope};
    map.scale = fsl_trial_float_input(trial, "scale", 1, channels, FSL_POSITIVE).data;
    map.shift = fsl_trial_float_input(trial, "shift", 1, channels, FSL_SIGNED).data;
    return map;
}

/* The same values with each fusion as a call of its own, and in other chunks where that must not matter. */
static void repeat_unfused(const conv_play *play, bool same_chunks)
{
    fsl_trial *trial = play->trial;
    fsl_conv_args args = play->args;
    fsl_normalize_args before = {play->x_extent, output(trial, "mapped x", play->x_extent), args.x,
                                 .map = args.x_map};
    fsl_images y = output(trial, "y, unfused", play->y_extent);
    fsl_normalize_args after = {play->y_extent, y, y, args.residual, args.y_map};
    args = (fsl_conv_args){args.problem, before.out,     y,
                           args.weights, args.workspace, .workspace_bytes = args.workspace_bytes};
    FSL_TRIAL_CALL(trial, normalize, &before);
    run_chunks(play, &args, same_chunks ? FIRST_CHUNK : 1);
    FSL_TRIAL_CALL(trial, normalize, &after);
    fsl_trial_set_twins(trial, y.data, play->args.y.data, 0);
}

/* The fused sums are of the y that was written, after its rounding. Only their order may differ. */
static void finish_sums(const conv_play *play)
{
    fsl_trial *trial = play->trial;
    fsl_moments_args apart = {play->y_extent, play->args.y, fsl_trial_sums(trial, play->y_extent.channels)};
    FSL_TRIAL_CALL(trial, add_moments, &apart);
    fsl_random same_parameters = trial->random;
    const float *fused = fsl_case_finish_moments(trial, play->args.y_sums, play->y_extent);
    trial->random = same_parameters;
    fsl_trial_set_twins(trial, fused, fsl_case_finish_moments(trial, apart.sums, play->y_extent), 1e-5);
}

enum { PLAIN, TRAINING, EVALUATING };

static void play_forward(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    conv_play play = set_up(trial, a_case, FIRST_CHUNK);
    fsl_conv_args *args = &play.args;
    args->x = x_input(&play, IMAGES, FSL_SIGNED);
    args->y = output(trial, "y", play.y_extent);
    if (play.fuses)
        args->x_map = random_map(&play, play.x_extent.channels, a_case->form == TRAINING ? 0 : 0.1F);
    if (play.fuses && a_case->form == EVALUATING) {
        args->y_map = random_map(&play, play.y_extent.channels, 0.1F);
        args->residual = input(trial, "residual", play.y_extent);
    }
    /* Over a handful of values, the deviation would magnify the convolution's own rounding. */
    if (play.fuses && play.y_extent.pixels > 4) args->y_sums = fsl_trial_sums(trial, play.y_extent.channels);
    prepare_or_finish(&play);
    run_chunks(&play, args, FIRST_CHUNK);
    if (a_case->form == EVALUATING) repeat_unfused(&play, a_case->tested->bits_depend_on_call_size);
    if (args->y_sums) finish_sums(&play);
}

static void play_data_grad(fsl_trial *trial, const void *spec)
{
    conv_play play = set_up(trial, spec, FIRST_CHUNK);
    play.args.y = input(trial, "dy", play.y_extent);
    play.args.x = output(trial, "dx", play.x_extent);
    prepare_or_finish(&play);
    run_chunks(&play, &play.args, FIRST_CHUNK);
}

static void play_weight_grad(fsl_trial *trial, const void *spec)
{
    conv_play play = set_up(trial, spec, FIRST_CHUNK);
    play.args.x = x_input(&play, IMAGES, FSL_SIGNED);
    play.args.y = input(trial, "dy", play.y_extent);
    if (play.fuses) play.args.x_map = random_map(&play, play.x_extent.channels, 0.1F);
    run_chunks(&play, &play.args, FIRST_CHUNK);
    prepare_or_finish(&play);
}

static const fsl_window summed_windows[] = {
    CONV(2, 3, 8, 8, 1, 1, 0),
    CONV(4, 3, 3, 8, 3, 2, 1),
    GROUPED(3, 4, 8, 8, 3, 1, 1, 8),
    CONV(6, 5, 16, 24, 3, 1, 1),
    /* The large ones. */
    CONV(14, 14, 64, 64, 3, 1, 1),
    CONV(28, 28, 64, 128, 1, 2, 0),
    CONV(32, 32, 3, 64, 7, 2, 3),
};

enum { LARGE_SUMMED_SHAPES = 3, SUMMED_SHAPES = FSL_COUNT(summed_windows) - LARGE_SUMMED_SHAPES };

/* One call with large gradients, then many that each add a quarter of a roundoff of it. A sum in 16 bits
 * loses them all, which is twice the tolerance; float32 is given bfloat16's. All values are positive, so that
 * no sum is small by chance. A large shape has a few calls of many images instead, for which a library takes
 * other engines. */
static void play_summed_weight_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    bool large = a_case->shape >= SUMMED_SHAPES;
    int chunk = large ? 48 : 3, later_calls = large ? 2 : 32;
    fsl_precision narrow = trial->precision == FSL_FLOAT32 ? FSL_BFLOAT16 : trial->precision;
    float share = large ? 0.5F : (float)fsl_precision_definition(narrow)->unit_roundoff / 4;

    conv_play play = set_up(trial, a_case, chunk);
    fsl_conv_args *args = &play.args;
    int64_t elements = fsl_image_elements(play.y_extent);
    args->x = x_input(&play, chunk, FSL_POSITIVE);
    args->y = fsl_trial_input(trial, "dy", chunk, elements, FSL_POSITIVE);
    fsl_images later_dy =
        fsl_trial_input(trial, "later dy", chunk, elements, FSL_BETWEEN(share / 2, share * 3 / 2));
    args->first = true;
    FSL_TRIAL_CALL(trial, conv_run, args);
    args->first = false;
    args->y = later_dy;
    for (int call = 0; call < later_calls; call++)
        FSL_TRIAL_CALL(trial, conv_run, args);
    prepare_or_finish(&play);
}

const fsl_conv_check fsl_conv_checks[] = {
    {{"conv forward", play_forward, SHAPES, EVALUATING + 1, 1e-4, LARGE_SHAPES}, FSL_CONV_FORWARD, windows},
    {{"conv data gradient", play_data_grad, SHAPES, TRAINING + 1, 1e-4, LARGE_SHAPES},
     FSL_CONV_DATA_GRAD,
     windows},
    {{"conv weight gradient", play_weight_grad, SHAPES, TRAINING + 1, 1e-4, LARGE_SHAPES},
     FSL_CONV_WEIGHT_GRAD,
     windows},
    {{"conv gradient over calls", play_summed_weight_grad, SUMMED_SHAPES, 1, 1e-4, LARGE_SUMMED_SHAPES},
     FSL_CONV_WEIGHT_GRAD,
     summed_windows},
    {.windows = NULL},
};
