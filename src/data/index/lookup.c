#include "data/index/lookup.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/accents.h"
#include "base/files.h"
#include "data/image/formats.h"

/* Each guess takes some hundred calls, and a list with the wrong root should still be refused soon. */
enum { MOST_VAIN_GUESSES = 1000 };

static bool exists_in(fsl_lookup *lookup, const char *folder, const char *path)
{
    size_t length = strlen(folder);
    const char *slash = length && folder[length - 1] != '/' ? "/" : "";
    lookup->name_at = length;
    return snprintf(lookup->found, PATH_MAX, "%s%s%s", folder, slash, path) < PATH_MAX &&
           fsl_path_exists(lookup->found);
}

static bool look_up_as_written(fsl_lookup *lookup, const char *path)
{
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0) return exists_in(lookup, home, path + 2);
    if (*path == '/') return exists_in(lookup, "", path);
    while (strncmp(path, "./", 2) == 0 && path[2] && path[2] != '/')
        path += 2;
    if (lookup->beside_list_first && exists_in(lookup, lookup->list_folder, path)) return true;
    for (size_t i = 0; i < lookup->options->root_count; i++)
        if (exists_in(lookup, lookup->options->roots[i], path)) return true;
    return exists_in(lookup, "", path) || exists_in(lookup, lookup->list_folder, path);
}

static bool look_up_any_spelling(fsl_lookup *lookup, const char *path)
{
    if (look_up_as_written(lookup, path)) return true;
    for (fsl_accents form = FSL_ACCENTS_COMPOSED; form <= FSL_ACCENTS_DECOMPOSED; form++) {
        char buffer[PATH_MAX];
        const char *other = fsl_respell_accents(buffer, path, form);
        if (strcmp(other, path) != 0 && look_up_as_written(lookup, other)) return true;
    }
    return false;
}

/* A backslash is Windows's separator, unless a file has one in its name. */
bool fsl_look_up(fsl_lookup *lookup, const char *path)
{
    if (look_up_any_spelling(lookup, path)) return true;
    char forward[PATH_MAX];
    if (!strchr(path, '\\') || snprintf(forward, sizeof forward, "%s", path) >= PATH_MAX) return false;
    for (char *at = forward; (at = strchr(at, '\\'));)
        *at = '/';
    return look_up_any_spelling(lookup, forward);
}

static bool guess_extension(fsl_lookup *lookup, const char *path)
{
    for (size_t i = 0; fsl_image_extension(i); i++) {
        char whole[PATH_MAX];
        if (snprintf(whole, sizeof whole, "%s.%s", path, fsl_image_extension(i)) >= PATH_MAX) return false;
        if (fsl_look_up(lookup, whole)) return true;
        for (char *letter = whole + strlen(path); *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        if (fsl_look_up(lookup, whole)) return true;
    }
    return false;
}

bool fsl_look_up_image(fsl_lookup *lookup, const char *path)
{
    if (fsl_image_named(path, strlen(path))) return fsl_look_up(lookup, path);
    if (fsl_look_up(lookup, path) && !fsl_path_is_folder(lookup->found)) return true;
    if (lookup->vain_guesses == MOST_VAIN_GUESSES) return false;
    bool found = guess_extension(lookup, path);
    lookup->vain_guesses = found ? 0 : lookup->vain_guesses + 1;
    return found;
}
