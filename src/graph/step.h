/* A whole step, forward and backward, as values of one image and reductions over the batch. */
#ifndef FSL_GRAPH_STEP_H
#define FSL_GRAPH_STEP_H

#include "graph/graph.h"

/* After each kind, its inputs in order. */
typedef enum {
    FSL_NODE_INPUT,             /* the image, from its bytes */
    FSL_NODE_CONV,              /* x; with its bias, if it has one */
    FSL_NODE_NORMALIZE,         /* x, perhaps a residual: BatchNorm, add and ReLU, each optional */
    FSL_NODE_MAX_POOL,          /* x */
    FSL_NODE_AVERAGE_POOL,      /* x */
    FSL_NODE_FLATTEN,           /* x */
    FSL_NODE_FEATURE_GRAD,      /* the head leaves it for the whole batch, so it is never computed */
    FSL_NODE_CONV_GRAD,         /* gradient */
    FSL_NODE_NORM_GRAD,         /* gradient, x */
    FSL_NODE_ACTIVATION_GRAD,   /* gradient, y, perhaps a second gradient */
    FSL_NODE_MAX_POOL_GRAD,     /* gradient, x */
    FSL_NODE_AVERAGE_POOL_GRAD, /* gradient */
    FSL_NODE_FLATTEN_GRAD,      /* gradient */

    FSL_NODE_MOMENTS,     /* x. The reductions start here, so a new kind of value goes above */
    FSL_NODE_HEAD,        /* features */
    FSL_NODE_NORM_SUMS,   /* gradient, x */
    FSL_NODE_WEIGHT_GRAD, /* gradient, x */
    FSL_NODE_BIAS_GRAD,   /* gradient; none where BatchNorm's mean cancels the bias, and the result is 0 */
    FSL_NODE_KIND_COUNT,
} fsl_node_kind;

enum { FSL_NODE_INPUTS = 3 };

typedef struct {
    fsl_node_kind kind;
    int inputs[FSL_NODE_INPUTS]; /* earlier values, or FSL_NONE */
    int after;                   /* a reduction that must have finished, or FSL_NONE */
    int pass;                    /* the first in which the node can run */
    int layer;                   /* that it belongs to; the last of those that are fused in it */
    int norm;                    /* the BatchNorm layer that it applies or differentiates, or FSL_NONE */
    bool activates;              /* it applies a ReLU, or for a BatchNorm gradient that ReLU's mask */
    float slope;
    bool backward;
    fsl_shape shape;         /* of a value; of a reduction's first input */
    fsl_precision precision; /* of that value: the graph's, but float32 for the features and their gradient */
} fsl_node;

typedef struct {
    const fsl_graph *graph;
    bool trains, fused;
    bool running_statistics; /* BatchNorm uses them, not the batch's */
    fsl_node *nodes;         /* each after its inputs */
    int node_count, pass_count;
    int head;
    int input_zero_channels; /* that the input node has after the image's own */
    int in_blocks_for;       /* the layer in whose blocks the input node is, or 0 */
} fsl_step;

typedef enum {
    FSL_STEP_EVALUATE,
    FSL_STEP_TRAIN,
    FSL_STEP_TRAIN_UNFUSED, /* BatchNorm, add and ReLU are nodes of their own */
} fsl_step_kind;

/* Release *step whether or not this succeeds. `graph` is borrowed. */
bool fsl_step_build(fsl_step *step, const fsl_graph *graph, fsl_step_kind kind, fsl_error *err);
void fsl_step_release(fsl_step *step);

/* Gives the input node channels of zeros up to a multiple of this many, if only convolutions read it. For a
 * strided one that reads it alone, it is first cut into blocks, as the back ends' costs.h describes. */
void fsl_step_pad_input(fsl_step *step, int channel_multiple);

/* False if nothing before the head is trained. */
static inline bool fsl_step_has_backward(const fsl_step *step)
{
    return step->head + 1 < step->node_count;
}

typedef struct {
    const char *name;
    bool elementwise; /* its output may be any one of its inputs */
    bool convolves;
} fsl_node_def;

const fsl_node_def *fsl_node_definition(fsl_node_kind kind);

static inline bool fsl_node_reduces(const fsl_node *node)
{
    return node->kind >= FSL_NODE_MOMENTS;
}

/* Of one image. */
static inline size_t fsl_node_bytes(const fsl_node *node)
{
    return fsl_shape_elements(node->shape) * fsl_precision_bytes(node->precision);
}

/* Of the convolution that the node belongs to. */
size_t fsl_node_weight_bytes(const fsl_step *step, const fsl_node *node);

/* Of one image, as a direct convolution; 0 unless the node convolves. */
double fsl_node_multiply_adds(const fsl_step *step, const fsl_node *node);

/* Whether the layer has this parameter and it is trained. */
bool fsl_layer_trains(const fsl_graph *graph, int layer, fsl_role role);

#endif
