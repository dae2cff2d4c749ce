#include "data/index/listed.h"

#include <stdio.h>
#include <string.h>

#include "base/accents.h"
#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "data/groups.h"
#include "data/image/formats.h"
#include "data/index/exclude.h"
#include "data/index/folders.h"
#include "data/index/lists.h"
#include "data/index/lookup.h"
#include "data/index/packs.h"
#include "data/index/path_ends.h"
#include "data/index/probe.h"
#include "data/index/survey.h"

typedef struct {
    const char *name;
    fsl_builder *builder;
    fsl_lookup lookup;
    fsl_root_files roots;
    bool names_folders, has_boxes;
    bool takes_one_set;          /* the options' rows */
    size_t labelled, unlabelled; /* entries; a file that has no label takes its folder's name */
} listing;

static const char *why_not_found(const listing *list, const fsl_list_entry *entry)
{
    if (!fsl_text_is_utf8(entry->path)) return "it is listed and not found; save the list as UTF-8";
    if (!list->lookup.options->columns && strpbrk(entry->path, " \t,;"))
        return "it is listed and not found; check data.root or, if these are several columns, set "
               "data.columns=[file, class] to their numbers";
    return list->lookup.options->root_count
               ? "it is listed and not found; check the entry and data.root"
               : "it is listed and not found; set data.root to the folder that holds it";
}

static const char *last_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && !strchr("/\\", name[-1]))
        name--;
    return name;
}

typedef enum { FOUND_FOLDER, FOUND_FILE, NOT_FOUND, PASSED_OVER, EXCLUDED } outcome;

/* A line that looks like a class's folder may be a file without its extension, as in "pizza/1005649". */
static outcome find_as_written(listing *list, const fsl_list_entry *entry)
{
    fsl_lookup *lookup = &list->lookup;
    if (entry->is_folder && fsl_look_up(lookup, entry->path) && fsl_path_is_folder(lookup->found))
        return FOUND_FOLDER;
    if (!entry->is_folder && fsl_name_is_litter(last_name(entry->path))) return PASSED_OVER;
    if (!list->names_folders && (fsl_look_up_image(lookup, entry->path) ||
                                 (entry->other_path && fsl_look_up_image(lookup, entry->other_path))))
        return FOUND_FILE;
    return entry->may_be_header && !fsl_image_named(entry->path, strlen(entry->path)) ? PASSED_OVER
                                                                                      : NOT_FOUND;
}

static bool find_entry(outcome *out, listing *list, const fsl_list_entry *entry, fsl_error *err)
{
    fsl_lookup *lookup = &list->lookup;
    *out = find_as_written(list, entry);
    if (*out == NOT_FOUND && lookup->options->root_count && fsl_path_is_from_elsewhere(entry->path)) {
        bool found = false;
        if (entry->is_folder)
            found = fsl_look_up_folder_by_end(lookup, entry->path);
        else if (!fsl_look_up_by_end(&found, lookup, &list->roots, entry->path, entry->class_name, err))
            return fsl_context(err, "%s", list->name);
        if (found) *out = entry->is_folder ? FOUND_FOLDER : FOUND_FILE;
    }
    /* Files that are found are held to the globs later, once their names below the source are known. */
    if (*out == NOT_FOUND && fsl_is_excluded(lookup->options, entry->path, 0)) *out = EXCLUDED;
    if (*out == FOUND_FOLDER && fsl_is_excluded(lookup->options, lookup->found, lookup->name_at))
        *out = EXCLUDED;
    return true;
}

static bool pass_over(listing *list, const fsl_list_entry *entry, outcome why, fsl_error *err)
{
    const char *reason =
        fsl_name_is_litter(last_name(entry->path)) ? FSL_LITTER_REASON : "it is taken for the list's header";
    return fsl_builder_omit(list->builder, FSL_OMITTED_STRAY, entry->path,
                            why == EXCLUDED ? FSL_EXCLUDED_REASON : reason, err);
}

static bool start_class(listing *list, const char *name, int turns, fsl_error *err)
{
    char composed[PATH_MAX];
    list->labelled++;
    return fsl_builder_class(list->builder, fsl_respell_accents(composed, name, FSL_ACCENTS_COMPOSED), turns,
                             err);
}

/* For now the class has the folder's whole name. It is shortened once all are known. */
static bool start_folders_class(listing *list, const char *path, fsl_error *err)
{
    const char *name = list->lookup.found + list->lookup.name_at;
    name += *name == '/';
    const char *slash = strrchr(name, '/');
    if (!slash)
        return fsl_reject(
            err,
            "%s: %s has no label, and lies in no folder that could name its class; add its class after it",
            list->name, path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - name), name);
    list->unlabelled++;
    return fsl_builder_class(list->builder, folder, 0, err);
}

static bool add_with_class(void *context, const fsl_list_entry *entry, fsl_error *err)
{
    listing *list = context;
    fsl_builder *builder = list->builder;
    if (list->takes_one_set && fsl_set_of_entry(list->name, entry) != list->lookup.options->rows) return true;
    list->has_boxes |= entry->is_box;
    outcome found;
    if (!find_entry(&found, list, entry, err)) return false;
    builder->name_at = list->lookup.name_at;
    if (found == PASSED_OVER || found == EXCLUDED) return pass_over(list, entry, found, err);
    if (found == NOT_FOUND)
        return fsl_builder_omit(builder, FSL_OMITTED_UNREADABLE, entry->path, why_not_found(list, entry),
                                err);
    if (found == FOUND_FOLDER) {
        list->names_folders = true;
        return start_class(list, entry->class_name, entry->turns, err) &&
               fsl_folder_walk(builder, list->lookup.found, (fsl_walk){FSL_WALK_TOP, 0}, err);
    }
    bool has_label = entry->class_name && !entry->is_folder;
    if (!(has_label ? start_class(list, entry->class_name, 0, err)
                    : start_folders_class(list, entry->path, err)))
        return false;
    if (!fsl_builder_image(builder, list->lookup.found, 0, err)) return false;
    fsl_item *added = &builder->set->items[builder->set->count - 1];
    return !entry->group || fsl_item_set_group(added, entry->group, strlen(entry->group), err);
}

static bool add_without_class(void *context, const fsl_list_entry *entry, fsl_error *err)
{
    listing *list = context;
    fsl_builder *builder = list->builder;
    if (entry->turns)
        return fsl_reject(err,
                          "%s: '%s' is a class of turned images, which have no files; list the folder itself",
                          list->name, entry->class_name);
    outcome found;
    if (!find_entry(&found, list, entry, err)) return false;
    builder->name_at = found == NOT_FOUND ? 0 : list->lookup.name_at;
    if (found == PASSED_OVER || found == EXCLUDED) return pass_over(list, entry, found, err);
    if (found != FOUND_FOLDER)
        return fsl_builder_image(builder, found == FOUND_FILE ? list->lookup.found : entry->path, 0, err);
    size_t first = builder->set->count;
    if (!fsl_folder_walk(builder, list->lookup.found, (fsl_walk){FSL_WALK_TOP, 0}, err) ||
        !fsl_probe_drop_strays(builder, first, err))
        return false;
    fsl_builder_sort_paths(builder, first);
    return true;
}

/* A list with no training rows is no less a list of images, and is taken whole to train on. */
static bool choose_rows(listing *list, const char *text, fsl_error *err)
{
    const fsl_dataset_options *options = list->lookup.options;
    fsl_list_survey survey;
    if (!fsl_survey_text(&survey, list->name, text, options, err)) return false;
    size_t rows = survey.rows[options->rows], strays = survey.rows[FSL_SET_COUNT];
    if (!fsl_survey_has_sets(&survey) || (!rows && options->rows == FSL_SET_TRAIN)) return true;
    if (options->keeps_old_reading) {
        fsl_warn("%s: the run began without heeding its column for the split, and keeps the sets that it "
                 "had; a new run "
                 "would follow that column",
                 list->name);
        return true;
    }
    const char *set = fsl_set_word(options->rows);
    if (!rows)
        return fsl_reject(
            err, "%s: its column for the split names sets, and no row is of a %s set; give another source",
            list->name, set);
    list->takes_one_set = true;
    list->builder->set->by_own_list = true;
    fsl_note("%s gives each row its set, and its %zu %s rows are taken", list->name, rows, set);
    if (strays && options->rows == FSL_SET_TRAIN)
        fsl_warn("%s: %zu of its rows name no set as train, val or test does, and are left out", list->name,
                 strays);
    return true;
}

static bool read_list(listing *list, bool (*add)(void *, const fsl_list_entry *, fsl_error *),
                      bool files_only, fsl_error *err)
{
    const fsl_dataset_options *options = list->lookup.options;
    const char *slash = strrchr(list->name, '/');
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - list->name + 1) : 0, list->name);
    if (!fsl_require_unpacked(list->name, err)) return false;
    char *text;
    if (!fsl_file_read_text(&text, list->name, FSL_LIST_MAX_BYTES, err)) {
        if (err->status == FSL_BAD_INPUT)
            fsl_error_append(err, " (a source is a folder, or a CSV, JSON or text list)");
        return false;
    }
    list->lookup.list_folder = folder;
    list->lookup.beside_list_first = fsl_is_metadata(list->name);
    fsl_list_reader reader = {list->name, add, list, options->columns, files_only, options->groups};
    bool ok = files_only || !options->by_split_column || choose_rows(list, text, err);
    if (ok) ok = fsl_list_parse(&reader, text, err);
    list->lookup.list_folder = NULL;
    fsl_root_files_release(&list->roots);
    free(text);
    return ok;
}

/* How much of the first `length` bytes of `a` is whole folders that `b` starts with too. */
static size_t shared_folders(const char *a, const char *b, size_t length)
{
    size_t shared = 0;
    for (size_t i = 0; i < length && a[i] && a[i] == b[i]; i++)
        if (a[i] == '/') shared = i + 1;
    return shared;
}

/* images/ash and images/elm become ash and elm, as they would be named below the source `images`. */
static void shorten_folder_classes(fsl_dataset *set, int class_depth)
{
    size_t shared = SIZE_MAX;
    for (size_t i = 0; i < set->class_count; i++)
        shared = shared_folders(set->classes[0].name, set->classes[i].name, shared);
    for (fsl_class *c = set->classes; c < set->classes + set->class_count; c++) {
        size_t length = fsl_folder_class_length(c->name + shared, class_depth);
        memmove(c->name, c->name + shared, length);
        c->name[length] = '\0';
        c->draw = fsl_class_draw(c->name);
    }
}

/* What absolute entries share says only where the set lies. */
static void shorten_absolute_names(fsl_dataset *set)
{
    const char *first = NULL;
    size_t shared = SIZE_MAX;
    for (fsl_item *item = set->items; item < set->items + set->count; item++) {
        if (item->name_at || item->path[0] != '/') continue;
        if (!first) first = item->path;
        shared = shared_folders(first, item->path, shared);
    }
    for (fsl_item *item = set->items; item < set->items + set->count; item++)
        if (!item->name_at && item->path[0] == '/') item->name_at = (uint16_t)shared;
}

/* Where each image's boxes are of one class, as in many sets of cars or signs, the list does label whole
 * images. */
static bool refuse_scenes(fsl_builder *builder, const char *list, fsl_error *err)
{
    const fsl_dataset *set = builder->set;
    fsl_builder_sort_paths(builder, 0);
    for (size_t i = 1; i < set->count; i++) {
        const fsl_item *a = &set->items[i - 1], *b = &set->items[i];
        const char *one = set->classes[a->label].name, *other = set->classes[b->label].name;
        if (strcmp(a->path, b->path) == 0 && strcmp(one, other) != 0)
            return fsl_reject(err, "%s: %s has several boxes, listed as '%s' and '%s', so " FSL_BOXES_ADVICE,
                              list, a->path, one, other);
    }
    return true;
}

bool fsl_listed_add(fsl_builder *builder, bool *names_folders, const char *list,
                    const fsl_dataset_options *options, fsl_error *err)
{
    listing state = {list, builder, .lookup.options = options};
    if (!read_list(&state, add_with_class, false, err)) return false;
    if (state.labelled && state.unlabelled)
        return fsl_reject(err, "%s: %zu of its files have no label, and the others have; give each one", list,
                          state.unlabelled);
    if (state.unlabelled) shorten_folder_classes(builder->set, options->class_depth);
    if (builder->set->count) shorten_absolute_names(builder->set);
    *names_folders = state.names_folders;
    if (!fsl_drop_excluded(builder, 0, options, err)) return false;
    return !state.has_boxes || refuse_scenes(builder, list, err);
}

bool fsl_listed_add_files(fsl_builder *builder, const char *list, const fsl_dataset_options *options,
                          fsl_error *err)
{
    size_t first = builder->set->count;
    if (!read_list(&(listing){list, builder, .lookup.options = options}, add_without_class, true, err))
        return false;
    return fsl_drop_excluded(builder, first, options, err);
}

static int name_to_item(const void *name, const void *item)
{
    return strcmp(name, fsl_item_name(item));
}

static bool add_group(void *context, const fsl_list_entry *entry, fsl_error *err)
{
    listing *list = context;
    fsl_dataset *set = list->builder->set;
    fsl_lookup *lookup = &list->lookup;
    bool found = fsl_look_up_image(lookup, entry->path) ||
                 (entry->other_path && fsl_look_up_image(lookup, entry->other_path));
    if (!found || !entry->group) return true;
    fsl_item *item =
        bsearch(lookup->found + lookup->name_at, set->items, set->count, sizeof *item, name_to_item);
    return !item || fsl_item_set_group(item, entry->group, strlen(entry->group), err);
}

bool fsl_listed_add_groups(fsl_builder *builder, const char *list, const fsl_dataset_options *options,
                           fsl_error *err)
{
    if (!builder->set->count) return true;
    fsl_builder_sort_paths(builder, 0);
    return read_list(&(listing){list, builder, .lookup.options = options}, add_group, true, err);
}
