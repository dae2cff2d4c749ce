#include "data/split.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/deal.h"
#include "data/groups.h"
#include "data/index/builder.h"

enum { LEAST_KEPT = 2 }; /* by a holdout, of each class: a support image and a query */

/* Something to deal out: a class or an image. Lots with one draw go to one part. */
typedef struct {
    uint64_t draw;
    size_t first, count; /* items */
} lot;

static int by_draw(const void *left, const void *right)
{
    uint64_t a = ((const lot *)left)->draw;
    uint64_t b = ((const lot *)right)->draw;
    return (a > b) - (a < b);
}

static size_t sort_and_count_draws(lot *lots, size_t count)
{
    qsort(lots, count, sizeof *lots, by_draw);
    size_t draws = 0;
    for (size_t i = 0; i < count; i++)
        draws += !i || lots[i].draw != lots[i - 1].draw;
    return draws;
}

/* One for each part that has a share, then each next one to the part that is furthest below its share. */
static bool apportion(size_t counts[FSL_SET_COUNT], size_t total, const double *shares)
{
    size_t given = 0;
    for (int part = 0; part < FSL_SET_COUNT; part++)
        given += counts[part] = shares[part] > 0;
    if (given > total) return false;
    for (; given < total; given++) {
        int neediest = 0;
        for (int part = 1; part < FSL_SET_COUNT; part++)
            if (shares[part] * (double)total - (double)counts[part] >
                shares[neediest] * (double)total - (double)counts[neediest] + 1e-9)
                neediest = part;
        counts[neediest]++;
    }
    return true;
}

/* Writes each item's part to `parts`. False if there are too few lots. */
static bool deal(int *parts, lot *lots, size_t count, const double *shares)
{
    size_t draws = sort_and_count_draws(lots, count);
    size_t left[FSL_SET_COUNT];
    if (!apportion(left, draws, shares)) return false;
    int part = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || lots[i].draw != lots[i - 1].draw) {
            while (part < FSL_SET_TEST && !left[part])
                part++;
            left[part]--;
        }
        for (size_t item = lots[i].first; item < lots[i].first + lots[i].count; item++)
            parts[item] = part;
    }
    return true;
}

static bool deal_classes(int *parts, lot *lots, const fsl_dataset *set, const double *shares, fsl_error *err)
{
    uint64_t *draws = fsl_calloc(set->class_count, sizeof *draws, err);
    if (!draws) return false;
    for (size_t i = 0; i < set->class_count; i++)
        draws[i] = set->classes[i].draw;
    bool has_groups = fsl_dataset_has_groups(set);
    bool ok = !has_groups || fsl_join_classes(draws, set, err);
    for (size_t i = 0; i < set->class_count; i++)
        lots[i] = (lot){draws[i], set->classes[i].first, set->classes[i].count};
    free(draws);
    if (!ok) return false;
    return deal(parts, lots, set->class_count, shares) ||
           fsl_reject(err,
                      "%s: it has too few classes%s to give one to each part of data.split; add classes, or "
                      "split by image",
                      set->name, has_groups ? " that share no group" : "");
}

/* The start of a path says where the set lies, so only what differs within the class goes into a draw. */
static size_t shared_folder_length(const fsl_item *first, const fsl_item *last)
{
    size_t length = 0;
    for (size_t i = 0; first->path && first->path[i] && first->path[i] == last->path[i]; i++)
        if (first->path[i] == '/') length = i + 1;
    return length;
}

static void make_image_lots(lot *lots, const fsl_dataset *set, const fsl_class *c)
{
    const fsl_item *items = set->items + c->first;
    size_t skipped = shared_folder_length(items, items + c->count - 1);
    for (size_t i = 0; i < c->count; i++) {
        uint64_t of_image = items[i].path ? fsl_hash_text(items[i].path + skipped) : items[i].key;
        lots[i] = (lot){fsl_hash_mix(c->draw ^ of_image), c->first + i, 1};
    }
}

static bool has_image_in(const int *parts, size_t first, size_t count, int part)
{
    for (size_t i = first; i < first + count; i++)
        if (parts[i] == part) return true;
    return false;
}

static size_t count_groups(lot *lots, const fsl_dataset *set, const fsl_class *c)
{
    for (size_t i = 0; i < c->count; i++)
        lots[i].draw = fsl_item_group_key(&set->items[c->first + i]);
    return sort_and_count_draws(lots, c->count);
}

static bool deal_groups(int *parts, lot *lots, const fsl_dataset *set, const double *shares, fsl_error *err)
{
    if (!fsl_deal_groups(parts, set, shares, FSL_SET_COUNT, err)) return false;
    for (const fsl_class *c = set->classes; c < set->classes + set->class_count; c++) {
        size_t counts[FSL_SET_COUNT];
        if (!apportion(counts, count_groups(lots, set, c), shares))
            return fsl_reject(err,
                              "%s: class '%s' has too few groups to give one to each part of data.split; add "
                              "images of other groups, or remove the class",
                              set->name, c->name);
        for (fsl_set_role part = 0; part < FSL_SET_COUNT; part++)
            if (shares[part] > 0 && !has_image_in(parts, c->first, c->count, (int)part))
                fsl_warn("%s: class '%s' has no image in the %s part, since other classes needed its groups "
                         "elsewhere",
                         set->name, c->name, fsl_set_word(part));
    }
    return true;
}

static bool deal_images(int *parts, lot *lots, const fsl_dataset *set, const double *shares, fsl_error *err)
{
    if (fsl_dataset_has_groups(set)) return deal_groups(parts, lots, set, shares, err);
    for (const fsl_class *c = set->classes; c < set->classes + set->class_count; c++) {
        make_image_lots(lots, set, c);
        if (!deal(parts, lots, c->count, shares))
            return fsl_reject(err,
                              "%s: class '%s' has too few images to give one to each part of data.split; add "
                              "images or remove the class",
                              set->name, c->name);
    }
    return true;
}

static bool fill_part(fsl_builder *builder, const fsl_dataset *set, const int *parts, int part,
                      bool with_omissions, fsl_error *err)
{
    for (size_t i = 0; i < set->count; i++) {
        const fsl_item *item = &set->items[i];
        const fsl_class *of = &set->classes[item->label];
        if (parts[i] == part &&
            !(fsl_builder_class(builder, of->name, of->turns, err) && fsl_builder_copy(builder, item, err)))
            return false;
    }
    builder->set->by_own_list = set->by_own_list;
    for (size_t i = 0; with_omissions && i < set->omission_count; i++)
        if (!fsl_builder_omit(builder, set->omissions[i].kind, set->omissions[i].path,
                              set->omissions[i].reason, err))
            return false;
    return fsl_builder_finish(builder, false, err);
}

/* Makes the parts that have an image. */
static bool make_parts(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *set, const int *part_of,
                       fsl_error *err)
{
    bool ok = true;
    bool first = true;
    for (int part = 0; ok && part < FSL_SET_COUNT; part++) {
        if (!has_image_in(part_of, 0, set->count, part)) continue;
        fsl_builder builder = {0};
        char *name = fsl_format(err, "%s (%s part)", set->name, fsl_set_word(part));
        ok = name && fsl_builder_begin(&builder, name, set->kind, err) &&
             fill_part(&builder, set, part_of, part, first, err);
        parts[part] = builder.set;
        first = false;
        free(name);
    }
    return ok;
}

bool fsl_dataset_split(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *set,
                       const double shares[FSL_SET_COUNT], fsl_split_unit unit, fsl_error *err)
{
    memset(parts, 0, FSL_SET_COUNT * sizeof(fsl_dataset *));
    int *part_of = fsl_calloc(set->count, sizeof *part_of, err);
    lot *lots = part_of ? fsl_calloc(set->count, sizeof *lots, err) : NULL;
    bool ok = lots &&
              (unit == FSL_SPLIT_BY_CLASS ? deal_classes : deal_images)(part_of, lots, set, shares, err) &&
              make_parts(parts, set, part_of, err);
    free(lots);
    free(part_of);
    return ok;
}

static void hold_out_of_class(int *part_of, lot *lots, const fsl_dataset *set, const fsl_class *c,
                              double share)
{
    size_t held = (size_t)(share * (double)c->count + 1e-9);
    size_t kept = FSL_MAX(c->count - held, LEAST_KEPT);
    make_image_lots(lots, set, c);
    qsort(lots, c->count, sizeof *lots, by_draw);
    for (size_t i = kept; i < c->count; i++)
        part_of[lots[i].first] = FSL_SET_TEST;
}

bool fsl_dataset_hold_out(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *set, double share,
                          fsl_error *err)
{
    memset(parts, 0, FSL_SET_COUNT * sizeof(fsl_dataset *));
    int *part_of = fsl_calloc(set->count, sizeof *part_of, err);
    lot *lots = part_of ? fsl_calloc(set->count, sizeof *lots, err) : NULL;
    bool ok = lots;
    if (ok && fsl_dataset_has_groups(set))
        ok = fsl_hold_out_groups(part_of, set, share, LEAST_KEPT, err);
    else
        for (size_t i = 0; ok && i < set->class_count; i++)
            hold_out_of_class(part_of, lots, set, &set->classes[i], share);
    if (ok) ok = make_parts(parts, set, part_of, err);
    free(lots);
    free(part_of);
    return ok;
}
