/* The batches and plans that `sweep` is asked for. */
#ifndef FSL_CLI_SWEEP_FLAGS_H
#define FSL_CLI_SWEEP_FLAGS_H

#include "cli/command.h"
#include "report/sweep_report.h"

typedef struct {
    fsl_batch_shape batches[FSL_SWEEP_MAX_BATCHES];
    fsl_plan_request plans[FSL_PLAN_KIND_COUNT];
    size_t batch_count, plan_count;
} fsl_sweep_flags;

bool fsl_sweep_flags_read(fsl_sweep_flags *out, const fsl_call *call, fsl_error *err);

#endif
