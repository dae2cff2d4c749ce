/* Convolutions, and the ops that are one: a linear layer on each pixel, and a patch embedding. */
#include <math.h>

#include "base/numbers.h"
#include "graph/ops/common.h"

static const double normal_deviation = 0.02; /* as timm starts its transformers and ConvNeXt */

static bool conv_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    int in = inputs[0].channels;
    if (layer->padding >= layer->kernel)
        return fsl_reject(err, "padding %d must be less than the kernel's %d", layer->padding, layer->kernel);
    if (in % layer->groups || layer->channels % layer->groups)
        return fsl_reject(err,
                          "%d groups cannot share %d input and %d output channels; choose a divisor of both",
                          layer->groups, in, layer->channels);
    size_t filter = (size_t)(in / layer->groups) * (size_t)(layer->kernel * layer->kernel);
    if (fsl_size_mul(filter, (size_t)layer->channels) > FSL_MAX_TENSOR_ELEMENTS)
        return fsl_reject(err, "it has more than %d weights; use fewer channels", FSL_MAX_TENSOR_ELEMENTS);
    return fsl_window_shape(layer, inputs[0], layer->channels, err);
}

static void filters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph, const fsl_layer *layer,
                    fsl_init init)
{
    int in = graph->layers[layer->inputs[0]].shape.channels / layer->groups, out = layer->channels;
    double taps = layer->kernel * layer->kernel;
    fsl_start bias = {FSL_START_UNIFORM, 1 / sqrt(in * taps)}, weight = bias;
    if (init == FSL_INIT_KAIMING_NORMAL) weight = (fsl_start){FSL_START_NORMAL, sqrt(2 / (out * taps))};
    if (init == FSL_INIT_NORMAL) {
        weight = (fsl_start){FSL_START_NORMAL, normal_deviation};
        bias = (fsl_start){FSL_START_CONSTANT, 0};
    }
    specs[FSL_ROLE_WEIGHT] = (fsl_parameter_spec){"weight", {out, in, layer->kernel, layer->kernel}, weight};
    if (layer->bias) specs[FSL_ROLE_BIAS] = (fsl_parameter_spec){"bias", {out}, bias};
}

static void conv_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                            const fsl_layer *layer)
{
    filters(specs, graph, layer, graph->init);
}

const fsl_op_def fsl_conv_op = {.name = "conv",
                                .inputs = 1,
                                .required_keys = FSL_KEY_CHANNELS | FSL_KEY_KERNEL,
                                .optional_keys =
                                    FSL_KEY_STRIDE | FSL_KEY_PADDING | FSL_KEY_GROUPS | FSL_KEY_BIAS,
                                .defaults = {.stride = 1, .groups = 1},
                                .shape = conv_shape,
                                .parameters = conv_parameters,
                                .node = FSL_NODE_CONV};

static void linear_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                              const fsl_layer *layer)
{
    filters(specs, graph, layer, graph->init == FSL_INIT_NORMAL ? FSL_INIT_NORMAL : FSL_INIT_UNIFORM);
    specs[FSL_ROLE_WEIGHT].dims[2] = specs[FSL_ROLE_WEIGHT].dims[3] = 0;
}

const fsl_op_def fsl_linear_op = {.name = "linear",
                                  .inputs = 1,
                                  .required_keys = FSL_KEY_CHANNELS,
                                  .optional_keys = FSL_KEY_BIAS,
                                  .defaults = {.kernel = 1, .stride = 1, .groups = 1, .bias = true},
                                  .shape = conv_shape,
                                  .parameters = linear_parameters,
                                  .node = FSL_NODE_CONV};

static int nearest_multiple(int side, int patch)
{
    return FSL_MAX((side + patch / 2) / patch, 1) * patch;
}

/* A convolution would drop the pixels that are left over, and say nothing. */
static bool patch_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    fsl_shape in = inputs[0];
    int patch = layer->stride = layer->kernel;
    int height = nearest_multiple(in.height, patch), width = nearest_multiple(in.width, patch);
    if (height == in.height && width == in.width) return conv_shape(layer, inputs, err);
    fsl_error_set(
        err, FSL_BAD_INPUT,
        "patches of %d pixels do not divide %dx%d; set data.image_size to the nearest size that they do, ",
        patch, in.height, in.width);
    if (height == width)
        fsl_error_append(err, "%d", height);
    else
        fsl_error_append(err, "[%d, %d]", height, width);
    return false;
}

static void patch_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                             const fsl_layer *layer)
{
    filters(specs, graph, layer, FSL_INIT_UNIFORM);
}

const fsl_op_def fsl_patch_embedding_op = {.name = "patch_embedding",
                                           .inputs = 1,
                                           .required_keys = FSL_KEY_CHANNELS | FSL_KEY_KERNEL,
                                           .optional_keys = FSL_KEY_BIAS,
                                           .defaults = {.groups = 1, .bias = true},
                                           .shape = patch_shape,
                                           .parameters = patch_parameters,
                                           .node = FSL_NODE_CONV};

static double conv_multiply_adds(const fsl_step *step, const fsl_node *node)
{
    fsl_shape out = step->graph->layers[node->owner].shape;
    size_t weights = fsl_node_weight_bytes(step, node) / sizeof(float);
    return (double)weights * out.height * out.width;
}

static void differentiate_conv(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    int grad = fsl_gradient_of(b, index);
    if (fsl_node_trained(b->step, node, FSL_ROLE_WEIGHT) != FSL_NONE)
        fsl_step_append(b,
                        fsl_node_make(FSL_NODE_WEIGHT_GRAD, node->owner, node->shape, grad, node->inputs[0]));
    if (fsl_node_trained(b->step, node, FSL_ROLE_BIAS) != FSL_NONE) {
        /* A sum that is truly 0 would be rounding noise, which Adam scales up to whole steps. */
        int summed = b->adjoints[index].shift_shows ? grad : FSL_NONE;
        fsl_step_append(b, fsl_node_make(FSL_NODE_BIAS_GRAD, node->owner, node->shape, summed, FSL_NONE));
    }
    fsl_pass_back(b, index, FSL_NODE_CONV_GRAD, FSL_NONE);
}

const fsl_node_def fsl_conv_node = {.name = "convolution",
                                    .costing = FSL_COSTS_CONVOLUTION,
                                    .multiply_adds = conv_multiply_adds,
                                    .differentiate = differentiate_conv};

const fsl_node_def fsl_conv_grad_node = {
    .name = "data gradient", .costing = FSL_COSTS_CONVOLUTION, .multiply_adds = conv_multiply_adds};

const fsl_node_def fsl_weight_grad_node = {.name = "weight gradient",
                                           .result = FSL_GIVES_FILTER_GRADIENT,
                                           .finishes = {[FSL_ROLE_WEIGHT] = true},
                                           .costing = FSL_COSTS_CONVOLUTION,
                                           .multiply_adds = conv_multiply_adds};

/* It may sum only the start of its input. */
static fsl_traffic bias_grad_traffic(const fsl_step *step, const fsl_node *node)
{
    (void)step;
    return (fsl_traffic){.calls = 1, .bytes = node->inputs[0] == FSL_NONE ? 0 : fsl_node_bytes(node)};
}

const fsl_node_def fsl_bias_grad_node = {.name = "bias gradient",
                                         .result = FSL_GIVES_GRADIENT_SUMS,
                                         .finishes = {[FSL_ROLE_BIAS] = true},
                                         .costing = FSL_COSTS_TRAFFIC,
                                         .traffic = bias_grad_traffic};
