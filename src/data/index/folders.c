#include "data/index/folders.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/numbers.h"

typedef struct {
    char **paths;
    size_t count, capacity;
} path_list;

/* Folders are known by their real paths, since some FUSE and WSL drives give many of them one inode number.
 * Open addressing, at most half full. */
typedef struct {
    char **paths;
    size_t count, capacity;
} folder_set;

typedef struct {
    fsl_builder *builder;
    fsl_walk_kind kind;
    int class_depth;
    size_t top_length;
    path_list folders, links; /* still to read. Links wait, so that a folder is known by its own name. */
    folder_set seen;
} walk;

bool fsl_name_is_litter(const char *name)
{
    static const char *const litter[] = {
        "__MACOSX", "Thumbs.db",    "desktop.ini", "@eaDir",
        "#recycle", "$RECYCLE.BIN", "lost+found",  "System Volume Information"};
    for (size_t i = 0; i < FSL_COUNT(litter); i++)
        if (strcasecmp(name, litter[i]) == 0) return true;
    return name[0] == '.';
}

const char *fsl_next_folder(DIR *stream, const char *folder)
{
    for (const struct dirent *entry; (entry = readdir(stream));) {
        char path[PATH_MAX];
        if (entry->d_type == DT_REG || fsl_name_is_litter(entry->d_name)) continue;
        if (snprintf(path, sizeof path, "%s/%s", folder, entry->d_name) < PATH_MAX &&
            fsl_path_is_folder(path))
            return entry->d_name;
    }
    return NULL;
}

size_t fsl_count_folders(const char *folder)
{
    DIR *stream = opendir(folder);
    if (!stream) return SIZE_MAX;
    size_t count = 0;
    while (fsl_next_folder(stream, folder))
        count++;
    closedir(stream);
    return count;
}

/* The path's place, or the empty one where it belongs. */
static char **place_of(const folder_set *set, const char *path)
{
    size_t at = fsl_hash_text(path) % set->capacity;
    while (set->paths[at] && strcmp(set->paths[at], path) != 0)
        at = (at + 1) % set->capacity;
    return &set->paths[at];
}

static bool remember(folder_set *set, const char *real_path, bool *is_new, fsl_error *err)
{
    if (2 * set->count >= set->capacity) {
        folder_set grown = {.count = set->count, .capacity = FSL_MAX(64, 2 * set->capacity)};
        if (!(grown.paths = fsl_calloc(grown.capacity, sizeof *grown.paths, err))) return false;
        for (size_t i = 0; i < set->capacity; i++)
            if (set->paths[i]) *place_of(&grown, set->paths[i]) = set->paths[i];
        free(set->paths);
        *set = grown;
    }
    char **place = place_of(set, real_path);
    *is_new = !*place;
    if (*is_new && !(*place = fsl_strdup(real_path, err))) return false;
    set->count += *is_new;
    return true;
}

static void forget(folder_set *set)
{
    for (size_t i = 0; i < set->capacity; i++)
        free(set->paths[i]);
    free(set->paths);
}

/* A link to a folder above the top is a loop too, and would bring in the top's neighbours. */
static bool remember_parents(folder_set *set, const char *top, fsl_error *err)
{
    char path[PATH_MAX];
    if (!realpath(top, path) || !path[1]) return true;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        bool is_new;
        if (!remember(set, *path ? path : "/", &is_new, err)) return false;
    }
    return true;
}

static bool push(path_list *list, const char *path, fsl_error *err)
{
    if (!FSL_RESERVE(list->paths, list->capacity, list->count + 1, err)) return false;
    char *copy = fsl_strdup(path, err);
    if (copy) list->paths[list->count++] = copy;
    return copy;
}

static void release(path_list *list)
{
    while (list->count)
        free(list->paths[--list->count]);
    free(list->paths);
}

static bool add_entry(walk *w, const char *path, const struct dirent *entry, fsl_error *err)
{
    if (fsl_name_is_litter(entry->d_name))
        return fsl_builder_omit(w->builder, FSL_OMITTED_STRAY, path, FSL_LITTER_REASON, err);
    if (entry->d_type == DT_REG || !fsl_path_is_folder(path))
        return fsl_builder_image(w->builder, path, 0, err);
    if (w->kind == FSL_WALK_TOP)
        return fsl_builder_omit(w->builder, FSL_OMITTED_STRAY, path, "it is a folder inside a listed class",
                                err);
    struct stat info;
    return push(lstat(path, &info) == 0 && S_ISLNK(info.st_mode) ? &w->links : &w->folders, path, err);
}

static bool cannot_list(walk *w, const char *folder, int cause, fsl_error *err)
{
    if (w->kind == FSL_WALK_ALL)
        return fsl_builder_image(w->builder, folder, 0, err); /* the loader reports it */
    char reason[256];
    snprintf(reason, sizeof reason, "cannot list this folder (%s); check its permissions, or move it away",
             strerror(cause));
    return fsl_builder_omit(w->builder, FSL_OMITTED_UNREADABLE, folder, reason, err);
}

static bool add_entries(walk *w, DIR *stream, const char *folder, fsl_error *err)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) return !errno || cannot_list(w, folder, errno, err);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        char *path = fsl_path_join(folder, entry->d_name, err);
        bool ok = path && add_entry(w, path, entry, err);
        free(path);
        if (!ok) return false;
    }
}

size_t fsl_folder_class_length(const char *path, int class_depth)
{
    size_t length = 0;
    for (int depth = 1; path[length]; length++)
        if (path[length] == '/' && depth++ == class_depth) break;
    return length;
}

static bool start_class(walk *w, const char *folder, fsl_error *err)
{
    const char *below = folder + w->top_length;
    below += *below == '/';
    bool is_above_classes = w->class_depth > 1 && !below[fsl_folder_class_length(below, w->class_depth - 1)];
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s",
             is_above_classes ? 0 : (int)fsl_folder_class_length(below, w->class_depth), below);
    return fsl_builder_class(w->builder, name, 0, err);
}

static bool read_folder(walk *w, const char *folder, fsl_error *err)
{
    char real_path[PATH_MAX];
    bool is_new = true;
    if (w->kind != FSL_WALK_TOP && realpath(folder, real_path) &&
        !remember(&w->seen, real_path, &is_new, err))
        return false;
    if (!is_new)
        return fsl_builder_omit(w->builder, FSL_OMITTED_STRAY, folder,
                                "it leads to a folder that was already met", err);
    if (w->kind == FSL_WALK_CLASSES && !start_class(w, folder, err)) return false;
    DIR *stream = opendir(folder);
    if (!stream) return cannot_list(w, folder, errno, err);
    bool ok = add_entries(w, stream, folder, err);
    closedir(stream);
    return ok;
}

static int last_first(const void *left, const void *right)
{
    return strcmp(*(char *const *)right, *(char *const *)left);
}

/* The links found so far become the folders to read, in an order that no file system can change. */
static void turn_to_links(walk *w)
{
    path_list emptied = w->folders;
    w->folders = w->links;
    w->links = emptied;
    qsort(w->folders.paths, w->folders.count, sizeof *w->folders.paths, last_first);
}

bool fsl_folder_walk(fsl_builder *builder, const char *top, fsl_walk how, fsl_error *err)
{
    walk w = {
        .builder = builder, .kind = how.kind, .class_depth = how.class_depth, .top_length = strlen(top)};
    bool ok = (how.kind == FSL_WALK_TOP || remember_parents(&w.seen, top, err)) && read_folder(&w, top, err);
    while (ok && (w.folders.count || w.links.count)) {
        if (!w.folders.count) turn_to_links(&w);
        char *folder = w.folders.paths[--w.folders.count];
        ok = read_folder(&w, folder, err);
        free(folder);
    }
    release(&w.folders);
    release(&w.links);
    forget(&w.seen);
    return ok;
}
