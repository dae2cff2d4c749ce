/* LayerNorm over each pixel's channels. It joins no images, so it makes no pass. */
#include "graph/ops/common.h"

static void parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                       const fsl_layer *layer)
{
    (void)graph;
    specs[FSL_ROLE_WEIGHT] = fsl_by_channel("weight", layer, 1);
    specs[FSL_ROLE_BIAS] = fsl_by_channel("bias", layer, 0);
}

const fsl_op_def fsl_layer_norm_op = {.name = "layer_norm",
                                      .inputs = 1,
                                      .optional_keys = FSL_KEY_EPSILON,
                                      .defaults = {.epsilon = 1e-5F},
                                      .shape = fsl_same_shape,
                                      .parameters = parameters,
                                      .node = FSL_NODE_LAYER_NORM};

static void differentiate(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    int x = node->inputs[0];
    fsl_node back =
        fsl_node_make(FSL_NODE_LAYER_NORM_SUMS, node->owner, node->shape, fsl_gradient_of(b, index), x);
    if (fsl_node_trains(b->step, node)) fsl_step_append(b, back);
    if (!fsl_wants_gradient(b, x)) return;
    back.kind = FSL_NODE_LAYER_NORM_GRAD;
    if (b->step->fused) { /* it adds what came by the residual connection */
        back.inputs[2] = fsl_gradient_of(b, x);
        b->adjoints[x].terms[0] = FSL_NONE;
    }
    fsl_add_term(b, x, fsl_step_append(b, back));
}

const fsl_node_def fsl_layer_norm_node = {
    .name = "LayerNorm", .costing = FSL_COSTS_TRAFFIC, .elementwise = true, .differentiate = differentiate};

const fsl_node_def fsl_layer_norm_sums_node = {.name = "LayerNorm's gradient sums",
                                               .result = FSL_GIVES_GRADIENT_SUMS,
                                               .finishes = {[FSL_ROLE_WEIGHT] = true, [FSL_ROLE_BIAS] = true},
                                               .costing = FSL_COSTS_TRAFFIC};

const fsl_node_def fsl_layer_norm_grad_node = {
    .name = "LayerNorm gradient", .costing = FSL_COSTS_TRAFFIC, .elementwise = true};
