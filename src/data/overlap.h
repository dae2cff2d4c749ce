/* Images that two sets share, which would flatter a score. */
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

#endif
