/* A folder whose own folders are the sets, as many are published: train/, and val/ or test/ or both. */
#ifndef FSL_DATA_SPLIT_ROOT_H
#define FSL_DATA_SPLIT_ROOT_H

#include "data/dataset.h"

typedef struct {
    char *folders[FSL_SET_COUNT];       /* NULL for a set that it lacks, and all NULL if it is no such root */
    bool has_no_classes[FSL_SET_COUNT]; /* the folder is there, but has none inside, as an unlabelled test set
                                         */
} fsl_split_root;

/* `source` may be anything. Release *out whether or not this succeeds. */
bool fsl_split_root_find(fsl_split_root *out, const char *source, fsl_error *err);
void fsl_split_root_release(fsl_split_root *root);

#endif
