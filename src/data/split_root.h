/* A source that says itself which images are of which set, as many that are published do: a folder whose own
 * folders are train/, and val/ or test/ or both, or a list with a column for the split. */
#ifndef FSL_DATA_SPLIT_ROOT_H
#define FSL_DATA_SPLIT_ROOT_H

#include "data/dataset.h"

typedef struct {
    char *sources[FSL_SET_COUNT];       /* NULL for a set that it lacks, and all NULL if it is no such root */
    bool has_no_classes[FSL_SET_COUNT]; /* the folder is there, but its images have no labels */
    bool is_list;                       /* each source is the root itself, to be opened for that set's rows */
} fsl_split_root;

/* `source` may be anything. Release *out whether or not this succeeds. */
bool fsl_split_root_find(fsl_split_root *out, const char *source, const fsl_dataset_options *options,
                         fsl_error *err);
void fsl_split_root_release(fsl_split_root *root);

#endif
