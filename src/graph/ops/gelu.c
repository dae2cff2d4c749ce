/* GELU, in its exact form. It follows linear layers and not BatchNorm, so it is no part of a normalisation.
 */
#include "graph/ops/common.h"

const fsl_op_def fsl_gelu_op = {.name = "gelu", .inputs = 1, .shape = fsl_same_shape, .node = FSL_NODE_GELU};

static void differentiate(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_GELU_GRAD, b->step->nodes[index].inputs[0]);
}

const fsl_node_def fsl_gelu_node = {
    .name = "GELU", .costing = FSL_COSTS_TRAFFIC, .elementwise = true, .differentiate = differentiate};

const fsl_node_def fsl_gelu_grad_node = {
    .name = "GELU gradient", .costing = FSL_COSTS_TRAFFIC, .elementwise = true};
