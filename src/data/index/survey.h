/* What a list says about itself, found without looking at the files that it names. */
#ifndef FSL_DATA_INDEX_SURVEY_H
#define FSL_DATA_INDEX_SURVEY_H

#include "data/dataset.h"
#include "data/index/list_reader.h"

/* All 0 for a list that is no table, or that cannot be read. */
typedef struct {
    size_t rows[FSL_SET_COUNT + 1]; /* by their column for the split; the last are of no set */
    bool has_classes;
    bool lacks_classes; /* it can be read, and has none */
    bool has_groups;
    bool has_set_folders; /* its paths name the sets, in place of that column */
    bool mixes_classes;   /* in one folder, so that the folders cannot be the classes */
} fsl_list_survey;

bool fsl_survey_text(fsl_list_survey *out, const char *name, const char *text,
                     const fsl_dataset_options *options, fsl_error *err);

/* A pipe is left alone, since a look would take the bytes from whoever reads it next. */
bool fsl_survey_file(fsl_list_survey *out, const char *path, const fsl_dataset_options *options,
                     fsl_error *err);

/* Whether its column for the split names several sets. */
bool fsl_survey_has_sets(const fsl_list_survey *survey);

/* The set that such a column names, or FSL_SET_COUNT. With no column, a folder's metadata says it by a path
 * such as train/1.jpg. */
fsl_set_role fsl_set_of_entry(const char *list, const fsl_list_entry *entry);

#endif
