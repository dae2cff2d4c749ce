#include "job/description.h"

#include "base/units.h"
#include "job/cache_size.h"
#include "job/memory.h"
#include "plan/exchanges.h"
#include "plan/traffic.h"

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

static void describe_memory(char *text, size_t size, const fsl_job *job)
{
    const fsl_plan *plan = job->plan;
    bool budget_binds = fsl_job_limits(job, job->host_bytes).is_budget;
    size_t limit = budget_binds ? job->config.memory.budget : job->memory.free;
    fsl_short_text peak =
        job->fits ? fsl_bytes_text(plan->peak_bytes) : fsl_bytes_text_beside(plan->peak_bytes, limit);
    fsl_short_text room = job->fits ? fsl_bytes_text(limit) : fsl_bytes_text_beside(limit, plan->peak_bytes);
    char recomputation[64] = "";
    long more_flops = lround(100 * (plan->arithmetic_ratio - 1));
    if (more_flops)
        snprintf(recomputation, sizeof recomputation, ", %ld%% more FLOPs for recomputation", more_flops);
    snprintf(text, size, "%s: %s of %s%s%s (%s plan%s), and %s for loading%s",
             job->backend->predicted ? "Predicted memory" : "Memory", peak.text,
             budget_binds ? "a budget of " : "", room.text, budget_binds ? "" : " free",
             fsl_plan_kind_name(plan->kind), recomputation,
             fsl_bytes_text(fsl_job_host_bytes_with_caches(job)).text, job->fits ? "" : ". It does not fit.");
}

static void describe_sharing(char *text, size_t size, const fsl_job *job)
{
    const fsl_batch_share *share = &job->plan->share;
    fsl_exchanges exchanges = fsl_plan_exchanges(job->plan, &job->backend->costs);
    snprintf(text, size,
             "Each of %d processes takes %s%d image%s and this memory, and exchanges %s a step in %d "
             "collectives (predicted: %s)",
             share->ranks, share->whole.images % share->ranks ? "up to " : "", share->images,
             share->images == 1 ? "" : "s", fsl_bytes_text(exchanges.bytes).text, exchanges.collectives,
             fsl_duration_text(exchanges.seconds).text);
}

fsl_job_lines fsl_job_describe(const fsl_job *job)
{
    fsl_job_lines lines = {0};
    const fsl_graph *graph = job->graph;
    fsl_shape input = graph->layers[0].shape;
    snprintf(lines.job, sizeof lines.job, "%.128s, %s head, %s of %dx%dx%d, %s, on %s", graph->name,
             graph->head->label, fsl_batch_text(job->plan->share.whole).text, input.height, input.width,
             input.channels, fsl_precision_name(graph->precision), job->backend->description);
    describe_memory(lines.memory, sizeof lines.memory, job);
    if (job->plan->share.ranks > 1) describe_sharing(lines.sharing, sizeof lines.sharing, job);
    return lines;
}

bool fsl_job_put_json(const fsl_job *job, json_t *object, fsl_error *err)
{
    const fsl_plan *plan = job->plan;
    const fsl_work *work = &fsl_plan_main_program(plan)->work;
    fsl_traffic traffic = fsl_plan_traffic(plan, &job->backend->costs);
    fsl_exchanges exchanges = fsl_plan_exchanges(plan, &job->backend->costs);
    return FSL_JSON_PUT(
        object, err, {"model", fsl_json_text(job->graph->name)},
        {"head", fsl_json_text(job->graph->head->name)}, {"device", fsl_json_text(job->backend->name)},
        {"precision", fsl_json_text(fsl_precision_name(job->graph->precision))},
        {"plan", fsl_json_text(fsl_plan_kind_name(plan->kind))},
        {"batch_size", json_integer(plan->share.whole.images)},
        {"peak_bytes", fsl_json_size(plan->peak_bytes)},
        {"host_bytes", fsl_json_size(fsl_job_host_bytes_with_caches(job))},
        {"lower_bound_bytes", fsl_json_size(plan->lower_bound_bytes)},
        {"arithmetic_ratio", fsl_json_real(plan->arithmetic_ratio)},
        {"kernel_calls", json_integer(work->calls)}, {"modelled_step_seconds", fsl_json_real(work->seconds)},
        {"moved_bytes", fsl_json_size(traffic.moved_bytes)},
        {"copied_bytes", fsl_json_size(traffic.copied_bytes)}, {"ranks", json_integer(plan->share.ranks)},
        {"exchanged_bytes", fsl_json_size(exchanges.bytes)},
        {"collectives", json_integer(exchanges.collectives)},
        {"predicted", json_boolean(job->backend->predicted)}, {"fits", json_boolean(job->fits)},
        {"free_bytes", fsl_json_size(job->memory.free)});
}

json_t *fsl_job_settings_json(const fsl_job *job)
{
    const fsl_config *config = &job->config;
    return FSL_JSON_OBJECT({"height", json_integer(config->data.image_size.height)},
                           {"width", json_integer(config->data.image_size.width)},
                           {"channels", json_integer(config->data.channels)},
                           {"classes", json_integer(job->classes ? job->classes : config->data.classes)},
                           {"ways", json_integer(job->plan->share.whole.ways)},
                           {"shots", json_integer(job->plan->share.whole.shots)},
                           {"optimizer", fsl_json_text(fsl_config_choice(config, &config->train.optimizer))},
                           {"frozen", json_boolean(config->model.freeze_bn || config->model.freeze.count)},
                           {"threads", json_integer(fsl_config_kernel_threads(config))},
                           {"tf32", json_boolean(config->tf32)});
}
