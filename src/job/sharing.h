/* What one process of several may take: its share of the batch, of the cores and of the memory. That holds
 * for a distributed job, and for a forecast with `inputs.ranks`. */
#ifndef FSL_JOB_SHARING_H
#define FSL_JOB_SHARING_H

#include "job/types.h"

/* Makes a created job one process's part of the group's. The group is borrowed, and must outlast it. */
bool fsl_job_join(fsl_job *job, fsl_group *group, fsl_error *err);

/* A step of fsl_job_open. A forecast is for rank 0, which has the largest share, and takes it that as many
 * processes as have a core are on this machine. */
void fsl_job_forecast_sharing(fsl_job *job);

fsl_rank fsl_job_process(const fsl_job *job);

bool fsl_job_require_image_each(const fsl_job *job, fsl_batch_shape batch, fsl_error *err);

/* A step of fsl_job_open_device: joins the other devices, then sets `memory` and `host_memory`. What is free
 * is the least share that any process has, so that all come to the same decisions. */
bool fsl_job_share_device(fsl_job *job, fsl_error *err);

#endif
