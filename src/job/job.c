#include "job/job.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "job/data_changes.h"
#include "job/inference.h"
#include "job/outputs.h"
#include "job/saved_weights.h"
#include "job/scoring.h"
#include "job/sharing.h"
#include "train/run_folder.h"

bool fsl_job_create(fsl_job *job, const char *path, const char *const *sets, size_t set_count, fsl_error *err)
{
    *job = (fsl_job){0};
    return fsl_config_load(&job->config, path, sets, set_count, err);
}

static bool open_weights(fsl_job *job, const char *path, fsl_error *err)
{
    if (!fsl_saved_weights_open(&job->weights, &job->config, path, err)) return false;
    job->model_text = fsl_saved_model_text(job->weights, &job->config);
    return true;
}

/* The weights that training starts from. */
static bool open_start(fsl_job *job, fsl_error *err)
{
    fsl_config *config = &job->config;
    const char *path = config->model.weights;
    if (job->inputs.resumed) {
        const fsl_weights *saved = job->inputs.resumed->weights;
        job->model_text = saved->model_text;
        /* It repeats the defaults that model.weights gave, and that file may be gone by now. */
        return !path || fsl_config_inherit(config, saved->settings, saved->file->path, err);
    }
    if (path && job->inputs.purpose == FSL_JOB_FORECAST && !fsl_path_exists(path)) {
        fsl_warn("%s: %s does not exist, so the plan takes no defaults from it",
                 fsl_config_where(config, &config->model.weights).text, path);
        return true;
    }
    return !path || open_weights(job, path, err);
}

static bool list_training_classes(fsl_job *job, fsl_error *err)
{
    if (fsl_config_is_episodic(&job->config)) return true;
    const fsl_dataset *set = job->sources.sets[FSL_SET_TRAIN];
    job->classes = set ? (int)set->class_count : job->config.data.classes;
    if (!set) return true;
    if (!(job->class_names = fsl_calloc(set->class_count, sizeof *job->class_names, err))) return false;
    for (size_t i = 0; i < set->class_count; i++)
        job->class_names[i] = set->classes[i].name;
    return true;
}

static bool fit_episodes(fsl_job *job, fsl_error *err)
{
    return job->inputs.draws_no_episodes || fsl_sources_fit_episodes(&job->sources, &job->config, err);
}

static bool open_to_train(fsl_job *job, fsl_error *err)
{
    return open_start(job, err) && fsl_sources_open(&job->sources, &job->config, FSL_SOURCES_TO_TRAIN, err) &&
           fit_episodes(job, err) && list_training_classes(job, err) && fsl_scoring_open_for_run(job, err);
}

/* Faults of the data that would stop training do not stop a forecast. */
static bool open_to_forecast(fsl_job *job, fsl_error *err)
{
    if (!open_start(job, err)) return false;
    if (job->config.data.train && !fsl_sources_open(&job->sources, &job->config, FSL_SOURCES_TO_TRAIN, err)) {
        fsl_sources_release(&job->sources);
        if (err->status != FSL_BAD_INPUT) return false;
        fsl_note("planning without the data, which sets the episodes, a linear head's classes and an "
                 "evaluation's memory (%s)",
                 err->message);
    } else if (!fit_episodes(job, err)) {
        if (err->status != FSL_BAD_INPUT) return false;
        fsl_warn("train would refuse this job: %s", err->message);
    }
    return list_training_classes(job, err) && fsl_scoring_open_for_run(job, err);
}

static bool take_run_config(fsl_job *job, fsl_error *err)
{
    fsl_config *config = &job->config;
    if (!job->inputs.may_use_run_config || config->path || config->data.train || config->data.test)
        return true;
    char *path = fsl_path_join(job->inputs.weights, fsl_run_file_name(FSL_RUN_CONFIG), err);
    if (!path) return false;
    if (fsl_path_exists(path)) return fsl_config_change_file(config, job->run_config = path, err);
    free(path);
    return true;
}

static bool open_to_infer(fsl_job *job, fsl_error *err)
{
    return take_run_config(job, err) && open_weights(job, job->inputs.weights, err) &&
           fsl_inference_open_images(job, err) && fsl_inference_choose_classes(job, err) &&
           (job->inputs.purpose != FSL_JOB_SCORE || fsl_scoring_open_for_weights(job, err));
}

static bool open_inputs(fsl_job *job, fsl_error *err)
{
    switch (job->inputs.purpose) {
    case FSL_JOB_TRAIN: return open_to_train(job, err);
    case FSL_JOB_FORECAST: return open_to_forecast(job, err);
    case FSL_JOB_INSPECT: return fsl_sources_open(&job->sources, &job->config, FSL_SOURCES_TO_INSPECT, err);
    default: return open_to_infer(job, err);
    }
}

static bool check_inputs(const fsl_job *job, fsl_error *err)
{
    return fsl_job_check_outputs(job, err) &&
           (job->inputs.purpose != FSL_JOB_SCORE || fsl_job_check_test_data(job, err));
}

bool fsl_job_open(fsl_job *job, const fsl_job_inputs *inputs, fsl_error *err)
{
    job->inputs = *inputs;
    fsl_job_forecast_sharing(job);
    return open_inputs(job, err) && check_inputs(job, err);
}

static void close_weights(fsl_job *job)
{
    fsl_support_release(&job->examples);
    free(job->class_names);
    fsl_weights_close(job->weights);
    job->weights = NULL;
    job->model_text = NULL;
    job->class_names = NULL;
    job->classes = 0;
}

bool fsl_job_change_weights(fsl_job *job, const char *weights, fsl_error *err)
{
    fsl_job_unplan(job);
    close_weights(job);
    job->inputs.weights = weights;
    return fsl_config_forget_inherited(&job->config, err) && open_weights(job, weights, err) &&
           fsl_inference_choose_classes(job, err) && check_inputs(job, err);
}

void fsl_job_close(fsl_job *job)
{
    fsl_job_close_device(job);
    close_weights(job);
    fsl_episode_list_release(&job->episode_list);
    fsl_dataset_free(job->images);
    fsl_dataset_free(job->support);
    fsl_sources_release(&job->sources);
    fsl_config_release(&job->config);
    free(job->run_config);
    *job = (fsl_job){0};
}
