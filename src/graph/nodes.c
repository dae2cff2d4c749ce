#include "graph/nodes.h"

static fsl_traffic each_operand_once(const fsl_step *step, const fsl_node *node)
{
    fsl_traffic traffic = {.calls = 1, .bytes = fsl_node_reduces(node) ? 0 : fsl_node_bytes(node)};
    for (int i = 0; i < FSL_NODE_INPUTS && node->inputs[i] != FSL_NONE; i++)
        traffic.bytes += fsl_node_bytes(&step->nodes[node->inputs[i]]);
    return traffic;
}

fsl_traffic fsl_node_traffic(const fsl_step *step, const fsl_node *node)
{
    const fsl_node_def *row = fsl_node_row(node);
    return row->traffic ? row->traffic(step, node) : each_operand_once(step, node);
}

double fsl_node_multiply_adds(const fsl_step *step, const fsl_node *node)
{
    const fsl_node_def *row = fsl_node_row(node);
    return row->multiply_adds ? row->multiply_adds(step, node) : 0;
}

const fsl_node_def *const fsl_node_rows[FSL_NODE_KIND_COUNT] = {
#define FSL_NODE(NAME, name) &fsl_##name##_node,
#include "graph/nodes.def"
};
