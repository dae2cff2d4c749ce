#include "data/index/path_ends.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/accents.h"
#include "base/alloc.h"
#include "base/files.h"
#include "base/hash.h"
#include "data/index/exclude.h"
#include "data/index/folders.h"

size_t fsl_shared_end_names(const char *a, const char *b)
{
    size_t shared = 0;
    for (const char *in_a = a + strlen(a), *in_b = b + strlen(b);; in_a--, in_b--) {
        shared += (in_a == a || in_a[-1] == '/') && (in_b == b || in_b[-1] == '/');
        if (in_a == a || in_b == b || in_a[-1] != in_b[-1]) return shared;
    }
}

bool fsl_path_is_from_elsewhere(const char *path)
{
    bool on_a_drive = isalpha((unsigned char)path[0]) && path[1] == ':';
    return on_a_drive || *path == '/' || *path == '\\' || *path == '~' || strncmp(path, "..", 2) == 0 ||
           strstr(path, "://");
}

/* With forward slashes, and accents as one code. */
static void respell(char out[PATH_MAX], const char *path)
{
    char composed[PATH_MAX];
    snprintf(out, PATH_MAX, "%s", fsl_respell_accents(composed, path, FSL_ACCENTS_COMPOSED));
    for (char *at = out; (at = strchr(at, '\\'));)
        *at = '/';
}

static const char *own_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int compare_own_names(const char *a, const char *b)
{
    char composed_a[PATH_MAX], composed_b[PATH_MAX];
    return strcmp(fsl_respell_accents(composed_a, own_name(a), FSL_ACCENTS_COMPOSED),
                  fsl_respell_accents(composed_b, own_name(b), FSL_ACCENTS_COMPOSED));
}

static int by_own_name(const void *left, const void *right)
{
    const char *a = ((const fsl_item *)left)->path, *b = ((const fsl_item *)right)->path;
    int order = compare_own_names(a, b);
    return order ? order : strcmp(a, b);
}

static bool read_roots(fsl_root_files *roots, const fsl_dataset_options *options, fsl_error *err)
{
    fsl_builder builder;
    bool ok = fsl_builder_begin(&builder, "data.root", FSL_SOURCE_FILES, err);
    roots->files = builder.set;
    for (size_t i = 0; ok && i < options->root_count; i++) {
        builder.name_at = strlen(options->roots[i]);
        ok = fsl_folder_walk(&builder, options->roots[i], (fsl_walk){FSL_WALK_ALL, 0}, err);
    }
    if (!ok || !fsl_drop_excluded(&builder, 0, options, err)) return false;
    if (builder.set->count) qsort(builder.set->items, builder.set->count, sizeof(fsl_item), by_own_name);
    roots->takers = fsl_calloc(builder.set->count, sizeof *roots->takers, err);
    return roots->takers;
}

void fsl_root_files_release(fsl_root_files *roots)
{
    fsl_dataset_free(roots->files);
    free(roots->takers);
    *roots = (fsl_root_files){0};
}

static size_t first_of_name(const fsl_dataset *files, const char *path)
{
    size_t first = 0;
    for (size_t beyond = files->count; first < beyond;) {
        size_t middle = first + (beyond - first) / 2;
        if (compare_own_names(files->items[middle].path, path) < 0)
            first = middle + 1;
        else
            beyond = middle;
    }
    return first;
}

/* If cat/1.png is missing, dog/1.png is not the file that was meant. */
static bool lies_in_another_folder(const char *name, const char *path, const char *class_name)
{
    char in_class[2 * PATH_MAX];
    if (!class_name || !strchr(name, '/')) return false;
    snprintf(in_class, sizeof in_class, "%s/%s", class_name, own_name(path));
    return fsl_shared_end_names(path, in_class) > 1 && fsl_shared_end_names(name, in_class) == 1;
}

bool fsl_look_up_by_end(bool *found, fsl_lookup *lookup, fsl_root_files *roots, const char *path,
                        const char *class_name, fsl_error *err)
{
    *found = false;
    if (!roots->takers && !read_roots(roots, lookup->options, err)) return false;
    char wanted[PATH_MAX];
    respell(wanted, path);
    const fsl_dataset *files = roots->files;
    const fsl_item *best = NULL, *rival = NULL;
    size_t most = 0;
    for (size_t i = first_of_name(files, wanted); i < files->count; i++) {
        const fsl_item *file = &files->items[i];
        if (compare_own_names(file->path, wanted) != 0) break;
        char whole[PATH_MAX];
        respell(whole, file->path);
        size_t shared = fsl_shared_end_names(whole, wanted);
        if (shared < most || (shared == 1 && lies_in_another_folder(fsl_item_name(file), wanted, class_name)))
            continue;
        rival = shared == most ? best : NULL;
        best = file;
        most = shared;
    }
    if (!best) return true;
    if (rival)
        return fsl_reject(err, "%s could be %s or %s; set data.root to the folder that holds the right one",
                          path, rival->path, best->path);
    uint64_t *taker = &roots->takers[best - files->items];
    if (*taker && *taker != fsl_hash_text(wanted))
        return fsl_reject(
            err,
            "%s and another path of the list both end like %s; keep the folders that tell them apart "
            "below data.root",
            path, best->path);
    *taker = fsl_hash_text(wanted);
    snprintf(lookup->found, sizeof lookup->found, "%s", best->path);
    lookup->name_at = best->name_at;
    *found = true;
    return true;
}

bool fsl_look_up_folder_by_end(fsl_lookup *lookup, const char *path)
{
    char wanted[PATH_MAX];
    respell(wanted, path);
    for (const char *slash = strchr(wanted, '/'); slash && slash[1]; slash = strchr(slash + 1, '/'))
        if (slash[1] != '/' && fsl_look_up(lookup, slash + 1) && fsl_path_is_folder(lookup->found))
            return true;
    return false;
}
