#include "job/batch_norm.h"

#include "base/log.h"

bool fsl_job_require_variance(const fsl_graph *graph, fsl_batch_shape batch, fsl_error *err)
{
    for (int i = 0; batch.images == 1 && !graph->frozen_statistics && i < graph->layer_count; i++) {
        const fsl_layer *layer = &graph->layers[i];
        if (layer->op == FSL_OP_BATCH_NORM && layer->shape.height * layer->shape.width == 1)
            return fsl_reject(
                err,
                "%s: %s would see one value a channel, which has no variance; raise train.batch_size "
                "or data.image_size, or set model.freeze_bn",
                graph->name, layer->name);
    }
    return true;
}

static bool uses_batch_statistics(const fsl_graph *graph)
{
    for (int i = 0; i < graph->layer_count; i++)
        if (graph->layers[i].op == FSL_OP_BATCH_NORM) return !graph->frozen_statistics;
    return false;
}

void fsl_job_warn_of_small_batch(const fsl_job *job)
{
    /* Trained weights have good statistics to lose, so they are warned of sooner. */
    enum { LEAST_TO_FINE_TUNE = 8, LEAST_FROM_SCRATCH = 4 };
    const fsl_config *config = &job->config;
    int images = job->plan->share.whole.images,
        least = config->model.weights ? LEAST_TO_FINE_TUNE : LEAST_FROM_SCRATCH;
    bool learns = config->train.steps && job->sources.sets[FSL_SET_TRAIN]->kind != FSL_SOURCE_RANDOM;
    if (images >= least || !learns || !uses_batch_statistics(job->graph)) return;
    fsl_warn("BatchNorm takes its statistics from only %d image%s a step, which can ruin the accuracy; use a "
             "batch "
             "of %d or more, or %sset model.freeze_bn=true to keep the weights' own statistics",
             images, images == 1 ? "" : "s", LEAST_TO_FINE_TUNE,
             config->model.weights ? "" : "start from model.weights and ");
}
