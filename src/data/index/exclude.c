#include "data/index/exclude.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/accents.h"

/* As in a shell, only ** matches across slashes, and at the start it may match no folder at all. */
static bool matches_start(const char *glob, const char *path)
{
    if (!strstr(glob, "**")) return fnmatch(glob, path, FNM_LEADING_DIR | FNM_PATHNAME) == 0;
    return fnmatch(glob, path, FNM_LEADING_DIR) == 0 ||
           (strncmp(glob, "**/", 3) == 0 && fnmatch(glob + 3, path, FNM_LEADING_DIR) == 0);
}

static bool matches(const char *written, const char *path)
{
    char composed[PATH_MAX], glob[PATH_MAX];
    snprintf(glob, sizeof glob, "%s", fsl_respell_accents(composed, written, FSL_ACCENTS_COMPOSED));
    for (size_t length = strlen(glob); length > 1 && glob[length - 1] == '/'; length--)
        glob[length - 1] = '\0';
    if (strchr(glob, '/')) return matches_start(glob + (strncmp(glob, "./", 2) == 0 ? 2 : 0), path);
    for (const char *name = path; *name; name += strspn(name, "/")) {
        if (fnmatch(glob, name, FNM_LEADING_DIR | FNM_PATHNAME) == 0) return true;
        name += strcspn(name, "/");
    }
    return false;
}

/* A root's sets are read one by one, but whoever named the root counts paths from there. */
static const char *from_set_folder(const char *path, const char *name)
{
    const char *end = name;
    while (end > path && end[-1] == '/')
        end--;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    return fsl_set_role_named(start, end - start) == FSL_SET_COUNT ? NULL : start;
}

bool fsl_is_excluded(const fsl_dataset_options *options, const char *path, size_t name_at)
{
    const char *name = path + name_at + (path[name_at] == '/');
    const char *longer = from_set_folder(path, name);
    for (size_t i = 0; i < options->exclude_count; i++) {
        const char *glob = options->exclude[i];
        char composed[PATH_MAX];
        if (matches(glob, fsl_respell_accents(composed, name, FSL_ACCENTS_COMPOSED))) return true;
        if (longer && strchr(glob, '/') &&
            matches(glob, fsl_respell_accents(composed, longer, FSL_ACCENTS_COMPOSED)))
            return true;
    }
    return false;
}

bool fsl_drop_excluded(fsl_builder *builder, size_t first, const fsl_dataset_options *options, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t kept = first;
    bool ok = true;
    for (size_t i = first; i < set->count; i++) {
        fsl_item item = set->items[i];
        if (!fsl_is_excluded(options, item.path, item.name_at)) {
            set->items[kept++] = item;
            continue;
        }
        if (ok) ok = fsl_builder_omit(builder, FSL_OMITTED_STRAY, item.path, FSL_EXCLUDED_REASON, err);
        free(item.path);
    }
    set->count = kept;
    return ok;
}
