/* Where each of a job's sets comes from: a stated source, a folder or the rows of a published split, or a
 * part of the training source. */
#ifndef FSL_JOB_ORIGINS_H
#define FSL_JOB_ORIGINS_H

#include "config/config.h"
#include "data/dataset.h"

typedef struct {
    char *sources[FSL_SET_COUNT]; /* NULL where the job has no such set */
    bool carved[FSL_SET_COUNT];   /* it is only a part of that source, by data.split or data.holdout */
} fsl_set_origins;

/* Sets that are not `wanted` are not looked at. Release *out whether or not this succeeds. */
bool fsl_set_origins_find(fsl_set_origins *out, const fsl_config *config, fsl_dataset_options options,
                          const bool wanted[FSL_SET_COUNT], fsl_error *err);
void fsl_set_origins_release(fsl_set_origins *origins);

/* `source` itself or, if its folders are the sets, the one for `role`. The caller frees *out. */
bool fsl_source_for_role(char **out, const char *source, fsl_set_role role, fsl_dataset_options options,
                         fsl_error *err);

/* "data.train", "data.val" or "data.test". */
const char *fsl_set_key(fsl_set_role role);

#endif
