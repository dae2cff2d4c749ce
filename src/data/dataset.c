#include "data/dataset.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { NAMED_IN_A_REFUSAL = 3 };

fsl_set_role fsl_set_role_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        fsl_set_role role;
    } names[] = {{"train", FSL_SET_TRAIN},
                 {"val", FSL_SET_VAL},
                 {"valid", FSL_SET_VAL},
                 {"validation", FSL_SET_VAL},
                 {"test", FSL_SET_TEST}};
    for (size_t i = 0; i < FSL_COUNT(names); i++)
        if (strlen(names[i].name) == length && strncasecmp(name, names[i].name, length) == 0)
            return names[i].role;
    return FSL_SET_COUNT;
}

const char *fsl_set_word(fsl_set_role role)
{
    static const char *const words[FSL_SET_COUNT] = {"training", "validation", "test"};
    return words[role];
}

fsl_source_kind fsl_source_kind_of(const char *source)
{
    if (strcmp(source, "glyphs") == 0) return FSL_SOURCE_GLYPHS;
    return strcmp(source, "random") == 0 ? FSL_SOURCE_RANDOM : FSL_SOURCE_FILES;
}

bool fsl_dataset_require_readable(const fsl_dataset *set, fsl_error *err)
{
    size_t unreadable = fsl_dataset_omitted(set, FSL_OMITTED_UNREADABLE);
    if (!unreadable) return true;
    fsl_error_set(err, FSL_BAD_INPUT, "%s", set->name);
    size_t named = 0;
    const fsl_omission *first = NULL;
    for (const fsl_omission *o = set->omissions; named < FSL_MIN(unreadable, NAMED_IN_A_REFUSAL + 1); o++) {
        if (o->kind != FSL_OMITTED_UNREADABLE) continue;
        if (!named++) first = o;
        if (o == first)
            fsl_error_append(err, ": %s: %s", o->path, o->reason);
        else
            fsl_error_append(err, "%s%s", named == 2 ? ". Also unreadable: " : ", ", o->path);
    }
    if (unreadable > named) fsl_error_append(err, " and %zu more", unreadable - named);
    if (unreadable > 1 && set->count) fsl_error_append(err, "; `fsltrain data` lists each with its cause");
    if (set->count) fsl_error_append(err, "; data.damaged=skip leaves such files out");
    return false;
}

void fsl_dataset_free(fsl_dataset *set)
{
    if (!set) return;
    for (size_t i = 0; i < set->class_count; i++)
        free(set->classes[i].name);
    for (size_t i = 0; i < set->count; i++)
        free(set->items[i].path);
    for (size_t i = 0; i < set->omission_count; i++) {
        free(set->omissions[i].path);
        free(set->omissions[i].reason);
    }
    free(set->classes);
    free(set->items);
    free(set->omissions);
    free(set->episode_classes);
    free(set->name);
    free(set);
}

size_t fsl_dataset_omitted(const fsl_dataset *set, fsl_omission_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < set->omission_count; i++)
        count += set->omissions[i].kind == kind;
    return count;
}

static int name_to_class(const void *name, const void *candidate)
{
    return strcmp(name, ((const fsl_class *)candidate)->name);
}

int32_t fsl_dataset_find_class(const fsl_dataset *set, const char *name)
{
    if (!set->class_count) return -1;
    const fsl_class *found = bsearch(name, set->classes, set->class_count, sizeof *found, name_to_class);
    return found ? (int32_t)(found - set->classes) : -1;
}

const fsl_class *fsl_dataset_smallest_class(const fsl_dataset *set)
{
    const fsl_class *smallest = set->classes;
    for (size_t i = 1; i < set->class_count; i++)
        if (set->classes[i].count < smallest->count) smallest = &set->classes[i];
    return smallest;
}

bool fsl_dataset_limit_episodes(fsl_dataset *set, size_t least_images, fsl_error *err)
{
    size_t *kept = fsl_calloc(set->class_count, sizeof *kept, err);
    if (!kept) return false;
    free(set->episode_classes);
    set->episode_classes = kept;
    set->episode_class_count = 0;
    for (size_t i = 0; i < set->class_count; i++)
        if (set->classes[i].count >= least_images) kept[set->episode_class_count++] = i;
    return true;
}

size_t fsl_dataset_episode_classes(const fsl_dataset *set)
{
    return set->episode_classes ? set->episode_class_count : set->class_count;
}

const fsl_class *fsl_dataset_episode_class(const fsl_dataset *set, size_t index)
{
    return &set->classes[set->episode_classes ? set->episode_classes[index] : index];
}

const fsl_class *fsl_dataset_smallest_episode_class(const fsl_dataset *set)
{
    const fsl_class *smallest = NULL;
    for (size_t i = 0; i < fsl_dataset_episode_classes(set); i++) {
        const fsl_class *next = fsl_dataset_episode_class(set, i);
        if (!smallest || next->count < smallest->count) smallest = next;
    }
    return smallest;
}
