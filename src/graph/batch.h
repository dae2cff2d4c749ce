/* One step's images: a plain batch, or an episode's support images class by class and then its queries. */
#ifndef FSL_GRAPH_BATCH_H
#define FSL_GRAPH_BATCH_H

#include "base/share.h"

enum { FSL_MAX_BATCH = 1 << 20 };

typedef struct {
    int images;
    int ways, shots; /* 0 unless it is an episode */
} fsl_batch_shape;

/* Of each class of an episode. */
static inline int fsl_batch_queries(fsl_batch_shape batch)
{
    return batch.images / batch.ways - batch.shots;
}

/* With this many images or, for an episode, this many ways. */
static inline fsl_batch_shape fsl_batch_resized(fsl_batch_shape batch, int units)
{
    if (batch.ways == 0) return (fsl_batch_shape){.images = units};
    return (fsl_batch_shape){batch.images / batch.ways * units, units, batch.shots};
}

static inline int fsl_batch_scored_images(fsl_batch_shape batch)
{
    return batch.images - batch.ways * batch.shots;
}

/* What one process has of a batch. The backbone runs on its own images, and the head on the whole. */
typedef struct {
    fsl_batch_shape whole;
    int first, images;
    int ranks;
} fsl_batch_share;

static inline fsl_batch_share fsl_batch_share_of(fsl_batch_shape whole, fsl_rank process)
{
    fsl_share_range own = fsl_share_of((size_t)whole.images, process);
    return (fsl_batch_share){whole, (int)own.first, (int)own.count, fsl_rank_count(process)};
}

#endif
