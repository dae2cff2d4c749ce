#include "job/blend.h"

#include "base/log.h"
#include "job/saved_weights.h"

static bool reopen(fsl_blend *blend, const fsl_job *job, fsl_error *err)
{
    const fsl_config *config = &job->config;
    bool ok =
        fsl_saved_weights_open_file(&blend->reopened, config->model.weights, config->model.prefix, err) &&
        fsl_weights_checksum(&blend->notes.checksum, blend->reopened, job->graph, err) &&
        (blend->notes.checksum == job->inputs.resumed->blend.checksum ||
         fsl_reject(err, "%s has changed since the run began; put it back", blend->reopened->file->path));
    blend->start = blend->reopened;
    return ok || fsl_context(err, "%s needs model.weights again for the last step",
                             fsl_config_where(config, &config->train.blend).text);
}

bool fsl_blend_open(fsl_blend *blend, const fsl_job *job, fsl_error *err)
{
    const fsl_config *config = &job->config;
    const fsl_checkpoint *resumed = job->inputs.resumed;
    int steps = config->train.steps;
    *blend = (fsl_blend){0};
    if (config->train.blend > 0 && !config->model.weights)
        fsl_warn("%s has no effect without model.weights",
                 fsl_config_where(config, &config->train.blend).text);
    if (fsl_config_blend(config) == 0) return true;
    blend->notes.step = steps;
    if (!resumed) {
        blend->start = job->weights;
        return fsl_weights_checksum(&blend->notes.checksum, job->weights, job->graph, err);
    }
    if (resumed->state.last.step < steps) return reopen(blend, job, err);
    blend->notes = resumed->blend;
    return resumed->blend.step == steps || steps == 0 ||
           fsl_reject(err,
                      "%s is %d, where the run stopped, but train.blend is part of a last step; set it to %d",
                      fsl_config_where(config, &config->train.steps).text, steps, steps + 1);
}

void fsl_blend_close(fsl_blend *blend)
{
    fsl_weights_close(blend->reopened);
    *blend = (fsl_blend){0};
}
