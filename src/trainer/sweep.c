/* Plans a job for many batches, plans and precisions, and finds the largest batches that fit. */
#include "base/alloc.h"
#include "base/option.h"
#include "job/fit.h"
#include "job/precision.h"
#include "plan/exchanges.h"
#include "trainer/state.h"

typedef struct {
    fsl_sweep *sweep;
    const fsl_trainer *trainer;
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
        if (own.images / own_units <= FSL_MAX_BATCH / units &&
            own.images / own_units * units >= out->where.ranks)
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

static bool plan_row(fsl_sweep_row *row, const sweeper *s, fsl_model *model, fsl_batch_shape batch,
                     fsl_plan_request request, fsl_error *err)
{
    if (!fsl_model_plan(model, batch, request, err)) return false;
    *row = (fsl_sweep_row){.batch = batch,
                           .peak_bytes = model->plan->peak_bytes,
                           .host_bytes = fsl_trainer_host_bytes_with_caches(s->trainer, model),
                           .exchanged_bytes =
                               fsl_plan_exchanges(model->plan, &model->device->backend->costs).bytes,
                           .arithmetic_ratio = model->plan->arithmetic_ratio,
                           .modelled_seconds = model->plan->training.work.seconds,
                           .fits = model->fits,
                           .reference_ratio = NAN,
                           .measured_peak_bytes = NAN,
                           .step_seconds = NAN};
    return true;
}

static bool plan_rows(fsl_sweep_series *series, const sweeper *s, fsl_model *model, fsl_error *err)
{
    if (!(series->rows = fsl_calloc(s->asked.batch_count, sizeof *series->rows, err))) return false;
    for (size_t i = 0; i < s->asked.batch_count; i++) {
        fsl_sweep_row *row = &series->rows[i];
        if (!plan_row(row, s, model, s->asked.batches[i], series->request, err)) return false;
        if (!(row->plan_fields = json_object())) return fsl_json_out_of_memory(err);
        if (!fsl_trainer_put_model_json(s->trainer, model, row->plan_fields, err)) return false;
    }
    return true;
}

static bool plan_largest(fsl_sweep_row *row, const sweeper *s, fsl_model *model, fsl_batch_growth growth,
                         fsl_plan_request request, fsl_error *err)
{
    fsl_batch_shape largest;
    if (!fsl_model_largest_batch(&largest, model, growth, request.kind, err)) return false;
    if (!largest.images) return true;
    if (request.kind == FSL_PLAN_BUDGET)
        request.budget = fsl_device_room(model->device, fsl_model_host_bytes(model, largest));
    return plan_row(row, s, model, largest, request, err);
}

static bool add_series(const sweeper *s, fsl_model *model, fsl_sweep_side side, fsl_plan_request request,
                       bool with_rows, fsl_error *err)
{
    fsl_sweep_series *series = &s->sweep->series[s->sweep->series_count++];
    *series = (fsl_sweep_series){.side = side, .precision = model->graph->precision, .request = request};
    if (with_rows && !plan_rows(series, s, model, err)) return false;
    if (!plan_largest(&series->largest, s, model, (fsl_batch_growth){.from = s->base}, request, err))
        return false;
    fsl_batch_growth queries = {
        .from = s->base, .by_queries = true, .likely_images = series->largest.batch.images};
    if (!s->base.ways) return true;
    return plan_largest(&series->most_queries, s, model, queries, request, err);
}

/* Unless plans are listed, the config's own has the rows, and those worth choosing show their largest batch.
 */
static bool add_plans(const sweeper *s, fsl_model *model, fsl_sweep_side side, fsl_error *err)
{
    for (size_t i = 0; i < s->asked.plan_count; i++)
        if (!add_series(s, model, side, s->asked.plans[i], true, err)) return false;
    fsl_plan_request own = fsl_stated_request(model->spec.config);
    for (fsl_plan_kind kind = 0; !s->asked.plan_count && kind < FSL_PLAN_KIND_COUNT; kind++) {
        bool is_own = kind == own.kind, is_worth_choosing = kind >= FSL_PLAN_REUSE && kind <= FSL_PLAN_MIN;
        if ((is_own || is_worth_choosing) &&
            !add_series(s, model, side, is_own ? own : (fsl_plan_request){.kind = kind}, is_own, err))
            return false;
    }
    return true;
}

static bool add_side(const sweeper *s, fsl_sweep_side side, fsl_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < s->asked.precision_count; i++) {
        fsl_model_spec spec = fsl_trainer_spec(s->trainer, s->asked.precisions[i]);
        if (side == FSL_SWEEP_REFERENCE) {
            spec.name = s->asked.reference;
            spec.text = NULL;
        }
        fsl_model model;
        ok = fsl_model_build(&model, &spec, &s->trainer->device, err);
        if (ok) ok = add_plans(s, &model, side, err);
        if (i == 0) {
            s->sweep->graphs[side] = model.graph;
            model.graph = NULL;
        }
        fsl_model_release(&model);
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

static bool settle_precisions(fsl_sweep_request *asked, const fsl_trainer *trainer, fsl_error *err)
{
    const fsl_backend *backend = trainer->device.backend;
    for (size_t i = 0; i < asked->precision_count; i++)
        if (!fsl_precision_require(backend, asked->precisions[i], err))
            return fsl_context(err, "%s", FSL_OPTION("precisions"));
    if (asked->precision_count) return true;
    asked->precision_count = 1;
    return fsl_precision_choose(&asked->precisions[0], &trainer->config, backend, err);
}

static bool prepare(sweeper *s, fsl_trainer *trainer, fsl_error *err)
{
    fsl_sweep_request *asked = &s->asked;
    bool listed = asked->batch_count > 0;
    fsl_batch_shape largest = largest_listed(asked);
    if (!fsl_trainer_open_inputs_at_hand(trainer, asked->where, listed ? &largest : NULL, err)) return false;
    if (!fsl_device_open(&trainer->device, &trainer->config, &trainer->site, err)) return false;
    s->base = fsl_config_batch(&trainer->config);
    if (!listed) choose_default_batches(asked, s->base);
    return settle_precisions(asked, trainer, err);
}

static void describe(const sweeper *s)
{
    fsl_sweep *sweep = s->sweep;
    const fsl_trainer *trainer = s->trainer;
    sweep->row_count = s->asked.batch_count;
    sweep->ranks = s->asked.where.ranks;
    sweep->episodic = s->base.ways != 0;
    sweep->compares_precisions = s->asked.precision_count > 1;
    sweep->limits = fsl_device_limits(&trainer->device, 0);
    char each[48] = "";
    if (s->asked.where.ranks > 1)
        snprintf(each, sizeof each, " in each of %d processes", s->asked.where.ranks);
    snprintf(sweep->title, sizeof sweep->title, "%s peak memory of a step%s at %dx%d%s%s, on %s",
             trainer->device.backend->predicted ? "Predicted" : "Planned", each,
             trainer->config.data.image_size.height, trainer->config.data.image_size.width,
             sweep->compares_precisions ? "" : " in ",
             sweep->compares_precisions ? "" : fsl_precision_name(s->asked.precisions[0]),
             trainer->device.backend->description);
}

bool fsl_trainer_sweep(fsl_sweep *sweep, fsl_trainer *trainer, const fsl_sweep_request *request,
                       fsl_error *err)
{
    *sweep = (fsl_sweep){0};
    sweeper s = {.sweep = sweep, .trainer = trainer, .asked = *request};
    if (!prepare(&s, trainer, err)) return false;
    describe(&s);
    if (!add_side(&s, FSL_SWEEP_MODEL, err)) return false;
    if (request->reference) {
        if (!add_side(&s, FSL_SWEEP_REFERENCE, err)) return fsl_context(err, "%s", FSL_OPTION("reference"));
        compare_with_reference(sweep);
    }
    fsl_device_close(&trainer->device);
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
