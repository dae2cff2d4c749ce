#include "data/split_root.h"

#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "data/index/exclude.h"
#include "data/index/folders.h"
#include "data/index/metadata.h"

/* `*only_sets` becomes false at a folder of any other name, or at a second one for a set. */
static bool list_set_folders(fsl_split_root *out, bool *only_sets, const char *source,
                             const fsl_dataset_options *options, fsl_error *err)
{
    DIR *stream = opendir(source);
    bool ok = true;
    for (const char *name; ok && stream && *only_sets && (name = fsl_next_folder(stream, source));) {
        if (fsl_is_excluded(options, name, 0)) continue;
        fsl_set_role role = fsl_set_role_named(name, strlen(name));
        *only_sets = role != FSL_SET_COUNT && !out->sources[role];
        if (!*only_sets) break;
        out->sources[role] = fsl_path_join(source, name, err);
        ok = out->sources[role];
    }
    if (stream) closedir(stream);
    return ok;
}

static bool leave_out_if_unlabelled(fsl_split_root *root, fsl_set_role role,
                                    const fsl_dataset_options *options, fsl_error *err)
{
    const char *folder = root->sources[role];
    if (!folder || fsl_count_folders(folder)) return true;
    fsl_metadata metadata;
    if (!fsl_metadata_find(&metadata, folder, options, err)) return false;
    /* A list that cannot be read stays, so that its fault is reported. */
    if (metadata.gives_classes && !metadata.survey.lacks_classes) return true;
    root->has_no_classes[role] = true;
    free(root->sources[role]);
    root->sources[role] = NULL;
    return true;
}

static bool find_folders(fsl_split_root *out, const char *source, const fsl_dataset_options *options,
                         fsl_error *err)
{
    bool only_sets = true;
    if (!list_set_folders(out, &only_sets, source, options, err)) return false;
    char **folders = out->sources;
    fsl_metadata metadata = {0};
    bool may_be_root = only_sets && folders[FSL_SET_TRAIN];
    if (may_be_root && !fsl_metadata_find(&metadata, folders[FSL_SET_TRAIN], options, err)) return false;
    bool has_class_folders = may_be_root && (folders[FSL_SET_VAL] || folders[FSL_SET_TEST]) &&
                             fsl_count_folders(folders[FSL_SET_TRAIN]);
    if (!has_class_folders && !metadata.gives_classes) {
        fsl_split_root_release(out);
        return true;
    }
    return leave_out_if_unlabelled(out, FSL_SET_VAL, options, err) &&
           leave_out_if_unlabelled(out, FSL_SET_TEST, options, err);
}

static bool take_rows(fsl_split_root *out, const char *source, const fsl_list_survey *survey, fsl_error *err)
{
    if (!fsl_survey_has_sets(survey) || !survey->rows[FSL_SET_TRAIN]) return true;
    out->is_list = true;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++) {
        if (!survey->rows[role]) continue;
        out->sources[role] = fsl_strdup(source, err);
        if (!out->sources[role]) return false;
    }
    return true;
}

bool fsl_split_root_find(fsl_split_root *out, const char *source, const fsl_dataset_options *options,
                         fsl_error *err)
{
    *out = (fsl_split_root){0};
    if (fsl_source_kind_of(source) != FSL_SOURCE_FILES) return true;
    fsl_metadata metadata;
    if (!fsl_metadata_find(&metadata, source, options, err)) return false;
    if (fsl_path_is_folder(source) && !metadata.gives_classes) return find_folders(out, source, options, err);
    if (!options->by_split_column || options->keeps_old_reading) return true;
    if (!metadata.gives_classes && !fsl_survey_file(&metadata.survey, source, options, err)) return false;
    return take_rows(out, source, &metadata.survey, err);
}

void fsl_split_root_release(fsl_split_root *root)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        free(root->sources[role]);
    *root = (fsl_split_root){0};
}
