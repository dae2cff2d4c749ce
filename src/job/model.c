#include "job/model.h"

#include <assert.h>
#include <stdio.h>

#include "base/numbers.h"

bool fsl_model_graph(fsl_graph **out, const fsl_model_spec *spec, fsl_error *err)
{
    const fsl_config *config = spec->config;
    fsl_graph_options options = {
        .input = {config->data.image_size.height, config->data.image_size.width, config->data.channels},
        .precision = spec->precision,
        .head = spec->head,
        .classes = spec->classes,
        .norm_epsilon = (float)config->model.norm_epsilon,
        .clip_norm = (float)config->train.clip_norm,
        .spare_biases = !config->train.decay_biases,
        .freeze_bn = config->model.freeze_bn,
        .freeze = (const char *const *)config->model.freeze.items,
        .freeze_count = spec->trains ? config->model.freeze.count : 0};
    return spec->text ? fsl_graph_parse(out, spec->name, spec->text, &options, err)
                      : fsl_graph_load(out, spec->name, &options, err);
}

bool fsl_model_build(fsl_model *model, const fsl_model_spec *spec, const fsl_device *device, fsl_error *err)
{
    *model = (fsl_model){.spec = *spec, .device = device};
    int optimizer_slots = spec->trains ? fsl_optimizer_slots(spec->config->train.optimizer) : 0;
    if (!fsl_model_graph(&model->graph, spec, err)) return false;
    if (!fsl_planner_create(&model->planner, model->graph, &device->backend->costs, optimizer_slots, err))
        return false;
    fsl_planner_share(model->planner, device->process);
    return true;
}

void fsl_model_release(fsl_model *model)
{
    fsl_network_free(model->network);
    fsl_plan_free(model->plan);
    fsl_planner_free(model->planner);
    fsl_graph_free(model->graph);
    *model = (fsl_model){0};
}

/* A GPU takes each of its input slots from a pinned copy of the batch. */
static size_t pinned_bytes(const fsl_model *model, fsl_batch_shape batch)
{
    const fsl_backend *backend = model->device->backend;
    if (backend->host_memory) return 0;
    size_t own = (size_t)fsl_batch_share_of(batch, model->device->process).images;
    size_t slot = fsl_size_add(fsl_size_mul(own, fsl_shape_elements(model->graph->layers[0].shape)),
                               (size_t)batch.images * sizeof(int32_t));
    return fsl_size_mul(slot, (size_t)backend->costs.input_slots);
}

size_t fsl_model_host_bytes(const fsl_model *model, fsl_batch_shape batch)
{
    const fsl_model_spec *spec = &model->spec;
    size_t owned = spec->owner_bytes ? spec->owner_bytes(spec->owner, model->graph, batch) : 0;
    return fsl_size_add(owned, pinned_bytes(model, batch));
}

bool fsl_model_plan(fsl_model *model, fsl_batch_shape batch, fsl_plan_request request, fsl_error *err)
{
    assert(!model->network);
    int ranks = model->device->process.ranks;
    if (ranks > batch.images)
        return fsl_reject(
            err, "%d processes cannot share a batch of %d image%s; use at most %d, or a larger batch", ranks,
            batch.images, batch.images == 1 ? "" : "s", batch.images);
    fsl_plan *plan;
    request.budget = fsl_device_hold_budget(model->device, request.budget);
    if (!fsl_planner_plan(model->planner, &plan, batch, request, err)) return false;
    fsl_plan_free(model->plan);
    model->plan = plan;
    model->request = request;
    model->host_bytes = fsl_model_host_bytes(model, batch);
    model->fits = fsl_device_has_room(model->device, plan->peak_bytes, model->host_bytes);
    return true;
}

fsl_plan_request fsl_stated_request(const fsl_config *config)
{
    if (config->memory.budget && !fsl_config_stated(config, &config->memory.plan))
        return (fsl_plan_request){FSL_PLAN_BUDGET, config->memory.budget};
    return (fsl_plan_request){.kind = (fsl_plan_kind)config->memory.plan};
}

fsl_batch_words fsl_batch_text(fsl_batch_shape batch)
{
    fsl_batch_words words;
    if (batch.ways)
        snprintf(words.text, sizeof words.text, "%d-way %d-shot %d-query (%d images)", batch.ways,
                 batch.shots, fsl_batch_queries(batch), batch.images);
    else
        snprintf(words.text, sizeof words.text, "%d image%s", batch.images, batch.images == 1 ? "" : "s");
    return words;
}
