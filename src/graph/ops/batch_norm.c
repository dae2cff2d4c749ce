/* BatchNorm, add and an activation. In a row, they become one node if nothing else reads the values between
 * them. The gradient through the statistics is part of BatchNorm's own. */
#include "graph/ops/common.h"

static void batch_norm_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                                  const fsl_layer *layer)
{
    (void)graph;
    specs[FSL_ROLE_WEIGHT] = fsl_by_channel("weight", layer, 1);
    specs[FSL_ROLE_BIAS] = fsl_by_channel("bias", layer, 0);
    specs[FSL_ROLE_RUNNING_MEAN] = fsl_by_channel("running_mean", layer, 0);
    specs[FSL_ROLE_RUNNING_VAR] = fsl_by_channel("running_var", layer, 1);
}

static fsl_node lower_batch_norm(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    (void)layer;
    fsl_node node = fsl_layer_node(b, FSL_NODE_NORMALIZE, index);
    node.norm = index;
    if (!b->step->running_statistics) {
        fsl_node moments = node;
        moments.kind = FSL_NODE_MOMENTS;
        node.after = fsl_step_append(b, moments);
    }
    return node;
}

const fsl_op_def fsl_batch_norm_op = {.name = "batch_norm",
                                      .inputs = 1,
                                      .optional_keys = FSL_KEY_EPSILON,
                                      .defaults = {.epsilon = 1e-5F},
                                      .shape = fsl_same_shape,
                                      .parameters = batch_norm_parameters,
                                      .lower = lower_batch_norm};

static bool sum_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    fsl_shape a = inputs[0], b = inputs[1];
    if (a.height != b.height || a.width != b.width || a.channels != b.channels)
        return fsl_reject(err,
                          "cannot add %dx%dx%d to %dx%dx%d; give both branches the same strides and channels",
                          a.height, a.width, a.channels, b.height, b.width, b.channels);
    layer->shape = a;
    return true;
}

static fsl_node lower_add(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    for (int side = 0; side < 2; side++) {
        const fsl_node *held = fsl_held_node(b, layer->inputs[side]);
        if (!held || held->activation || held->inputs[1] != FSL_NONE) continue;
        fsl_node node = *held;
        node.inputs[1] = fsl_layer_value(b, layer->inputs[1 - side]);
        return node;
    }
    return fsl_layer_node(b, FSL_NODE_NORMALIZE, index);
}

const fsl_op_def fsl_add_op = {.name = "add", .inputs = 2, .shape = sum_shape, .lower = lower_add};

/* A curve's gradient needs its input, which would be lost if that were a sum inside the node. */
static fsl_node lower_activation(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    const fsl_node *held = fsl_held_node(b, layer->inputs[0]);
    bool joins = held && held->kind == FSL_NODE_NORMALIZE && !held->activation &&
                 (held->inputs[1] == FSL_NONE || !fsl_is_curve(layer->activation));
    fsl_node node = joins ? *held : fsl_layer_node(b, FSL_NODE_NORMALIZE, index);
    node.activation = layer->activation;
    node.slope = layer->slope;
    return node;
}

#define ACTIVATION(function)                                                                                 \
    .inputs = 1, .defaults = {.activation = (function)}, .shape = fsl_same_shape, .lower = lower_activation

const fsl_op_def fsl_relu_op = {.name = "relu", .optional_keys = FSL_KEY_SLOPE, ACTIVATION(FSL_RELU)};
const fsl_op_def fsl_sigmoid_op = {.name = "sigmoid", ACTIVATION(FSL_SIGMOID)};
const fsl_op_def fsl_silu_op = {.name = "silu", ACTIVATION(FSL_SILU)};
const fsl_op_def fsl_hard_sigmoid_op = {.name = "hard_sigmoid", ACTIVATION(FSL_HARD_SIGMOID)};
const fsl_op_def fsl_hardswish_op = {.name = "hardswish", ACTIVATION(FSL_HARDSWISH)};

static int activation_gradient(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    const int *terms = b->adjoints[index].terms;
    if (!b->step->fused) fsl_gradient_of(b, index);
    int at = fsl_is_curve(node->activation) ? node->inputs[0] : index;
    fsl_node grad = fsl_node_make(FSL_NODE_ACTIVATION_GRAD, node->layer, node->shape, terms[0], at);
    grad.inputs[2] = terms[1];
    grad.activation = node->activation;
    grad.slope = node->slope;
    return fsl_step_append(b, grad);
}

static void differentiate_normalize(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    int x = node->inputs[0], residual = node->inputs[1];

    /* With no residual the mask follows from x, which BatchNorm's gradient reads anyway. x is never
     * recovered from the output, because a scale can be 0. */
    bool masks_from_x = node->activation && node->norm != FSL_NONE && residual == FSL_NONE;
    int grad = node->activation && !masks_from_x ? activation_gradient(b, index) : fsl_gradient_of(b, index);
    fsl_add_term(b, residual, grad);
    if (node->norm == FSL_NONE) {
        fsl_add_term(b, x, grad);
        return;
    }

    fsl_node back = fsl_node_make(FSL_NODE_NORM_SUMS, node->norm, node->shape, grad, x);
    back.norm = node->norm;
    back.after = node->after;
    back.activation = masks_from_x ? node->activation : FSL_IDENTITY;
    back.slope = node->slope;
    bool couples_images = !b->step->running_statistics && fsl_wants_gradient(b, x);
    if (couples_images)
        back.after = fsl_step_append(b, back);
    else if (fsl_node_trains(b->step, node))
        fsl_step_append(b, back);
    back.kind = FSL_NODE_NORM_GRAD;
    if (fsl_node_follows_its_pool(b->step, node)) {
        /* The sums needed only the winners, but every value had a part in the statistics. */
        const fsl_node *pool = &b->step->nodes[x];
        back.kind = FSL_NODE_MAX_POOL_GRAD;
        back.layer = pool->layer;
        back.inputs[1] = x = pool->inputs[0];
        back.shape = b->step->nodes[x].shape;
    }
    if (fsl_wants_gradient(b, x)) fsl_add_term(b, x, fsl_step_append(b, back));
}

const fsl_node_def fsl_moments_node = {
    .name = "statistics", .result = FSL_GIVES_STATISTICS, .costing = FSL_COSTS_TRAFFIC};

const fsl_node_def fsl_normalize_node = {.name = "normalisation",
                                         .costing = FSL_COSTS_TRAFFIC,
                                         .elementwise = true,
                                         .takes_residual = true,
                                         .differentiate = differentiate_normalize};

const fsl_node_def fsl_activation_grad_node = {
    .name = "activation's gradient", .costing = FSL_COSTS_TRAFFIC, .elementwise = true};

const fsl_node_def fsl_norm_sums_node = {.name = "gradient sums",
                                         .result = FSL_GIVES_GRADIENT_SUMS,
                                         .finishes = {[FSL_ROLE_WEIGHT] = true, [FSL_ROLE_BIAS] = true},
                                         .costing = FSL_COSTS_TRAFFIC};

const fsl_node_def fsl_norm_grad_node = {
    .name = "BatchNorm gradient", .costing = FSL_COSTS_TRAFFIC, .elementwise = true};
