/* A trainer's memory: what it holds outside the arena, the plan that a run takes, and its caches. */
#include "base/log.h"
#include "base/numbers.h"
#include "base/units.h"
#include "data/render.h"
#include "trainer/state.h"
#include "weights/parameter_io.h"

/* On the CPU, decoding is a small part of a step, and the cache competes with the arena for memory. */
static const size_t CPU_DEFAULT_BYTES = 64 * FSL_MIB;

static const double NOTICEABLE_SHARE = 0.2, NOTICEABLE_SECONDS = 1;

static size_t training_loader_bytes(const fsl_trainer *trainer, fsl_batch_shape batch)
{
    fsl_config resized = trainer->config;
    fsl_config_set_batch(&resized, batch);
    fsl_loader_settings loading = fsl_sources_training_loader(&resized);
    loading.process = trainer->device.process;
    const char *source = resized.data.train;
    return fsl_loader_host_bytes(&loading, source ? fsl_source_kind_of(source) : FSL_SOURCE_RANDOM);
}

static size_t score_bytes(const fsl_evaluation_settings *score, const fsl_graph *graph, fsl_batch_shape batch)
{
    return score->set ? fsl_evaluation_host_bytes(score, (size_t)batch.images, (size_t)graph->feature_width)
                      : 0;
}

static size_t weight_file_bytes(const fsl_trainer *trainer, const fsl_graph *graph)
{
    return fsl_parameter_io_bytes(graph) * (fsl_config_blend(&trainer->config) > 0 ? 2 : 1);
}

/* Scoring takes turns with reading and writing weights, so only what it takes beyond that counts. */
size_t fsl_trainer_scoring_bytes(const fsl_trainer *trainer, const fsl_graph *graph, fsl_batch_shape batch)
{
    size_t validation = score_bytes(&trainer->validation, graph, batch),
           test = score_bytes(&trainer->test, graph, batch);
    size_t scoring = FSL_MAX(validation, test), weight_file = weight_file_bytes(trainer, graph);
    return scoring - FSL_MIN(scoring, weight_file);
}

size_t fsl_trainer_host_bytes(const void *trainer, const fsl_graph *graph, fsl_batch_shape batch)
{
    size_t loading = fsl_size_add(training_loader_bytes(trainer, batch), weight_file_bytes(trainer, graph));
    return fsl_size_add(loading, fsl_trainer_scoring_bytes(trainer, graph, batch));
}

static bool tighten(fsl_model *model, fsl_error *err)
{
    size_t wanted = model->plan->peak_bytes, room = fsl_device_room(model->device, model->host_bytes);
    double seconds = model->plan->training.work.seconds;
    if (!fsl_model_plan(model, model->plan->share.whole, (fsl_plan_request){FSL_PLAN_BUDGET, room}, err))
        return false;
    if (model->fits)
        fsl_warn(
            "the plan took %s and only %s is free, so it was tightened to %s; steps are predicted to take "
            "%.2f times as long. The batch and the gradients are the same",
            fsl_bytes_text_beside(wanted, room).text, fsl_bytes_text_beside(room, wanted).text,
            fsl_bytes_text(model->plan->peak_bytes).text, model->plan->training.work.seconds / seconds);
    return true;
}

/* A budget that the run's plan was not made for asks for a plan of its own, unless memory is too short. */
static bool may_keep_plan(const fsl_checkpoint *resumed, const fsl_model *model, fsl_batch_shape batch)
{
    size_t budget = model->device->budget;
    return resumed && (!budget || resumed->plan.budget == budget ||
                       budget > fsl_device_room(model->device, fsl_model_host_bytes(model, batch)));
}

static bool choose_plan(fsl_trainer *trainer, fsl_batch_shape batch, fsl_error *err)
{
    const fsl_config *config = &trainer->config;
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    fsl_model *model = &trainer->model;
    bool flexible = !fsl_config_stated(config, &config->memory.plan);
    if (flexible && may_keep_plan(resumed, model, batch)) {
        if (!fsl_model_plan(model, batch, resumed->plan, err)) return false;
        if (model->fits) return true;
    }
    if (!fsl_model_plan(model, batch, fsl_stated_request(config), err)) return false;
    if (model->fits || !flexible) return true;
    return tighten(model, err);
}

/* Every process chooses as rank 0 does, for the largest share. Those with an image less then need a plan of
 * their own, since their chunks differ. Its passes and its exchanges are the same. */
bool fsl_trainer_plan_to_fit(fsl_trainer *trainer, fsl_error *err)
{
    fsl_model *model = &trainer->model;
    fsl_batch_shape batch = fsl_config_batch(&trainer->config);
    fsl_rank process = trainer->device.process;
    fsl_planner_share(model->planner, (fsl_rank){0, process.ranks});
    if (!choose_plan(trainer, batch, err)) return false;
    if (process.rank == 0) return true;

    size_t largest_peak = model->plan->peak_bytes;
    bool largest_fits = model->fits;
    fsl_planner_share(model->planner, process);
    if (!fsl_model_plan(model, batch, model->request, err)) return false;
    bool has_grown = largest_fits && !model->fits && model->request.kind >= FSL_PLAN_FAST;
    if (!has_grown) return true;
    return fsl_model_plan(model, batch, (fsl_plan_request){FSL_PLAN_BUDGET, largest_peak}, err);
}

static size_t spare_bytes(const fsl_model *model)
{
    if (!model->fits) return 0;
    /* A described card stands in some other machine. */
    if (model->device->backend->predicted) return SIZE_MAX;
    size_t free =
        model->device->backend->host_memory ? model->device->memory.free : model->device->host_memory.free;
    size_t taken =
        fsl_size_add(model->host_bytes, model->device->backend->host_memory ? model->plan->peak_bytes : 0);
    return free - FSL_MIN(taken, free);
}

/* Even a stated size leaves a tenth, for the page cache and for what else the machine does. */
static size_t allowance(const fsl_model *model)
{
    const fsl_config *config = model->spec.config;
    size_t spare = spare_bytes(model);
    if (fsl_config_stated(config, &config->memory.cache))
        return FSL_MIN(config->memory.cache, spare - spare / 10);
    return model->device->backend->host_memory ? FSL_MIN(CPU_DEFAULT_BYTES, spare / 2) : spare / 2;
}

fsl_cache_sizes fsl_trainer_cache_sizes(const fsl_trainer *trainer, const fsl_model *model)
{
    const fsl_dataset *train = trainer->sources.sets[FSL_SET_TRAIN],
                      *val = trainer->sources.sets[FSL_SET_VAL];
    if (!train) return (fsl_cache_sizes){0};
    fsl_transform augmented = fsl_sources_training_loader(&trainer->config).transform;
    fsl_transform plain = fsl_sources_extractor(&trainer->config).transform;
    size_t allowed = allowance(model);
    fsl_cache_sizes sizes = {.wanted = fsl_renderer_cache_bytes(train, &augmented)};
    sizes.training = FSL_MIN(sizes.wanted, allowed);
    if (val) sizes.validation = FSL_MIN(fsl_renderer_cache_bytes(val, &plain), allowed - sizes.training);
    return sizes;
}

size_t fsl_trainer_host_bytes_with_caches(const fsl_trainer *trainer, const fsl_model *model)
{
    fsl_cache_sizes sizes = fsl_trainer_cache_sizes(trainer, model);
    return fsl_size_add(model->host_bytes, sizes.training + sizes.validation);
}

void fsl_trainer_warn_of_waiting(const fsl_trainer *trainer, double wait_share, double waited_seconds)
{
    bool is_noticeable = wait_share >= NOTICEABLE_SHARE && waited_seconds >= NOTICEABLE_SECONDS;
    if (!is_noticeable || trainer->sources.sets[FSL_SET_TRAIN]->kind != FSL_SOURCE_FILES) return;
    fsl_cache_sizes sizes = fsl_trainer_cache_sizes(trainer, &trainer->model);
    double percent = 100 * wait_share;
    const char *draft = trainer->config.data.draft ? "" : "; if they are large JPEGs, set data.draft=true";
    if (sizes.training < sizes.wanted)
        fsl_warn(
            "the steps spent %.0f%% of their time waiting for images. The cache held %s of them, and "
            "memory.cache=%zuMiB would hold them all; or raise threads from %d if there are more cores%s",
            percent, fsl_bytes_text(sizes.training).text, FSL_CEIL_DIV(sizes.wanted, FSL_MIB),
            trainer->config.threads, draft);
    else
        fsl_warn(
            "the steps spent %.0f%% of their time waiting for images, though the cache can hold them all; "
            "raise threads from %d if there are more cores%s",
            percent, trainer->config.threads, draft);
}
