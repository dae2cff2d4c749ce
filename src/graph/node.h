/* A node of a step: a value of one image, or a reduction over the batch. */
#ifndef FSL_GRAPH_NODE_H
#define FSL_GRAPH_NODE_H

#include "graph/graph.h"

typedef enum {
#define FSL_NODE(NAME, name) FSL_NODE_##NAME,
#include "graph/nodes.def"
    FSL_NODE_KIND_COUNT,
} fsl_node_kind;

enum { FSL_NODE_INPUTS = 3 };

typedef struct {
    fsl_node_kind kind;
    int inputs[FSL_NODE_INPUTS]; /* earlier values, or FSL_NONE */
    int after;                   /* a reduction that must have finished, or FSL_NONE */
    int pass;                    /* the first in which the node can run */
    int layer;                   /* that it belongs to; the last of those that are fused in it */
    int owner;                   /* the first of those, whose parameters it has */
    int norm;                    /* the BatchNorm layer that it applies or differentiates, or FSL_NONE */
    fsl_activation activation;   /* that it applies, or in a gradient differentiates */
    float slope;
    bool backward;
    fsl_shape shape;         /* of a value, or of what a reduction takes from each image */
    fsl_precision precision; /* of that value: the graph's, or float32 */
} fsl_node;

/* Of one image. */
static inline size_t fsl_node_bytes(const fsl_node *node)
{
    return fsl_shape_elements(node->shape) * fsl_precision_bytes(node->precision);
}

typedef struct {
    const fsl_graph *graph;
    bool trains, fused;
    bool running_statistics; /* BatchNorm uses them, not the batch's */
    fsl_node *nodes;         /* each after its inputs */
    int node_count, pass_count;
    int head;
    bool head_by_image;      /* the features' gradient is a value, and the head itself gives none */
    int input_zero_channels; /* that the input node has after the image's own */
    int in_blocks_for;       /* the layer in whose blocks the input node is, or 0 */
    int optimizer_slots;     /* for the cost of taking a gradient */
} fsl_step;

/* The index of its owner's parameter if there is one and it is trained; else FSL_NONE. */
static inline int fsl_node_trained(const fsl_step *step, const fsl_node *node, fsl_role role)
{
    int parameter = step->graph->layers[node->owner].parameters[role];
    return parameter != FSL_NONE && step->graph->parameters[parameter].trained ? parameter : FSL_NONE;
}

static inline bool fsl_node_trains(const fsl_step *step, const fsl_node *node)
{
    return fsl_node_trained(step, node, FSL_ROLE_WEIGHT) != FSL_NONE ||
           fsl_node_trained(step, node, FSL_ROLE_BIAS) != FSL_NONE;
}

/* Of the convolution that the node belongs to. */
static inline size_t fsl_node_weight_bytes(const fsl_step *step, const fsl_node *node)
{
    const fsl_graph *graph = step->graph;
    return graph->parameters[graph->layers[node->owner].parameters[FSL_ROLE_WEIGHT]].count * sizeof(float);
}

#endif
