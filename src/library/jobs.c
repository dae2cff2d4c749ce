/* The commands that are one call each. */
#include "base/alloc.h"
#include "base/option.h"
#include "library/visit.h"
#include "report/sweep_report.h"
#include "trainer/trainer.h"

const char *fsltrain_version(void)
{
    return FSL_VERSION;
}

void fsltrain_free(void *result)
{
    free(result);
}

typedef struct {
    const char *config;
    const char *const *settings;
    const char *gpu;
    bool resume;
} request;

typedef bool job(json_t *result, fsl_trainer *trainer, const request *asked, fsl_error *err);

static int run_job(char **json, job *work, const request *asked, fsltrain_report *report)
{
    fsl_visit visit;
    fsl_visit_begin(&visit, report);
    if (!fsl_visit_require(&visit, json, "json")) return fsl_visit_end(&visit, false);
    *json = NULL;
    fsl_error *err = &visit.err;
    fsl_trainer *trainer = NULL;
    json_t *result = json_object();
    fsl_object *object = fsl_calloc(1, sizeof *object, err);
    bool ok = object != NULL;
    if (ok) ok = fsl_visit_open(&visit, object, fsl_config_load, asked->config, asked->settings);
    if (ok && !result) ok = fsl_json_out_of_memory(err);
    if (ok) ok = fsl_trainer_open(&trainer, &object->config, &object->caller, NULL, err);
    if (ok) ok = work(result, trainer, asked, err);
    if (ok) ok = fsl_json_encode(json, result, FSL_JSON_FLAGS, err);
    json_decref(result);
    fsl_trainer_close(trainer);
    int status = fsl_visit_end(&visit, ok);
    fsl_object_close(object, NULL);
    return status;
}

static bool plan(json_t *result, fsl_trainer *trainer, const request *asked, fsl_error *err)
{
    if (!fsl_trainer_forecast(trainer, (fsl_elsewhere){.card = asked->gpu}, err)) return false;
    return fsl_trainer_put_forecast_json(trainer, result, false, err);
}

static bool sweep(json_t *result, fsl_trainer *trainer, const request *asked, fsl_error *err)
{
    fsl_sweep rows = {0};
    bool ok = fsl_trainer_sweep(&rows, trainer, &(fsl_sweep_request){.where.card = asked->gpu}, err);
    if (ok) ok = fsl_sweep_put_json(result, &rows, err);
    fsl_sweep_release(&rows);
    return ok;
}

static bool run(fsl_trainer *trainer, fsl_error *err)
{
    fsl_job_lines lines = fsl_trainer_describe(trainer);
    fsl_note("%s", lines.job);
    fsl_note("%s", lines.memory);
    if (fsl_trainer_run(trainer, err)) return true;
    fsl_run_status status = fsl_trainer_run_status(trainer);
    if (status.is_saved && !err->diverged)
        fsl_error_append(err, ". Step %d is saved; to go on, train again with %s and output=%s",
                         status.saved_step, FSL_OPTION("resume"), status.folder);
    return false;
}

static bool train(json_t *result, fsl_trainer *trainer, const request *asked, fsl_error *err)
{
    if (!fsl_trainer_prepare_run(trainer, asked->resume, err)) return false;
    if (!fsl_trainer_run_status(trainer).was_finished) {
        if (!run(trainer, err)) return false;
    }
    if (json_object_update(result, fsl_trainer_run_status(trainer).result) == 0) return true;
    return fsl_json_out_of_memory(err);
}

int fsltrain_plan(char **json, const char *config, const char *const *settings, const char *gpu,
                  fsltrain_report *report)
{
    return run_job(json, plan, &(request){config, settings, .gpu = gpu}, report);
}

int fsltrain_sweep(char **json, const char *config, const char *const *settings, const char *gpu,
                   fsltrain_report *report)
{
    return run_job(json, sweep, &(request){config, settings, .gpu = gpu}, report);
}

int fsltrain_train(char **json, const char *config, const char *const *settings, int resume,
                   fsltrain_report *report)
{
    return run_job(json, train, &(request){config, settings, .resume = resume}, report);
}
