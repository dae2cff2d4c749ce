/* A planned trainer, and a run's result, in words and in JSON. */
#include "base/alloc.h"
#include "base/units.h"
#include "job/fit.h"
#include "plan/exchanges.h"
#include "report/plan_tables.h"
#include "trainer/state.h"

static void describe_host_bytes(char *text, size_t size, const fsl_trainer *trainer)
{
    const fsl_model *model = &trainer->model;
    size_t scoring = fsl_trainer_scoring_bytes(trainer, model->graph, model->plan->share.whole);
    fsl_short_text loading = fsl_bytes_text(fsl_trainer_host_bytes_with_caches(trainer, model) - scoring);
    if (scoring)
        snprintf(text, size, "%s for loading and %s for scoring", loading.text, fsl_bytes_text(scoring).text);
    else
        snprintf(text, size, "and %s for loading", loading.text);
}

static void describe_memory(char *text, size_t size, const fsl_trainer *trainer)
{
    const fsl_model *model = &trainer->model;
    const fsl_plan *plan = model->plan;
    bool budget_binds = fsl_device_limits(model->device, model->host_bytes).is_budget;
    size_t limit = budget_binds ? model->spec.config->memory.budget : model->device->memory.free;
    fsl_short_text peak =
        model->fits ? fsl_bytes_text(plan->peak_bytes) : fsl_bytes_text_beside(plan->peak_bytes, limit);
    fsl_short_text room =
        model->fits ? fsl_bytes_text(limit) : fsl_bytes_text_beside(limit, plan->peak_bytes);
    char recomputation[64] = "";
    long more_flops = lround(100 * (plan->arithmetic_ratio - 1));
    if (more_flops)
        snprintf(recomputation, sizeof recomputation, ", %ld%% more FLOPs for recomputation", more_flops);
    char beside[96];
    describe_host_bytes(beside, sizeof beside, trainer);
    snprintf(text, size, "%s: %s of %s%s%s (%s plan%s), %s%s",
             model->device->backend->predicted ? "Predicted memory" : "Memory", peak.text,
             budget_binds ? "a budget of " : "", room.text, budget_binds ? "" : " free",
             fsl_plan_kind_name(plan->kind), recomputation, beside, model->fits ? "" : ". It does not fit.");
}

static void describe_sharing(char *text, size_t size, const fsl_trainer *trainer)
{
    const fsl_batch_share *share = &trainer->model.plan->share;
    fsl_exchanges exchanges = fsl_plan_exchanges(trainer->model.plan, &trainer->device.backend->costs);
    snprintf(text, size,
             "Each of %d processes takes %s%d image%s and this memory, and exchanges %s a step in %d "
             "collectives (predicted: %s)",
             share->ranks, share->whole.images % share->ranks ? "up to " : "", share->images,
             share->images == 1 ? "" : "s", fsl_bytes_text(exchanges.bytes).text, exchanges.collectives,
             fsl_duration_text(exchanges.seconds).text);
}

fsl_job_lines fsl_trainer_describe(const fsl_trainer *trainer)
{
    fsl_job_lines lines = {0};
    const fsl_graph *graph = trainer->model.graph;
    fsl_shape input = graph->layers[0].shape;
    snprintf(lines.job, sizeof lines.job, "%.128s, %s head, %s of %dx%dx%d, %s, on %s", graph->name,
             graph->head->label, fsl_batch_text(trainer->model.plan->share.whole).text, input.height,
             input.width, input.channels, fsl_precision_name(graph->precision),
             trainer->device.backend->description);
    describe_memory(lines.memory, sizeof lines.memory, trainer);
    if (trainer->model.plan->share.ranks > 1) describe_sharing(lines.sharing, sizeof lines.sharing, trainer);
    return lines;
}

bool fsl_trainer_put_model_json(const fsl_trainer *trainer, const fsl_model *model, json_t *object,
                                fsl_error *err)
{
    const fsl_plan *plan = model->plan;
    const fsl_work *work = &fsl_plan_main_program(plan)->work;
    fsl_exchanges exchanges = fsl_plan_exchanges(plan, &model->device->backend->costs);
    return FSL_JSON_PUT(
        object, err, {"model", fsl_json_text(model->graph->name)},
        {"head", fsl_json_text(model->graph->head->name)},
        {"device", fsl_json_text(model->device->backend->name)},
        {"precision", fsl_json_text(fsl_precision_name(model->graph->precision))},
        {"plan", fsl_json_text(fsl_plan_kind_name(plan->kind))},
        {"batch_size", json_integer(plan->share.whole.images)},
        {"peak_bytes", fsl_json_size(plan->peak_bytes)},
        {"host_bytes", fsl_json_size(fsl_trainer_host_bytes_with_caches(trainer, model))},
        {"lower_bound_bytes", fsl_json_size(plan->lower_bound_bytes)},
        {"arithmetic_ratio", fsl_json_real(plan->arithmetic_ratio)},
        {"kernel_calls", json_integer(work->calls)}, {"modelled_step_seconds", fsl_json_real(work->seconds)},
        {"moved_bytes", fsl_json_size((size_t)work->moved_bytes)},
        {"copied_bytes", fsl_json_size((size_t)work->copied_bytes)},
        {"ranks", json_integer(plan->share.ranks)}, {"exchanged_bytes", fsl_json_size(exchanges.bytes)},
        {"collectives", json_integer(exchanges.collectives)},
        {"predicted", json_boolean(model->device->backend->predicted)}, {"fits", json_boolean(model->fits)},
        {"free_bytes", fsl_json_size(model->device->memory.free)});
}

bool fsl_trainer_put_json(const fsl_trainer *trainer, json_t *object, fsl_error *err)
{
    return fsl_trainer_put_model_json(trainer, &trainer->model, object, err);
}

json_t *fsl_trainer_settings_json(const fsl_trainer *trainer)
{
    const fsl_config *config = &trainer->config;
    return FSL_JSON_OBJECT(
        {"height", json_integer(config->data.image_size.height)},
        {"width", json_integer(config->data.image_size.width)},
        {"channels", json_integer(config->data.channels)},
        {"classes", json_integer(trainer->classes ? trainer->classes : config->data.classes)},
        {"ways", json_integer(trainer->model.plan->share.whole.ways)},
        {"shots", json_integer(trainer->model.plan->share.whole.shots)},
        {"optimizer", fsl_json_text(fsl_config_choice(config, &config->train.optimizer))},
        {"frozen", json_boolean(config->model.freeze_bn || config->model.freeze.count)},
        {"threads", json_integer(fsl_config_kernel_threads(config))}, {"tf32", json_boolean(config->tf32)});
}

static bool put_engine_changes(json_t *result, const fsl_backend *backend, fsl_error *err)
{
    json_t *list = json_array();
    bool ok = FSL_JSON_PUT(result, err, {"engine_changes", list});
    for (size_t i = 0; ok && i < backend->engine_change_count; i++) {
        const fsl_engine_change *change = &backend->engine_changes[i];
        ok = fsl_json_append(list,
                             FSL_JSON_OBJECT({"convolution", fsl_json_text(change->convolution)},
                                             {"planned_engine", json_integer(change->planned_engine)},
                                             {"engine", json_integer(change->engine)},
                                             {"tensor_cores", json_boolean(change->tensor_cores)}),
                             err);
    }
    return ok;
}

bool fsl_trainer_describe_result(json_t **out, const fsl_trainer *trainer, json_t *test, fsl_error *err)
{
    fsl_backend *backend = trainer->device.backend;
    const fsl_training_result *trained = &trainer->run.trained;
    const fsl_training_state *state = &trained->state;
    size_t peak;
    bool measured = backend->measured_peak(backend, &peak);

    *out = json_object();
    if (!*out) return fsl_json_out_of_memory(err);
    if (!fsl_trainer_put_json(trainer, *out, err)) return false;
    if (!FSL_JSON_PUT(*out, err, {"measured_peak_bytes", measured ? fsl_json_size(peak) : json_null()},
                      {"step_seconds", fsl_json_real(trained->step_seconds)},
                      {"data_wait_share", fsl_json_real(trained->wait_share)},
                      {"steps", json_integer(state->last.step)}, {"loss", fsl_json_real(state->last.loss)},
                      {"output", fsl_json_text(trainer->run.folder.path)},
                      {"skipped_steps", json_integer(state->loss_scale.skipped_steps)},
                      {"seed", json_integer(trainer->config.seed)},
                      {"eval_seed", json_integer(trainer->config.eval.seed)},
                      {"best_step", json_integer(state->best_step)},
                      {"val_accuracy", fsl_json_real(state->best_accuracy)}))
        return false;
    if (!put_engine_changes(*out, backend, err)) return false;
    return test ? FSL_JSON_PUT(*out, err, {"test", json_incref(test)}) : true;
}

bool fsl_trainer_put_forecast_json(const fsl_trainer *trainer, json_t *object, bool layers, fsl_error *err)
{
    const fsl_model *model = &trainer->model;
    fsl_plan_summary summary = {0};
    fsl_alternatives plans;
    bool ok = fsl_model_alternatives(&plans, model, err);
    if (ok) ok = fsl_plan_summarize(&summary, model->plan, &model->device->backend->costs, err);
    if (ok) ok = fsl_trainer_put_json(trainer, object, err);
    if (ok) ok = fsl_summary_put_json(object, model->plan, &summary, err);
    if (ok) ok = fsl_alternatives_put_json(object, &plans, err);
    if (ok) ok = FSL_JSON_PUT(object, err, {"job", fsl_trainer_settings_json(trainer)});
    if (ok && layers) ok = fsl_layers_put_json(object, model->plan, &summary, err);
    free(summary.layers);
    return ok;
}
