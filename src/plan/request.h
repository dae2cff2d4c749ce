/* What the planner is asked for. */
#ifndef FSL_PLAN_REQUEST_H
#define FSL_PLAN_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    FSL_PLAN_NAIVE,
    FSL_PLAN_INPLACE,
    FSL_PLAN_REUSE,
    FSL_PLAN_FAST,
    FSL_PLAN_BALANCED,
    FSL_PLAN_MIN,
    FSL_PLAN_BUDGET, /* the fastest within a budget; the smallest if none is within it */
    FSL_PLAN_KIND_COUNT,
} fsl_plan_kind;

/* The same request, job and device always give the same plan. */
typedef struct {
    fsl_plan_kind kind;
    size_t budget; /* for FSL_PLAN_BUDGET */
} fsl_plan_request;

const char *fsl_plan_kind_name(fsl_plan_kind kind);
bool fsl_plan_kind_parse(fsl_plan_kind *out, const char *name);

enum { FSL_MAX_BATCH = 1 << 20 };

/* One step's images. An episode is its support images class by class, then its queries. */
typedef struct {
    int images;
    int ways, shots; /* 0 with the linear head */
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

#endif
