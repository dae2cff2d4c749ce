/* A planned job in words and in JSON. */
#ifndef FSL_JOB_DESCRIPTION_H
#define FSL_JOB_DESCRIPTION_H

#include "job/types.h"
#include "report/json.h"

/* "64 images", or "5-way 5-shot 10-query (75 images)". */
typedef struct {
    char text[96];
} fsl_batch_words;
fsl_batch_words fsl_batch_text(fsl_batch_shape batch);

/* Lines for people: what runs where, its memory, and how processes share it, which is empty for one. The
 * first holds names, so print it as text.h does. */
typedef struct {
    char job[512], memory[256], sharing[256];
} fsl_job_lines;
fsl_job_lines fsl_job_describe(const fsl_job *job);

/* Adds the fields that `plan`, `sweep` and `train` share. */
bool fsl_job_put_json(const fsl_job *job, json_t *object, fsl_error *err);

/* The settings that it takes to build the same job elsewhere. */
json_t *fsl_job_settings_json(const fsl_job *job);

#endif
