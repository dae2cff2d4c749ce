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
#include "base/numbers.h"
#include "data/hash.h"

typedef struct {
    char **paths;
    size_t count, capacity;
} path_list;

/* Open addressing, at most half full. No folder has inode 0. */
typedef struct {
    struct folder_id {
        uint64_t device, inode;
    } * ids;
    size_t count, capacity;
} folder_set;

typedef struct {
    fsl_builder *builder;
    fsl_walk_kind kind;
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

static bool insert_id(folder_set *set, struct folder_id id)
{
    size_t at = fsl_hash_mix(fsl_hash_mix(id.device) ^ id.inode) % set->capacity;
    for (; set->ids[at].inode; at = (at + 1) % set->capacity)
        if (set->ids[at].inode == id.inode && set->ids[at].device == id.device) return false;
    set->ids[at] = id;
    set->count++;
    return true;
}

static bool remember(folder_set *set, const struct stat *info, bool *is_new, fsl_error *err)
{
    if (2 * set->count >= set->capacity) {
        folder_set grown = {.capacity = FSL_MAX(64, 2 * set->capacity)};
        if (!(grown.ids = fsl_calloc(grown.capacity, sizeof *grown.ids, err))) return false;
        for (size_t i = 0; i < set->capacity; i++)
            if (set->ids[i].inode) insert_id(&grown, set->ids[i]);
        free(set->ids);
        *set = grown;
    }
    *is_new = insert_id(set, (struct folder_id){info->st_dev, info->st_ino});
    return true;
}

/* A link to a folder above the top is a loop too, and would bring in the top's neighbours. */
static bool remember_parents(folder_set *set, const char *top, fsl_error *err)
{
    char path[PATH_MAX];
    if (!realpath(top, path) || !path[1]) return true;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        struct stat info;
        bool is_new;
        if (stat(*path ? path : "/", &info) == 0 && !remember(set, &info, &is_new, err)) return false;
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

static bool read_folder(walk *w, const char *folder, fsl_error *err)
{
    struct stat info;
    bool is_new = true;
    if (stat(folder, &info) == 0 && !remember(&w->seen, &info, &is_new, err)) return false;
    if (!is_new)
        return fsl_builder_omit(w->builder, FSL_OMITTED_STRAY, folder,
                                "it leads to a folder that was already met", err);
    const char *name = folder + w->top_length;
    if (w->kind == FSL_WALK_CLASSES && !fsl_builder_class(w->builder, name + (*name == '/'), 0, err))
        return false;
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

bool fsl_folder_walk(fsl_builder *builder, const char *top, fsl_walk_kind kind, fsl_error *err)
{
    walk w = {.builder = builder, .kind = kind, .top_length = strlen(top)};
    bool ok = (kind == FSL_WALK_TOP || remember_parents(&w.seen, top, err)) && read_folder(&w, top, err);
    while (ok && (w.folders.count || w.links.count)) {
        if (!w.folders.count) turn_to_links(&w);
        char *folder = w.folders.paths[--w.folders.count];
        ok = read_folder(&w, folder, err);
        free(folder);
    }
    release(&w.folders);
    release(&w.links);
    free(w.seen.ids);
    return ok;
}
