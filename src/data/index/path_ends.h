/* A list that was made on another machine has that machine's paths. Their ends still say which files below
 * data.root are meant. */
#ifndef FSL_DATA_INDEX_PATH_ENDS_H
#define FSL_DATA_INDEX_PATH_ENDS_H

#include "data/index/lookup.h"

/* How many names, from the last one back, the two paths share. */
size_t fsl_shared_end_names(const char *a, const char *b);

/* Absolute, on a drive of Windows, an address, or above the folder in which it was written. */
bool fsl_path_is_from_elsewhere(const char *path);

/* Starts zeroed. The roots are read at the first search. */
typedef struct {
    fsl_dataset *files; /* in the order of their own names */
    uint64_t *takers;   /* for each, a hash of the entry that it was found for, or 0 */
} fsl_root_files;

void fsl_root_files_release(fsl_root_files *roots);

/* Finds the file whose path ends most like `path`, and sets `lookup` as its searches do. A tie is refused,
 * and so is a file that another path has led to. `class_name` may be NULL. */
bool fsl_look_up_by_end(bool *found, fsl_lookup *lookup, fsl_root_files *roots, const char *path,
                        const char *class_name, fsl_error *err);

/* A folder is found if its path below a root is an end of `path`. The longest wins. */
bool fsl_look_up_folder_by_end(fsl_lookup *lookup, const char *path);

#endif
