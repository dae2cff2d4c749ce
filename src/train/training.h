/* The training loop. A step allocates nothing. */
#ifndef FSL_TRAIN_TRAINING_H
#define FSL_TRAIN_TRAINING_H

#include "base/monitor.h"
#include "data/loader.h"
#include "train/checkpoint.h"
#include "train/lr_schedule.h"

typedef struct {
    const char *model, *checkpoint, *metrics, *events, *curves;
} fsl_training_paths;

typedef struct {
    fsl_network *net;
    const fsl_dataset *set;
    fsl_loader_settings loading; /* its first batch follows from the state */
    fsl_optimizer optimizer;     /* its rate and step follow from the schedule */
    fsl_lr_schedule schedule;
    int every; /* steps between validations and checkpoints */

    /* The last step ends by moving the weights `blend` of the way back to these, unless that is 0. */
    const fsl_weights *start;
    double blend;

    /* Scores the weights as they stand; NULL for no validation. */
    bool (*validate)(void *context, double *accuracy, fsl_error *err);
    void *context;

    const fsl_monitor *monitor;

    fsl_training_paths paths;
    fsl_run_notes notes;
} fsl_training;

typedef struct {
    fsl_training_state state; /* as the checkpoint on the disk has it */
    bool saved;               /* there is such a checkpoint, and this process writes it */
    double step_seconds;      /* the median, loading included and the first step left out; NaN of none */
    double waited_seconds;    /* for data, in those steps */
    double wait_share;        /* of those steps' time, spent waiting for data; NaN of none */
} fsl_training_result;

/* Trains from `resumed`, or from the start if that is NULL, to the schedule's last step. The network ends
 * with the last weights, which need not be the best. An unreadable image, or the monitor's request
 * to stop, is reported after the work so far is saved. *result is set on failure too. Of several
 * processes, all stop at the same step, and the leader alone writes. */
bool fsl_train(fsl_training_result *result, const fsl_training *training, const fsl_training_state *resumed,
               fsl_error *err);

#endif
