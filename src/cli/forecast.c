#include "cli/forecast.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/saved_model.h"
#include "cli/sources.h"
#include "engine/parameter_io.h"
#include "plan/plan.h"

static bool inherit_from_weights(fsl_config *config, char **model_text, fsl_error *err)
{
    fsl_weights *weights;
    bool ok = fsl_saved_weights_open(&weights, config, config->model.weights, err);
    const char *text = ok ? fsl_saved_model_text(weights, config) : NULL;
    if (text) {
        *model_text = fsl_strdup(text, err);
        ok = *model_text != NULL;
    }
    fsl_weights_close(weights);
    return ok;
}

static bool count_classes(fsl_config *config, fsl_error *err)
{
    fsl_sources sources;
    bool opened = fsl_sources_open(&sources, config, FSL_SOURCES_TO_TRAIN, err);
    if (opened) config->data.classes = (int)sources.sets[FSL_SET_TRAIN]->class_count;
    fsl_sources_release(&sources);
    if (!opened && err->status == FSL_BAD_INPUT)
        fsl_note("the data cannot be read, so the plan is for data.classes, %d", config->data.classes);
    return opened || err->status == FSL_BAD_INPUT;
}

bool fsl_forecast_settle(fsl_config *config, char **model_text, fsl_error *err)
{
    *model_text = NULL;
    bool has_weights = config->model.weights && fsl_path_exists(config->model.weights);
    return (!has_weights || inherit_from_weights(config, model_text, err)) &&
           (config->model.head != FSL_HEAD_LINEAR || !config->data.train || count_classes(config, err));
}

bool fsl_forecast_open(fsl_job *job, const fsl_config *config, const char *model_text,
                       const char *described_card, fsl_error *err)
{
    fsl_batch_shape batch;
    *job = (fsl_job){0};
    if (!fsl_job_batch(&batch, config, err)) return false;
    fsl_job_options options = {.classes = config->model.head == FSL_HEAD_LINEAR ? config->data.classes : 0,
                               .model_text = model_text,
                               .host_bytes = fsl_sources_host_bytes(config, (size_t)batch.images),
                               .described_card = described_card};
    if (!fsl_job_open(job, config, &options, err)) return false;
    job->host_bytes = fsl_size_add(job->host_bytes, fsl_parameter_io_bytes(job->graph));
    job->fits = job->fits && job->peak_bytes <= fsl_job_room(job, job->host_bytes);
    return true;
}
