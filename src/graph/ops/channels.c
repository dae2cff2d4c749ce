/* Ops on whole channels: a learnt scale for each, a gate that another branch computes, and concatenation. */
#include "graph/ops/common.h"

static void scale_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                             const fsl_layer *layer)
{
    (void)graph;
    specs[FSL_ROLE_WEIGHT] = fsl_by_channel(NULL, layer, layer->start);
}

const fsl_op_def fsl_scale_op = {.name = "scale",
                                 .inputs = 1,
                                 .optional_keys = FSL_KEY_START,
                                 .defaults = {.start = 1},
                                 .shape = fsl_same_shape,
                                 .parameters = scale_parameters,
                                 .node = FSL_NODE_SCALE};

static void differentiate_scale(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    int grad = fsl_gradient_of(b, index);
    fsl_add_term(b, node->inputs[1], grad);
    if (fsl_node_trains(b->step, node))
        fsl_step_append(b,
                        fsl_node_make(FSL_NODE_SCALE_SUMS, node->owner, node->shape, grad, node->inputs[0]));
    fsl_pass_back(b, index, FSL_NODE_SCALE, FSL_NONE);
}

const fsl_node_def fsl_scale_node = {.name = "scaling",
                                     .costing = FSL_COSTS_TRAFFIC,
                                     .elementwise = true,
                                     .takes_residual = true,
                                     .widens = true,
                                     .differentiate = differentiate_scale};

const fsl_node_def fsl_scale_sums_node = {.name = "scale's gradient",
                                          .result = FSL_GIVES_GRADIENT_SUMS,
                                          .finishes = {[FSL_ROLE_WEIGHT] = true},
                                          .costing = FSL_COSTS_TRAFFIC};

static bool gated_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    fsl_shape x = inputs[0], gates = inputs[1];
    if (gates.height != 1 || gates.width != 1 || gates.channels != x.channels)
        return fsl_reject(err,
                          "cannot multiply %dx%dx%d by %dx%dx%d; the second must have one pixel, and the "
                          "channels of the first",
                          x.height, x.width, x.channels, gates.height, gates.width, gates.channels);
    layer->shape = x;
    return true;
}

const fsl_op_def fsl_multiply_op = {
    .name = "multiply", .inputs = 2, .shape = gated_shape, .node = FSL_NODE_GATE};

static void differentiate_gate(fsl_step_builder *b, int index)
{
    const int *inputs = b->step->nodes[index].inputs;
    fsl_pass_back_to(b, index, inputs[1], FSL_NODE_GATE_GRAD, inputs[0]);
    fsl_pass_back_to(b, index, inputs[0], FSL_NODE_GATE, inputs[1]);
}

const fsl_node_def fsl_gate_node = {
    .name = "product", .costing = FSL_COSTS_TRAFFIC, .differentiate = differentiate_gate};

const fsl_node_def fsl_gate_grad_node = {.name = "gates' gradient", .costing = FSL_COSTS_TRAFFIC};

static bool concat_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    fsl_shape a = inputs[0], b = inputs[1];
    if (a.height != b.height || a.width != b.width)
        return fsl_reject(
            err, "cannot join the channels of %dx%d and of %dx%d; give all branches the same strides",
            a.height, a.width, b.height, b.width);
    if (a.channels > FSL_MAX_CHANNELS - b.channels)
        return fsl_reject(err, "it has more than %d channels; use fewer", FSL_MAX_CHANNELS);
    layer->shape = (fsl_shape){a.height, a.width, a.channels + b.channels};
    return true;
}

const fsl_op_def fsl_concat_op = {
    .name = "concat", .inputs = 2, .chains = true, .shape = concat_shape, .node = FSL_NODE_CONCAT};

static void differentiate_concat(fsl_step_builder *b, int index)
{
    const int *inputs = b->step->nodes[index].inputs;
    fsl_pass_back_to(b, index, inputs[0], FSL_NODE_FIRST_PART, FSL_NONE);
    fsl_pass_back_to(b, index, inputs[1], FSL_NODE_SECOND_PART, FSL_NONE);
}

const fsl_node_def fsl_concat_node = {
    .name = "concatenation", .costing = FSL_COSTS_TRAFFIC, .differentiate = differentiate_concat};

static fsl_traffic part_traffic(const fsl_step *step, const fsl_node *node)
{
    (void)step;
    return (fsl_traffic){.calls = 1, .bytes = 2 * fsl_node_bytes(node)};
}

const fsl_node_def fsl_first_part_node = {
    .name = "first part's gradient", .costing = FSL_COSTS_TRAFFIC, .traffic = part_traffic};

const fsl_node_def fsl_second_part_node = {
    .name = "second part's gradient", .costing = FSL_COSTS_TRAFFIC, .traffic = part_traffic};
