/* Plans a job for many batches, plans and precisions, and finds the largest batches that fit. */
#ifndef FSL_JOB_SWEEP_H
#define FSL_JOB_SWEEP_H

#include "job/types.h"
#include "report/sweep.h"

enum { FSL_SWEEP_MAX_BATCHES = 256 };

/* An empty list stands for the config's own plan or precision, or for a range around its own batch. */
typedef struct {
    fsl_batch_shape batches[FSL_SWEEP_MAX_BATCHES]; /* all episodes, or none */
    fsl_plan_request plans[FSL_PLAN_KIND_COUNT];
    fsl_precision precisions[FSL_PRECISION_COUNT];
    size_t batch_count, plan_count, precision_count;
    int ranks;
    const char *reference;      /* a second model, or NULL */
    const char *described_card; /* or NULL */
} fsl_sweep_request;

/* Opens the job. Its device is closed again afterwards, so that it holds no memory while rows are measured.
 * Release *sweep whether or not this succeeds. */
bool fsl_job_sweep(fsl_sweep *sweep, fsl_job *job, const fsl_sweep_request *request, fsl_error *err);
void fsl_sweep_release(fsl_sweep *sweep);

#endif
