/* A run in a folder: resuming, the loop, the test and the result. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/option.h"
#include "data/render.h"
#include "fewshot/score.h"
#include "job/fit.h"
#include "job/learnt.h"
#include "job/precision.h"
#include "job/scoring.h"
#include "store/json_text.h"
#include "trainer/state.h"

enum { MAX_RESULT_BYTES = 1 << 20 };

static bool leads(const fsl_trainer *trainer)
{
    return fsl_group_leads(trainer->site.group);
}

static bool open_folder(fsl_trainer *trainer, bool resume, fsl_error *err)
{
    const char *output = trainer->config.output;
    return leads(trainer) ? fsl_run_folder_open(&trainer->run.folder, output, resume, err)
                          : fsl_run_folder_name(&trainer->run.folder, output, err);
}

static bool open_checkpoint(fsl_trainer *trainer, fsl_error *err)
{
    const fsl_config *config = &trainer->config;
    const char *path = trainer->run.folder.files[FSL_RUN_CHECKPOINT];
    if (!fsl_path_exists(path)) return true;
    if (!fsl_checkpoint_open(&trainer->run.checkpoint, path, err)) return false;
    int step = trainer->run.checkpoint.state.last.step;
    if (step <= config->train.steps) return true;
    return fsl_reject(err, "%s is %d, but %s is already at step %d; raise it, or choose another output",
                      fsl_config_where(config, &config->train.steps).text, config->train.steps, path, step);
}

static bool require_same_start(const fsl_trainer *trainer, fsl_error *err)
{
    char start[64] = "no checkpoint to resume";
    if (fsl_trainer_resumed(trainer))
        snprintf(start, sizeof start, "a checkpoint of step %d", trainer->run.checkpoint.state.last.step);
    return fsl_group_require_same(trainer->site.group, start,
                                  "to resume, every machine must see the run's folder, or a copy of it", err);
}

/* Data may move only where there is a record to know it by. */
static bool check_same_job(fsl_trainer *trainer, fsl_error *err)
{
    fsl_run *run = &trainer->run;
    const fsl_config *config = &trainer->config;
    const char *saved = run->checkpoint.config, *source = run->checkpoint.weights->file->path;
    bool moved;
    if (!fsl_config_check_resume_elsewhere(&moved, config, saved, source, err)) return false;
    if (!fsl_check_resumed_data(&run->record, &trainer->sources, run->folder.files[FSL_RUN_SETS], moved, err))
        return false;
    if (moved && run->record == FSL_RECORD_NONE) {
        if (!fsl_config_check_resume(config, saved, source, err)) return false;
    }
    if (fsl_trainer_has_classes_of(trainer, run->checkpoint.weights)) return true;
    return fsl_reject(err,
                      "%s: the classes of %s have changed since this was saved; put them back, or "
                      "choose another output",
                      source, config->data.train);
}

static bool open_inputs(fsl_trainer *trainer, fsl_error *err)
{
    if (!fsl_trainer_open_inputs(trainer, err)) return false;
    if (!fsl_trainer_require_same_data(trainer, err)) return false;
    /* Weight files and the data may have settled some keys since the processes met. */
    if (!fsl_trainer_require_same_config(trainer, err)) return false;
    if (!fsl_trainer_resumed(trainer) || !leads(trainer)) return true;
    return check_same_job(trainer, err);
}

static bool has_model(const fsl_run *run)
{
    return fsl_path_exists(run->folder.files[FSL_RUN_MODEL]);
}

bool fsl_run_result_read(json_t **out, const char *path, fsl_error *err)
{
    unsigned char *text;
    size_t size;
    *out = NULL;
    if (!fsl_file_read(&text, &size, path, MAX_RESULT_BYTES, err)) return false;
    bool ok = fsl_json_decode(out, (const char *)text, size, err);
    if (!ok) fsl_error_prefix(err, "%s", path);
    free(text);
    return ok;
}

/* The folder's result, if it has a sound one for this many steps; else *out is NULL. */
static bool read_result(json_t **out, const fsl_run_folder *folder, int steps, fsl_error *err)
{
    bool read = fsl_run_result_read(out, folder->files[FSL_RUN_RESULT], err);
    /* The folder may have moved. */
    if (read && fsl_json_number(*out, "steps") == steps)
        return FSL_JSON_PUT(*out, err, {"output", fsl_json_text(folder->path)});
    json_decref(*out);
    *out = NULL;
    return read || err->status == FSL_BAD_INPUT;
}

static bool find_saved_result(fsl_trainer *trainer, fsl_error *err)
{
    fsl_run *run = &trainer->run;
    int steps = trainer->config.train.steps;
    if (leads(trainer) && fsl_trainer_resumed(trainer) && run->checkpoint.state.last.step == steps &&
        has_model(run)) {
        if (!read_result(&run->result, &run->folder, steps, err)) return false;
    }
    run->was_finished = run->result != NULL;
    return fsl_group_broadcast(trainer->site.group, &run->was_finished, sizeof run->was_finished, err);
}

bool fsl_require_variance(const fsl_graph *graph, fsl_batch_shape batch, fsl_error *err)
{
    for (int i = 0; batch.images == 1 && !graph->frozen_statistics && i < graph->layer_count; i++) {
        const fsl_layer *layer = &graph->layers[i];
        if (fsl_layer_keeps_statistics(layer) && layer->shape.height * layer->shape.width == 1)
            return fsl_reject(
                err,
                "%s: %s would see one value a channel, which has no variance; raise train.batch_size "
                "or data.image_size, or set model.freeze_bn",
                graph->name, layer->name);
    }
    return true;
}

static bool uses_batch_statistics(const fsl_graph *graph)
{
    for (int i = 0; i < graph->layer_count; i++)
        if (fsl_layer_keeps_statistics(&graph->layers[i])) return !graph->frozen_statistics;
    return false;
}

static void warn_of_small_batch(const fsl_trainer *trainer)
{
    /* Trained weights have good statistics to lose, so they are warned of sooner. */
    enum { LEAST_TO_FINE_TUNE = 8, LEAST_FROM_SCRATCH = 4 };
    const fsl_config *config = &trainer->config;
    int images = trainer->model.plan->share.whole.images,
        least = config->model.weights ? LEAST_TO_FINE_TUNE : LEAST_FROM_SCRATCH;
    bool learns = config->train.steps && trainer->sources.sets[FSL_SET_TRAIN]->kind != FSL_SOURCE_RANDOM;
    if (images >= least || !learns || !uses_batch_statistics(trainer->model.graph)) return;
    fsl_warn("BatchNorm takes its statistics from only %d image%s a step, which can ruin the accuracy; use a "
             "batch "
             "of %d or more, or %sset model.freeze_bn=true to keep the weights' own statistics",
             images, images == 1 ? "" : "s", LEAST_TO_FINE_TUNE,
             config->model.weights ? "" : "start from model.weights and ");
}

/* A default adds no word, so that a checkpoint from before its key reads the same. */
static void describe_arithmetic(fsl_trainer *trainer)
{
    bool half = trainer->model.graph->precision != FSL_FLOAT32;
    char processes[32] = "";
    if (trainer->model.plan->share.ranks > 1)
        snprintf(processes, sizeof processes, "; %d processes", trainer->model.plan->share.ranks);
    snprintf(trainer->run.arithmetic, sizeof trainer->run.arithmetic, "%s; %s plan %016" PRIx64 "%s%s%s%s%s",
             trainer->device.backend->description, fsl_plan_kind_name(trainer->model.request.kind),
             fsl_plan_fingerprint(trainer->model.plan), half ? "; " : "",
             half ? fsl_precision_name(trainer->model.graph->precision) : "",
             trainer->config.deterministic ? "" : "; not deterministic",
             trainer->config.cuda_graphs ? "" : "; no CUDA graphs", processes);
}

/* On the CPU the kernels' threads fix the last bits, so config.yaml names those. */
static bool describe_config(fsl_trainer *trainer, fsl_error *err)
{
    fsl_config config = trainer->config;
    if (trainer->device.backend->host_memory) config.threads = fsl_config_kernel_threads(&config);
    if (!fsl_config_text(&trainer->run.config_text, &config, FSL_KEYS_OF_RUN, err)) return false;
    return fsl_config_text(&trainer->run.settings_text, &config, FSL_KEYS_OF_WEIGHTS, err);
}

/* The weights that the run starts from may know images that it holds back. */
static bool trace_images(fsl_trainer *trainer, fsl_error *err)
{
    if (!leads(trainer)) return true;
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    const fsl_weights *start = resumed ? resumed->weights : trainer->weights;
    fsl_dataset *const *sets = trainer->sources.sets;
    int threads = trainer->config.threads;
    for (fsl_set_role role = FSL_SET_VAL; start && role < FSL_SET_COUNT; role++)
        if (sets[role] && !fsl_warn_of_trained_images(sets[role], start, threads, err)) return false;
    const fsl_dataset *trained_on = trainer->config.train.steps ? sets[FSL_SET_TRAIN] : NULL;
    return fsl_learnt_describe(&trainer->run.trained_on, start, trained_on, threads, err);
}

static bool plan(fsl_trainer *trainer, fsl_error *err)
{
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    const fsl_model *model = &trainer->model;
    fsl_config_warn_of_unwritable_paths(&trainer->config);
    if (!fsl_trainer_build(trainer, err)) return false;
    if (trainer->weights) {
        if (!fsl_weights_check(trainer->weights, model->graph, err)) return false;
    }
    if (!fsl_trainer_plan_to_fit(trainer, err)) return false;
    if (!fsl_require_variance(model->graph, model->plan->share.whole, err)) return false;
    if (!fsl_model_require_fit(model, err)) return false;
    if (!fsl_trainer_prepare_blend(trainer, err)) return false;
    if (!fsl_trainer_require_same_step(trainer, err)) return false;

    warn_of_small_batch(trainer);
    if (!trainer->test.assumes_independence &&
        fsl_scoring_assumes_independence(&trainer->sources, FSL_SET_VAL))
        fsl_note("validation " FSL_INDEPENDENCE_CAVEAT);
    describe_arithmetic(trainer);
    if (resumed && strcmp(trainer->run.arithmetic, resumed->device) != 0)
        fsl_warn(
            "the run began on (%s) and goes on with (%s), so its last bits may differ from an unbroken run's",
            resumed->device, trainer->run.arithmetic);
    if (!trace_images(trainer, err)) return false;
    return describe_config(trainer, err);
}

bool fsl_trainer_prepare_run(fsl_trainer *trainer, bool resume, fsl_error *err)
{
    if (!open_folder(trainer, resume, err)) return false;
    if (resume) {
        if (!open_checkpoint(trainer, err)) return false;
    }
    if (!require_same_start(trainer, err)) return false;
    if (!open_inputs(trainer, err)) return false;
    if (!find_saved_result(trainer, err)) return false;
    return trainer->run.was_finished ? true : plan(trainer, err);
}

static bool validate(void *context, double *accuracy, fsl_error *err)
{
    const fsl_trainer *trainer = context;
    fsl_evaluation_settings settings = trainer->validation;
    settings.extractor.network = trainer->model.network;
    settings.extractor.label = "validate";
    settings.extractor.cache = trainer->run.validation_cache;
    fsl_evaluation score;
    bool ok = fsl_evaluate(&score, &settings, err);
    if (ok)
        *accuracy = settings.head_names ? (double)score.by_head.right / (double)score.by_head.asked
                                        : score.on_episodes.accuracy.value;
    fsl_evaluation_release(&score);
    return ok;
}

static fsl_training training_of(fsl_trainer *trainer)
{
    const fsl_config *config = &trainer->config;
    char *const *files = trainer->run.folder.files;
    return (fsl_training){
        .net = trainer->model.network,
        .set = trainer->sources.sets[FSL_SET_TRAIN],
        .loading = fsl_sources_training_loader(config),
        .optimizer = fsl_config_optimizer(config),
        .schedule = fsl_config_schedule(config),
        .every = config->eval.every,
        .start = trainer->weights,
        .blend = fsl_config_blend(config),
        .validate = trainer->sources.sets[FSL_SET_VAL] ? validate : NULL,
        .context = trainer,
        .monitor = trainer->caller.monitor,
        .paths = {.model = files[FSL_RUN_MODEL],
                  .checkpoint = files[FSL_RUN_CHECKPOINT],
                  .metrics = files[FSL_RUN_METRICS],
                  .events = files[FSL_RUN_EVENTS],
                  .curves = files[FSL_RUN_CURVES]},
        .notes = {.weights = {.settings = trainer->run.settings_text,
                              .class_names = trainer->class_names,
                              .trained_on = trainer->run.trained_on},
                  .config = trainer->run.config_text,
                  .device = trainer->run.arithmetic,
                  .plan = trainer->model.request,
                  .blend = trainer->run.blend},
    };
}

/* An open file would keep its disk space after the next checkpoint has replaced it. */
static void close_checkpoint(fsl_trainer *trainer)
{
    trainer->model_text = trainer->model.spec.text = trainer->model.graph->source;
    fsl_checkpoint_close(&trainer->run.checkpoint);
}

/* The loop writes the model file from the checkpoint if that step is the best. */
static void replace_lost_model(fsl_training_state *state, const fsl_run *run)
{
    if (has_model(run) || state->best_step == state->last.step) return;
    fsl_warn("%s is gone, and with it the best weights, of step %d; the checkpoint's, of step %d, take their "
             "place",
             run->folder.files[FSL_RUN_MODEL], state->best_step, state->last.step);
    state->best_step = state->last.step;
    state->best_accuracy = state->last.val_accuracy;
}

static bool begin(const fsl_trainer *trainer, fsl_error *err)
{
    const fsl_run *run = &trainer->run;
    if (!leads(trainer)) return true;
    if (!fsl_run_folder_begin(&run->folder, run->config_text, run->checkpoint.config, err)) return false;
    return fsl_record_data(&trainer->sources, &trainer->config, run->folder.files[FSL_RUN_SETS], run->record,
                           err);
}

static bool train(fsl_trainer *trainer, fsl_error *err)
{
    fsl_run *run = &trainer->run;
    fsl_training training = training_of(trainer);
    fsl_training_state state = run->checkpoint.state;
    bool resumed = fsl_trainer_resumed(trainer);
    if (resumed) {
        fsl_note("resuming after step %d", state.last.step);
        replace_lost_model(&state, run);
    }
    close_checkpoint(trainer);

    fsl_cache_sizes caches = fsl_trainer_cache_sizes(trainer, &trainer->model);
    training.loading.process = trainer->device.process;
    training.loading.cache_bytes = caches.training;
    if (caches.validation) {
        const fsl_evaluation_settings *validation = &trainer->validation;
        if (!fsl_renderer_cache(&run->validation_cache, validation->set, &validation->extractor.transform,
                                caches.validation, err))
            return false;
    }
    if (!fsl_train(&run->trained, &training, resumed ? &state : NULL, err)) return false;
    fsl_trainer_warn_of_waiting(trainer, run->trained.wait_share, run->trained.waited_seconds);
    return true;
}

/* The score is that of the file, as `eval` would give it. Other machines need not see that file. */
static bool test_saved_model(json_t **out, fsl_trainer *trainer, fsl_error *err)
{
    fsl_evaluation_settings settings = trainer->test;
    settings.extractor.network = trainer->model.network;
    settings.extractor.label = "test";
    if (leads(trainer)) {
        if (!fsl_trainer_load_saved(trainer, trainer->run.folder.files[FSL_RUN_MODEL], err)) return false;
    }
    bool changed;
    if (!fsl_network_follow_leader(trainer->model.network, &changed, err)) return false;
    *out = json_object();
    if (!*out) return fsl_json_out_of_memory(err);

    fsl_evaluation score;
    bool ok = fsl_evaluate(&score, &settings, err);
    if (ok) ok = fsl_score_put(*out, &score, err);
    fsl_evaluation_release(&score);
    return ok;
}

/* The result comes last, so that its measured peak covers the test. */
static bool train_and_test(json_t **result, fsl_trainer *trainer, fsl_error *err)
{
    if (!fsl_model_allocate(&trainer->model, err)) return false;
    if (!fsl_trainer_load_start(trainer, err)) return false;
    if (!fsl_trainer_require_same_weights(trainer, err)) return false;
    if (!begin(trainer, err)) return false;
    if (!train(trainer, err)) return false;

    json_t *test = NULL;
    bool ok = trainer->test.set ? test_saved_model(&test, trainer, err) : true;
    if (ok) ok = fsl_trainer_describe_result(result, trainer, test, err);
    json_decref(test);
    return ok;
}

static bool save_result(json_t *result, const fsl_run_folder *folder, fsl_error *err)
{
    fsl_output_file file;
    bool ok = fsl_output_open(&file, folder->files[FSL_RUN_RESULT], err);
    if (ok) ok = fsl_json_stream_finish(&(fsl_json_stream){.file = file.stream}, result, err);
    if (ok) ok = fsl_output_commit(&file, err);
    fsl_output_discard(&file);
    return ok;
}

static void explain_divergence(const fsl_trainer *trainer, fsl_error *err)
{
    const fsl_run *run = &trainer->run;
    if (run->trained.saved)
        fsl_error_append(err, ". The last good weights, of step %d, are kept in %s",
                         run->trained.state.best_step, run->folder.files[FSL_RUN_MODEL]);
    if (fsl_precision_explain_divergence(trainer->device.backend, trainer->model.spec.precision, err))
        fsl_error_append(err, " With %s it goes on from the last checkpoint.", FSL_OPTION("resume"));
}

bool fsl_trainer_run(fsl_trainer *trainer, fsl_error *err)
{
    json_t *result = NULL;
    bool ok = fsl_group_agree(trainer->site.group, train_and_test(&result, trainer, err), err);
    if (ok && leads(trainer)) {
        trainer->run.result = result;
        return save_result(result, &trainer->run.folder, err);
    }
    json_decref(result);
    if (!ok && err->diverged) explain_divergence(trainer, err);
    return ok;
}

fsl_run_status fsl_trainer_run_status(const fsl_trainer *trainer)
{
    const fsl_run *run = &trainer->run;
    return (fsl_run_status){.folder = run->folder.path,
                            .model_path = run->folder.files[FSL_RUN_MODEL],
                            .was_finished = run->was_finished,
                            .is_saved = run->trained.saved,
                            .saved_step = run->trained.state.last.step,
                            .result = run->result};
}
