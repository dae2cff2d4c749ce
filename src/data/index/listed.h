/* Adds the files and folders that a list names. */
#ifndef FSL_DATA_INDEX_LISTED_H
#define FSL_DATA_INDEX_LISTED_H

#include "data/index/builder.h"

/* With their classes. `*names_folders` tells a list of class folders from one of files. */
bool fsl_listed_add(fsl_builder *builder, bool *names_folders, const char *list,
                    const fsl_dataset_options *options, fsl_error *err);

/* With no classes, and in the list's order. A file that is not found stays in, as it was written. */
bool fsl_listed_add_files(fsl_builder *builder, const char *list, const fsl_dataset_options *options,
                          fsl_error *err);

/* Gives the images that were found in a folder the groups that the folder's own list has for them. */
bool fsl_listed_add_groups(fsl_builder *builder, const char *list, const fsl_dataset_options *options,
                           fsl_error *err);

#endif
