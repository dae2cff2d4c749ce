/* Files with the same bytes: in two sets, which flatters a score, or in two classes. */
#ifndef FSL_DATA_OVERLAP_H
#define FSL_DATA_OVERLAP_H

#include "data/dataset.h"

typedef struct {
    size_t count;               /* files of the second set with the bytes of a file of the first */
    const char *first, *second; /* one such pair; the sets own the paths */
} fsl_overlap;

/* Only files whose keys match are read. Generated sets share nothing. */
bool fsl_dataset_overlap(fsl_overlap *out, const fsl_dataset *first, const fsl_dataset *second,
                         fsl_error *err);

typedef struct {
    size_t count;                   /* of the images that are in several classes */
    const fsl_item *first, *second; /* one of them, in two of its classes */
    size_t in_same_classes;         /* how many have those two */
} fsl_conflicts;

/* The turns of a class are not other classes. */
bool fsl_dataset_conflicts(fsl_conflicts *out, const fsl_dataset *set, fsl_error *err);

#endif
