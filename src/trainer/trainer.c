#include "trainer/trainer.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "job/precision.h"
#include "job/scoring.h"
#include "ranks/machine.h"
#include "trainer/state.h"

bool fsl_trainer_open(fsl_trainer **out, const fsl_config *config, const fsl_caller *caller, fsl_group *group,
                      fsl_error *err)
{
    fsl_trainer *trainer = *out = fsl_calloc(1, sizeof *trainer, err);
    if (!trainer) return false;
    trainer->caller = *caller;
    trainer->site.group = group;
    if (!fsl_config_copy(&trainer->config, config, err)) return false;
    if (!fsl_outputs_check(caller, config, err)) return false;
    if (!group) return true;

    int cores;
    if (!fsl_group_share_machine(group, &cores, err)) return false;
    fsl_config_take_cores(&trainer->config, cores);
    return fsl_trainer_require_same_config(trainer, err);
}

static void release_run(fsl_run *run)
{
    fsl_cache_free(run->validation_cache);
    json_decref(run->result);
    free(run->trained_on);
    free(run->settings_text);
    free(run->config_text);
    fsl_checkpoint_close(&run->checkpoint);
    fsl_run_folder_close(&run->folder);
}

void fsl_trainer_close(fsl_trainer *trainer)
{
    if (!trainer) return;
    release_run(&trainer->run);
    fsl_model_release(&trainer->model);
    fsl_device_close(&trainer->device);
    fsl_support_release(&trainer->examples);
    free(trainer->class_names);
    fsl_sources_release(&trainer->sources);
    fsl_weights_close(trainer->weights);
    fsl_config_release(&trainer->config);
    free(trainer);
}

const fsl_config *fsl_trainer_config(const fsl_trainer *trainer)
{
    return &trainer->config;
}

int fsl_trainer_classes(const fsl_trainer *trainer)
{
    return trainer->classes;
}

const fsl_model *fsl_trainer_model(const fsl_trainer *trainer)
{
    return &trainer->model;
}

static bool list_classes(fsl_trainer *trainer, fsl_error *err)
{
    if (fsl_config_is_episodic(&trainer->config)) return true;
    const fsl_dataset *set = trainer->sources.sets[FSL_SET_TRAIN];
    trainer->classes = set ? (int)set->class_count : trainer->config.data.classes;
    if (!set) return true;
    trainer->class_names = fsl_calloc(set->class_count, sizeof *trainer->class_names, err);
    if (!trainer->class_names) return false;
    for (size_t i = 0; i < set->class_count; i++)
        trainer->class_names[i] = set->classes[i].name;
    return true;
}

static bool start_score(fsl_evaluation_settings *score, const fsl_trainer *trainer, fsl_set_role role,
                        fsl_error *err)
{
    *score = fsl_scoring_start(trainer->sources.sets[role], &trainer->config, trainer->caller.monitor);
    score->extractor.process = fsl_site_process(&trainer->site);
    if (!trainer->class_names) return true;
    return fsl_scoring_add_head(score, trainer->class_names, (size_t)trainer->classes, err);
}

/* Validation gives one figure, which is the head's wherever it has one. */
static bool choose_validation(fsl_trainer *trainer, fsl_error *err)
{
    fsl_evaluation_settings *score = &trainer->validation;
    if (!trainer->sources.sets[FSL_SET_VAL]) return true;
    if (!start_score(score, trainer, FSL_SET_VAL, err)) return false;
    if (!score->head_names)
        fsl_scoring_add_episodes(score, &trainer->config, trainer->sources.episodes[FSL_SET_VAL]);
    return true;
}

static bool choose_test(fsl_trainer *trainer, fsl_error *err)
{
    fsl_evaluation_settings *score = &trainer->test;
    const fsl_sources *sources = &trainer->sources;
    if (!sources->sets[FSL_SET_TEST]) return true;
    if (!start_score(score, trainer, FSL_SET_TEST, err)) return false;
    if (!fsl_scoring_add_training_set(score, &trainer->examples, sources->sets[FSL_SET_TRAIN], false, err))
        return false;
    fsl_scoring_add_episodes(score, &trainer->config, sources->episodes[FSL_SET_TEST]);
    score->detailed = score->support || score->head_names;
    score->assumes_independence = fsl_scoring_assumes_independence(sources, FSL_SET_TEST);
    return fsl_scoring_check(score, err);
}

/* What follows from the sets that are open. */
static bool take_sources(fsl_trainer *trainer, fsl_error *err)
{
    if (!list_classes(trainer, err)) return false;
    if (!choose_validation(trainer, err)) return false;
    if (!choose_test(trainer, err)) return false;
    return fsl_outputs_spare_sets(&trainer->caller, trainer->sources.sets, err);
}

bool fsl_trainer_open_inputs(fsl_trainer *trainer, fsl_error *err)
{
    if (!fsl_trainer_open_start(trainer, err)) return false;
    const char *resumed = fsl_trainer_resumed(trainer) ? trainer->run.checkpoint.weights->file->path : NULL;
    if (!fsl_sources_open_for_run(&trainer->sources, &trainer->config, FSL_SOURCES_TO_TRAIN, resumed, true,
                                  err))
        return false;
    if (!fsl_sources_fit_episodes(&trainer->sources, &trainer->config, err)) return false;
    return take_sources(trainer, err);
}

static bool open_start_if_there(fsl_trainer *trainer, fsl_error *err)
{
    const fsl_config *config = &trainer->config;
    const char *path = config->model.weights;
    if (!path || fsl_path_exists(path)) return fsl_trainer_open_start(trainer, err);
    fsl_warn("%s: %s does not exist, so the plan takes no defaults from it",
             fsl_config_where(config, &config->model.weights).text, path);
    return true;
}

static bool open_sources_if_sound(fsl_trainer *trainer, fsl_error *err)
{
    if (!trainer->config.data.train) return true;
    if (fsl_sources_open(&trainer->sources, &trainer->config, FSL_SOURCES_TO_TRAIN, err)) return true;
    fsl_sources_release(&trainer->sources);
    if (err->status != FSL_BAD_INPUT) return false;
    fsl_note("planning without the data, which sets the episodes, a linear head's classes and an "
             "evaluation's memory (%s)",
             err->message);
    return true;
}

static bool fit_episodes_if_possible(fsl_trainer *trainer, fsl_error *err)
{
    if (fsl_sources_fit_episodes(&trainer->sources, &trainer->config, err)) return true;
    if (err->status != FSL_BAD_INPUT) return false;
    fsl_warn("train would refuse this job: %s", err->message);
    return true;
}

bool fsl_trainer_open_inputs_at_hand(fsl_trainer *trainer, fsl_elsewhere where, const fsl_batch_shape *batch,
                                     fsl_error *err)
{
    fsl_config *config = &trainer->config;
    trainer->site.described_card = where.card;
    trainer->site.described_ranks = where.ranks;
    if (where.ranks > 1)
        fsl_config_take_cores(config, fsl_cores_available() / fsl_site_processes_on_machine(&trainer->site));
    if (batch) fsl_config_set_batch(config, *batch);

    if (!open_start_if_there(trainer, err)) return false;
    if (!open_sources_if_sound(trainer, err)) return false;
    if (!batch) {
        if (!fit_episodes_if_possible(trainer, err)) return false;
    }
    return take_sources(trainer, err);
}

fsl_model_spec fsl_trainer_spec(const fsl_trainer *trainer, fsl_precision precision)
{
    const fsl_config *config = &trainer->config;
    return (fsl_model_spec){.config = config,
                            .name = config->model.name,
                            .text = trainer->model_text,
                            .precision = precision,
                            .head = fsl_head_of(config->model.head),
                            .classes = trainer->classes,
                            .trains = true,
                            .owner_bytes = fsl_trainer_host_bytes,
                            .owner = trainer,
                            .owner_advice = "the batch, eval.episodes or threads"};
}

bool fsl_trainer_build(fsl_trainer *trainer, fsl_error *err)
{
    fsl_precision precision;
    if (!fsl_device_open(&trainer->device, &trainer->config, &trainer->site, err)) return false;
    if (!fsl_precision_choose(&precision, &trainer->config, trainer->device.backend, err)) return false;
    fsl_model_spec spec = fsl_trainer_spec(trainer, precision);
    return fsl_model_build(&trainer->model, &spec, &trainer->device, err);
}

bool fsl_trainer_forecast(fsl_trainer *trainer, fsl_elsewhere where, fsl_error *err)
{
    const fsl_config *config = &trainer->config;
    if (!fsl_trainer_open_inputs_at_hand(trainer, where, NULL, err)) return false;
    if (!fsl_trainer_build(trainer, err)) return false;
    /* A forecast is shown beside the other plans. */
    if (!fsl_planner_search_ahead(trainer->model.planner, FSL_PLAN_MIN, err)) return false;
    return fsl_model_plan(&trainer->model, fsl_config_batch(config), fsl_stated_request(config), err);
}
