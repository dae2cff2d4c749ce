#include "runtime/exchange.h"

#include "plan/exchanges.h"

/* Adding zeros is exact, so a sum gathers shares of any sizes, and a device needs no other collective. */
static bool gather_features(const fsl_arena *arena, float *features, size_t count, fsl_error *err)
{
    fsl_backend *be = arena->backend;
    const fsl_batch_share *share = &arena->plan->share;
    size_t width = (size_t)arena->plan->graph->feature_width;
    size_t begin = (size_t)share->first * width, end = begin + (size_t)share->images * width;
    return (begin == 0 || be->fill(be, features, 0, begin * sizeof(float), err)) &&
           (end == count || be->fill(be, features + end, 0, (count - end) * sizeof(float), err)) &&
           be->sum_floats(be, features, count, err);
}

bool fsl_exchange_reduction(const fsl_arena *arena, const fsl_node *reduction, void *part, fsl_error *err)
{
    fsl_backend *be = arena->backend;
    if (!be->group) return true;
    fsl_exchange exchange = fsl_exchange_of(arena->plan, reduction);
    switch (exchange.kind) {
    case FSL_EXCHANGE_SUMS: return be->sum_accumulators(be, part, (int)exchange.count, err);
    case FSL_EXCHANGE_GRADIENT: return be->sum_floats(be, part, exchange.count, err);
    case FSL_EXCHANGE_FEATURES: return gather_features(arena, part, exchange.count, err);
    default: return true;
    }
}
