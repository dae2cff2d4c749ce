#include "runtime/replay.h"

#include <string.h>

#include "base/log.h"
#include "runtime/gradients.h"

static bool run_calls(const fsl_executor *executor, fsl_error *err)
{
    const fsl_plan *plan = executor->arena.plan;
    return fsl_executor_run(executor, &plan->training, plan->share.images, err) &&
           fsl_close_gradients(&executor->arena, err);
}

static bool record_alone(const fsl_executor *executor, fsl_error *err)
{
    fsl_backend *be = executor->arena.backend;
    if (!be->begin_recording(be, err)) return false;
    if (run_calls(executor, err)) return be->end_recording(be, executor->arena.input_slot, err);
    fsl_error consequence;
    be->end_recording(be, executor->arena.input_slot, &consequence);
    return false;
}

/* NCCL's calls may be recorded only if every process records them. */
static bool record(const fsl_executor *executor, bool *recorded, fsl_error *err)
{
    *recorded = record_alone(executor, err);
    if (*recorded) fsl_error_set(err, FSL_FAILED, "it failed in another process");
    return fsl_group_all(executor->arena.backend->group, recorded, err);
}

/* A recording holds the arguments of fold_gradient, which reads neither the rate nor the step. */
static bool folds_alike(const fsl_optimizer *a, const fsl_optimizer *b)
{
    return a->kind == b->kind && a->momentum == b->momentum && a->beta2 == b->beta2 &&
           a->weight_decay == b->weight_decay;
}

bool fsl_replay_step(fsl_replay *replay, const fsl_executor *executor, fsl_error *err)
{
    const fsl_arena *arena = &executor->arena;
    fsl_backend *be = arena->backend;

    /* An engine may give way to another at its first run, which a recording must not see. */
    bool is_first = !replay->has_run;
    replay->has_run = true;
    if (!be->costs.replays || is_first || replay->gave_up || executor->observe)
        return run_calls(executor, err);

    if (!folds_alike(&replay->optimizer, &arena->optimizer))
        memset(replay->recorded, 0, sizeof replay->recorded);
    replay->optimizer = arena->optimizer;
    bool *recorded = &replay->recorded[arena->input_slot];
    if (!*recorded && !record(executor, recorded, err)) return false;
    if (!*recorded) {
        fsl_warn("the step could not be captured as a CUDA graph, so it goes on without one, perhaps more "
                 "slowly (cuda_graphs: false skips the attempt): %s",
                 err->message);
        replay->gave_up = true;
        return run_calls(executor, err);
    }
    return be->replay(be, arena->input_slot, err);
}
