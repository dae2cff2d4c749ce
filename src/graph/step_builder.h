/* What the rows of ops and nodes build a step with. */
#ifndef FSL_GRAPH_STEP_BUILDER_H
#define FSL_GRAPH_STEP_BUILDER_H

#include "graph/node.h"

/* Two forward, a sum for each of two inputs, and three backward. */
enum { FSL_MAX_NODES_PER_LAYER = 8 };

/* A node that its layer's one reader may yet extend is held back until that reader is known. */
typedef struct {
    int readers;
    int value; /* FSL_NONE while it is held back */
    fsl_node held;
} fsl_lowered_layer;

typedef struct {
    bool wanted;      /* a trained parameter lies at or before this value */
    bool shift_shows; /* some reader sees a constant that is added to a channel; BatchNorm does not */
    int terms[2];     /* of its gradient, not yet added up */
} fsl_adjoint;

typedef struct fsl_node_def fsl_node_def; /* nodes.h */

/* The step has room for all its nodes from the start. */
typedef struct {
    const fsl_node_def *const *rows; /* handed in, since the rows call the functions below */
    fsl_step *step;
    fsl_lowered_layer *layers;
    fsl_adjoint *adjoints; /* of the forward nodes */
} fsl_step_builder;

/* A node with no `after`, `norm` or activation. */
fsl_node fsl_node_make(fsl_node_kind kind, int layer, fsl_shape shape, int first_input, int second_input);

/* Works out the node's pass and precision, and returns its index.
 *
 * Precisions are autocast's. Products take the graph's. A node that adds or multiplies by a parameter outside
 * a norm widens to float32, so a transformer's residual stream is not rounded at each block. Any other has
 * that of its widest input. An input of another precision is cast first, and a gradient has its value's. */
int fsl_step_append(fsl_step_builder *b, fsl_node node);

/* The node that gives an earlier layer's value. It can no longer be extended. */
int fsl_layer_value(fsl_step_builder *b, int layer);

/* NULL unless the layer's node is held back. */
const fsl_node *fsl_held_node(const fsl_step_builder *b, int layer);

/* A node of the layer's shape that reads the layer's inputs. */
fsl_node fsl_layer_node(fsl_step_builder *b, fsl_node_kind kind, int layer);

/* Whether a normalisation is applied to the winners of a max-pool that really comes after it. */
bool fsl_node_follows_its_pool(const fsl_step *step, const fsl_node *node);

/* These two accept FSL_NONE for the value. A term that is not wanted is dropped. */
bool fsl_wants_gradient(const fsl_step_builder *b, int value);
void fsl_add_term(fsl_step_builder *b, int value, int term);

/* The sum of the terms so far. */
int fsl_gradient_of(fsl_step_builder *b, int value);

/* Adds a term to the gradient of `x`, an input of the node: a node of this kind on the node's own gradient
 * and on `also_reads`, which may be FSL_NONE. */
void fsl_pass_back_to(fsl_step_builder *b, int index, int x, fsl_node_kind kind, int also_reads);

/* The same for its first input. */
static inline void fsl_pass_back(fsl_step_builder *b, int index, fsl_node_kind kind, int also_reads)
{
    fsl_pass_back_to(b, index, b->step->nodes[index].inputs[0], kind, also_reads);
}

#endif
