/* Memory against modelled time for one batch: each schedule, with each pass run in the fastest way that a
 * limit on scratch allows. It does not depend on any budget, so more memory is never slower.
 *
 * Bytes are those of the shelves and scratch. */
#ifndef FSL_PLAN_FRONTIER_H
#define FSL_PLAN_FRONTIER_H

#include "plan/conv_costs.h"
#include "plan/search.h"

typedef struct fsl_frontier fsl_frontier;

typedef struct {
    double seconds;
    size_t least_bytes; /* before scratch is placed */
    size_t bytes;       /* after; 0 until it is needed */
    size_t scratch_limit;
    size_t variant;
} fsl_frontier_point;

/* The caller frees *out. The lists of schedules, which are of one step, and `convs` must outlive it. */
bool fsl_frontier_create(fsl_frontier **out, const fsl_schedules *lists, size_t list_count,
                         size_t most_shelf_bytes, fsl_conv_costs *convs, fsl_batch_share share,
                         fsl_error *err);
void fsl_frontier_free(fsl_frontier *frontier);

/* Weighs time against memory by seconds * (fixed_bytes + bytes)^exponent. So 1% more time must save
 * 1 / exponent percent of the memory. */
typedef struct {
    double exponent;
    size_t fixed_bytes;
    double most_seconds, most_multiply_adds; /* the latter of one image */
    size_t most_bytes;
} fsl_trade;

/* The point that weighs least among those within the trade's limits. The fastest point's time is always
 * allowed. Sets *out to NULL if there is none. */
bool fsl_frontier_best_trade(fsl_frontier *frontier, const fsl_frontier_point **out, fsl_trade trade,
                             fsl_error *err);

/* The fastest point within these bytes, or the smallest if none is. */
bool fsl_frontier_fastest(fsl_frontier *frontier, const fsl_frontier_point **out, size_t most_bytes,
                          fsl_error *err);

/* Release *out whether or not this succeeds. */
bool fsl_frontier_program(fsl_frontier *frontier, fsl_program *out, const fsl_frontier_point *point,
                          fsl_error *err);

#endif
