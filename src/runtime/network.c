#include "runtime/network.h"

#include <assert.h>
#include <math.h>

#include "base/alloc.h"
#include "runtime/gradients.h"
#include "runtime/guards.h"
#include "runtime/head_step.h"
#include "runtime/network_state.h"

/* The back end's own bytes come first, and are not ours to clear. */
static bool open_arena(fsl_arena *arena, fsl_error *err)
{
    const fsl_resident *resident = &arena->plan->resident;
    fsl_backend *be = arena->backend;
    void *bytes = NULL;
    if (!be->arena_alloc(be, &bytes, arena->plan->peak_bytes, resident->label_bytes + resident->pixel_bytes,
                         err))
        return false;
    arena->bytes = bytes;
    size_t reserved = resident->bytes_by_use[FSL_USE_WORKSPACE];
    return be->fill(be, arena->bytes + reserved, 0, resident->bytes - reserved, err);
}

bool fsl_network_create(fsl_network **out, const fsl_plan *plan, fsl_backend *backend,
                        const fsl_network_options *options, fsl_error *err)
{
    *out = NULL;
    assert(plan->share.ranks == fsl_group_process(backend->group).ranks);
    fsl_network *net = fsl_calloc(1, sizeof *net, err);
    if (!net) return false;
    net->executor.arena = (fsl_arena){.plan = plan,
                                      .backend = backend,
                                      .options = *options,
                                      .guarded = fsl_guards_by_default() && backend->host_memory};
    if (!open_arena(&net->executor.arena, err) ||
        !fsl_network_set_loss_scale(net, fsl_loss_scale_start(), err) ||
        !fsl_executor_build(&net->executor, &plan->training, err) ||
        !fsl_executor_build(&net->executor, &plan->evaluation, err)) {
        fsl_network_free(net);
        return false;
    }
    *out = net;
    return true;
}

void fsl_network_free(fsl_network *net)
{
    if (net && net->executor.arena.bytes) {
        fsl_guards_lift(&net->executor.arena);
        net->executor.arena.backend->arena_free(net->executor.arena.backend, net->executor.arena.bytes);
    }
    free(net);
}

const fsl_graph *fsl_network_graph(const fsl_network *net)
{
    return net->executor.arena.plan->graph;
}

fsl_batch_shape fsl_network_batch(const fsl_network *net)
{
    return net->executor.arena.plan->share.whole;
}

fsl_batch_share fsl_network_share(const fsl_network *net)
{
    return net->executor.arena.plan->share;
}

fsl_group *fsl_network_group(const fsl_network *net)
{
    return net->executor.arena.backend->group;
}

int fsl_network_slots(const fsl_network *net, int parameter)
{
    const fsl_plan *plan = net->executor.arena.plan;
    return plan->graph->parameters[parameter].trained ? 1 + plan->resident.optimizer_slots : 1;
}

bool fsl_network_load_batch(fsl_network *net, const uint8_t *pixels, const int32_t *labels, fsl_error *err)
{
    const fsl_resident *resident = &net->executor.arena.plan->resident;
    fsl_backend *be = net->executor.arena.backend;
    return be->stage(be, net->executor.arena.bytes + resident->inputs[net->next_slot], labels,
                     resident->label_bytes, pixels, resident->pixel_bytes, err);
}

bool fsl_network_start_step(fsl_network *net, const fsl_optimizer *optimizer, fsl_error *err)
{
    fsl_arena *arena = &net->executor.arena;
    const fsl_plan *plan = arena->plan;
    assert(plan->resident.optimizer_slots == fsl_optimizer_slots(optimizer->kind));
    arena->optimizer = *optimizer;
    arena->optimizer.step -= net->loss_scale.skipped_steps;
    arena->input_slot = net->next_slot;
    net->next_slot = (net->next_slot + 1) % plan->resident.input_slots;
    fsl_backend *be = arena->backend;
    return fsl_group_agree(be->group, be->await_staged(be, err), err) &&
           (fsl_replay_step(&net->replay, &net->executor, err) || fsl_group_break_off(be->group, err));
}

static bool download(const fsl_arena *arena, void *to, size_t offset, size_t bytes, fsl_error *err)
{
    return arena->backend->download(arena->backend, to, arena->bytes + offset, bytes, err);
}

fsl_loss_scale fsl_network_loss_scale(const fsl_network *net)
{
    return net->loss_scale;
}

bool fsl_network_set_loss_scale(fsl_network *net, fsl_loss_scale state, fsl_error *err)
{
    const fsl_arena *arena = &net->executor.arena;
    float *on_device = fsl_arena_loss_scale(arena);
    bool changes = state.scale != net->loss_scale.scale;
    net->loss_scale = state;
    return !on_device || !changes ||
           arena->backend->upload(arena->backend, on_device, &state.scale, sizeof state.scale, err);
}

bool fsl_network_finish_step(fsl_network *net, fsl_score *score, fsl_error *err)
{
    const fsl_arena *arena = &net->executor.arena;
    if (!download(arena, score, arena->plan->resident.score, sizeof *score, err))
        return fsl_group_break_off(arena->backend->group, err);
    if (!isfinite(score->loss)) return true;
    bool overflowed = score->overflowed != 0;
    fsl_loss_scale next = net->loss_scale;
    if (arena->plan->resident.scales_loss &&
        (!fsl_loss_scale_update(&next, overflowed, err) || !fsl_network_set_loss_scale(net, next, err)))
        return false;
    return overflowed || fsl_update_weights(arena, err);
}

bool fsl_network_embed(fsl_network *net, const uint8_t *pixels, int count, float *features, float *logits,
                       fsl_error *err)
{
    fsl_arena *arena = &net->executor.arena;
    const fsl_plan *plan = arena->plan;
    const fsl_resident *resident = &plan->resident;
    assert(count > 0 && count <= plan->share.images && (!logits || plan->graph->classes));

    /* A chunk is always run whole, on whatever pixels follow these, so that its call size never changes. */
    size_t rows = (size_t)count, row_bytes = rows * sizeof(float);
    size_t pixel_bytes = rows * fsl_shape_elements(plan->graph->layers[0].shape);
    if (!arena->backend->upload(arena->backend, fsl_arena_pixels(arena), pixels, pixel_bytes, err))
        return false;
    if (!fsl_executor_run(&net->executor, &plan->evaluation, count, err)) return false;
    /* Only a training step or the guards would write over the weights that were prepared for all chunks. */
    net->executor.is_prepared = !plan->training.pass_count && !arena->guarded;
    if (!download(arena, features, resident->features, row_bytes * (size_t)plan->graph->feature_width, err))
        return false;
    if (!logits) return true;
    if (!fsl_head_classify(arena, count, err)) return false;
    return download(arena, logits, resident->logits, row_bytes * (size_t)plan->graph->classes, err);
}
