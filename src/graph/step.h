/* A whole step, forward and backward, as values of one image and reductions over the batch. */
#ifndef FSL_GRAPH_STEP_H
#define FSL_GRAPH_STEP_H

#include "graph/nodes.h"

typedef enum {
    FSL_STEP_EVALUATE,
    FSL_STEP_TRAIN,
    FSL_STEP_TRAIN_UNFUSED, /* each layer is a node of its own */
} fsl_step_kind;

/* Release *step whether or not this succeeds. `graph` is borrowed. It fails if a trained parameter of a layer
 * would not get exactly one gradient. */
bool fsl_step_build(fsl_step *step, const fsl_graph *graph, fsl_step_kind kind, fsl_error *err);
void fsl_step_release(fsl_step *step);

/* Gives the input node channels of zeros up to a multiple of this many, if only convolutions with no groups
 * read it. For a strided one that reads it alone, it is first cut into blocks, as the back ends' costs.h
 * describes. */
void fsl_step_pad_input(fsl_step *step, int channel_multiple);

/* False if nothing before the head is trained. */
static inline bool fsl_step_has_backward(const fsl_step *step)
{
    return step->head + 1 < step->node_count;
}

#endif
