/* Convolutions. */
#include <math.h>

#include "base/numbers.h"
#include "graph/ops/common.h"

static bool conv_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->padding >= layer->kernel)
        return fsl_reject(err, "padding %d must be less than the kernel's %d", layer->padding, layer->kernel);
    size_t filter = (size_t)inputs[0].channels * (size_t)(layer->kernel * layer->kernel);
    if (fsl_size_mul(filter, (size_t)layer->channels) > FSL_MAX_TENSOR_ELEMENTS)
        return fsl_reject(err, "it has more than %d weights; use fewer channels", FSL_MAX_TENSOR_ELEMENTS);
    return fsl_window_shape(layer, inputs[0], layer->channels, err);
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

const fsl_op_def fsl_conv_op = {.name = "conv",
                                .inputs = 1,
                                .required_keys = FSL_KEY_CHANNELS | FSL_KEY_KERNEL,
                                .optional_keys = FSL_KEY_STRIDE | FSL_KEY_PADDING | FSL_KEY_BIAS,
                                .defaults = {.stride = 1},
                                .shape = conv_shape,
                                .parameters = conv_parameters,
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

const fsl_node_def fsl_bias_grad_node = {.name = "bias gradient",
                                         .result = FSL_GIVES_GRADIENT_SUMS,
                                         .finishes = {[FSL_ROLE_BIAS] = true},
                                         .costing = FSL_COSTS_TRAFFIC};
