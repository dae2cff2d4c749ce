/* Convolutions on cuDNN: what is known of each problem, its plans, and running them. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "backend/cuda/algorithms.h"
#include "backend/cuda/conv_plan.h"
#include "backend/cuda/gpu.h"
#include "base/alloc.h"
#include "base/numbers.h"

/* All that is known of one shape, direction and call size. */
typedef struct fsl_convolution {
    struct fsl_convolution *next;
    fsl_conv_problem key; /* with algorithm 0 */
    fsl_conv_cost costs[FSL_CUDA_CONV_ALGORITHMS];
    fsl_conv_plan plans[FSL_CUDA_CONV_ALGORITHMS][2]; /* to overwrite the output, and to add to it */
} convolution;

static void describe_problem(char *text, size_t size, const fsl_conv_problem *problem)
{
    static const char *const directions[] = {"forward pass", "data gradient", "weight gradient"};
    const fsl_window *w = &problem->window;
    snprintf(text, size, "the %s of a %dx%d %sconvolution from %d to %d channels, on %d images of %dx%d",
             directions[problem->direction], w->kernel, w->kernel, w->groups > 1 ? "grouped " : "",
             w->in_channels, w->out_channels, problem->images, w->in_height, w->in_width);
}

static bool name_problem(const fsl_conv_problem *problem, fsl_error *err)
{
    char text[160];
    describe_problem(text, sizeof text, problem);
    return fsl_context(err, "%s", text);
}

static size_t bucket_of(const fsl_conv_problem *key)
{
    const int parts[] = {key->window.in_height, key->window.in_channels, key->window.out_channels,
                         key->window.kernel,    (int)key->direction,     key->images,
                         (int)key->precision};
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
    if (!fsl_conv_algorithm_costs(conv->costs, &gpu->card, &gpu->cudnn, &key, err)) {
        free(conv);
        return NULL;
    }
    *bucket = conv;
    return conv;
}

/* The values in one image of each operand. */
typedef struct {
    int64_t x, y;
} image_sizes;

static image_sizes image_sizes_of(const fsl_conv_problem *problem)
{
    const fsl_window w = fsl_conv_stored_window(problem);
    return (image_sizes){(int64_t)w.in_height * w.in_width * w.in_channels,
                         (int64_t)w.out_height * w.out_width * w.out_channels};
}

/* cuDNN's good engines give out when a tensor has 2^31 values: in 16 bits, every weight gradient on tensor
 * cores then sums in 16 bits. So a larger call is made in parts of about the same size. This is the part that
 * starts at image `first`, which is a multiple of as many images as keep the operands aligned. */
static fsl_conv_problem part_from(const fsl_gpu *gpu, const fsl_conv_problem *problem, int first)
{
    image_sizes sizes = image_sizes_of(problem);
    int64_t aligned_values = FSL_DENSE_ALIGNMENT / (int64_t)fsl_precision_bytes(problem->precision);
    int64_t group = 1;
    while (group * sizes.x % aligned_values || group * sizes.y % aligned_values)
        group *= 2;
    int64_t most_images = gpu->cudnn.most_values / FSL_MAX(sizes.x, sizes.y);
    if (problem->images <= most_images) return *problem;

    int64_t groups = FSL_CEIL_DIV(problem->images, group);
    int64_t parts = FSL_CEIL_DIV(groups, FSL_MAX(most_images / group, 1));
    fsl_conv_problem part = *problem;
    part.images = (int)FSL_MIN(FSL_CEIL_DIV(groups, parts) * group, problem->images - first);
    return part;
}

bool fsl_cuda_conv_cost(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err)
{
    fsl_gpu *gpu = (fsl_gpu *)self;
    *out = (fsl_conv_cost){.supported = false};
    if (!self->runs_precision[problem->precision]) return true;
    fsl_conv_problem part;
    for (int first = 0; first < problem->images; first += part.images) {
        part = part_from(gpu, problem, first);
        const convolution *conv = find_convolution(gpu, &part, err);
        if (!conv) return name_problem(&part, err);
        const fsl_conv_cost *cost = &conv->costs[problem->algorithm];
        if (first == 0) {
            *out = *cost;
            continue;
        }
        out->seconds += cost->seconds;
        out->workspace_bytes = FSL_MAX(out->workspace_bytes, cost->workspace_bytes);
        out->rank = FSL_MAX(out->rank, cost->rank);
        out->tensor_cores &= cost->tensor_cores;
    }
    return true;
}

/* The part of the planned workspace that is cuDNN's. */
static size_t engine_workspace(const convolution *conv, const fsl_conv_problem *problem)
{
    return conv->costs[problem->algorithm].workspace_bytes - fsl_conv_gradient_bytes(problem);
}

static bool build_part(fsl_gpu *gpu, const fsl_conv_problem *part, fsl_error *err)
{
    convolution *conv = find_convolution(gpu, part, err);
    if (!conv) return false;
    int kinds = fsl_conv_engine_accumulates(part) ? 2 : 1;
    for (int accumulates = 0; accumulates < kinds; accumulates++) {
        fsl_conv_plan *plan = &conv->plans[part->algorithm][accumulates];
        if (plan->plan) continue;
        if (!fsl_conv_plan_build(plan, &gpu->cudnn, part, accumulates, engine_workspace(conv, part), err))
            return false;
    }
    return true;
}

bool fsl_cuda_conv_build(fsl_backend *be, const fsl_conv_problem *args, fsl_error *err)
{
    assert(be->costs.runs_precision[args->precision]);
    fsl_gpu *gpu = fsl_gpu_of(be);
    fsl_conv_problem part;
    for (int first = 0; first < args->images; first += part.images) {
        part = part_from(gpu, args, first);
        if (!build_part(gpu, &part, err)) return name_problem(&part, err);
    }
    return true;
}

static bool report_engine_change(fsl_gpu *gpu, const fsl_conv_problem *problem, const fsl_conv_plan *plan,
                                 fsl_error *err)
{
    fsl_backend *be = &gpu->base;
    if (!FSL_RESERVE(be->engine_changes, gpu->engine_change_capacity, be->engine_change_count + 1, err))
        return false;
    const fsl_engine *intended = &plan->graph.engines[plan->intended];
    const fsl_engine *chosen = &plan->graph.engines[plan->chosen];
    fsl_engine_change *change = &be->engine_changes[be->engine_change_count++];
    *change = (fsl_engine_change){
        .planned_engine = intended->number, .engine = chosen->number, .tensor_cores = chosen->tensor_cores};
    describe_problem(change->convolution, sizeof change->convolution, problem);

    char message[512];
    snprintf(
        message, sizeof message,
        "cuDNN turned down its choice number %d (engine %d) for %s; number %d (engine %d, %s tensor cores) "
        "runs instead, and may be slower",
        intended->rank + 1, intended->number, change->convolution, chosen->rank + 1, chosen->number,
        chosen->tensor_cores ? "with" : "without");
    gpu->warn(message);
    return true;
}

/* cuDNN is told neither the operands' strides and types nor the workspace's size, so it could not notice. */
static void assert_operands_match(const fsl_conv_args *args, const convolution *conv)
{
    const fsl_conv_problem *problem = &args->problem;
    image_sizes dense = image_sizes_of(problem);
    assert(args->workspace_bytes >= conv->costs[problem->algorithm].workspace_bytes);
    assert(args->x.precision == problem->precision && args->y.precision == problem->precision);
    assert(problem->images == 1 || (args->x.stride == dense.x && args->y.stride == dense.y));
}

static bool run_part(fsl_gpu *gpu, const fsl_conv_args *args, fsl_error *err)
{
    const fsl_conv_problem *problem = &args->problem;
    convolution *conv = find_convolution(gpu, problem, err);
    if (!conv) return false;
    assert_operands_match(args, conv);
    bool accumulates = fsl_conv_engine_accumulates(problem) && !args->first;
    fsl_conv_plan *plan = &conv->plans[problem->algorithm][accumulates];
    assert(plan->plan);

    /* cuDNN would add 16-bit gradients in 16 bits. So it writes this call's alone, and we add it in float32.
     */
    fsl_conv_operands operands = {args->x.data, args->weights, args->y.data, args->workspace};
    size_t gradient_bytes = fsl_conv_gradient_bytes(problem);
    if (gradient_bytes) {
        operands.weights = args->workspace;
        operands.workspace = (char *)args->workspace + gradient_bytes;
    }
    bool is_first_run = !plan->has_run;
    if (!fsl_conv_plan_run(plan, &gpu->cudnn, &operands, err)) return false;
    if (is_first_run && plan->chosen != plan->intended && !report_engine_change(gpu, problem, plan, err))
        return false;
    const fsl_conv_pack_args gradient = {*problem, .packed = operands.weights, .plain = args->weights};
    return !gradient_bytes || fsl_cuda_add_weight_gradient(&gpu->base, &gradient, args->first, err);
}

bool fsl_cuda_conv_run(fsl_backend *be, const fsl_conv_args *args, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    fsl_conv_args part = *args;
    for (int first = 0; first < args->problem.images; first += part.problem.images) {
        part.problem = part_from(gpu, &args->problem, first);
        part.x = fsl_images_from(args->x, first * args->x.stride);
        part.y = fsl_images_from(args->y, first * args->y.stride);
        part.first = args->first && first == 0;
        if (!fsl_gpu_queued(gpu, run_part(gpu, &part, err))) return name_problem(&part.problem, err);
    }
    return true;
}

void fsl_cuda_free_convolutions(fsl_gpu *gpu)
{
    free(gpu->base.engine_changes);
    for (size_t bucket = 0; bucket < FSL_CONV_BUCKETS; bucket++)
        while (gpu->convolutions[bucket]) {
            convolution *conv = gpu->convolutions[bucket];
            gpu->convolutions[bucket] = conv->next;
            for (int algorithm = 0; algorithm < FSL_CUDA_CONV_ALGORITHMS; algorithm++) {
                fsl_conv_plan_release(&conv->plans[algorithm][0]);
                fsl_conv_plan_release(&conv->plans[algorithm][1]);
            }
            free(conv);
        }
}
