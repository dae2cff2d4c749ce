/* The kernels that each kind of node calls. */
#ifndef FSL_RUNTIME_NODE_CALLS_H
#define FSL_RUNTIME_NODE_CALLS_H

#include "runtime/operands.h"

/* Computes a chunk of a value, or adds one into a reduction. */
bool fsl_run_node(const fsl_node_call *c);

#endif
