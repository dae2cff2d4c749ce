/* The processes of a distributed job must have the same job. Any difference would give a wrong result in
 * silence, or leave them waiting for each other. Each of these is true at once for a job on its own. */
#ifndef FSL_JOB_AGREEMENT_H
#define FSL_JOB_AGREEMENT_H

#include "job/types.h"

/* But for paths and for what belongs to a machine, such as `threads`. */
bool fsl_job_require_same_config(const fsl_job *job, fsl_error *err);

/* Of an open job: each set's classes, names, sizes and checksums, wherever it lies. */
bool fsl_job_require_same_data(const fsl_job *job, fsl_error *err);

/* Whether the open devices are all CPUs or all GPUs. */
bool fsl_job_require_same_device(const fsl_job *job, fsl_error *err);

/* Of a planned job: the model, the precision, and what a step exchanges in which order. */
bool fsl_job_require_same_step(const fsl_job *job, fsl_error *err);

/* Of a loaded job. A fresh start takes the leader's random weights. */
bool fsl_job_require_same_weights(const fsl_job *job, fsl_error *err);

#endif
