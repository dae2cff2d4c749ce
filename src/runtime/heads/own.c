#include "runtime/own_loss.h"

#include <math.h>

#include "base/numbers.h"
#include "runtime/head_step.h"
#include "runtime/network_state.h"

static bool check_finite(const fsl_own_loss *loss, float value, size_t count, fsl_error *err)
{
    if (isfinite(value) && fsl_all_finite(loss->gradient, count)) return true;
    return fsl_diverged(err,
                        "the %s is not finite, so this step was not taken; check the loss, or lower train.lr",
                        isfinite(value) ? "loss's gradient" : "loss");
}

static bool train(fsl_head_step *step, fsl_error *err)
{
    if (!step->arena) return true;
    const fsl_own_loss *loss = step->options.own_loss;
    fsl_backend *be = step->backend;
    size_t count = (size_t)step->task.batch.images * (size_t)step->task.graph->feature_width;
    fsl_score score = {0};
    if (!be->download(be, loss->features, step->features, count * sizeof(float), err)) return false;
    if (!fsl_all_finite(loss->features, count))
        return fsl_diverged(err, "the features are not finite, so training has diverged; lower train.lr or "
                                 "set train.warmup");
    if (!loss->take(loss->context, &score.loss, err)) return false;
    if (!check_finite(loss, score.loss, count, err)) return false;

    float scale = 1;
    const float *loss_scale = fsl_arena_loss_scale(step->arena);
    if (loss_scale && !be->download(be, &scale, loss_scale, sizeof scale, err)) return false;
    for (size_t i = 0; i < count; i++)
        loss->gradient[i] *= scale;
    if (!be->upload(be, step->feature_grads, loss->gradient, count * sizeof(float), err)) return false;
    return be->upload(be, fsl_arena_score(step->arena), &score, sizeof score, err);
}

const fsl_head *fsl_own_loss_head(void)
{
    static const fsl_head_row row = {
        .description = {.name = "own", .label = "caller's", .needs = fsl_head_rehearse}, .train = train};
    return &row.description;
}

/* These are all that a step changes before its head. */
static bool is_running_statistic(const fsl_graph *graph, int parameter)
{
    fsl_role role = graph->parameters[parameter].role;
    return !graph->frozen_statistics && (role == FSL_ROLE_RUNNING_MEAN || role == FSL_ROLE_RUNNING_VAR);
}

size_t fsl_own_loss_saved_floats(const fsl_graph *graph)
{
    size_t count = 0;
    for (int i = 0; i < graph->parameter_count; i++)
        if (is_running_statistic(graph, i)) count += graph->parameters[i].count;
    return count;
}

typedef bool parameter_mover(fsl_network *net, int parameter, fsl_slot slot, float *values, fsl_error *err);

static bool move_statistics(parameter_mover *move, fsl_network *net, float *saved, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    for (int i = 0; i < graph->parameter_count; i++) {
        if (!is_running_statistic(graph, i)) continue;
        if (!move(net, i, FSL_SLOT_VALUE, saved, err)) return false;
        saved += graph->parameters[i].count;
    }
    return true;
}

bool fsl_own_loss_step(fsl_network *net, const uint8_t *pixels, const fsl_own_loss *loss,
                       const fsl_optimizer *optimizer, float *saved, fsl_error *err)
{
    /* The input slot has a label for each image, which nothing reads. Any floats of the batch will do. */
    const int32_t *labels = (const int32_t *)loss->gradient;
    net->executor.arena.options.own_loss = loss;
    if (!move_statistics(fsl_network_read, net, saved, err)) return false;
    if (!fsl_network_load_batch(net, pixels, labels, err)) return false;
    if (fsl_network_start_step(net, optimizer, err))
        return fsl_network_finish_step(net, &(fsl_score){0}, err);
    fsl_error lesser; /* only a device that has failed could fail here too */
    move_statistics(fsl_network_write, net, saved, &lesser);
    return false;
}
