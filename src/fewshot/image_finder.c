#include "fewshot/image_finder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "data/index/path_ends.h"

const char *fsl_item_path(const fsl_item *item, fsl_short_text *generated)
{
    if (item->path) return item->path;
    snprintf(generated->text, sizeof generated->text, "#%" PRIu32, item->key);
    return generated->text;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int compare_name(const fsl_item *item, const char *path)
{
    fsl_short_text generated;
    return strcmp(last_name(fsl_item_path(item, &generated)), last_name(path));
}

static int by_class_and_name(const void *left, const void *right)
{
    const fsl_item *a = *(const fsl_item *const *)left, *b = *(const fsl_item *const *)right;
    fsl_short_text generated;
    return a->label != b->label ? a->label - b->label : compare_name(a, fsl_item_path(b, &generated));
}

bool fsl_image_finder_start(fsl_image_finder *finder, const fsl_dataset *set, fsl_error *err)
{
    *finder = (fsl_image_finder){set, fsl_calloc(set->count, sizeof(const fsl_item *), err)};
    if (!finder->by_name) return false;
    for (size_t i = 0; i < set->count; i++)
        finder->by_name[i] = &set->items[i];
    qsort(finder->by_name, set->count, sizeof(const fsl_item *), by_class_and_name);
    return true;
}

void fsl_image_finder_release(fsl_image_finder *finder)
{
    free(finder->by_name);
    *finder = (fsl_image_finder){0};
}

bool fsl_image_finder_find(size_t *item, const fsl_image_finder *finder, int32_t label, const char *path,
                           fsl_error *err)
{
    const fsl_class *own = &finder->set->classes[label];
    size_t first = own->first, end = own->first + own->count;
    for (size_t beyond = end; first < beyond;) {
        size_t middle = first + (beyond - first) / 2;
        if (compare_name(finder->by_name[middle], path) < 0)
            first = middle + 1;
        else
            beyond = middle;
    }
    size_t most = 0, ties = 0;
    for (size_t at = first; at < end && compare_name(finder->by_name[at], path) == 0; at++) {
        fsl_short_text generated;
        size_t shared = fsl_shared_end_names(fsl_item_path(finder->by_name[at], &generated), path);
        if (shared < most) continue;
        ties = shared == most ? ties + 1 : 1;
        most = shared;
        *item = (size_t)(finder->by_name[at] - finder->set->items);
    }
    if (!ties)
        return fsl_reject(
            err, "class '%s' of %s has no image %s; set data.test to the set that the episodes are of",
            own->name, finder->set->name, path);
    if (ties == 1) return true;
    return fsl_reject(err, "%s could be any of %zu images of class '%s'; write more of its path", path, ties,
                      own->name);
}
