/* What processes that share a batch exchange in a step. Images meet only in reductions, so each reduction is
 * one sum over the processes, just before it is finished. */
#ifndef FSL_PLAN_EXCHANGES_H
#define FSL_PLAN_EXCHANGES_H

#include "plan/plan.h"

typedef enum {
    FSL_EXCHANGE_NOTHING,
    FSL_EXCHANGE_SUMS,     /* two doubles for each of `count` channels */
    FSL_EXCHANGE_GRADIENT, /* `count` floats */
    FSL_EXCHANGE_FEATURES, /* `count` floats: the whole batch's, with 0 in the rows of the others */
} fsl_exchange_kind;

typedef struct {
    fsl_exchange_kind kind;
    size_t count;
} fsl_exchange;

/* `reduction` is a node of the plan's training step. */
fsl_exchange fsl_exchange_of(const fsl_plan *plan, const fsl_node *reduction);

typedef struct {
    size_t bytes; /* that one process gives */
    int collectives;
    double seconds;
    uint64_t order; /* a hash of their kinds, sizes and order, which must be the same in every process */
} fsl_exchanges;

/* All 0 for one process. */
fsl_exchanges fsl_plan_exchanges(const fsl_plan *plan, const fsl_costs *costs);

#endif
