#include "graph/ops.h"

#include <math.h>

#include "base/numbers.h"

static bool same_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = inputs[0];
    return true;
}

static bool window_shape(fsl_layer *layer, fsl_shape in, int channels, fsl_error *err)
{
    int slack = 2 * layer->padding - layer->kernel;
    if (in.height + slack < 0 || in.width + slack < 0)
        return fsl_reject(err, "its %dx%d window is larger than its %dx%d input; raise data.image_size",
                          layer->kernel, layer->kernel, in.height, in.width);
    layer->shape = (fsl_shape){(in.height + slack) / layer->stride + 1,
                               (in.width + slack) / layer->stride + 1, channels};
    return true;
}

static fsl_parameter_spec by_channel(const char *suffix, const fsl_layer *layer, double start)
{
    return (fsl_parameter_spec){suffix, {layer->shape.channels}, {FSL_START_CONSTANT, start}};
}

static fsl_node lower_input(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    (void)b;
    return fsl_node_make(FSL_NODE_INPUT, index, layer->shape, FSL_NONE, FSL_NONE);
}

static const fsl_op_def input_op = {.name = "input", .lower = lower_input};

/* Convolutions. */

static bool conv_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->stride == 0) layer->stride = 1;
    if (layer->padding >= layer->kernel)
        return fsl_reject(err, "padding %d must be less than the kernel's %d", layer->padding, layer->kernel);
    size_t filter = (size_t)inputs[0].channels * (size_t)(layer->kernel * layer->kernel);
    if (fsl_size_mul(filter, (size_t)layer->channels) > FSL_MAX_TENSOR_ELEMENTS)
        return fsl_reject(err, "it has more than %d weights; use fewer channels", FSL_MAX_TENSOR_ELEMENTS);
    return window_shape(layer, inputs[0], layer->channels, err);
}

static void conv_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                            const fsl_layer *layer)
{
    int in = graph->layers[layer->inputs[0]].shape.channels, out = layer->channels;
    double taps = layer->kernel * layer->kernel;
    fsl_start bias = {FSL_START_UNIFORM, 1 / sqrt(in * taps)}, weight = bias;
    if (graph->init == FSL_INIT_KAIMING_NORMAL)
        weight = (fsl_start){FSL_START_NORMAL, sqrt(2 / (out * taps))};
    specs[FSL_ROLE_WEIGHT] = (fsl_parameter_spec){"weight", {out, in, layer->kernel, layer->kernel}, weight};
    if (layer->bias) specs[FSL_ROLE_BIAS] = (fsl_parameter_spec){"bias", {out}, bias};
}

static const fsl_op_def conv_op = {.name = "conv",
                                   .inputs = 1,
                                   .required_keys = FSL_KEY_CHANNELS | FSL_KEY_KERNEL,
                                   .optional_keys = FSL_KEY_STRIDE | FSL_KEY_PADDING | FSL_KEY_BIAS,
                                   .shape = conv_shape,
                                   .parameters = conv_parameters,
                                   .node = FSL_NODE_CONV};

/* BatchNorm, add and ReLU. In a row, they become one node if nothing else reads the values between them. */

static bool norm_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->epsilon == 0) layer->epsilon = 1e-5F;
    return same_shape(layer, inputs, err);
}

static void batch_norm_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                                  const fsl_layer *layer)
{
    (void)graph;
    specs[FSL_ROLE_WEIGHT] = by_channel("weight", layer, 1);
    specs[FSL_ROLE_BIAS] = by_channel("bias", layer, 0);
    specs[FSL_ROLE_RUNNING_MEAN] = by_channel("running_mean", layer, 0);
    specs[FSL_ROLE_RUNNING_VAR] = by_channel("running_var", layer, 1);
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

static const fsl_op_def batch_norm_op = {.name = "batch_norm",
                                         .inputs = 1,
                                         .optional_keys = FSL_KEY_EPSILON,
                                         .shape = norm_shape,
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
        if (!held || held->activates || held->inputs[1] != FSL_NONE) continue;
        fsl_node node = *held;
        node.inputs[1] = fsl_layer_value(b, layer->inputs[1 - side]);
        return node;
    }
    fsl_node node = fsl_layer_node(b, FSL_NODE_NORMALIZE, index);
    node.inputs[1] = fsl_layer_value(b, layer->inputs[1]);
    return node;
}

static const fsl_op_def add_op = {.name = "add", .inputs = 2, .shape = sum_shape, .lower = lower_add};

static fsl_node lower_relu(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    const fsl_node *held = fsl_held_node(b, layer->inputs[0]);
    bool joins = held && held->kind == FSL_NODE_NORMALIZE && !held->activates;
    fsl_node node = joins ? *held : fsl_layer_node(b, FSL_NODE_NORMALIZE, index);
    node.activates = true;
    node.slope = layer->slope;
    return node;
}

static const fsl_op_def relu_op = {
    .name = "relu", .inputs = 1, .optional_keys = FSL_KEY_SLOPE, .shape = same_shape, .lower = lower_relu};

/* Pools and flattening. */

static bool max_pool_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->stride == 0) layer->stride = layer->kernel;
    if (2 * layer->padding > layer->kernel)
        return fsl_reject(err, "padding %d must be at most half the kernel's %d", layer->padding,
                          layer->kernel);
    return window_shape(layer, inputs[0], inputs[0].channels, err);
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

static const fsl_op_def max_pool_op = {.name = "max_pool",
                                       .inputs = 1,
                                       .required_keys = FSL_KEY_KERNEL,
                                       .optional_keys = FSL_KEY_STRIDE | FSL_KEY_PADDING,
                                       .shape = max_pool_shape,
                                       .lower = lower_max_pool};

static bool one_pixel_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, 1, inputs[0].channels};
    return true;
}

static const fsl_op_def average_pool_op = {
    .name = "average_pool", .inputs = 1, .shape = one_pixel_shape, .node = FSL_NODE_AVERAGE_POOL};

static bool flatten_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, 1, (int)fsl_shape_elements(inputs[0])};
    return true;
}

static const fsl_op_def flatten_op = {
    .name = "flatten", .inputs = 1, .shape = flatten_shape, .node = FSL_NODE_FLATTEN};

const fsl_op_def *fsl_op_definition(fsl_op op)
{
    static const fsl_op_def *const rows[] = {
#define FSL_OP(NAME, name) &name##_op,
#include "graph/ops.def"
    };
    return rows[op];
}
