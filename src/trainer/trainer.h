/* A trainer holds a config, its data, and a model with its optimiser. Open one, and ask one thing of it: a
 * forecast, a sweep or a run. */
#ifndef FSL_TRAINER_TRAINER_H
#define FSL_TRAINER_TRAINER_H

#include "job/model.h"
#include "job/outputs.h"
#include "report/json.h"
#include "report/sweep.h"

typedef struct fsl_trainer fsl_trainer;

/* It takes a copy of the config. `group` is NULL, or the processes that train together, and must outlast it.
 * The caller closes *out, on failure too. */
bool fsl_trainer_open(fsl_trainer **out, const fsl_config *config, const fsl_caller *caller, fsl_group *group,
                      fsl_error *err);

/* Accepts NULL. */
void fsl_trainer_close(fsl_trainer *trainer);

/* As the weights and the data have settled it. */
const fsl_config *fsl_trainer_config(const fsl_trainer *trainer);

/* Of the linear head; 0 for another. */
int fsl_trainer_classes(const fsl_trainer *trainer);

/* Where a job would run. Zeroed, that is here. */
typedef struct {
    const char *card; /* a known card's name, or an exported description */
    int ranks;
} fsl_elsewhere;

/* Plans the job that a run would be, from whichever of its files are at hand. One that does not fit is no
 * error. */
bool fsl_trainer_forecast(fsl_trainer *trainer, fsl_elsewhere where, fsl_error *err);

/* These five are for a trainer with a plan: after a forecast, or once a run is prepared. */
const fsl_model *fsl_trainer_model(const fsl_trainer *trainer);

/* Lines for people: what runs where, its memory, and how processes share it, which is empty for one. The
 * first holds names, so print it as text.h does. */
typedef struct {
    char job[512], memory[256], sharing[256];
} fsl_job_lines;
fsl_job_lines fsl_trainer_describe(const fsl_trainer *trainer);

/* Adds the fields that `plan`, `sweep` and `train` share. */
bool fsl_trainer_put_json(const fsl_trainer *trainer, json_t *object, fsl_error *err);

/* Adds all that `plan` says, and perhaps a row for each layer. */
bool fsl_trainer_put_forecast_json(const fsl_trainer *trainer, json_t *object, bool layers, fsl_error *err);

/* The settings that it takes to build the same job elsewhere. */
json_t *fsl_trainer_settings_json(const fsl_trainer *trainer);

enum { FSL_SWEEP_MAX_BATCHES = 256 };

/* An empty list stands for the config's own plan or precision, or for a range around its own batch. */
typedef struct {
    fsl_batch_shape batches[FSL_SWEEP_MAX_BATCHES]; /* all episodes, or none */
    fsl_plan_request plans[FSL_PLAN_KIND_COUNT];
    fsl_precision precisions[FSL_PRECISION_COUNT];
    size_t batch_count, plan_count, precision_count;
    const char *reference; /* a second model, or NULL */
    fsl_elsewhere where;
} fsl_sweep_request;

/* Forecasts many batches, plans and precisions, and finds the largest batches that fit. The device is closed
 * again, so that it holds no memory while rows are measured. Release *sweep whether or not this succeeds. */
bool fsl_trainer_sweep(fsl_sweep *sweep, fsl_trainer *trainer, const fsl_sweep_request *request,
                       fsl_error *err);
void fsl_sweep_release(fsl_sweep *sweep);

/* Refuses a batch that gives some BatchNorm layer one value a channel, as PyTorch does. */
bool fsl_require_variance(const fsl_graph *graph, fsl_batch_shape batch, fsl_error *err);

/* Locks the run's folder, opens the weights and the data, and plans. It refuses a job that does not fit, and
 * with `resume` one that is not the run's own. A run that is finished already gets its result and no plan. */
bool fsl_trainer_prepare_run(fsl_trainer *trainer, bool resume, fsl_error *err);

/* Trains, tests and saves a prepared run that is not finished. */
bool fsl_trainer_run(fsl_trainer *trainer, fsl_error *err);

/* It points into the trainer. */
typedef struct {
    const char *folder, *model_path;
    bool was_finished; /* when it was prepared */
    bool is_saved;     /* this process has a checkpoint on the disk, */
    int saved_step;    /* of this step */
    json_t *result;    /* as result.json has it; NULL until the end, and in all processes but the leader */
} fsl_run_status;

/* After fsl_trainer_prepare_run, whether or not that or the run succeeded. */
fsl_run_status fsl_trainer_run_status(const fsl_trainer *trainer);

/* Reads a result.json. A missing or damaged file is FSL_BAD_INPUT. The caller releases *out. */
bool fsl_run_result_read(json_t **out, const char *path, fsl_error *err);

#endif
