/* The stages of fsl_step_build. The step has room for all of its nodes before they start. */
#ifndef FSL_GRAPH_STEP_BUILDER_H
#define FSL_GRAPH_STEP_BUILDER_H

#include "graph/step.h"

/* A node with no `after`, `norm` or activation. */
fsl_node fsl_node_make(fsl_node_kind kind, int layer, fsl_shape shape, int first_input, int second_input);

/* Works out the node's pass, and returns its index. */
int fsl_step_append(fsl_step *step, fsl_node node);

/* The layers as nodes, up to the head. */
bool fsl_step_lower(fsl_step *step, fsl_error *err);

/* The gradients of those nodes, as far as some trained parameter needs them. */
bool fsl_step_differentiate(fsl_step *step, fsl_error *err);

#endif
