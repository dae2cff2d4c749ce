/* The weights that a run with train.blend goes back towards in its last step. */
#ifndef FSL_JOB_BLEND_H
#define FSL_JOB_BLEND_H

#include "job/types.h"

typedef struct {
    const fsl_weights *start; /* NULL if no blend is to come */
    fsl_blend_notes notes;
    fsl_weights *reopened;
} fsl_blend;

/* For a planned job. A resumed one is refused unless it will end as an unbroken run would. Close *blend
 * whether or not this succeeds. */
bool fsl_blend_open(fsl_blend *blend, const fsl_job *job, fsl_error *err);
void fsl_blend_close(fsl_blend *blend);

#endif
