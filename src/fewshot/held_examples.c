#include "fewshot/held_examples.h"

#include <string.h>

#include "base/alloc.h"

static int by_class_then_place(const void *a, const void *b)
{
    const fsl_example *left = *(const fsl_example *const *)a, *right = *(const fsl_example *const *)b;
    int order = strcmp(left->class_name, right->class_name);
    return order ? order : (left > right) - (left < right);
}

/* There are at most as many classes as examples. */
static bool make_room(fsl_support *support, size_t count, size_t width, fsl_error *err)
{
    support->names = fsl_calloc(count, sizeof *support->names, err);
    if (!support->names) return false;
    support->counts = fsl_calloc(count, sizeof *support->counts, err);
    if (!support->counts) return false;
    support->enrolled_names = fsl_calloc(count + 1, sizeof *support->enrolled_names, err);
    if (!support->enrolled_names) return false;
    support->enrolled_counts = fsl_calloc(count, sizeof *support->enrolled_counts, err);
    if (!support->enrolled_counts) return false;
    support->enrolled_prints.items = fsl_calloc(count, sizeof(fsl_fingerprint), err);
    if (!support->enrolled_prints.items) return false;
    support->held = fsl_calloc(count, width * sizeof(float), err);
    return support->held != NULL;
}

static bool append(fsl_support *support, const fsl_example *example, size_t width, fsl_error *err)
{
    if (!support->classes || strcmp(support->names[support->classes - 1], example->class_name) != 0) {
        char *name = fsl_strdup(example->class_name, err);
        if (!name) return false;
        support->names[support->classes] = support->enrolled_names[support->classes] = name;
        support->enrolled_classes = ++support->classes;
    }
    size_t label = support->classes - 1;
    support->enrolled_counts[label] = (float)++support->counts[label];
    support->enrolled_prints.items[support->enrolled_prints.count++] = example->print;
    memcpy(support->held + support->images * width, example->features, width * sizeof(float));
    support->enrolled_images = ++support->images;
    return true;
}

bool fsl_support_hold(fsl_support *support, const char *name, const fsl_example *examples, size_t count,
                      size_t width, fsl_error *err)
{
    *support = (fsl_support){.name = name};
    const fsl_example **sorted = fsl_calloc(count, sizeof(const fsl_example *), err);
    if (!sorted) return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &examples[i];
    qsort(sorted, count, sizeof(const fsl_example *), by_class_then_place);
    bool ok = make_room(support, count, width, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = append(support, sorted[i], width, err);
    free(sorted);
    return ok;
}
