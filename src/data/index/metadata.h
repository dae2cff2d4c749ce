/* A folder that brings its own list, as Hugging Face's do: metadata.csv or metadata.jsonl. */
#ifndef FSL_DATA_INDEX_METADATA_H
#define FSL_DATA_INDEX_METADATA_H

#include <limits.h>

#include "data/index/survey.h"

typedef struct {
    char path[PATH_MAX]; /* empty if the folder has none */
    fsl_list_survey survey;
    bool gives_classes; /* the folder has no class folders, and is to be read as this list */
} fsl_metadata;

/* `folder` may be anything. */
bool fsl_metadata_find(fsl_metadata *out, const char *folder, const fsl_dataset_options *options,
                       fsl_error *err);

#endif
