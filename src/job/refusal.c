#include "job/refusal.h"

#include "base/numbers.h"
#include "base/units.h"
#include "job/alternatives.h"
#include "job/description.h"
#include "job/fit.h"
#include "job/memory.h"

static void describe_shortage(const fsl_job *job, fsl_error *err)
{
    const fsl_config *config = &job->config;
    const fsl_device_memory *memory = &job->memory;
    size_t peak = job->plan->peak_bytes, budget = config->memory.budget;
    bool budget_binds = fsl_job_limits(job, job->host_bytes).is_budget;
    size_t limit = budget_binds ? budget : memory->free;
    fsl_error_set(err, FSL_NO_FIT, "%s with %s needs %s", job->graph->name,
                  fsl_batch_text(job->plan->share.whole).text, fsl_bytes_text_beside(peak, limit).text);
    if (job->plan->share.ranks > 1) fsl_error_append(err, " in each of %d processes", job->plan->share.ranks);
    if (job->request.kind == FSL_PLAN_BUDGET)
        fsl_error_append(err, " at the least");
    else
        fsl_error_append(err, " with the %s plan", fsl_plan_kind_name(job->request.kind));
    if (budget_binds) {
        fsl_error_append(err, ", but %s is %s.", fsl_config_where(config, &config->memory.budget).text,
                         fsl_bytes_text_beside(budget, peak).text);
        return;
    }
    if (job->backend->host_memory)
        fsl_error_append(err, " and %s beside it for images and features",
                         fsl_bytes_text(job->host_bytes).text);
    fsl_error_append(err, ", but only %s of %s is free (%s)", fsl_bytes_text_beside(memory->free, peak).text,
                     fsl_bytes_text(memory->total).text, memory->limit);
    if (job->plan->share.ranks > 1) fsl_error_append(err, " to the one that has least");
    if (memory->held_by_others)
        fsl_error_append(err, ": other processes hold %s (%.1f GB)",
                         fsl_bytes_text(memory->held_by_others).text, (double)memory->held_by_others / 1e9);
    fsl_error_append(err, ".");
}

static void advise_on_host_bytes(const fsl_job *job, fsl_error *err)
{
    fsl_error_append(err, "\nAllow more memory, or lower ");
    if (fsl_job_trains(job))
        fsl_error_append(err, "the batch, eval.episodes or threads.");
    else if (job->inputs.purpose == FSL_JOB_SCORE && !job->support)
        fsl_error_append(err, "eval.episodes: the features of every image that is drawn are kept.");
    else
        fsl_error_append(err, "threads.");
}

static bool refuse_for_host(const fsl_job *job, fsl_error *err)
{
    const fsl_host_memory *host = &job->host_memory;
    fsl_error_set(err, FSL_NO_FIT,
                  "beside the GPU's memory, the job needs %s of the host's for images, pinned batches and "
                  "features, but only %s of %s is free (%s).",
                  fsl_bytes_text_beside(job->host_bytes, host->free).text,
                  fsl_bytes_text_beside(host->free, job->host_bytes).text, fsl_bytes_text(host->total).text,
                  host->limit);
    advise_on_host_bytes(job, err);
    return false;
}

static void advise_on_plan(const fsl_job *job, const fsl_alternative *least, fsl_error *err)
{
    size_t budget = job->config.memory.budget;
    if (least->fits)
        fsl_error_append(
            err, "\nLeave memory.plan out%s, and the same job fits with the same %s; it needs at least %s.",
            fsl_job_trains(job) ? "" : " and set memory.budget",
            fsl_job_trains(job) ? "gradients" : "features", fsl_bytes_text(least->peak_bytes).text);
    else if (budget && least->peak_bytes > budget)
        fsl_error_append(err, "\nThe smallest budget that works is %zuMiB (%zu bytes).",
                         FSL_CEIL_DIV(least->peak_bytes, FSL_MIB), least->peak_bytes);
    else if (job->backend->host_memory && job->host_bytes > least->peak_bytes)
        advise_on_host_bytes(job, err);
}

static void advise_on_batch(const fsl_job *job, fsl_batch_shape largest, fsl_error *err)
{
    const char *with = job->request.kind == FSL_PLAN_BUDGET ? "" : " with this plan";
    if (largest.images)
        fsl_error_append(err, "\nThe largest batch that would fit%s is %s.", with,
                         fsl_batch_text(largest).text);
    else
        fsl_error_append(err, "\nNo batch would fit%s; allow more memory, or lower data.image_size.", with);
}

bool fsl_job_require_fit(const fsl_job *job, fsl_error *err)
{
    if (job->fits) return true;
    if (!fsl_job_host_has_room(job, job->host_bytes)) return refuse_for_host(job, err);
    fsl_alternative least, half;
    fsl_batch_shape largest = {0};
    fsl_batch_growth growth = {.from = job->plan->share.whole};
    if (!fsl_job_weigh_plan(&least, job, (fsl_plan_request){.kind = FSL_PLAN_MIN}, err) ||
        !fsl_job_weigh_half_precision(&half, job, err) ||
        (fsl_job_trains(job) && !fsl_job_largest_batch(&largest, job, growth, job->request.kind, err)))
        return false;
    describe_shortage(job, err);
    advise_on_plan(job, &least, err);
    if (half.fits)
        fsl_error_append(err, "\nIn 16 bits it would fit, in %s: set precision=%s.",
                         fsl_bytes_text(half.peak_bytes).text, fsl_precision_name(half.precision));
    if (fsl_job_trains(job)) advise_on_batch(job, largest, err);
    return false;
}
