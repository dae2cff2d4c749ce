/* The heads, the loss and the optimisers. */
#include <math.h>

#include "selftest/cases.h"

static const fsl_matmul_args products[] = {
    {.rows = 1, .columns = 1, .inner = 1},
    {.rows = 7, .columns = 5, .inner = 3},
    {.rows = 6, .columns = 67, .inner = 33},
    {.rows = 101, .columns = 70, .inner = 139},
};

static void play_matmul(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_matmul_args args = products[a_case->shape];
    args.a_transposed = a_case->form & 1;
    args.b_transposed = a_case->form & 2;
    fsl_trial_label(trial, "%d x %d by %d x %d, form %d", args.rows, args.inner, args.inner, args.columns,
                    a_case->form);
    args.a = fsl_trial_input(trial, "a", args.rows, args.inner, FSL_SIGNED).data;
    args.b = fsl_trial_input(trial, "b", args.inner, args.columns, FSL_SIGNED).data;
    args.out = fsl_trial_output(trial, "out", args.rows, args.columns).data;
    FSL_TRIAL_CALL(trial, matmul, &args);
}

static const fsl_proto_args episodes[] = {
    {.ways = 2, .shots = 1, .queries = 2, .width = 3},
    {.ways = 3, .shots = 2, .queries = 7, .width = 37},
    {.ways = 35, .shots = 3, .queries = 9, .width = 8},
    {.ways = 5, .shots = 5, .queries = 50, .width = 300},
};

enum { DISTANCES = FSL_DISTANCE_COSINE + 1 };

static void play_prototypes(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_proto_args args = episodes[a_case->shape];
    args.distance = (fsl_distance)(a_case->form % DISTANCES);
    args.scale = 1.5F;
    fsl_trial_label(trial, "%d ways, %d shots, %d queries, width %d, form %d", args.ways, args.shots,
                    args.queries, args.width, a_case->form);
    int support = args.ways * args.shots;
    float *features = fsl_trial_input(trial, "features", support + args.queries, args.width, FSL_SIGNED).data;
    if (a_case->form >= DISTANCES) { /* the first query lies on the first prototype */
        fsl_trial_poke(trial, features, 0, (int64_t)args.shots * args.width, 0.5F);
        fsl_trial_poke(trial, features, (int64_t)support * args.width, args.width, 0.5F);
    }
    args.features = features;
    args.prototypes = fsl_trial_output(trial, "prototypes", args.ways, args.width).data;
    args.distances = fsl_trial_output(trial, "distances", args.queries, args.ways).data;
    args.logits = fsl_trial_output(trial, "logits", args.queries, args.ways).data;
    args.workspace = fsl_trial_opaque(trial, "workspace", sizeof(float) * (args.ways + args.queries));
    FSL_TRIAL_CALL(trial, proto_logits, &args);
    args.logits = fsl_trial_input(trial, "logit gradients", args.queries, args.ways, FSL_SIGNED).data;
    args.feature_grads = fsl_trial_output(trial, "feature_grads", support + args.queries, args.width).data;
    FSL_TRIAL_CALL(trial, proto_grad, &args);
}

enum { MOST_ROWS = 300 };

static const fsl_cross_entropy_args losses[] = {{.rows = 1, .classes = 2},
                                                {.rows = 7, .classes = 5},
                                                {.rows = 3, .classes = 1001},
                                                {.rows = MOST_ROWS, .classes = 60}};

typedef struct {
    fsl_trial_values logits;
    float label_smoothing;
    bool has_nan;
    int rows_elsewhere;
} loss_form;

static const loss_form loss_forms[] = {
    {.logits = {.low = -3, .high = 3}},
    {.logits = {.low = 0, .high = 2, .whole = true}}, /* tied */
    {.logits = {.low = 195, .high = 200}},            /* too large to exponentiate */
    {.logits = {.low = -3, .high = 3}, .has_nan = true},
    {.logits = {.low = -2, .high = 5}, .label_smoothing = 0.2F},
    {.logits = {.low = -3, .high = 3}, .rows_elsewhere = 7},
};

enum { SCORE_FIELDS = sizeof(fsl_score) / sizeof(float) };

static void play_loss(fsl_trial *trial, const fsl_case *a_case, const float *loss_scale)
{
    loss_form form = loss_forms[a_case->form];
    fsl_cross_entropy_args args = losses[a_case->shape];
    args.label_smoothing = form.label_smoothing;
    args.loss_scale = loss_scale;
    args.rows_elsewhere = form.rows_elsewhere;
    fsl_trial_label(trial, "%d rows of %d classes, form %d", args.rows, args.classes, a_case->form);
    int32_t labels[MOST_ROWS];
    for (int row = 0; row < args.rows; row++)
        labels[row] = (int32_t)fsl_random_below(&trial->random, args.classes);
    args.labels = fsl_trial_bytes(trial, "labels", labels, sizeof *labels * args.rows);
    trial->expects_nan = form.has_nan;
    args.logits = fsl_trial_float_input(trial, "logits", args.rows, args.classes, form.logits).data;
    fsl_trial_set_role(trial, args.logits, form.has_nan ? FSL_ROLE_OPAQUE : FSL_ROLE_RESULT);
    if (form.has_nan) fsl_trial_poke(trial, args.logits, 1, 1, NAN);
    args.workspace = fsl_trial_opaque(trial, "workspace", 2 * sizeof(float) * args.rows);
    args.score = fsl_trial_float_output(trial, "score", SCORE_FIELDS, 1).data;
    fsl_trial_set_role(trial, args.score, FSL_ROLE_ROWS);
    FSL_TRIAL_CALL(trial, cross_entropy, &args);
    if (form.has_nan) fsl_trial_poke(trial, args.score, 1, 1, 0); /* a row with a NaN has no best class */
}

static void play_cross_entropy(fsl_trial *trial, const void *spec)
{
    play_loss(trial, spec, NULL);
}

static const float *loss_scale_input(fsl_trial *trial)
{
    const float scale = 1024;
    return fsl_trial_bytes(trial, "loss_scale", &scale, sizeof scale);
}

static void play_scaled_cross_entropy(fsl_trial *trial, const void *spec)
{
    play_loss(trial, spec, loss_scale_input(trial));
}

static const int64_t weight_counts[] = {1, 37, 1024, 25003};

enum { ALL_FINITE, FIRST_IS_NAN, LAST_IS_INFINITE, OVERFLOWED_EARLIER, UNSCALE_FORMS };

static void play_unscale(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_unscale_args args = {.count = weight_counts[a_case->shape], .loss_scale = loss_scale_input(trial)};
    fsl_trial_label(trial, "%d gradients, form %d", (int)args.count, a_case->form);
    args.gradients = fsl_trial_float_input(trial, "gradients", 1, args.count, FSL_SIGNED).data;
    trial->expects_nan = a_case->form == FIRST_IS_NAN || a_case->form == LAST_IS_INFINITE;
    if (a_case->form == FIRST_IS_NAN) fsl_trial_poke(trial, args.gradients, 0, 1, NAN);
    if (a_case->form == LAST_IS_INFINITE) fsl_trial_poke(trial, args.gradients, args.count - 1, 1, -INFINITY);
    const fsl_score score = {
        .loss = 2, .correct = 3, .overflowed = a_case->form == OVERFLOWED_EARLIER ? 1 : 0};
    args.score = fsl_trial_bytes(trial, "score", &score, sizeof score);
    fsl_trial_set_role(trial, args.gradients, FSL_ROLE_RESULT);
    fsl_trial_set_role(trial, args.score, FSL_ROLE_RESULT);
    FSL_TRIAL_CALL(trial, unscale_gradients, &args);
}

enum { OVER_THE_NORM, UNDER_THE_NORM, SQUARES_OVERFLOW_FLOAT32, NORM_IS_NAN, CLIP_FORMS };

static void play_clip(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_clip_args args = {.count = weight_counts[a_case->shape],
                          .max_norm = a_case->form == UNDER_THE_NORM ? 1000 : 0.01F};
    fsl_trial_label(trial, "%d gradients, form %d", (int)args.count, a_case->form);
    float size = a_case->form == SQUARES_OVERFLOW_FLOAT32 ? 1e25F : 1;
    fsl_images gradients = fsl_trial_float_input(trial, "gradients", 1, args.count, FSL_BETWEEN(-size, size));
    args.gradients = fsl_trial_overwritten(trial, gradients).data;
    trial->expects_nan = a_case->form == NORM_IS_NAN;
    if (trial->expects_nan) fsl_trial_poke(trial, args.gradients, args.count - 1, 1, NAN);
    args.workspace = fsl_trial_opaque(trial, "workspace", FSL_CLIP_WORKSPACE_BYTES);
    FSL_TRIAL_CALL(trial, clip_gradients, &args);
}

static const fsl_optimizer optimizers[] = {
    {.kind = FSL_OPTIMIZER_SGD, .lr = 0.5, .momentum = 0.9, .weight_decay = 0.1},
    {.kind = FSL_OPTIMIZER_SGD, .lr = 0.5},
    {.kind = FSL_OPTIMIZER_ADAM,
     .lr = 0.5,
     .momentum = 0.9,
     .beta2 = 0.999,
     .epsilon = 1e-2,
     .weight_decay = 0.1},
    {.kind = FSL_OPTIMIZER_ADAMW,
     .lr = 0.5,
     .momentum = 0.9,
     .beta2 = 0.999,
     .epsilon = 1e-8,
     .weight_decay = 0.1},
};

static void play_optimizer(fsl_trial *trial, const void *spec)
{
    enum { STEPS = 3 };
    const fsl_case *a_case = spec;
    fsl_optimizer_args args = {.optimizer = optimizers[a_case->form], .count = weight_counts[a_case->shape]};
    fsl_trial_label(trial, "%d weights, form %d", (int)args.count, a_case->form);
    const fsl_trial_values zero = {0};
    args.weights =
        fsl_trial_overwritten(trial, fsl_trial_input(trial, "weights", 1, args.count, FSL_SIGNED)).data;
    args.first = fsl_trial_overwritten(trial, fsl_trial_input(trial, "first", 1, args.count, zero)).data;
    if (args.optimizer.kind != FSL_OPTIMIZER_SGD)
        args.second =
            fsl_trial_overwritten(trial, fsl_trial_input(trial, "second", 1, args.count, zero)).data;
    for (args.optimizer.step = 1; args.optimizer.step <= STEPS; args.optimizer.step++) {
        args.grad = fsl_trial_input(trial, "grad", 1, args.count, FSL_SIGNED).data;
        FSL_TRIAL_CALL(trial, fold_gradient, &args);
        FSL_TRIAL_CALL(trial, update_weights, &args);
    }
}

const fsl_check fsl_head_checks[] = {
    {"matmul", play_matmul, FSL_COUNT(products), 4, 1e-5, 0},
    {"prototypes", play_prototypes, FSL_COUNT(episodes), 2 * DISTANCES, 1e-5, 0},
    {"cross_entropy", play_cross_entropy, FSL_COUNT(losses), FSL_COUNT(loss_forms), 5e-5, 0},
    {"clip_gradients", play_clip, FSL_COUNT(weight_counts), CLIP_FORMS, 2e-6, 0},
    {"optimizer", play_optimizer, FSL_COUNT(weight_counts), FSL_COUNT(optimizers), 1e-5, 0},
    {0},
};

const fsl_check fsl_loss_scale_checks[] = {
    {"cross_entropy, scaled", play_scaled_cross_entropy, FSL_COUNT(losses), FSL_COUNT(loss_forms), 5e-5, 0},
    {"unscale_gradients", play_unscale, FSL_COUNT(weight_counts), UNSCALE_FORMS, 0, 0},
    {0},
};
