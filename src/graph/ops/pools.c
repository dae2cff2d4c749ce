/* Pools and flattening. */
#include "graph/ops/common.h"

static bool check_window(fsl_layer *layer, fsl_error *err)
{
    if (layer->stride == 0) layer->stride = layer->kernel;
    if (2 * layer->padding > layer->kernel)
        return fsl_reject(err, "padding %d must be at most half the kernel's %d", layer->padding,
                          layer->kernel);
    return true;
}

static bool pool_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    return check_window(layer, err) && fsl_window_shape(layer, inputs[0], inputs[0].channels, err);
}

/* BatchNorm and ReLU keep the order of a channel's values, or reverse it if the scale is negative. So the
 * pool can go first, and they are then applied to its winners alone: in a ResNet's stem, a quarter of the
 * values. */
static fsl_node lower_max_pool(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    const fsl_node *held = fsl_held_node(b, layer->inputs[0]);
    if (!held || held->norm == FSL_NONE || held->inputs[1] != FSL_NONE || fsl_is_curve(held->activation))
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
                                    .shape = pool_shape,
                                    .lower = lower_max_pool};

/* As in PyTorch, one more window takes the pixels that are left over, unless it would start in the padding.
 */
static int windows_rounded_up(const fsl_layer *layer, int side)
{
    int reach = side + 2 * layer->padding - layer->kernel + layer->stride - 1;
    int count = reach < 0 ? 0 : reach / layer->stride + 1;
    return (count - 1) * layer->stride >= side + layer->padding ? count - 1 : count;
}

static bool average_pool_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->kernel == 0) {
        if (layer->stride || layer->padding || layer->ceil_mode)
            return fsl_reject(err,
                              "without 'kernel' it averages all pixels; give one, or remove the other keys");
        return fsl_one_pixel_shape(layer, inputs, err);
    }
    if (layer->padding == 0) layer->count_padding = false;
    if (!layer->ceil_mode) return pool_shape(layer, inputs, err);
    if (layer->count_padding)
        return fsl_reject(err, "with ceil_mode the padding cannot be counted; add count_padding: false");
    if (!check_window(layer, err)) return false;
    layer->shape = (fsl_shape){windows_rounded_up(layer, inputs[0].height),
                               windows_rounded_up(layer, inputs[0].width), inputs[0].channels};
    return fsl_shape_elements(layer->shape) > 0 || pool_shape(layer, inputs, err);
}

static fsl_node lower_average_pool(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    return fsl_layer_node(b, layer->kernel ? FSL_NODE_WINDOW_AVERAGE : FSL_NODE_AVERAGE_POOL, index);
}

const fsl_op_def fsl_average_pool_op = {.name = "average_pool",
                                        .inputs = 1,
                                        .optional_keys = FSL_KEY_KERNEL | FSL_KEY_STRIDE | FSL_KEY_PADDING |
                                                         FSL_KEY_CEIL_MODE | FSL_KEY_COUNT_PADDING,
                                        .defaults = {.count_padding = true},
                                        .shape = average_pool_shape,
                                        .lower = lower_average_pool};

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

static void differentiate_window_average(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_WINDOW_AVERAGE_GRAD, FSL_NONE);
}

const fsl_node_def fsl_window_average_node = {
    .name = "average pool", .costing = FSL_COSTS_TRAFFIC, .differentiate = differentiate_window_average};

const fsl_node_def fsl_window_average_grad_node = {.name = "average pool's gradient",
                                                   .costing = FSL_COSTS_TRAFFIC};

static void differentiate_flatten(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_FLATTEN_GRAD, FSL_NONE);
}

const fsl_node_def fsl_flatten_node = {.name = "flattening",
                                       .costing = FSL_COSTS_TRAFFIC,
                                       .changes_precision = true,
                                       .differentiate = differentiate_flatten};

const fsl_node_def fsl_flatten_grad_node = {.name = "flattening's gradient", .costing = FSL_COSTS_TRAFFIC};
