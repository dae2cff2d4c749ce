#include "runtime/gradients.h"

/* `offset` is a trained parameter's own. */
static float *held_gradient(const fsl_arena *arena, size_t offset)
{
    const fsl_resident *resident = &arena->plan->resident;
    return fsl_arena_floats(arena, resident->held_gradients + (offset - resident->trained));
}

static fsl_optimizer_args range_at(const fsl_arena *arena, size_t offset, size_t count)
{
    const fsl_resident *resident = &arena->plan->resident;
    fsl_optimizer_args args = {.optimizer = arena->optimizer,
                               .count = (int64_t)count,
                               .weights = fsl_arena_floats(arena, offset),
                               .first = fsl_arena_floats(arena, offset + resident->trained_bytes)};
    if (offset >= resident->trained + resident->decaying_bytes) args.optimizer.weight_decay = 0;
    if (resident->optimizer_slots > 1)
        args.second = fsl_arena_floats(arena, offset + 2 * resident->trained_bytes);
    return args;
}

bool fsl_take_gradient(const fsl_arena *arena, int parameter, float *gradient, fsl_error *err)
{
    const fsl_plan *plan = arena->plan;
    fsl_backend *be = arena->backend;
    if (!plan->graph->parameters[parameter].trained) return true;
    size_t offset = plan->resident.parameters[parameter], count = plan->graph->parameters[parameter].count;
    if (fsl_holds_gradients(plan->graph)) {
        fsl_unary_args hold = {.extent = {1, 1, (int)count},
                               .out = {held_gradient(arena, offset), (int64_t)count, FSL_FLOAT32},
                               .in = {gradient, (int64_t)count, FSL_FLOAT32}};
        return be->kernels->copy(be, &hold, err);
    }
    fsl_optimizer_args args = range_at(arena, offset, count);
    args.grad = gradient;
    return be->kernels->fold_gradient(be, &args, err);
}

/* The padding between parameters is 0 in every slot, and stays 0. So the calls below can take many at once.
 */
bool fsl_close_gradients(const fsl_arena *arena, fsl_error *err)
{
    const fsl_resident *resident = &arena->plan->resident;
    fsl_backend *be = arena->backend;
    int64_t count = (int64_t)(resident->trained_bytes / sizeof(float));
    if (count == 0) return true;
    float *gradients = held_gradient(arena, resident->trained);
    fsl_unscale_args unscale = {count, gradients, fsl_arena_loss_scale(arena), fsl_arena_score(arena)};
    if (resident->scales_loss && !be->kernels->unscale_gradients(be, &unscale, err)) return false;
    fsl_clip_args clip = {count, gradients, arena->plan->graph->clip_norm,
                          arena->bytes + resident->clip_workspace};
    return clip.max_norm == 0 || be->kernels->clip_gradients(be, &clip, err);
}

static bool update_range(const fsl_arena *arena, size_t offset, size_t bytes, fsl_error *err)
{
    fsl_backend *be = arena->backend;
    fsl_optimizer_args args = range_at(arena, offset, bytes / sizeof(float));
    if (args.count == 0) return true;
    if (fsl_holds_gradients(arena->plan->graph)) {
        args.grad = held_gradient(arena, offset);
        if (!be->kernels->fold_gradient(be, &args, err)) return false;
    }
    return be->kernels->update_weights(be, &args, err);
}

bool fsl_update_weights(const fsl_arena *arena, fsl_error *err)
{
    const fsl_resident *resident = &arena->plan->resident;
    size_t decaying = resident->decaying_bytes;
    if (!update_range(arena, resident->trained, decaying, err)) return false;
    return update_range(arena, resident->trained + decaying, resident->trained_bytes - decaying, err);
}
