#include "backend/cuda/algorithms.h"

#include "backend/cuda/timing.h"
#include "base/numbers.h"

enum { FIRST_CHOICE, LEANEST_OF_THREE, SMALL_WORKSPACE, LEAST_WORKSPACE };

static const char *const algorithm_names[FSL_CUDA_CONV_ALGORITHMS] = {
    [FIRST_CHOICE] = "cudnn-first",
    [LEANEST_OF_THREE] = "cudnn-top3",
    [SMALL_WORKSPACE] = "cudnn-small",
    [LEAST_WORKSPACE] = "cudnn-least",
};

static size_t plain_weight_bytes(const fsl_conv_problem *problem)
{
    return sizeof(float) * (size_t)fsl_conv_weight_count(&problem->window);
}

static size_t converted_weight_bytes(const fsl_conv_problem *problem)
{
    if (!fsl_conv_converts_weights(problem)) return 0;
    fsl_window stored = fsl_conv_stored_window(problem);
    size_t bytes = fsl_precision_bytes(problem->precision) * (size_t)fsl_conv_weight_count(&stored);
    return fsl_round_up(bytes, FSL_ALIGNMENT);
}

size_t fsl_conv_gradient_bytes(const fsl_conv_problem *problem)
{
    return problem->direction == FSL_CONV_WEIGHT_GRAD ? converted_weight_bytes(problem) : 0;
}

static size_t least_workspace(const fsl_conv_graph *graph, size_t among)
{
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < FSL_MIN(among, graph->count); i++)
        least = FSL_MIN(least, graph->engines[i].workspace_bytes);
    return least;
}

static size_t workspace_limit(const fsl_conv_graph *graph, const fsl_conv_problem *problem, int algorithm)
{
    switch (algorithm) {
    case FIRST_CHOICE: return least_workspace(graph, 1);
    case LEANEST_OF_THREE: return least_workspace(graph, 3);
    /* Room for converted weights and partial sums, but not for a copy of the images. */
    case SMALL_WORKSPACE:
        return FSL_MAX(2 * plain_weight_bytes(problem) + FSL_MIB, least_workspace(graph, SIZE_MAX));
    default: return least_workspace(graph, SIZE_MAX);
    }
}

/* A depthwise convolution is bound by memory, so an engine that goes through a workspace larger than the
 * input cannot be worth it. */
static size_t most_workspace(const fsl_conv_graph *graph, const fsl_conv_problem *problem)
{
    if (!graph->depthwise) return SIZE_MAX;
    const fsl_window *w = &problem->window;
    size_t input = fsl_precision_bytes(problem->precision) * problem->images * w->in_height * w->in_width *
                   w->in_channels;
    return FSL_MAX(input - FSL_MIN(input, fsl_conv_gradient_bytes(problem)),
                   least_workspace(graph, SIZE_MAX));
}

/* Adds what our own kernels do for weights that are not float32. */
static void add_conversion(fsl_conv_cost *cost, const fsl_card *card, const fsl_conv_problem *problem)
{
    size_t converted = converted_weight_bytes(problem);
    size_t plain = plain_weight_bytes(problem);
    if (problem->direction == FSL_CONV_WEIGHT_GRAD) {
        cost->workspace_bytes += converted;
        cost->seconds += fsl_card_stream_seconds(card, converted + 2 * plain);
    } else {
        cost->packed_bytes = converted;
        cost->pack_seconds = fsl_card_stream_seconds(card, converted + plain);
    }
}

static fsl_conv_cost cost_of(const fsl_conv_graph *graph, const fsl_card *card,
                             const fsl_conv_problem *problem, int algorithm)
{
    size_t limit = FSL_MIN(workspace_limit(graph, problem, algorithm), most_workspace(graph, problem));
    const fsl_engine *engine = graph->engines;
    while (engine->workspace_bytes > limit)
        engine++;
    fsl_conv_cost cost = {
        .supported = true,
        .name = algorithm_names[algorithm],
        .workspace_bytes = engine->workspace_bytes,
        .seconds = fsl_card_conv_seconds(card, problem, engine, &graph->engines[0]),
        .rank = engine->rank,
        .tensor_cores = engine->tensor_cores,
    };
    if (fsl_conv_converts_weights(problem)) add_conversion(&cost, card, problem);
    return cost;
}

bool fsl_conv_algorithm_costs(fsl_conv_cost out[FSL_CUDA_CONV_ALGORITHMS], const fsl_card *card,
                              const fsl_cudnn *cudnn, const fsl_conv_problem *problem, fsl_error *err)
{
    /* An engine needs the larger workspace when it accumulates. */
    fsl_conv_graph graph;
    bool ok = fsl_conv_graph_build(&graph, cudnn, problem, fsl_conv_engine_accumulates(problem), err) &&
              fsl_conv_graph_reach(&graph, cudnn, 0, err);
    for (int algorithm = 0; ok && algorithm < FSL_CUDA_CONV_ALGORITHMS; algorithm++)
        out[algorithm] = cost_of(&graph, card, problem, algorithm);
    fsl_conv_graph_release(&graph);
    return ok;
}
