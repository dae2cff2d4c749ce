/* Pools and flattening. */
#include "graph/ops/common.h"

static bool max_pool_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->stride == 0) layer->stride = layer->kernel;
    if (2 * layer->padding > layer->kernel)
        return fsl_reject(err, "padding %d must be at most half the kernel's %d", layer->padding,
                          layer->kernel);
    return fsl_window_shape(layer, inputs[0], inputs[0].channels, err);
}

/* BatchNorm and ReLU keep the order of a channel's values, or reverse it if the scale is negative. So the
 * pool can go first, and they are then applied to its winners alone: in a ResNet's stem, a quarter of the
 * values. */
static fsl_node lower_max_pool(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    const fsl_node *held = fsl_held_node(b, layer->inputs[0]);
    if (!held || held->norm == FSL_NONE || held->inputs[1] != FSL_NONE)
        return fsl_layer_node(b, FSL_NODE_MAX_POOL, index);
    fsl_node map = *held;
    fsl_node pool = fsl_node_make(FSL_NODE_MAX_POOL, index, layer->shape, map.inputs[0], FSL_NONE);
    pool.norm = map.norm;
    map.inputs[0] = fsl_step_append(b, pool);
    map.shape = layer->shape;
    return map;
}

const fsl_op_def fsl_max_pool_op = {.name = "max_pool",
                                    .inputs = 1,
                                    .required_keys = FSL_KEY_KERNEL,
                                    .optional_keys = FSL_KEY_STRIDE | FSL_KEY_PADDING,
                                    .shape = max_pool_shape,
                                    .lower = lower_max_pool};

const fsl_op_def fsl_average_pool_op = {
    .name = "average_pool", .inputs = 1, .shape = fsl_one_pixel_shape, .node = FSL_NODE_AVERAGE_POOL};

static bool flatten_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, 1, (int)fsl_shape_elements(inputs[0])};
    return true;
}

const fsl_op_def fsl_flatten_op = {
    .name = "flatten", .inputs = 1, .shape = flatten_shape, .node = FSL_NODE_FLATTEN};

/* The gradient of one that went ahead of a BatchNorm is part of that BatchNorm's. */
static void differentiate_max_pool(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    if (node->norm == FSL_NONE) fsl_pass_back(b, index, FSL_NODE_MAX_POOL_GRAD, node->inputs[0]);
}

const fsl_node_def fsl_max_pool_node = {
    .name = "max-pool", .costing = FSL_COSTS_TRAFFIC, .differentiate = differentiate_max_pool};

const fsl_node_def fsl_max_pool_grad_node = {.name = "max-pool gradient", .costing = FSL_COSTS_TRAFFIC};

static void differentiate_average_pool(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_AVERAGE_POOL_GRAD, FSL_NONE);
}

const fsl_node_def fsl_average_pool_node = {.name = "average",
                                            .costing = FSL_COSTS_TRAFFIC,
                                            .changes_precision = true,
                                            .differentiate = differentiate_average_pool};

const fsl_node_def fsl_average_pool_grad_node = {.name = "average's gradient", .costing = FSL_COSTS_TRAFFIC};

static void differentiate_flatten(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_FLATTEN_GRAD, FSL_NONE);
}

const fsl_node_def fsl_flatten_node = {.name = "flattening",
                                       .costing = FSL_COSTS_TRAFFIC,
                                       .changes_precision = true,
                                       .differentiate = differentiate_flatten};

const fsl_node_def fsl_flatten_grad_node = {.name = "flattening's gradient", .costing = FSL_COSTS_TRAFFIC};
