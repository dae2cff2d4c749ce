/* The job that `train` would run, for `plan` and `sweep`, which need no data and allocate no arena. */
#ifndef FSL_CLI_FORECAST_H
#define FSL_CLI_FORECAST_H

#include "cli/job.h"

#define FSL_GPU_FLAG                                                                                         \
    {                                                                                                        \
        .name = "--gpu", .value = "NAME",                                                                    \
        .help = "predict for a card that is not here: t4, rtx3060, a100, h100, or an exported description"   \
    }

/* Takes what is at hand from the files that the config names: the defaults in model.weights, and the linear
 * head's classes from data.train. *model_text is NULL, or that weight file's model, for the caller to free.
 */
bool fsl_forecast_settle(fsl_config *config, char **model_text, fsl_error *err);

/* As fsl_job_open. `described_card` may be NULL. */
bool fsl_forecast_open(fsl_job *job, const fsl_config *config, const char *model_text,
                       const char *described_card, fsl_error *err);

#endif
