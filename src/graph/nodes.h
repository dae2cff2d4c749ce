/* The kinds of node. A row says all that the planner needs to know of one, and how it is differentiated. */
#ifndef FSL_GRAPH_NODES_H
#define FSL_GRAPH_NODES_H

#include "graph/step_builder.h"

/* What a node leaves. A switch over these has no default, so that the compiler finds it for a new one. */
typedef enum {
    FSL_GIVES_VALUE,           /* for each image. All the others are reductions */
    FSL_GIVES_STATISTICS,      /* BatchNorm's, from sums by channel */
    FSL_GIVES_GRADIENT_SUMS,   /* by channel, which become the gradients that it finishes */
    FSL_GIVES_FILTER_GRADIENT, /* in its convolution's own accumulator */
    FSL_GIVES_LOSS,            /* from the batch's features, by the head */
} fsl_result;

/* Who knows a node's time and workspace. The same holds for a switch over these. */
typedef enum {
    FSL_COSTS_NOTHING,     /* it lies in the arena already */
    FSL_COSTS_TRAFFIC,     /* it is bound by memory, and has no workspace */
    FSL_COSTS_CONVOLUTION, /* the device's algorithm */
    FSL_COSTS_ATTENTION,   /* the device */
    FSL_COSTS_HEAD,        /* the head */
} fsl_costing;

/* Outside convolutions, for one image. */
typedef struct {
    int calls;
    size_t bytes; /* read and written; vectors of one number a channel are left out */
    bool copies;  /* and it does nothing else */
} fsl_traffic;

struct fsl_node_def {
    const char *name;
    fsl_result result;
    bool finishes[FSL_ROLE_COUNT]; /* the gradients of these parameters of its owner */

    fsl_costing costing;
    fsl_traffic (*traffic)(const fsl_step *step, const fsl_node *node);  /* NULL: each operand once */
    double (*multiply_adds)(const fsl_step *step, const fsl_node *node); /* of one image; NULL for none */

    bool elementwise;       /* its output may be any one of its inputs */
    bool takes_residual;    /* an add that follows can become its second input */
    bool changes_precision; /* it can give float32 from 16 bits */
    bool widens;            /* it works in float32; see fsl_step_append */

    /* Of a forward value: adds the nodes of its parameters' gradients, and a term to its inputs'. */
    void (*differentiate)(fsl_step_builder *b, int index);
};

#define FSL_NODE(NAME, name) extern const fsl_node_def fsl_##name##_node;
#include "graph/nodes.def"

extern const fsl_node_def *const fsl_node_rows[FSL_NODE_KIND_COUNT];

static inline const fsl_node_def *fsl_node_row(const fsl_node *node)
{
    return fsl_node_rows[node->kind];
}

static inline bool fsl_node_reduces(const fsl_node *node)
{
    return fsl_node_row(node)->result != FSL_GIVES_VALUE;
}

static inline bool fsl_node_convolves(const fsl_node *node)
{
    return fsl_node_row(node)->costing == FSL_COSTS_CONVOLUTION;
}

/* The trained parameter in this role whose gradient the node finishes, or FSL_NONE. */
static inline int fsl_node_finishes(const fsl_step *step, const fsl_node *node, fsl_role role)
{
    return fsl_node_row(node)->finishes[role] ? fsl_node_trained(step, node, role) : FSL_NONE;
}

fsl_traffic fsl_node_traffic(const fsl_step *step, const fsl_node *node);

/* Of one image. A convolution counts as a direct one. */
double fsl_node_multiply_adds(const fsl_step *step, const fsl_node *node);

#endif
