#include "data/index/builder.h"

#include <string.h>

#include "base/accents.h"
#include "base/alloc.h"
#include "base/hash.h"
#include "data/turns.h"

bool fsl_builder_begin(fsl_builder *builder, const char *name, fsl_source_kind kind, fsl_error *err)
{
    *builder = (fsl_builder){.set = fsl_calloc(1, sizeof *builder->set, err)};
    if (!builder->set) return false;
    builder->set->kind = kind;
    builder->set->name = fsl_strdup(name, err);
    return builder->set->name;
}

static bool too_many(const fsl_dataset *set, fsl_error *err)
{
    return fsl_reject(err, "%s: it is over the limit of %d files for a data set; use a part of it", set->name,
                      FSL_DATASET_MAX_IMAGES);
}

uint64_t fsl_class_draw(const char *name)
{
    int turns;
    return fsl_hash_bytes(0, name, fsl_unturned_length(name, &turns));
}

bool fsl_builder_class(fsl_builder *builder, const char *name, int turns, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    char buffer[PATH_MAX];
    const char *composed = fsl_respell_accents(buffer, name, FSL_ACCENTS_COMPOSED);
    if (set->class_count && strcmp(set->classes[set->class_count - 1].name, composed) == 0) return true;
    if (set->class_count == FSL_DATASET_MAX_IMAGES) return too_many(set, err);
    if (!FSL_RESERVE(set->classes, builder->class_capacity, set->class_count + 1, err)) return false;
    char *copy = fsl_strdup(composed, err);
    if (copy)
        set->classes[set->class_count++] =
            (fsl_class){.name = copy, .turns = turns, .draw = fsl_class_draw(name)};
    return copy;
}

static bool add_item(fsl_builder *builder, fsl_item item, const char *path, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    if (set->count == FSL_DATASET_MAX_IMAGES) return too_many(set, err);
    if (!FSL_RESERVE(set->items, builder->item_capacity, set->count + 1, err)) return false;
    item.label = (int32_t)set->class_count - 1;
    if (path) {
        size_t size = item.group_at + strlen(path + item.group_at) + 1;
        item.path = fsl_duplicate(path, size, 1, err);
        if (!item.path) return false;
    }
    set->items[set->count++] = item;
    return true;
}

bool fsl_builder_image(fsl_builder *builder, const char *path, uint32_t key, fsl_error *err)
{
    return add_item(builder, (fsl_item){.key = key, .name_at = (uint16_t)builder->name_at}, path, err);
}

bool fsl_builder_copy(fsl_builder *builder, const fsl_item *item, fsl_error *err)
{
    return add_item(builder, *item, item->path, err);
}

bool fsl_builder_omit(fsl_builder *builder, fsl_omission_kind kind, const char *path, const char *reason,
                      fsl_error *err)
{
    fsl_dataset *set = builder->set;
    if (set->omission_count == FSL_DATASET_MAX_IMAGES) return too_many(set, err);
    if (!FSL_RESERVE(set->omissions, builder->omission_capacity, set->omission_count + 1, err)) return false;
    fsl_omission *omission = &set->omissions[set->omission_count++];
    *omission = (fsl_omission){.kind = kind};
    return (omission->path = fsl_strdup(path, err)) && (omission->reason = fsl_strdup(reason, err));
}

static int by_path(const void *left, const void *right)
{
    const fsl_item *a = left;
    const fsl_item *b = right;
    return a->path ? strcmp(a->path, b->path) : (a->key > b->key) - (a->key < b->key);
}

static int by_label_and_path(const void *left, const void *right)
{
    const fsl_item *a = left;
    const fsl_item *b = right;
    return a->label != b->label ? a->label - b->label : by_path(a, b);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const fsl_class *)left)->name, ((const fsl_class *)right)->name);
}

static int by_omitted_path(const void *left, const void *right)
{
    return strcmp(((const fsl_omission *)left)->path, ((const fsl_omission *)right)->path);
}

/* qsort must not be given NULL, which an empty array is. */
static void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count) qsort(items, count, size, compare);
}

void fsl_builder_sort_paths(fsl_builder *builder, size_t first)
{
    fsl_dataset *set = builder->set;
    if (first < set->count) sort(set->items + first, set->count - first, sizeof *set->items, by_path);
}

/* While the classes are sorted, `first` holds their old labels. */
static bool merge_classes(fsl_dataset *set, fsl_error *err)
{
    int32_t *labels = fsl_calloc(set->class_count, sizeof *labels, err);
    if (!labels) return false;
    for (size_t i = 0; i < set->class_count; i++) {
        set->classes[i].first = i;
        set->classes[i].count = 0;
    }
    sort(set->classes, set->class_count, sizeof *set->classes, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < set->class_count; i++) {
        fsl_class next = set->classes[i];
        if (kept && by_name(&next, &set->classes[kept - 1]) == 0)
            free(next.name);
        else
            set->classes[kept++] = next;
        labels[next.first] = (int32_t)kept - 1;
    }
    set->class_count = kept;
    for (size_t i = 0; i < set->count; i++)
        set->items[i].label = labels[set->items[i].label];
    free(labels);
    return true;
}

static bool drop_repeats(fsl_builder *builder, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < set->count; i++) {
        fsl_item next = set->items[i];
        if (kept && by_label_and_path(&next, &set->items[kept - 1]) == 0) {
            ok = ok && fsl_builder_omit(builder, FSL_OMITTED_STRAY, next.path, "it is listed twice", err);
            free(next.path);
        } else {
            set->items[kept++] = next;
            set->classes[next.label].count++;
        }
    }
    set->count = kept;
    return ok;
}

static bool drop_empty_classes(fsl_builder *builder, bool promised, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t kept = 0;
    size_t first = 0;
    bool ok = true;
    for (size_t i = 0; i < set->class_count; i++) {
        fsl_class next = set->classes[i];
        if (!next.count) {
            ok =
                ok && (!promised || fsl_builder_omit(builder, FSL_OMITTED_UNREADABLE, next.name,
                                                     "this class has no image that can be read; add some, or "
                                                     "take it off the list",
                                                     err));
            free(next.name);
            continue;
        }
        for (next.first = first; first < next.first + next.count; first++)
            set->items[first].label = (int32_t)kept;
        set->classes[kept++] = next;
    }
    set->class_count = kept;
    return ok;
}

bool fsl_builder_finish(fsl_builder *builder, bool classes_are_promised, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    if (!merge_classes(set, err)) return false;
    sort(set->items, set->count, sizeof *set->items, by_label_and_path);
    if (!drop_repeats(builder, err) || !drop_empty_classes(builder, classes_are_promised, err)) return false;
    sort(set->omissions, set->omission_count, sizeof *set->omissions, by_omitted_path);
    return true;
}
