#include "job/fit.h"

#include "base/numbers.h"
#include "base/units.h"
#include "job/precision.h"

static fsl_alternative alternative_of(const fsl_model *model, const fsl_plan *plan)
{
    return (fsl_alternative){.kind = plan->kind,
                             .precision = plan->graph->precision,
                             .peak_bytes = plan->peak_bytes,
                             .arithmetic_ratio = plan->arithmetic_ratio,
                             .seconds = fsl_plan_main_program(plan)->work.seconds,
                             .fits = fsl_device_has_room(model->device, plan->peak_bytes, model->host_bytes)};
}

static bool weigh_plan(fsl_alternative *out, const fsl_model *model, fsl_plan_request request, fsl_error *err)
{
    fsl_plan *plan;
    if (!fsl_planner_plan(model->planner, &plan, model->plan->share.whole, request, err)) return false;
    *out = alternative_of(model, plan);
    fsl_plan_free(plan);
    return true;
}

/* The same model in the device's 16-bit type. It has no planner if the model uses 16 bits already, or cannot.
 */
static bool build_in_half_precision(fsl_model *half, const fsl_model *model, fsl_error *err)
{
    *half = (fsl_model){0};
    fsl_model_spec spec = model->spec;
    spec.precision = fsl_precision_half(model->device->backend);
    if (model->spec.precision != FSL_FLOAT32 || spec.precision == FSL_FLOAT32) return true;
    spec.text = model->graph->source; /* its file may be a pipe */
    return fsl_model_build(half, &spec, model->device, err);
}

static bool weigh_half(fsl_alternative *out, const fsl_model *model, fsl_model *half, fsl_error *err)
{
    *out = (fsl_alternative){0};
    if (!half->planner) return true;
    if (!fsl_model_plan(half, model->plan->share.whole, model->request, err)) return false;
    *out = alternative_of(half, half->plan);
    return true;
}

static bool weigh_half_precision(fsl_alternative *out, const fsl_model *model, fsl_error *err)
{
    fsl_model half;
    bool ok = build_in_half_precision(&half, model, err);
    if (ok) ok = weigh_half(out, model, &half, err);
    fsl_model_release(&half);
    return ok;
}

static bool weigh_alternatives(fsl_alternatives *out, const fsl_model *model, fsl_model *half, fsl_error *err)
{
    if (half->planner && !fsl_planner_search_ahead(half->planner, model->request.kind, err)) return false;
    for (fsl_plan_kind kind = 0; kind < FSL_PLAN_BUDGET; kind++) {
        /* The search for `min` is the longest, and may still be running. */
        if (kind == FSL_PLAN_MIN && !weigh_half(&out->half_precision, model, half, err)) return false;
        if (!weigh_plan(&out->named[kind], model, (fsl_plan_request){.kind = kind}, err)) return false;
    }
    fsl_plan_request within_room = {FSL_PLAN_BUDGET, out->room_bytes};
    return model->fits || weigh_plan(&out->fastest_that_fits, model, within_room, err);
}

bool fsl_model_alternatives(fsl_alternatives *out, const fsl_model *model, fsl_error *err)
{
    *out = (fsl_alternatives){.own = alternative_of(model, model->plan),
                              .room_bytes = fsl_device_room(model->device, model->host_bytes)};
    fsl_model half;
    bool ok = build_in_half_precision(&half, model, err);
    if (ok) ok = weigh_alternatives(out, model, &half, err);
    fsl_model_release(&half);
    return ok;
}

typedef struct {
    int units;          /* images, ways or queries, by the growth */
    double spare_bytes; /* negative if it does not fit */
} trial;

static fsl_batch_shape grown(fsl_batch_growth growth, int units)
{
    fsl_batch_shape from = growth.from;
    if (!growth.by_queries) return fsl_batch_resized(from, units);
    return (fsl_batch_shape){from.ways * (from.shots + units), from.ways, from.shots};
}

/* That a config can ask for. */
static int most_units(fsl_batch_growth growth)
{
    fsl_batch_shape from = growth.from;
    if (!from.ways) return FSL_MAX_BATCH;
    int most = growth.by_queries ? FSL_MAX_BATCH / from.ways - from.shots
                                 : FSL_MAX_BATCH / (from.images / from.ways);
    return FSL_MIN(most, FSL_MAX_PER_EPISODE);
}

/* That give each process an image. */
static int least_units(fsl_batch_growth growth, int ranks)
{
    fsl_batch_shape from = growth.from;
    if (!from.ways) return ranks;
    return growth.by_queries ? FSL_MAX(1, FSL_CEIL_DIV(ranks, from.ways) - from.shots)
                             : FSL_MAX(2, FSL_CEIL_DIV(ranks, from.images / from.ways));
}

static bool try_batch(double *spare_bytes, const fsl_model *model, fsl_batch_shape batch, fsl_plan_kind kind,
                      fsl_error *err)
{
    fsl_plan *plan;
    if (!fsl_planner_plan(model->planner, &plan, batch, (fsl_plan_request){.kind = kind}, err)) return false;
    size_t host_bytes = fsl_model_host_bytes(model, batch);
    *spare_bytes = fsl_device_host_has_room(model->device, host_bytes)
                       ? (double)fsl_device_room(model->device, host_bytes) - (double)plan->peak_bytes
                       : (double)model->device->host_memory.free - (double)host_bytes;
    fsl_plan_free(plan);
    return true;
}

/* Memory is nearly linear in the batch, so a line through two trials lands close. */
static int next_guess(trial a, trial b, int least, int most)
{
    double slope = (a.spare_bytes - b.spare_bytes) / (b.units - a.units);
    double guess = slope > 0 ? floor(a.units + a.spare_bytes / slope) : 2.0 * least;
    return (int)fmin(fmax(guess, least), most);
}

static int first_guess(fsl_batch_growth growth, int least)
{
    fsl_batch_shape from = growth.from;
    int units = growth.likely_images;
    if (from.ways)
        units = growth.by_queries ? units / from.ways - from.shots
                                  : (int)((int64_t)units * from.ways / from.images);
    return FSL_MIN(FSL_MAX(units, least), most_units(growth));
}

/* It gives the line its slope. A likely first guess is only nudged, which often ends the search. */
static int second_guess(fsl_batch_growth growth, trial first)
{
    enum { BLIND_GUESS = 16 };
    int nudge = 1 + first.units / 100;
    if (!growth.likely_images) return BLIND_GUESS;
    return first.spare_bytes >= 0 ? first.units + nudge : first.units - nudge;
}

bool fsl_model_largest_batch(fsl_batch_shape *out, const fsl_model *model, fsl_batch_growth growth,
                             fsl_plan_kind kind, fsl_error *err)
{
    enum { TRIALS_BEFORE_HALVING = 8 };
    if (kind == FSL_PLAN_BUDGET) kind = FSL_PLAN_MIN;
    int least = least_units(growth, model->device->process.ranks);
    int fits = 0, too_many = most_units(growth) + 1;
    trial previous = {0}, latest = {.units = first_guess(growth, least)};
    for (int trials = 1; too_many > FSL_MAX(least, fits + 1 + fits / 100); trials++) {
        if (!try_batch(&latest.spare_bytes, model, grown(growth, latest.units), kind, err)) return false;
        *(latest.spare_bytes >= 0 ? &fits : &too_many) = latest.units;
        int margin = 1 + fits / 100;
        int guess = trials == 1 ? second_guess(growth, latest)
                    : trials <= TRIALS_BEFORE_HALVING
                        ? next_guess(previous, latest, fits + margin, too_many - margin)
                        : FSL_MIN(2 * fits, (fits + too_many) / 2);
        previous = latest;
        latest = (trial){.units = FSL_MAX(least, FSL_MIN(guess, too_many - 1))};
    }
    *out = fits ? grown(growth, fits) : (fsl_batch_shape){0};
    return true;
}

static void describe_shortage(const fsl_model *model, fsl_error *err)
{
    const fsl_config *config = model->spec.config;
    const fsl_device_memory *memory = &model->device->memory;
    size_t peak = model->plan->peak_bytes, budget = config->memory.budget;
    bool budget_binds = fsl_device_limits(model->device, model->host_bytes).is_budget;
    size_t limit = budget_binds ? budget : memory->free;
    fsl_error_set(err, FSL_NO_FIT, "%s with %s needs %s", model->graph->name,
                  fsl_batch_text(model->plan->share.whole).text, fsl_bytes_text_beside(peak, limit).text);
    if (model->plan->share.ranks > 1)
        fsl_error_append(err, " in each of %d processes", model->plan->share.ranks);
    if (model->request.kind == FSL_PLAN_BUDGET)
        fsl_error_append(err, " at the least");
    else
        fsl_error_append(err, " with the %s plan", fsl_plan_kind_name(model->request.kind));
    if (budget_binds) {
        fsl_error_append(err, ", but %s is %s.", fsl_config_where(config, &config->memory.budget).text,
                         fsl_bytes_text_beside(budget, peak).text);
        return;
    }
    if (model->device->backend->host_memory)
        fsl_error_append(err, " and %s beside it for images and features",
                         fsl_bytes_text(model->host_bytes).text);
    fsl_error_append(err, ", but only %s of %s is free (%s)", fsl_bytes_text_beside(memory->free, peak).text,
                     fsl_bytes_text(memory->total).text, memory->limit);
    if (model->plan->share.ranks > 1) fsl_error_append(err, " to the one that has least");
    if (memory->held_by_others)
        fsl_error_append(err, ": other processes hold %s (%.1f GB)",
                         fsl_bytes_text(memory->held_by_others).text, (double)memory->held_by_others / 1e9);
    fsl_error_append(err, ".");
}

static void advise_on_host_bytes(const fsl_model *model, fsl_error *err)
{
    fsl_error_append(err, "\nAllow more memory, or lower %s.", model->spec.owner_advice);
}

static bool refuse_for_host(const fsl_model *model, fsl_error *err)
{
    const fsl_host_memory *host = &model->device->host_memory;
    fsl_error_set(err, FSL_NO_FIT,
                  "beside the GPU's memory, the job needs %s of the host's for images, pinned batches and "
                  "features, but only %s of %s is free (%s).",
                  fsl_bytes_text_beside(model->host_bytes, host->free).text,
                  fsl_bytes_text_beside(host->free, model->host_bytes).text, fsl_bytes_text(host->total).text,
                  host->limit);
    advise_on_host_bytes(model, err);
    return false;
}

static void advise_on_plan(const fsl_model *model, const fsl_alternative *least, fsl_error *err)
{
    size_t budget = model->spec.config->memory.budget;
    if (least->fits)
        fsl_error_append(
            err, "\nLeave memory.plan out%s, and the same job fits with the same %s; it needs at least %s.",
            model->spec.trains ? "" : " and set memory.budget", model->spec.trains ? "gradients" : "features",
            fsl_bytes_text(least->peak_bytes).text);
    else if (budget && least->peak_bytes > budget)
        fsl_error_append(err, "\nThe smallest budget that works is %zuMiB (%zu bytes).",
                         FSL_CEIL_DIV(least->peak_bytes, FSL_MIB), least->peak_bytes);
    else if (model->device->backend->host_memory && model->host_bytes > least->peak_bytes)
        advise_on_host_bytes(model, err);
}

static void advise_on_batch(const fsl_model *model, fsl_batch_shape largest, fsl_error *err)
{
    const char *with = model->request.kind == FSL_PLAN_BUDGET ? "" : " with this plan";
    if (largest.images)
        fsl_error_append(err, "\nThe largest batch that would fit%s is %s.", with,
                         fsl_batch_text(largest).text);
    else
        fsl_error_append(err, "\nNo batch would fit%s; allow more memory, or lower data.image_size.", with);
}

bool fsl_model_require_fit(const fsl_model *model, fsl_error *err)
{
    if (model->fits) return true;
    if (!fsl_device_host_has_room(model->device, model->host_bytes)) return refuse_for_host(model, err);
    fsl_alternative least, half;
    fsl_batch_shape largest = {0};
    fsl_batch_growth growth = {.from = model->plan->share.whole};
    if (!weigh_plan(&least, model, (fsl_plan_request){.kind = FSL_PLAN_MIN}, err)) return false;
    if (!weigh_half_precision(&half, model, err)) return false;
    if (model->spec.trains) {
        if (!fsl_model_largest_batch(&largest, model, growth, model->request.kind, err)) return false;
    }
    describe_shortage(model, err);
    advise_on_plan(model, &least, err);
    if (half.fits)
        fsl_error_append(err, "\nIn 16 bits it would fit, in %s: set precision=%s.",
                         fsl_bytes_text(half.peak_bytes).text, fsl_precision_name(half.precision));
    if (model->spec.trains) advise_on_batch(model, largest, err);
    return false;
}

bool fsl_model_allocate(fsl_model *model, fsl_error *err)
{
    const fsl_config *config = model->spec.config;
    fsl_network_options options = {.distance = config->model.distance,
                                   .scale = (float)config->model.scale,
                                   .label_smoothing = (float)config->train.label_smoothing};
    for (int i = 0; i < config->data.channels; i++) {
        options.mean[i] = (float)config->data.mean.items[i];
        options.std[i] = (float)config->data.std.items[i];
    }
    if (!fsl_model_require_fit(model, err)) return false;
    return fsl_network_create(&model->network, model->plan, model->device->backend, &options, err);
}
