/* Finds the files and folders that a list names. */
#ifndef FSL_DATA_INDEX_LISTED_H
#define FSL_DATA_INDEX_LISTED_H

#include "data/index/builder.h"

/* An entry is looked up in the options' roots, the working directory and the list's own folder, in that
 * order. `*names_folders` tells a list of class folders from one of files. */
bool fsl_listed_add(fsl_builder *builder, bool *names_folders, const char *list,
                    const fsl_dataset_options *options, fsl_error *err);

#endif
