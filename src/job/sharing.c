#include "job/sharing.h"

#include "job/agreement.h"
#include "ranks/machine.h"

bool fsl_job_join(fsl_job *job, fsl_group *group, fsl_error *err)
{
    int cores;
    job->group = group;
    if (!fsl_group_share_machine(group, &cores, err)) return false;
    fsl_config_take_cores(&job->config, cores);
    return fsl_job_require_same_config(job, err);
}

fsl_rank fsl_job_process(const fsl_job *job)
{
    return job->group ? fsl_group_process(job->group) : (fsl_rank){0, FSL_MAX(job->inputs.ranks, 1)};
}

static int processes_on_machine(const fsl_job *job)
{
    if (job->group) return job->group->on_machine.ranks;
    int ranks = fsl_job_process(job).ranks, cores = ranks > 1 ? fsl_cores_available() : 1;
    return FSL_MIN(ranks, cores);
}

void fsl_job_forecast_sharing(fsl_job *job)
{
    if (job->inputs.ranks > 1)
        fsl_config_take_cores(&job->config, fsl_cores_available() / processes_on_machine(job));
}

bool fsl_job_require_image_each(const fsl_job *job, fsl_batch_shape batch, fsl_error *err)
{
    int ranks = fsl_job_process(job).ranks;
    return ranks <= batch.images ||
           fsl_reject(err,
                      "%d processes cannot share a batch of %d image%s; use at most %d, or a larger batch",
                      ranks, batch.images, batch.images == 1 ? "" : "s", batch.images);
}

/* Each process has a card of its own, but they share the host's memory, and each needs its headroom. */
static void divide_memory(fsl_job *job)
{
    fsl_device_memory *device = &job->memory;
    size_t sharers = job->host_memory.is_private ? 1 : (size_t)processes_on_machine(job), outside = 0;
    job->host_memory.free /= sharers;
    if (job->backend->host_memory && sharers > 1) {
        device->free = (device->free + device->headroom) / sharers;
        outside = device->headroom;
    }
    if (job->inputs.ranks > 1) outside += job->backend->costs.joining_bytes;
    device->free -= FSL_MIN(device->free, outside);
}

bool fsl_job_share_device(fsl_job *job, fsl_error *err)
{
    fsl_backend *be = job->backend;
    if (job->group && !(fsl_job_require_same_device(job, err) && be->join(be, job->group, err))) return false;
    job->host_memory = fsl_host_memory_read("");
    if (!be->memory(be, &job->memory, err)) return false;
    divide_memory(job);
    return fsl_group_least(job->group, &job->memory.free, err) &&
           fsl_group_least(job->group, &job->host_memory.free, err);
}
