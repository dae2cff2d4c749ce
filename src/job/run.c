#include "job/run.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "data/render.h"
#include "job/agreement.h"
#include "job/batch_norm.h"
#include "job/cache_size.h"
#include "job/class_order.h"
#include "job/job.h"
#include "job/refusal.h"
#include "job/run_result.h"
#include "job/scoring.h"
#include "job/sharing.h"

static bool resumes(const fsl_run *run)
{
    return run->checkpoint.weights != NULL;
}

static bool leads(const fsl_run *run)
{
    return fsl_group_leads(run->job->group);
}

static bool open_folder(fsl_run *run, bool resume, fsl_error *err)
{
    const char *output = run->job->config.output;
    return leads(run) ? fsl_run_folder_open(&run->folder, output, resume, err)
                      : fsl_run_folder_name(&run->folder, output, err);
}

static bool open_checkpoint(fsl_run *run, fsl_error *err)
{
    const fsl_config *config = &run->job->config;
    const char *path = run->folder.files[FSL_RUN_CHECKPOINT];
    if (!fsl_path_exists(path)) return true;
    if (!fsl_checkpoint_open(&run->checkpoint, path, err)) return false;
    int step = run->checkpoint.state.last.step;
    return step <= config->train.steps ||
           fsl_reject(err, "%s is %d, but %s is already at step %d; raise it, or choose another output",
                      fsl_config_where(config, &config->train.steps).text, config->train.steps, path, step);
}

static bool require_same_start(const fsl_run *run, fsl_error *err)
{
    char start[64] = "no checkpoint to resume";
    if (resumes(run))
        snprintf(start, sizeof start, "a checkpoint of step %d", run->checkpoint.state.last.step);
    return fsl_group_require_same(run->job->group, start,
                                  "to resume, every machine must see the run's folder, or a copy of it", err);
}

/* Data may move only where there is a record to know it by. */
static bool check_same_job(fsl_run *run, fsl_error *err)
{
    const fsl_config *config = &run->job->config;
    const char *saved = run->checkpoint.config, *source = run->checkpoint.weights->file->path;
    bool moved;
    return fsl_config_check_resume_elsewhere(&moved, config, saved, source, err) &&
           fsl_job_check_resumed_data(&run->record, run->job, run->folder.files[FSL_RUN_SETS], moved, err) &&
           (run->record != FSL_RECORD_NONE || !moved || fsl_config_check_resume(config, saved, source, err));
}

static bool check_same_classes(const fsl_run *run, fsl_error *err)
{
    const fsl_job *job = run->job;
    const fsl_weights *saved = run->checkpoint.weights;
    return fsl_job_has_classes_of(job, saved) ||
           fsl_reject(err,
                      "%s: the classes of %s have changed since this was saved; put them back, or "
                      "choose another output",
                      saved->file->path, job->config.data.train);
}

static bool open_job(fsl_run *run, fsl_error *err)
{
    fsl_job *job = run->job;
    fsl_job_inputs inputs = {.purpose = FSL_JOB_TRAIN, .resumed = resumes(run) ? &run->checkpoint : NULL};
    /* Weight files and the data may have settled some keys since the job joined. */
    return fsl_job_open(job, &inputs, err) && fsl_job_require_same_data(job, err) &&
           fsl_job_require_same_config(job, err) &&
           (!resumes(run) || !leads(run) || (check_same_job(run, err) && check_same_classes(run, err)));
}

static bool has_model(const fsl_run *run)
{
    return fsl_path_exists(run->folder.files[FSL_RUN_MODEL]);
}

static bool find_saved_result(fsl_run *run, fsl_error *err)
{
    int steps = run->job->config.train.steps;
    if (leads(run) && resumes(run) && run->checkpoint.state.last.step == steps && has_model(run) &&
        !fsl_run_result_find(&run->result, &run->folder, steps, err))
        return false;
    run->was_finished = run->result != NULL;
    return fsl_group_broadcast(run->job->group, &run->was_finished, sizeof run->was_finished, err);
}

/* A default adds no word, so that a checkpoint from before its key reads the same. */
static void describe_arithmetic(fsl_run *run)
{
    const fsl_job *job = run->job;
    bool half = job->graph->precision != FSL_FLOAT32;
    char processes[32] = "";
    if (job->plan->share.ranks > 1)
        snprintf(processes, sizeof processes, "; %d processes", job->plan->share.ranks);
    snprintf(run->device, sizeof run->device, "%s; %s plan %016" PRIx64 "%s%s%s%s%s",
             job->backend->description, fsl_plan_kind_name(job->request.kind),
             fsl_plan_fingerprint(job->plan), half ? "; " : "",
             half ? fsl_precision_name(job->graph->precision) : "",
             job->config.deterministic ? "" : "; not deterministic",
             job->config.cuda_graphs ? "" : "; no CUDA graphs", processes);
}

/* On the CPU the kernels' threads fix the last bits, so config.yaml names those. */
static bool describe_config(fsl_run *run, fsl_error *err)
{
    fsl_config config = run->job->config;
    if (run->job->backend->host_memory) config.threads = fsl_config_kernel_threads(&config);
    return fsl_config_text(&run->config_text, &config, FSL_KEYS_OF_RUN, err) &&
           fsl_config_text(&run->settings_text, &config, FSL_KEYS_OF_WEIGHTS, err);
}

static bool plan(fsl_run *run, fsl_error *err)
{
    fsl_job *job = run->job;
    fsl_config_warn_of_unwritable_paths(&job->config);
    if (!fsl_job_plan(job, err) || !fsl_job_require_variance(job->graph, job->plan->share.whole, err) ||
        !fsl_job_require_fit(job, err) || !fsl_blend_open(&run->blend, job, err) ||
        !fsl_job_require_same_step(job, err))
        return false;
    fsl_job_warn_of_small_batch(job);
    describe_arithmetic(run);
    if (resumes(run) && strcmp(run->device, run->checkpoint.device) != 0)
        fsl_warn(
            "the run began on (%s) and goes on with (%s), so its last bits may differ from an unbroken run's",
            run->checkpoint.device, run->device);
    return describe_config(run, err);
}

bool fsl_run_open(fsl_run *run, fsl_job *job, bool resume, fsl_error *err)
{
    *run = (fsl_run){.job = job};
    return open_folder(run, resume, err) && (!resume || open_checkpoint(run, err)) &&
           require_same_start(run, err) && open_job(run, err) && find_saved_result(run, err) &&
           (run->was_finished || plan(run, err));
}

static bool validate(void *context, double *accuracy, fsl_error *err)
{
    const fsl_run *run = context;
    return fsl_job_validate(accuracy, run->job, run->validation_cache, err);
}

static fsl_training training_of(fsl_run *run)
{
    fsl_job *job = run->job;
    const fsl_config *config = &job->config;
    char *const *files = run->folder.files;
    return (fsl_training){
        .net = job->network,
        .set = job->sources.sets[FSL_SET_TRAIN],
        .loading = fsl_sources_training_loader(config),
        .optimizer = {.kind = config->train.optimizer,
                      .momentum = config->train.momentum,
                      .beta2 = 0.999,
                      .epsilon = 1e-8,
                      .weight_decay = config->train.weight_decay},
        .schedule = {.kind = (fsl_lr_kind)config->train.schedule,
                     .lr = config->train.lr,
                     .steps = config->train.steps,
                     .warmup = config->train.warmup,
                     .milestones = config->train.milestones.items,
                     .milestone_count = config->train.milestones.count,
                     .gamma = config->train.gamma},
        .every = config->eval.every,
        .start = run->blend.start,
        .blend = fsl_config_blend(config),
        .validate = job->sources.sets[FSL_SET_VAL] ? validate : NULL,
        .context = run,
        .monitor = job->monitor,
        .paths = {.model = files[FSL_RUN_MODEL],
                  .checkpoint = files[FSL_RUN_CHECKPOINT],
                  .metrics = files[FSL_RUN_METRICS],
                  .curves = files[FSL_RUN_CURVES]},
        .notes = {.weights = {run->settings_text, (const char *const *)job->class_names},
                  .config = run->config_text,
                  .device = run->device,
                  .plan = job->request,
                  .blend = run->blend.notes},
    };
}

/* An open file would keep its disk space after the next checkpoint has replaced it. */
static void close_checkpoint(fsl_run *run)
{
    run->job->inputs.resumed = NULL;
    run->job->model_text = NULL;
    fsl_checkpoint_close(&run->checkpoint);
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

static bool begin(const fsl_run *run, fsl_error *err)
{
    return !leads(run) ||
           (fsl_run_folder_begin(&run->folder, run->config_text, run->checkpoint.config, err) &&
            fsl_job_record_data(run->job, run->folder.files[FSL_RUN_SETS], run->record, err));
}

static bool open_validation_cache(fsl_run *run, size_t bytes, fsl_error *err)
{
    fsl_transform plain = fsl_sources_extractor(&run->job->config).transform;
    return !bytes || fsl_renderer_cache(&run->validation_cache, run->job->sources.sets[FSL_SET_VAL], &plain,
                                        bytes, err);
}

static bool train(fsl_run *run, fsl_error *err)
{
    fsl_training training = training_of(run);
    fsl_training_state state = run->checkpoint.state;
    bool resumed = resumes(run);
    if (resumed) {
        fsl_note("resuming after step %d", state.last.step);
        replace_lost_model(&state, run);
    }
    close_checkpoint(run);
    fsl_cache_sizes caches = fsl_job_cache_sizes(run->job);
    training.loading.process = fsl_job_process(run->job);
    training.loading.cache_bytes = caches.training;
    if (!open_validation_cache(run, caches.validation, err) ||
        !fsl_train(&run->trained, &training, resumed ? &state : NULL, err))
        return false;
    fsl_job_warn_of_waiting(run->job, run->trained.wait_share, run->trained.waited_seconds);
    return true;
}

static bool load_saved_model(const fsl_run *run, fsl_error *err)
{
    const fsl_job *job = run->job;
    fsl_weights *saved;
    bool ok = fsl_weights_open(&saved, run->folder.files[FSL_RUN_MODEL], err) &&
              fsl_weights_load(saved, job->network, fsl_weights_fit_classifier(saved, job->graph), err) &&
              fsl_job_order_head(job, saved, err);
    fsl_weights_close(saved);
    return ok;
}

/* The score is that of the file, as `eval` would give it. Other machines need not see that file. */
static bool test_saved_model(json_t *result, const fsl_run *run, fsl_error *err)
{
    const fsl_job *job = run->job;
    bool changed;
    return !job->sources.sets[FSL_SET_TEST] || ((!leads(run) || load_saved_model(run, err)) &&
                                                fsl_network_follow_leader(job->network, &changed, err) &&
                                                FSL_JSON_PUT(result, err, {"test", json_object()}) &&
                                                fsl_job_test(json_object_get(result, "test"), job, err));
}

bool fsl_run_train(fsl_run *run, fsl_error *err)
{
    fsl_job *job = run->job;
    json_t *result = NULL;
    bool ok = fsl_job_load(job, err) && fsl_job_require_same_weights(job, err) && begin(run, err) &&
              train(run, err) && fsl_run_result_create(&result, job, &run->folder, &run->trained, err) &&
              test_saved_model(result, run, err);
    ok = fsl_group_agree(job->group, ok, err);
    if (ok && leads(run)) return fsl_run_result_save(run->result = result, &run->folder, err);
    json_decref(result);
    return ok;
}

void fsl_run_close(fsl_run *run)
{
    fsl_cache_free(run->validation_cache);
    fsl_blend_close(&run->blend);
    json_decref(run->result);
    free(run->settings_text);
    free(run->config_text);
    close_checkpoint(run);
    fsl_run_folder_close(&run->folder);
}
