#include "job/sweep.h"

#include "base/alloc.h"
#include "base/json_parse.h"
#include "job/cache_size.h"
#include "job/description.h"
#include "job/fit.h"
#include "job/job.h"
#include "job/memory.h"
#include "job/precision.h"
#include "plan/exchanges.h"

typedef struct {
    fsl_sweep *sweep;
    const fsl_job *job;
    fsl_sweep_request asked; /* with its batches and precisions filled in */
    fsl_batch_shape base;    /* that the largest batches grow from */
} sweeper;

static void choose_default_batches(fsl_sweep_request *out, fsl_batch_shape own)
{
    static const int sizes[] = {2, 4, 8, 16, 32, 64, 128, 256, 512}, ways[] = {2, 5, 10, 20, 40, 60};
    int own_units = own.ways ? own.ways : own.images, previous = 0;
    for (size_t i = 0; i < (own.ways ? FSL_COUNT(ways) : FSL_COUNT(sizes)); i++) {
        int units = own.ways ? ways[i] : sizes[i];
        if (previous < own_units && own_units < units) out->batches[out->batch_count++] = own;
        if (own.images / own_units <= FSL_MAX_BATCH / units && own.images / own_units * units >= out->ranks)
            out->batches[out->batch_count++] = fsl_batch_resized(own, units);
        previous = units;
    }
    if (own_units > previous) out->batches[out->batch_count++] = own;
}

/* A total order, so that the answer does not depend on how the list was written. */
static bool is_larger(fsl_batch_shape a, fsl_batch_shape b)
{
    if (a.images != b.images) return a.images > b.images;
    return a.ways != b.ways ? a.ways > b.ways : a.shots > b.shots;
}

static fsl_batch_shape largest_listed(const fsl_sweep_request *request)
{
    fsl_batch_shape largest = request->batches[0];
    for (size_t i = 1; i < request->batch_count; i++)
        if (is_larger(request->batches[i], largest)) largest = request->batches[i];
    return largest;
}

static bool plan_row(fsl_sweep_row *row, fsl_job *job, fsl_batch_shape batch, fsl_plan_request request,
                     fsl_error *err)
{
    if (!fsl_job_replan(job, batch, request, err)) return false;
    *row = (fsl_sweep_row){.batch = batch,
                           .peak_bytes = job->plan->peak_bytes,
                           .host_bytes = fsl_job_host_bytes_with_caches(job),
                           .exchanged_bytes = fsl_plan_exchanges(job->plan, &job->backend->costs).bytes,
                           .arithmetic_ratio = job->plan->arithmetic_ratio,
                           .modelled_seconds = job->plan->training.work.seconds,
                           .fits = job->fits,
                           .reference_ratio = NAN,
                           .measured_peak_bytes = NAN,
                           .step_seconds = NAN};
    return true;
}

static bool plan_rows(fsl_sweep_series *series, const sweeper *s, fsl_job *job, fsl_error *err)
{
    if (!(series->rows = fsl_calloc(s->asked.batch_count, sizeof *series->rows, err))) return false;
    for (size_t i = 0; i < s->asked.batch_count; i++) {
        fsl_sweep_row *row = &series->rows[i];
        if (!plan_row(row, job, s->asked.batches[i], series->request, err)) return false;
        if (!(row->plan_fields = json_object())) return fsl_json_out_of_memory(err);
        if (!fsl_job_put_json(job, row->plan_fields, err)) return false;
    }
    return true;
}

static bool plan_largest(fsl_sweep_row *row, fsl_job *job, fsl_batch_growth growth, fsl_plan_request request,
                         fsl_error *err)
{
    fsl_batch_shape largest;
    if (!fsl_job_largest_batch(&largest, job, growth, request.kind, err)) return false;
    if (!largest.images) return true;
    if (request.kind == FSL_PLAN_BUDGET) request.budget = fsl_job_room(job, fsl_job_host_bytes(job, largest));
    return plan_row(row, job, largest, request, err);
}

static bool add_series(const sweeper *s, fsl_job *job, fsl_sweep_side side, fsl_plan_request request,
                       bool with_rows, fsl_error *err)
{
    fsl_sweep_series *series = &s->sweep->series[s->sweep->series_count++];
    *series = (fsl_sweep_series){.side = side, .precision = job->graph->precision, .request = request};
    if ((with_rows && !plan_rows(series, s, job, err)) ||
        !plan_largest(&series->largest, job, (fsl_batch_growth){.from = s->base}, request, err))
        return false;
    fsl_batch_growth queries = {
        .from = s->base, .by_queries = true, .likely_images = series->largest.batch.images};
    return !s->base.ways || plan_largest(&series->most_queries, job, queries, request, err);
}

/* Unless plans are listed, the config's own has the rows, and those worth choosing show their largest batch.
 */
static bool add_plans(const sweeper *s, fsl_job *job, fsl_sweep_side side, fsl_error *err)
{
    for (size_t i = 0; i < s->asked.plan_count; i++)
        if (!add_series(s, job, side, s->asked.plans[i], true, err)) return false;
    fsl_plan_request own = fsl_job_stated_request(&job->config);
    for (fsl_plan_kind kind = 0; !s->asked.plan_count && kind < FSL_PLAN_KIND_COUNT; kind++) {
        bool is_own = kind == own.kind, is_worth_choosing = kind >= FSL_PLAN_REUSE && kind <= FSL_PLAN_MIN;
        if ((is_own || is_worth_choosing) &&
            !add_series(s, job, side, is_own ? own : (fsl_plan_request){.kind = kind}, is_own, err))
            return false;
    }
    return true;
}

static bool add_side(const sweeper *s, fsl_sweep_side side, fsl_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < s->asked.precision_count; i++) {
        fsl_job job = fsl_job_what_if(s->job);
        job.config.precision = (int)s->asked.precisions[i];
        if (side == FSL_SWEEP_REFERENCE) {
            job.config.model.name = (char *)s->asked.reference;
            job.model_text = NULL;
        }
        ok = fsl_job_plan(&job, err) && add_plans(s, &job, side, err);
        if (i == 0) {
            s->sweep->graphs[side] = job.graph;
            job.graph = NULL;
        }
        fsl_job_unplan(&job);
    }
    return ok;
}

static void compare_with_reference(fsl_sweep *sweep)
{
    size_t per_side = sweep->series_count / FSL_SWEEP_SIDES;
    for (size_t i = 0; i < per_side; i++) {
        fsl_sweep_row *own = sweep->series[i].rows, *reference = sweep->series[per_side + i].rows;
        for (size_t row = 0; own && row < sweep->row_count; row++)
            own[row].reference_ratio = (double)own[row].peak_bytes / (double)reference[row].peak_bytes;
    }
}

static bool settle_precisions(fsl_sweep_request *asked, const fsl_job *job, fsl_error *err)
{
    for (size_t i = 0; i < asked->precision_count; i++)
        if (!fsl_job_require_precision(job, asked->precisions[i], err))
            return fsl_context(err, "--precisions");
    if (!asked->precision_count) asked->precisions[asked->precision_count++] = fsl_job_precision(job);
    return true;
}

/* Batches that are listed need not be ones that the data can serve. */
static bool open_job(sweeper *s, fsl_job *job, fsl_error *err)
{
    fsl_sweep_request *asked = &s->asked;
    bool listed = asked->batch_count > 0;
    fsl_job_inputs inputs = {.purpose = FSL_JOB_FORECAST,
                             .draws_no_episodes = listed,
                             .described_card = asked->described_card,
                             .ranks = asked->ranks};
    if (listed) fsl_config_set_batch(&job->config, largest_listed(asked));
    if (!fsl_job_open(job, &inputs, err) || !fsl_job_open_device(job, err)) return false;
    s->base = fsl_config_batch(&job->config);
    if (!listed) choose_default_batches(asked, s->base);
    return settle_precisions(asked, job, err);
}

static void describe(const sweeper *s)
{
    fsl_sweep *sweep = s->sweep;
    const fsl_job *job = s->job;
    sweep->row_count = s->asked.batch_count;
    sweep->ranks = s->asked.ranks;
    sweep->episodic = s->base.ways != 0;
    sweep->compares_precisions = s->asked.precision_count > 1;
    sweep->limits = fsl_job_limits(job, 0);
    char each[48] = "";
    if (s->asked.ranks > 1) snprintf(each, sizeof each, " in each of %d processes", s->asked.ranks);
    snprintf(sweep->title, sizeof sweep->title, "%s peak memory of a step%s at %dx%d%s%s, on %s",
             job->backend->predicted ? "Predicted" : "Planned", each, job->config.data.image_size.height,
             job->config.data.image_size.width, sweep->compares_precisions ? "" : " in ",
             sweep->compares_precisions ? "" : fsl_precision_name(s->asked.precisions[0]),
             job->backend->description);
}

bool fsl_job_sweep(fsl_sweep *sweep, fsl_job *job, const fsl_sweep_request *request, fsl_error *err)
{
    *sweep = (fsl_sweep){0};
    sweeper s = {.sweep = sweep, .job = job, .asked = *request};
    if (!open_job(&s, job, err)) return false;
    describe(&s);
    if (!add_side(&s, FSL_SWEEP_MODEL, err)) return false;
    if (request->reference) {
        if (!add_side(&s, FSL_SWEEP_REFERENCE, err)) return fsl_context(err, "--reference");
        compare_with_reference(sweep);
    }
    fsl_job_close_device(job);
    return true;
}

void fsl_sweep_release(fsl_sweep *sweep)
{
    for (fsl_sweep_series *series = sweep->series; series < sweep->series + sweep->series_count; series++) {
        for (size_t row = 0; series->rows && row < sweep->row_count; row++)
            json_decref(series->rows[row].plan_fields);
        free(series->rows);
    }
    for (fsl_sweep_side side = 0; side < FSL_SWEEP_SIDES; side++)
        fsl_graph_free(sweep->graphs[side]);
}
