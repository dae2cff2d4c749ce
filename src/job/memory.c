#include "job/memory.h"

#include "base/numbers.h"
#include "job/inference.h"
#include "job/scoring.h"
#include "job/sharing.h"
#include "weights/parameter_io.h"

static size_t training_loader_bytes(const fsl_job *job, fsl_batch_shape batch)
{
    fsl_config resized = job->config;
    fsl_config_set_batch(&resized, batch);
    fsl_loader_settings loading = fsl_sources_training_loader(&resized);
    loading.process = fsl_job_process(job);
    const char *source = resized.data.train;
    return fsl_loader_host_bytes(&loading, source ? fsl_source_kind_of(source) : FSL_SOURCE_RANDOM);
}

/* A GPU takes each of its input slots from a pinned copy of the batch. */
static size_t pinned_bytes(const fsl_job *job, fsl_batch_shape batch)
{
    if (job->backend->host_memory) return 0;
    size_t own = (size_t)fsl_batch_share_of(batch, fsl_job_process(job)).images;
    size_t slot = fsl_size_add(fsl_size_mul(own, fsl_shape_elements(job->graph->layers[0].shape)),
                               (size_t)batch.images * sizeof(int32_t));
    return fsl_size_mul(slot, (size_t)job->backend->costs.input_slots);
}

size_t fsl_job_host_bytes(const fsl_job *job, fsl_batch_shape batch)
{
    size_t loader = fsl_job_trains(job) ? training_loader_bytes(job, batch) : 0;
    size_t throughout = fsl_size_add(loader, pinned_bytes(job, batch));
    /* These two take turns. */
    bool scores = fsl_job_trains(job) || job->inputs.purpose == FSL_JOB_SCORE;
    size_t inference =
        (scores ? fsl_scoring_host_bytes : fsl_inference_host_bytes)(job, (size_t)batch.images);
    size_t weight_file = fsl_parameter_io_bytes(job->graph) * (fsl_config_blend(&job->config) > 0 ? 2 : 1);
    return fsl_size_add(throughout, FSL_MAX(inference, weight_file));
}

bool fsl_job_host_has_room(const fsl_job *job, size_t host_bytes)
{
    /* A described card stands in some other machine. */
    return job->backend->host_memory || job->backend->predicted || host_bytes <= job->host_memory.free;
}

size_t fsl_job_room(const fsl_job *job, size_t host_bytes)
{
    size_t room = job->memory.free - (job->backend->host_memory ? FSL_MIN(host_bytes, job->memory.free) : 0);
    return job->config.memory.budget ? FSL_MIN(room, job->config.memory.budget) : room;
}

fsl_memory_limits fsl_job_limits(const fsl_job *job, size_t host_bytes)
{
    size_t room = fsl_job_room(job, host_bytes), budget = job->config.memory.budget;
    return (fsl_memory_limits){.room_bytes = room,
                               .is_budget = budget && room == budget,
                               .card_bytes = job->backend->host_memory ? 0 : job->memory.total};
}

bool fsl_job_has_room(const fsl_job *job, size_t peak_bytes, size_t host_bytes)
{
    return peak_bytes <= fsl_job_room(job, host_bytes) && fsl_job_host_has_room(job, host_bytes);
}
