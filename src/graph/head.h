/* What a graph and the planner must know of a head, which turns a batch's features into a loss. The heads
 * themselves are the rows of runtime/heads.def. */
#ifndef FSL_GRAPH_HEAD_H
#define FSL_GRAPH_HEAD_H

#include "graph/batch.h"
#include "graph/graph.h"

typedef struct {
    const fsl_graph *graph;
    fsl_batch_shape batch;
    bool backbone_learns; /* so the features need a gradient */
    size_t sums_bytes;    /* of the device's accumulator for one row of logits */
    bool only_features;   /* their gradient is all that is wanted, and `batch` may be a chunk */
} fsl_head_task;

/* Of one training step, without handing the head's own gradients to the optimiser. */
typedef struct {
    size_t workspace_bytes;
    int calls;
    size_t moved_bytes;
    double multiply_adds;
    int gradients_given[FSL_ROLE_COUNT];
} fsl_head_needs;

struct fsl_head {
    const char *name;  /* in configs, JSON and weight files */
    const char *label; /* for people */
    bool episodic;     /* it trains on episodes; otherwise on batches of the graph's `classes` */
    bool by_image;     /* the gradient of an image's features follows from them and its label */

    /* NULL without any. Fills in those that it has. */
    void (*parameters)(fsl_parameter_spec specs[FSL_ROLE_COUNT], int classes, int feature_width);

    fsl_head_needs (*needs)(const fsl_head_task *task);
};

/* The logits of one scored image. Its label is below this. */
static inline int fsl_head_outputs(const fsl_graph *graph, fsl_batch_shape batch)
{
    return graph->head && graph->head->episodic ? batch.ways : graph->classes;
}

#endif
