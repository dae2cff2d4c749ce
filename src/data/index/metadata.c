#include "data/index/metadata.h"

#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/numbers.h"
#include "data/index/folders.h"
#include "data/index/lists.h"

static bool find_file(char path[PATH_MAX], const char *folder)
{
    const char *slash = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; i < FSL_COUNT(fsl_metadata_names); i++)
        if (snprintf(path, PATH_MAX, "%s%s%s", folder, slash, fsl_metadata_names[i]) < PATH_MAX &&
            fsl_path_exists(path))
            return true;
    *path = '\0';
    return false;
}

bool fsl_metadata_find(fsl_metadata *out, const char *folder, const fsl_dataset_options *options,
                       fsl_error *err)
{
    *out = (fsl_metadata){0};
    if (!find_file(out->path, folder)) return true;
    if (!fsl_survey_file(&out->survey, out->path, options, err)) return false;
    /* One folder, such as `images`, is no class if the list says that it holds several. Nor are the sets'. */
    size_t folders = fsl_count_folders(folder);
    bool may_be_no_classes =
        folders == 1 || (out->survey.has_set_folders && fsl_survey_has_sets(&out->survey));
    out->gives_classes = !folders || (may_be_no_classes && out->survey.mixes_classes);
    if (options->keeps_old_reading) out->gives_classes = false;
    return true;
}
