/* What a trainer holds, and the steps that the files behind trainer.h share. */
#ifndef FSL_TRAINER_STATE_H
#define FSL_TRAINER_STATE_H

#include "fewshot/evaluation.h"
#include "job/data_changes.h"
#include "train/run_folder.h"
#include "train/training.h"
#include "trainer/trainer.h"

typedef struct {
    fsl_run_folder folder;
    fsl_checkpoint checkpoint; /* its `weights` are NULL unless the run is resumed */
    fsl_blend_notes blend;
    fsl_record_state record;
    char *config_text, *settings_text, *trained_on;
    char arithmetic[320];        /* the `device` of fsl_run_notes */
    fsl_cache *validation_cache; /* of decoded images, from one validation to the next */
    fsl_training_result trained;
    bool was_finished;
    json_t *result;
} fsl_run;

struct fsl_trainer {
    fsl_config config;
    fsl_caller caller;
    fsl_site site;

    fsl_weights *weights;   /* model.weights; NULL for a fresh start, and where a resumed run needs none */
    const char *model_text; /* or NULL: the model that the weights or the checkpoint carry */

    fsl_sources sources;
    int classes;                              /* of the linear head; 0 for none */
    const char **class_names;                 /* NULL without a training set */
    fsl_support examples;                     /* the training set, if the test set is scored against it */
    fsl_evaluation_settings validation, test; /* zeroed without such a set */

    fsl_device device;
    fsl_model model;
    fsl_run run;
};

/* The checkpoint that stands in for model.weights, or NULL. */
static inline const fsl_checkpoint *fsl_trainer_resumed(const fsl_trainer *trainer)
{
    return trainer->run.checkpoint.weights ? &trainer->run.checkpoint : NULL;
}

/* trainer.c */

/* Opens the weights and the data, which settle the config. */
bool fsl_trainer_open_inputs(fsl_trainer *trainer, fsl_error *err);

/* The same with whichever are at hand. A fault that would stop a run gets a note or a warning. With a
 * `batch`, that takes the place of the config's, and the data need not serve it. */
bool fsl_trainer_open_inputs_at_hand(fsl_trainer *trainer, fsl_elsewhere where, const fsl_batch_shape *batch,
                                     fsl_error *err);

/* Opens the device, and builds the config's model on it. */
bool fsl_trainer_build(fsl_trainer *trainer, fsl_error *err);

fsl_model_spec fsl_trainer_spec(const fsl_trainer *trainer, fsl_precision precision);

/* start.c: the weights that training starts from */

bool fsl_trainer_open_start(fsl_trainer *trainer, fsl_error *err);

/* Fills the network from the checkpoint, or from the seed and model.weights. */
bool fsl_trainer_load_start(fsl_trainer *trainer, fsl_error *err);

/* Fills it from a file that this run has saved. */
bool fsl_trainer_load_saved(fsl_trainer *trainer, const char *path, fsl_error *err);

/* Whether the weights name the training set's classes, in any order. */
bool fsl_trainer_has_classes_of(const fsl_trainer *trainer, const fsl_weights *saved);

/* For train.blend. It refuses a resumed run unless that will end as an unbroken one would. */
bool fsl_trainer_prepare_blend(fsl_trainer *trainer, fsl_error *err);

/* memory.c: the plan, and what lies outside the arena */

/* The config's plan, or if it states none, a resumed run's own, or a smaller one if memory is short. */
bool fsl_trainer_plan_to_fit(fsl_trainer *trainer, fsl_error *err);

/* As fsl_model_spec's `owner_bytes`, and the part of that which is for scoring and not for loading. */
size_t fsl_trainer_host_bytes(const void *trainer, const fsl_graph *graph, fsl_batch_shape batch);
size_t fsl_trainer_scoring_bytes(const fsl_trainer *trainer, const fsl_graph *graph, fsl_batch_shape batch);

/* Caches of decoded images only save time, so they get what the plan leaves over, and never decide whether a
 * job fits. `model` is the trainer's own, or one that a sweep tries. */
typedef struct {
    size_t training, validation;
    size_t wanted; /* by the training set, to be held whole */
} fsl_cache_sizes;
fsl_cache_sizes fsl_trainer_cache_sizes(const fsl_trainer *trainer, const fsl_model *model);
size_t fsl_trainer_host_bytes_with_caches(const fsl_trainer *trainer, const fsl_model *model);

/* After training: if the steps spent much of their time waiting for images, says what would help. */
void fsl_trainer_warn_of_waiting(const fsl_trainer *trainer, double wait_share, double waited_seconds);

/* description.c */

bool fsl_trainer_put_model_json(const fsl_trainer *trainer, const fsl_model *model, json_t *object,
                                fsl_error *err);

/* A trained run's result, with `test` unless that is NULL. The caller releases *out, on failure too. */
bool fsl_trainer_describe_result(json_t **out, const fsl_trainer *trainer, json_t *test, fsl_error *err);

/* agreement.c: the processes of a distributed job must have the same job. Any difference would give a wrong
 * result in silence, or leave them waiting for each other. Each is true at once for a process on its own. */

/* But for paths and for what belongs to a machine, such as `threads`. */
bool fsl_trainer_require_same_config(const fsl_trainer *trainer, fsl_error *err);

/* Each set's classes, names, sizes and checksums, wherever it lies. */
bool fsl_trainer_require_same_data(const fsl_trainer *trainer, fsl_error *err);

/* The model, the precision, and what a step exchanges in which order. */
bool fsl_trainer_require_same_step(const fsl_trainer *trainer, fsl_error *err);

/* Once they are loaded. A fresh start takes the leader's random weights. */
bool fsl_trainer_require_same_weights(const fsl_trainer *trainer, fsl_error *err);

#endif
