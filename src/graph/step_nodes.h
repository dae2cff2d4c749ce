/* Adds nodes to a step that is being built, which has room for all of them from the start. */
#ifndef FSL_GRAPH_STEP_NODES_H
#define FSL_GRAPH_STEP_NODES_H

#include "graph/step.h"

/* Two forward, a sum for each of two inputs, and three backward. */
enum { FSL_MAX_NODES_PER_LAYER = 8 };

/* A node with no `after`, `norm` or activation. */
fsl_node fsl_node_make(fsl_node_kind kind, int layer, fsl_shape shape, int first_input, int second_input);

/* Whether a normalisation is applied to the winners of a max-pool that really comes after it. */
static inline bool fsl_node_follows_its_pool(const fsl_step *step, const fsl_node *node)
{
    const fsl_node *x = &step->nodes[node->inputs[0]];
    return node->norm != FSL_NONE && x->kind == FSL_NODE_MAX_POOL && x->norm == node->norm;
}

/* Works out the node's pass and precision, and returns its index. */
int fsl_step_append(fsl_step *step, fsl_node node);

#endif
