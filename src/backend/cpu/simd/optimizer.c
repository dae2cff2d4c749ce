#include <math.h>

#include "backend/cpu/simd/layers.h"

typedef struct {
    const fsl_optimizer_args *args;
    int workers;
} optimizer_job;

/* Whole cache lines, but for the last worker's end. */
static fsl_range own_values(int64_t count, int workers, int worker)
{
    fsl_range lines = fsl_share(FSL_CEIL_DIV(count, LINE_FLOATS), workers, worker);
    int64_t first = lines.first * LINE_FLOATS;
    return (fsl_range){first, FSL_MIN(lines.count * LINE_FLOATS, count - first)};
}

static void fold_part(const void *context, int worker)
{
    const optimizer_job *job = context;
    const fsl_optimizer_args args = *job->args;
    const fsl_optimizer o = args.optimizer;
    vec decay = vec_all(o.kind == FSL_OPTIMIZER_ADAMW ? 0 : (float)o.weight_decay);
    fsl_range own = own_values(args.count, job->workers, worker);
    for (int64_t i = own.first; i < fsl_range_end(own); i += LANES) {
        int64_t left = args.count - i;
        vec grad = vec_fma(decay, vec_load_some(args.weights + i, left), vec_load_some(args.grad + i, left));
        vec first = vec_load_some(args.first + i, left);
        if (o.kind == FSL_OPTIMIZER_SGD) {
            vec_store_some(args.first + i, vec_fma(vec_all((float)o.momentum), first, grad), left);
            continue;
        }
        vec second = vec_load_some(args.second + i, left);
        vec_store_some(args.first + i, vec_fma(vec_all((float)(1 - o.momentum)), grad - first, first), left);
        vec_store_some(args.second + i, vec_fma(vec_all((float)(1 - o.beta2)), grad * grad - second, second),
                       left);
    }
}

bool simd_fold_gradient(fsl_backend *be, const fsl_optimizer_args *args, fsl_error *err)
{
    (void)err;
    optimizer_job job = {args, fsl_workers_for(be, args->count)};
    fsl_parallel(be, job.workers, fold_part, &job);
    return true;
}

static void update_part(const void *context, int worker)
{
    const optimizer_job *job = context;
    const fsl_optimizer_args args = *job->args;
    const fsl_optimizer o = args.optimizer;
    bool adaptive = o.kind != FSL_OPTIMIZER_SGD;
    vec rate = vec_all((float)(adaptive ? -o.lr / (1 - pow(o.momentum, (double)o.step)) : -o.lr));
    vec unbias = vec_all(adaptive ? (float)(1 / sqrt(1 - pow(o.beta2, (double)o.step))) : 1);
    vec kept = vec_all(o.kind == FSL_OPTIMIZER_ADAMW ? (float)(1 - o.lr * o.weight_decay) : 1);
    fsl_range own = own_values(args.count, job->workers, worker);
    for (int64_t i = own.first; i < fsl_range_end(own); i += LANES) {
        int64_t left = args.count - i;
        vec direction = vec_load_some(args.first + i, left);
        if (adaptive)
            direction /=
                vec_fma(vec_sqrt(vec_load_some(args.second + i, left)), unbias, vec_all((float)o.epsilon));
        vec_store_some(args.weights + i,
                       vec_fma(rate, direction, kept * vec_load_some(args.weights + i, left)), left);
    }
}

bool simd_update_weights(fsl_backend *be, const fsl_optimizer_args *args, fsl_error *err)
{
    (void)err;
    optimizer_job job = {args, fsl_workers_for(be, args->count)};
    fsl_parallel(be, job.workers, update_part, &job);
    return true;
}

typedef struct {
    const fsl_clip_args *args;
    int workers;
    float factor;
} clip_job;

/* Leaves the worker's part in the workspace. */
static void sum_squares(const void *context, int worker)
{
    const clip_job *job = context;
    const fsl_clip_args args = *job->args;
    fsl_range own = own_values(args.count, job->workers, worker);
    vec_wide squares = {0};
    for (int64_t i = own.first; i < fsl_range_end(own); i += LANES) {
        vec_wide wide = __builtin_convertvector(vec_load_some(args.gradients + i, args.count - i), vec_wide);
        squares += wide * wide;
    }
    double total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += squares[lane];
    ((double *)args.workspace)[worker] = total;
}

static void scale_part(const void *context, int worker)
{
    const clip_job job = *(const clip_job *)context;
    const fsl_clip_args args = *job.args;
    fsl_range own = own_values(args.count, job.workers, worker);
    for (int64_t i = own.first; i < fsl_range_end(own); i += LANES)
        vec_store_some(args.gradients + i, vec_load_some(args.gradients + i, args.count - i) * job.factor,
                       args.count - i);
}

bool simd_clip_gradients(fsl_backend *be, const fsl_clip_args *args, fsl_error *err)
{
    (void)err;
    enum { MOST_PARTS = FSL_CLIP_WORKSPACE_BYTES / sizeof(double) };
    clip_job job = {.args = args, .workers = FSL_MIN(fsl_workers_for(be, args->count), MOST_PARTS)};
    fsl_parallel(be, job.workers, sum_squares, &job);
    double squares = 0;
    for (int worker = 0; worker < job.workers; worker++)
        squares += ((const double *)args->workspace)[worker];
    job.factor = (float)(args->max_norm / (sqrt(squares) + 1e-6));
    if (job.factor < 1 || isnan(job.factor)) fsl_parallel(be, job.workers, scale_part, &job);
    return true;
}
