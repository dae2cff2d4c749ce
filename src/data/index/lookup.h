/* Finds the file or folder that an entry of a list means. */
#ifndef FSL_DATA_INDEX_LOOKUP_H
#define FSL_DATA_INDEX_LOOKUP_H

#include <limits.h>

#include "data/dataset.h"

typedef struct {
    const fsl_dataset_options *options;
    const char *list_folder;
    bool beside_list_first;

    /* Set by a search that succeeds. */
    char found[PATH_MAX];
    size_t name_at; /* the length of the folder that it was found in */

    size_t vain_guesses; /* entries in a row that no extension completed */
} fsl_lookup;

/* In the options' roots, the working directory and the list's own folder, in that order. Accents may be one
 * code or two, and slashes may be Windows's. */
bool fsl_look_up(fsl_lookup *lookup, const char *path);

/* The same for an image, whose extension may be left out. */
bool fsl_look_up_image(fsl_lookup *lookup, const char *path);

#endif
