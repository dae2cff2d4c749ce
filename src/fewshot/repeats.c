#include "fewshot/repeats.h"

#include "base/alloc.h"
#include "data/index/builder.h"

typedef struct {
    fsl_fingerprint print;
    const char *class_name;
    const fsl_item *item; /* NULL for one that is enrolled already */
    size_t row;
} copy;

/* So the classifier's copies come first, and the set's follow class by class. */
static int by_print(const void *left, const void *right)
{
    const copy *a = left, *b = right;
    if (a->print != b->print) return a->print < b->print ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static void count(fsl_repeat *kind, const copy *later, const copy *earlier)
{
    if (!kind->count) *kind = (fsl_repeat){.example = later->item, .earlier_class = earlier->class_name};
    kind->count++;
}

/* `first` is the first copy of the same image. The turns of a class share its files, and are other images. */
static void judge(fsl_repeats *out, const copy *first, const copy *later)
{
    const copy *same = NULL, *other = NULL, *before = later - 1;
    for (const copy *old = first; !old->item && !same; old++) {
        if (strcmp(old->class_name, later->class_name) == 0)
            same = old;
        else if (fsl_class_draw(old->class_name) != fsl_class_draw(later->class_name))
            other = old;
    }
    if (same)
        count(&out->enrolled, later, same);
    else if (other)
        count(&out->elsewhere, later, other);
    else if (before->item && before->item->label == later->item->label)
        count(&out->copied, later, before);
}

bool fsl_support_repeats(fsl_repeats *out, const fsl_support *support, fsl_fingerprints added, fsl_error *err)
{
    *out = (fsl_repeats){0};
    copy *copies = fsl_calloc(support->enrolled_images + added.count, sizeof *copies, err);
    if (!copies) return false;
    size_t rows = 0;
    for (size_t old = 0; old < support->enrolled_classes; old++)
        for (size_t i = 0; i < (size_t)support->enrolled_counts[old]; i++, rows++)
            copies[rows] =
                (copy){support->enrolled_prints.items[rows], support->enrolled_names[old], NULL, rows};
    for (size_t i = 0; i < added.count; i++, rows++) {
        const fsl_item *item = &support->set->items[i];
        copies[rows] = (copy){added.items[i], support->set->classes[item->label].name, item, rows};
    }
    qsort(copies, rows, sizeof *copies, by_print);
    for (const copy *first = copies, *later = copies + 1; later < copies + rows; later++) {
        if (later->print != first->print)
            first = later;
        else if (later->print && later->item)
            judge(out, first, later);
    }
    free(copies);
    return true;
}
