#include "data/split_root.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/numbers.h"
#include "data/index/folders.h"

/* `*only_sets` becomes false at a folder of any other name, or at a second one for a set. */
static bool list_set_folders(fsl_split_root *out, bool *only_sets, const char *source, fsl_error *err)
{
    DIR *stream = opendir(source);
    bool ok = true;
    for (const char *name; ok && stream && *only_sets && (name = fsl_next_folder(stream, source));) {
        fsl_set_role role = fsl_set_role_named(name, strlen(name));
        *only_sets = role != FSL_SET_COUNT && !out->folders[role];
        if (*only_sets) ok = (out->folders[role] = fsl_path_join(source, name, err));
    }
    if (stream) closedir(stream);
    return ok;
}

bool fsl_split_root_find(fsl_split_root *out, const char *source, fsl_error *err)
{
    *out = (fsl_split_root){0};
    bool only_sets = fsl_source_kind_of(source) == FSL_SOURCE_FILES;
    if (!list_set_folders(out, &only_sets, source, err)) return false;
    char **folders = out->folders;
    if (!only_sets || !folders[FSL_SET_TRAIN] || !(folders[FSL_SET_VAL] || folders[FSL_SET_TEST]) ||
        !fsl_count_folders(folders[FSL_SET_TRAIN])) {
        fsl_split_root_release(out);
        return true;
    }
    for (fsl_set_role role = FSL_SET_VAL; role < FSL_SET_COUNT; role++) {
        if (!folders[role] || fsl_count_folders(folders[role])) continue;
        out->has_no_classes[role] = true;
        free(folders[role]);
        folders[role] = NULL;
    }
    return true;
}

void fsl_split_root_release(fsl_split_root *root)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        free(root->folders[role]);
    *root = (fsl_split_root){0};
}
