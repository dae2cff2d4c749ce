#include "selftest/probe.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/random.h"
#include "plan/plan.h"

enum { SLOTS = FSL_SLOT_FIRST_MOMENT + 1 };

/* Without weight decay, what a step adds to the momentum is the gradient alone. */
static const fsl_optimizer sgd = {.kind = FSL_OPTIMIZER_SGD, .lr = 0.01, .momentum = 0.9};

/* Training starts higher and drops steps until the scale fits. Here every step must count. */
static const float loss_scale = 1024;

static size_t start_of(const fsl_graph *graph, int parameter)
{
    size_t start = 0;
    for (int p = 0; p < parameter; p++)
        start += SLOTS * graph->parameters[p].count;
    return start;
}

bool fsl_snapshot_create(fsl_snapshot *out, const fsl_graph *graph, fsl_error *err)
{
    *out = (fsl_snapshot){graph, fsl_calloc(start_of(graph, graph->parameter_count), sizeof(float), err)};
    return out->values != NULL;
}

float *fsl_snapshot_tensor(const fsl_snapshot *snapshot, int parameter, fsl_slot slot)
{
    const fsl_graph *graph = snapshot->graph;
    return snapshot->values + start_of(graph, parameter) + slot * graph->parameters[parameter].count;
}

/* The norm of a - b * factor. */
static double distance_between(const float *a, const float *b, double factor, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (a[i] - b[i] * factor) * (a[i] - b[i] * factor);
    return sqrt(sum);
}

static double norm_of(const float *values, size_t count)
{
    return distance_between(values, values, 0, count);
}

static double share_of(double difference, double whole)
{
    double share = difference <= 0 ? 0 : difference / whole;
    return isnan(share) ? INFINITY : share;
}

double fsl_relative_error(const float *tested, const float *trusted, size_t count)
{
    return share_of(distance_between(tested, trusted, 1, count), norm_of(trusted, count));
}

/* The norm of what the step added. */
static double change_of(const fsl_snapshot *before, const fsl_snapshot *after, int parameter, fsl_slot slot)
{
    return distance_between(
        fsl_snapshot_tensor(after, parameter, slot), fsl_snapshot_tensor(before, parameter, slot),
        slot == FSL_SLOT_VALUE ? 1 : sgd.momentum, before->graph->parameters[parameter].count);
}

/* The terms of a BatchNorm shift's gradient can cancel to nothing, as when a distance between features
 * follows. They are as large as the terms of the scale's, so the shift is judged on at least a tenth of that.
 */
static double least_change(const fsl_snapshot *before, const fsl_snapshot *after, int parameter,
                           fsl_slot slot)
{
    const fsl_parameter *shift = &before->graph->parameters[parameter];
    if (shift->role != FSL_ROLE_BIAS || shift->layer == FSL_NONE) return 0;
    const fsl_layer *layer = &before->graph->layers[shift->layer];
    if (layer->op != FSL_OP_BATCH_NORM) return 0;
    return change_of(before, after, layer->parameters[FSL_ROLE_WEIGHT], slot) / 10;
}

double fsl_snapshot_error(const fsl_snapshot *before, const fsl_snapshot *tested, const fsl_snapshot *trusted,
                          int parameter)
{
    size_t count = before->graph->parameters[parameter].count;
    double worst = 0;
    for (fsl_slot slot = FSL_SLOT_VALUE; slot <= FSL_SLOT_FIRST_MOMENT; slot++) {
        const float *wanted = fsl_snapshot_tensor(trusted, parameter, slot);
        double change =
            fmax(change_of(before, trusted, parameter, slot), least_change(before, trusted, parameter, slot));
        double difference = distance_between(fsl_snapshot_tensor(tested, parameter, slot), wanted, 1, count);
        /* A small change is blurred by the rounding of the sum that it went into, on either side. */
        double blur = 2 * fsl_precision_definition(FSL_FLOAT32)->unit_roundoff * norm_of(wanted, count);
        worst = fmax(worst, share_of(difference - blur, change));
    }
    return worst;
}

bool fsl_probe_open(fsl_probe *out, fsl_backend *backend, const fsl_plan *plan, fsl_distance distance,
                    fsl_error *err)
{
    const fsl_network_options options = {
        .mean = {0.4F, 0.5F, 0.6F}, .std = {0.2F, 0.25F, 0.3F}, .distance = distance, .scale = 0.5F};
    const fsl_graph *graph = plan->graph;
    *out = (fsl_probe){0};
    return fsl_network_create(&out->net, plan, backend, &options, err) &&
           fsl_network_set_loss_scale(out->net, (fsl_loss_scale){.scale = loss_scale}, err) &&
           (out->pixels =
                fsl_calloc(plan->share.whole.images, fsl_shape_elements(graph->layers[0].shape), err)) &&
           (out->labels = fsl_calloc(plan->share.whole.images, sizeof *out->labels, err)) &&
           (out->tensor = fsl_calloc(fsl_graph_largest_parameter(graph), sizeof *out->tensor, err)) &&
           fsl_snapshot_create(&out->state, graph, err);
}

void fsl_probe_close(fsl_probe *probe)
{
    fsl_network_free(probe->net);
    free(probe->pixels);
    free(probe->labels);
    free(probe->tensor);
    free(probe->state.values);
    *probe = (fsl_probe){0};
}

bool fsl_probe_read(fsl_probe *probe, fsl_snapshot *to, fsl_error *err)
{
    for (int p = 0; p < to->graph->parameter_count; p++)
        for (int slot = 0; slot < fsl_network_slots(probe->net, p); slot++)
            if (!fsl_network_read(probe->net, p, (fsl_slot)slot, fsl_snapshot_tensor(to, p, (fsl_slot)slot),
                                  err))
                return false;
    return true;
}

bool fsl_probe_write(fsl_probe *probe, const fsl_snapshot *from, fsl_error *err)
{
    for (int p = 0; p < from->graph->parameter_count; p++)
        for (int slot = 0; slot < fsl_network_slots(probe->net, p); slot++) {
            memcpy(probe->tensor, fsl_snapshot_tensor(from, p, (fsl_slot)slot),
                   sizeof(float) * from->graph->parameters[p].count);
            if (!fsl_network_write(probe->net, p, (fsl_slot)slot, probe->tensor, err)) return false;
        }
    return true;
}

bool fsl_probe_load_batch(fsl_probe *probe, int step, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(probe->net);
    fsl_batch_shape batch = fsl_network_batch(probe->net);
    size_t image_bytes = fsl_shape_elements(graph->layers[0].shape);
    fsl_random random = fsl_random_for(0, "step check", step);
    for (int image = 0; image < batch.images; image++) {
        /* Noise of one strength would make all images alike to the network. */
        uint64_t brightest = 32 + fsl_random_below(&random, 224);
        for (size_t i = 0; i < image_bytes; i++)
            probe->pixels[image * image_bytes + i] = (uint8_t)fsl_random_below(&random, brightest);
        probe->labels[image] = (int32_t)fsl_random_below(&random, batch.ways ? batch.ways : graph->classes);
    }
    return fsl_network_load_batch(probe->net, probe->pixels, probe->labels, err);
}

bool fsl_probe_step(fsl_probe *probe, int step, bool loads_next, fsl_error *err)
{
    fsl_optimizer optimizer = sgd;
    optimizer.step = step + 1;
    return fsl_network_start_step(probe->net, &optimizer, err) &&
           (!loads_next || fsl_probe_load_batch(probe, step + 1, err)) &&
           fsl_network_finish_step(probe->net, &probe->score, err) &&
           fsl_probe_read(probe, &probe->state, err);
}
