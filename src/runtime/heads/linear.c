/* A classifier over fixed classes, as torchvision's `fc`: logits = features weight^T + bias. */
#include <math.h>

#include "runtime/head_step.h"

static void parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], int classes, int feature_width)
{
    fsl_start start = {FSL_START_UNIFORM, 1 / sqrt(feature_width)};
    specs[FSL_ROLE_WEIGHT] = (fsl_parameter_spec){"weight", {classes, feature_width}, start};
    specs[FSL_ROLE_BIAS] = (fsl_parameter_spec){"bias", {classes}, start};
}

/* As images of one pixel, for the kernels that work by channel. */
static fsl_images logit_rows(const fsl_head_step *step)
{
    return (fsl_images){step->logits, step->task.graph->classes, FSL_FLOAT32};
}

static bool classify(const fsl_head_step *step, int rows, fsl_error *err)
{
    const fsl_graph *graph = step->task.graph;
    fsl_backend *be = step->backend;
    fsl_matmul_args product = {.rows = rows,
                               .columns = graph->classes,
                               .inner = graph->feature_width,
                               .b_transposed = true,
                               .a = step->features,
                               .b = step->parameters[FSL_ROLE_WEIGHT],
                               .out = step->logits};
    fsl_normalize_args bias = {.extent = {rows, 1, graph->classes},
                               .out = logit_rows(step),
                               .x = logit_rows(step),
                               .map.shift = step->parameters[FSL_ROLE_BIAS]};
    return be->kernels->matmul(be, &product, err) && be->kernels->normalize(be, &bias, err);
}

static bool train_weight(fsl_head_step *step, fsl_error *err)
{
    const fsl_graph *graph = step->task.graph;
    if (!fsl_head_trains(step, FSL_ROLE_WEIGHT)) return true;
    fsl_matmul_args args = {.rows = graph->classes,
                            .columns = graph->feature_width,
                            .inner = step->task.batch.images,
                            .a_transposed = true,
                            .a = step->logits,
                            .b = step->features,
                            .out = fsl_head_take_matrix(step, graph->classes, graph->feature_width)};
    if (!step->backend->kernels->matmul(step->backend, &args, err)) return false;
    return fsl_head_give_gradient(step, FSL_ROLE_WEIGHT, args.out, err);
}

static bool train_bias(fsl_head_step *step, fsl_error *err)
{
    if (!fsl_head_trains(step, FSL_ROLE_BIAS)) return true;
    fsl_backend *be = step->backend;
    int images = step->task.batch.images, classes = step->task.graph->classes;
    float *gradient = fsl_head_take_matrix(step, 1, classes);
    void *sums = fsl_head_take(step, step->task.sums_bytes);
    fsl_norm_grad_args add = {.extent = {images, 1, classes}, .grad = logit_rows(step), .sums = sums};
    fsl_finish_norm_sums_args finish = {
        .channels = classes, .count = images, .sums = sums, .beta_grad = gradient};
    if (!be->fill(be, sums, 0, step->task.sums_bytes, err)) return false;
    if (!be->kernels->add_norm_sums(be, &add, err)) return false;
    if (!be->kernels->finish_norm_sums(be, &finish, err)) return false;
    return fsl_head_give_gradient(step, FSL_ROLE_BIAS, gradient, err);
}

static bool train(fsl_head_step *step, fsl_error *err)
{
    const fsl_head_task *task = &step->task;
    fsl_matmul_args feature_grads = {.rows = task->batch.images,
                                     .columns = task->graph->feature_width,
                                     .inner = task->graph->classes,
                                     .a = step->logits,
                                     .b = step->parameters[FSL_ROLE_WEIGHT],
                                     .out = step->feature_grads};
    return classify(step, task->batch.images, err) && fsl_head_cross_entropy(step, err) &&
           train_weight(step, err) && train_bias(step, err) &&
           (!task->backbone_learns || step->backend->kernels->matmul(step->backend, &feature_grads, err));
}

const fsl_head_row fsl_head_linear = {
    .description = {.name = "linear",
                    .label = "linear",
                    .by_image = true,
                    .parameters = parameters,
                    .needs = fsl_head_rehearse},
    .train = train,
    .classify = classify,
};
