/* Warnings about a set that can be used, but is probably not what its owner thinks it is. */
#ifndef FSL_DATA_DOUBTS_H
#define FSL_DATA_DOUBTS_H

#include "data/dataset.h"
#include "data/transform.h"

/* Of classes that are probably none, names that are nearly the same, one file's bytes under two classes, and
 * masks among the photos. */
bool fsl_warn_of_doubtful_classes(const fsl_dataset *set, fsl_error *err);

/* Of a class that differs from one of `names` only in case or spaces. `owner` has those, as in "the
 * classifier". */
bool fsl_warn_of_similar_names(const fsl_dataset *set, const char *const *names, size_t count,
                               const char *owner, fsl_error *err);

/* If the transform would hide much of most images. */
void fsl_warn_of_cropping(const fsl_dataset *set, const fsl_transform *transform);

#endif
