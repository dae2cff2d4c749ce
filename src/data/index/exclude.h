/* data.exclude: files and folders that are left out of a source. */
#ifndef FSL_DATA_INDEX_EXCLUDE_H
#define FSL_DATA_INDEX_EXCLUDE_H

#include "data/index/builder.h"

#define FSL_EXCLUDED_REASON "data.exclude leaves it out"

/* Whether a glob matches the file or a folder above it. The part of `path` below the source starts at
 * `name_at`. */
bool fsl_is_excluded(const fsl_dataset_options *options, const char *path, size_t name_at);

/* From `first` on, makes omissions of the images that are excluded. */
bool fsl_drop_excluded(fsl_builder *builder, size_t first, const fsl_dataset_options *options,
                       fsl_error *err);

#endif
