/* A job as a training run in a folder: resuming, the loop, the test and the result. */
#ifndef FSL_JOB_RUN_H
#define FSL_JOB_RUN_H

#include "job/blend.h"
#include "job/data_changes.h"
#include "report/json.h"
#include "train/run_folder.h"
#include "train/training.h"

typedef struct {
    fsl_job *job;
    fsl_run_folder folder;
    fsl_checkpoint checkpoint; /* its `weights` are NULL unless the run is resumed */
    fsl_blend blend;
    fsl_record_state record;
    char *config_text, *settings_text;
    char device[320];            /* as fsl_run_notes has it */
    fsl_cache *validation_cache; /* of decoded images, from one validation to the next */
    fsl_training_result trained;
    bool was_finished; /* when it was opened */
    json_t *result;    /* as result.json has it; NULL until the run is finished, and in all processes but the
                          leader */
} fsl_run;

/* Locks the folder, then opens and plans the job, which is borrowed. A run that is finished already gets its
 * `result` and no plan. Close *run whether or not this succeeds. */
bool fsl_run_open(fsl_run *run, fsl_job *job, bool resume, fsl_error *err);

/* Loads the job, trains, tests and saves. After a failure, `trained` tells what is safe on the disk. */
bool fsl_run_train(fsl_run *run, fsl_error *err);

void fsl_run_close(fsl_run *run);

#endif
