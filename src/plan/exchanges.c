#include "plan/exchanges.h"

#include <math.h>

#include "base/hash.h"

fsl_exchange fsl_exchange_of(const fsl_plan *plan, const fsl_node *reduction)
{
    /* Such as the gradient of a bias before BatchNorm, which is 0 everywhere. */
    if (reduction->inputs[0] == FSL_NONE) return (fsl_exchange){FSL_EXCHANGE_NOTHING, 0};
    switch (fsl_node_row(reduction)->result) {
    case FSL_GIVES_LOSS:
        return (fsl_exchange){FSL_EXCHANGE_FEATURES,
                              (size_t)plan->share.whole.images * (size_t)plan->graph->feature_width};
    case FSL_GIVES_FILTER_GRADIENT:
        return (fsl_exchange){FSL_EXCHANGE_GRADIENT,
                              fsl_node_weight_bytes(plan->training.step, reduction) / sizeof(float)};
    case FSL_GIVES_STATISTICS:
    case FSL_GIVES_GRADIENT_SUMS: return (fsl_exchange){FSL_EXCHANGE_SUMS, (size_t)reduction->shape.channels};
    case FSL_GIVES_VALUE: break;
    }
    return (fsl_exchange){FSL_EXCHANGE_NOTHING, 0};
}

/* The better of each kind of all-reduce: a tree's hops up and down, and a ring's bytes on the slowest link.
 */
static double all_reduce_seconds(const fsl_costs *costs, size_t bytes, int ranks)
{
    fsl_link link = ranks <= costs->devices_per_machine ? costs->within_machine : costs->between_machines;
    return 2 * ceil(log2(ranks)) * link.hop_seconds +
           2.0 * (ranks - 1) / ranks * (double)bytes / link.bytes_per_second;
}

static void add(fsl_exchanges *total, const fsl_plan *plan, int node, const fsl_costs *costs)
{
    fsl_exchange exchange = fsl_exchange_of(plan, &plan->training.step->nodes[node]);
    if (exchange.kind == FSL_EXCHANGE_NOTHING) return;
    size_t bytes = exchange.count * (exchange.kind == FSL_EXCHANGE_SUMS ? 2 * sizeof(double) : sizeof(float));
    total->bytes += bytes;
    total->collectives++;
    total->seconds += all_reduce_seconds(costs, bytes, plan->share.ranks);
    if (exchange.kind == FSL_EXCHANGE_SUMS)
        total->seconds += costs->stream_seconds(costs, 0); /* collapsing */
    total->order = fsl_hash_mix(fsl_hash_mix(total->order ^ (uint64_t)node) ^ bytes);
}

fsl_exchanges fsl_plan_exchanges(const fsl_plan *plan, const fsl_costs *costs)
{
    const fsl_program *program = &plan->training;
    fsl_exchanges total = {0};
    for (int p = 0; plan->share.ranks > 1 && p < program->pass_count; p++)
        for (int i = 0; i < program->passes[p].instruction_count; i++) {
            const fsl_instruction *instruction = &program->passes[p].instructions[i];
            if (instruction->action == FSL_DO_FINISH) add(&total, plan, instruction->node, costs);
        }
    return total;
}
