/* Convolutions on cuDNN. An algorithm is a rule that sets a limit on the workspace, and runs on the
 * best-ranked engine that works within that limit. */
#include <assert.h>
#include <string.h>

#include "backend/cuda/gpu.h"
#include "backend/cuda/timing.h"
#include "base/alloc.h"
#include "base/log.h"
#include "base/numbers.h"

enum { FIRST_CHOICE, LEANEST_OF_THREE, SMALL_WORKSPACE, LEAST_WORKSPACE };

static const char *const algorithm_names[FSL_CUDA_CONV_ALGORITHMS] = {
    [FIRST_CHOICE] = "cudnn-first",
    [LEANEST_OF_THREE] = "cudnn-top3",
    [SMALL_WORKSPACE] = "cudnn-small",
    [LEAST_WORKSPACE] = "cudnn-least",
};

typedef struct {
    fsl_conv_graph graph;
    fsl_descriptor plan;
    size_t rank;
    bool has_run;
} conv_plan;

/* All that is known of one shape, direction and call size. */
typedef struct fsl_convolution {
    struct fsl_convolution *next;
    fsl_conv_problem key; /* with algorithm 0 */
    fsl_conv_cost costs[FSL_CUDA_CONV_ALGORITHMS];
    conv_plan plans[FSL_CUDA_CONV_ALGORITHMS][2]; /* to overwrite the output, and to add to it */
} convolution;

static bool name_problem(const fsl_conv_problem *problem, fsl_error *err)
{
    static const char *const directions[] = {"forward pass", "data gradient", "weight gradient"};
    const fsl_window *w = &problem->window;
    return fsl_context(err, "the %s of a %dx%d convolution from %d to %d channels, on %d images of %dx%d",
                       directions[problem->direction], w->kernel, w->kernel, w->in_channels, w->out_channels,
                       problem->images, w->in_height, w->in_width);
}

static size_t least_workspace(const fsl_conv_graph *graph, size_t among)
{
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < FSL_MIN(among, graph->count); i++)
        least = FSL_MIN(least, graph->engines[i].workspace_bytes);
    return least;
}

static size_t workspace_limit(const fsl_conv_graph *graph, const fsl_window *window, int algorithm)
{
    size_t weight_bytes =
        sizeof(float) * window->kernel * window->kernel * window->in_channels * window->out_channels;
    switch (algorithm) {
    case FIRST_CHOICE: return least_workspace(graph, 1);
    case LEANEST_OF_THREE: return least_workspace(graph, 3);
    /* Room for converted weights and partial sums, but not for a copy of the images. */
    case SMALL_WORKSPACE: return FSL_MAX(2 * weight_bytes + FSL_MIB, least_workspace(graph, SIZE_MAX));
    default: return least_workspace(graph, SIZE_MAX);
    }
}

/* One query of the heuristics answers for all the algorithms, and builds no plan. A weight gradient is asked
 * about as it accumulates, which is when it needs the larger workspace. */
static bool ask_costs(convolution *conv, const fsl_gpu *gpu, fsl_error *err)
{
    fsl_conv_graph graph;
    bool accumulates = conv->key.direction == FSL_CONV_WEIGHT_GRAD;
    bool ok = fsl_conv_graph_build(&graph, &gpu->cudnn, &conv->key, accumulates, err) &&
              fsl_conv_graph_reach(&graph, &gpu->cudnn, 0, err);
    for (int algorithm = 0; ok && algorithm < FSL_CUDA_CONV_ALGORITHMS; algorithm++) {
        size_t limit = workspace_limit(&graph, &conv->key.window, algorithm);
        int rank = 0;
        while (graph.engines[rank].workspace_bytes > limit)
            rank++;
        conv->costs[algorithm] = (fsl_conv_cost){
            .supported = true,
            .name = algorithm_names[algorithm],
            .workspace_bytes = graph.engines[rank].workspace_bytes,
            .seconds = fsl_card_conv_seconds(&gpu->card, &conv->key, graph.engines, rank),
            .rank = rank,
        };
    }
    fsl_conv_graph_release(&graph);
    return ok;
}

static size_t bucket_of(const fsl_conv_problem *key)
{
    const int parts[] = {key->window.in_height, key->window.in_channels, key->window.out_channels,
                         key->window.kernel,    (int)key->direction,     key->images};
    size_t hash = 0;
    for (size_t i = 0; i < FSL_COUNT(parts); i++)
        hash = hash * 37 + (size_t)parts[i] % 1021;
    return hash % FSL_CONV_BUCKETS;
}

static convolution *find_convolution(fsl_gpu *gpu, const fsl_conv_problem *problem, fsl_error *err)
{
    assert(problem->algorithm >= 0 && problem->algorithm < FSL_CUDA_CONV_ALGORITHMS);
    fsl_conv_problem key = *problem;
    key.algorithm = 0;
    convolution **bucket = &gpu->convolutions[bucket_of(&key)];
    for (convolution *conv = *bucket; conv; conv = conv->next)
        if (memcmp(&conv->key, &key, sizeof key) == 0) return conv;

    convolution *conv = fsl_calloc(1, sizeof *conv, err);
    if (!conv) return NULL;
    *conv = (convolution){.next = *bucket, .key = key};
    if (!ask_costs(conv, gpu, err)) {
        free(conv);
        return NULL;
    }
    *bucket = conv;
    return conv;
}

bool fsl_cuda_conv_cost(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err)
{
    const convolution *conv = find_convolution((fsl_gpu *)self, problem, err);
    if (!conv) return name_problem(problem, err);
    *out = conv->costs[problem->algorithm];
    return true;
}

static void release_plan(conv_plan *plan)
{
    fsl_descriptor_free(&plan->plan);
    fsl_conv_graph_release(&plan->graph);
    *plan = (conv_plan){0};
}

/* Plans the first engine from plan->rank on that cuDNN can build within the limit. */
static bool plan_next_engine(conv_plan *plan, const fsl_cudnn *cudnn, size_t limit, fsl_error *err)
{
    fsl_descriptor_free(&plan->plan);
    for (;; plan->rank++) {
        if (!fsl_conv_graph_reach(&plan->graph, cudnn, plan->rank, err)) return false;
        const fsl_engine *engine = &plan->graph.engines[plan->rank];
        if (engine->workspace_bytes <= limit && !fsl_engine_plan(&plan->plan, engine, limit, err))
            return false;
        if (plan->plan) return true;
    }
}

bool fsl_cuda_conv_build(fsl_backend *be, const fsl_conv_problem *args, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    convolution *conv = find_convolution(gpu, args, err);
    if (!conv) return name_problem(args, err);
    int kinds = args->direction == FSL_CONV_WEIGHT_GRAD ? 2 : 1;
    for (int accumulates = 0; accumulates < kinds; accumulates++) {
        conv_plan *plan = &conv->plans[args->algorithm][accumulates];
        if (plan->plan) continue;
        release_plan(plan);
        if (!fsl_conv_graph_build(&plan->graph, &gpu->cudnn, args, accumulates, err) ||
            !plan_next_engine(plan, &gpu->cudnn, conv->costs[args->algorithm].workspace_bytes, err))
            return name_problem(args, err);
    }
    return true;
}

static bool make_operands(fsl_descriptor *out, const fsl_conv_args *args, fsl_error *err)
{
    const int64_t uids[] = {FSL_UID_X, FSL_UID_WEIGHTS, FSL_UID_Y};
    void *const pointers[] = {args->x.data, args->weights, args->y.data};
    const fsl_attribute attributes[] = {
        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, FSL_COUNT(uids), uids},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, FSL_COUNT(pointers), pointers},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &args->workspace},
    };
    return fsl_descriptor_make(out, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, attributes, FSL_COUNT(attributes),
                               err);
}

/* An engine may turn a problem down only when it is first run. It has then written nothing, so the next can
 * take over. After any other failure the output cannot be trusted. */
static bool execute(conv_plan *plan, const fsl_cudnn *cudnn, fsl_descriptor operands, size_t limit,
                    fsl_error *err)
{
    for (;;) {
        cudnnStatus_t status = cudnnBackendExecute(cudnn->handle, plan->plan, operands);
        if (fsl_cudnn_check(status, "cudnnBackendExecute", err)) break;
        if (plan->has_run || CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED) return false;
        fsl_warn("%s; trying cuDNN's next engine", err->message);
        plan->rank++;
        if (!plan_next_engine(plan, cudnn, limit, err)) return false;
    }
    plan->has_run = true;
    return true;
}

static bool is_dense(fsl_images images, int count, int height, int width, int channels)
{
    return count == 1 || images.stride == (int64_t)height * width * channels;
}

bool fsl_cuda_conv_run(fsl_backend *be, const fsl_conv_args *args, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    const fsl_conv_problem *problem = &args->problem;
    convolution *conv = find_convolution(gpu, problem, err);
    if (!conv) return name_problem(problem, err);
    bool accumulates = problem->direction == FSL_CONV_WEIGHT_GRAD && !args->first;
    conv_plan *plan = &conv->plans[problem->algorithm][accumulates];
    size_t limit = conv->costs[problem->algorithm].workspace_bytes;

    /* cuDNN is told neither the workspace's size nor the images' strides, so it could not notice. */
    const fsl_window *w = &problem->window;
    assert(plan->plan && args->workspace_bytes >= limit);
    assert(is_dense(args->x, problem->images, w->in_height, w->in_width, w->in_channels));
    assert(is_dense(args->y, problem->images, w->out_height, w->out_width, w->out_channels));

    fsl_descriptor operands;
    bool ok = make_operands(&operands, args, err) && execute(plan, &gpu->cudnn, operands, limit, err);
    fsl_descriptor_free(&operands);
    return ok || name_problem(problem, err);
}

void fsl_cuda_free_convolutions(fsl_gpu *gpu)
{
    for (size_t bucket = 0; bucket < FSL_CONV_BUCKETS; bucket++)
        while (gpu->convolutions[bucket]) {
            convolution *conv = gpu->convolutions[bucket];
            gpu->convolutions[bucket] = conv->next;
            for (int algorithm = 0; algorithm < FSL_CUDA_CONV_ALGORITHMS; algorithm++) {
                release_plan(&conv->plans[algorithm][0]);
                release_plan(&conv->plans[algorithm][1]);
            }
            free(conv);
        }
}
