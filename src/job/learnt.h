/* What weights have learnt from, and the warnings for a score that meets those images or their groups. */
#ifndef FSL_JOB_LEARNT_H
#define FSL_JOB_LEARNT_H

#include "data/fingerprint.h"
#include "weights/weights.h"

/* The `trained_on` of weights that begin as `start` and are trained on `set`. Either may be NULL. It has a
 * bounded sample of the set, and then what `start` had. The caller frees *out. */
bool fsl_learnt_describe(char **out, const fsl_weights *start, const fsl_dataset *set, int threads,
                         fsl_error *err);

/* Each is of a set that is to be scored. */
bool fsl_warn_of_trained_images(const fsl_dataset *set, const fsl_weights *weights, int threads,
                                fsl_error *err);
bool fsl_warn_of_enrolled_images(const fsl_dataset *set, fsl_fingerprints enrolled, const char *classifier,
                                 int threads, fsl_error *err);

/* `role` is what `learnt` serves as, such as "training". */
bool fsl_warn_of_shared_groups(const fsl_dataset *set, const fsl_dataset *learnt, const char *role,
                               fsl_error *err);

#endif
