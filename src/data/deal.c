#include "data/deal.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "data/groups.h"

enum { UNDEALT = -1 };

typedef struct {
    uint64_t key;
    int32_t label;
    size_t item;
} member;

/* The images that one group has in one class. */
typedef struct {
    int32_t label;
    size_t groups_of_class;
    size_t images;
    size_t first, end; /* the members of the whole group */
} portion;

typedef struct {
    const fsl_dataset *set;
    member *members;   /* group by group */
    portion *portions; /* class by class. A class of few groups has few choices, so it goes first. */
    size_t portion_count;
    int *part_of;
    int parts;
    size_t *dealt;  /* images, [class][part] */
    size_t *totals; /* images, [part] */
} table;

static int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_group_and_class(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return a->key != b->key ? order_of(a->key, b->key) : a->label - b->label;
}

static int by_turn(const void *left, const void *right)
{
    const portion *a = left, *b = right;
    if (a->groups_of_class != b->groups_of_class) return order_of(a->groups_of_class, b->groups_of_class);
    return a->label != b->label ? a->label - b->label : order_of(a->first, b->first);
}

/* The caller frees them. */
static member *sorted_members(const fsl_dataset *set, fsl_error *err)
{
    member *members = fsl_calloc(set->count, sizeof *members, err);
    if (!members) return NULL;
    for (size_t i = 0; i < set->count; i++)
        members[i] = (member){fsl_item_group_key(&set->items[i]), set->items[i].label, i};
    qsort(members, set->count, sizeof *members, by_group_and_class);
    return members;
}

static bool find_portions(table *t, fsl_error *err)
{
    size_t *groups = fsl_calloc(t->set->class_count, sizeof *groups, err);
    if (!groups) return false;
    for (size_t first = 0, end = 0; first < t->set->count; first = end) {
        while (end < t->set->count && t->members[end].key == t->members[first].key)
            end++;
        for (size_t i = first; i < end; i++) {
            int32_t label = t->members[i].label;
            if (i == first || label != t->members[i - 1].label) {
                t->portions[t->portion_count++] = (portion){label, .first = first, .end = end};
                groups[label]++;
            }
            t->portions[t->portion_count - 1].images++;
        }
    }
    for (size_t i = 0; i < t->portion_count; i++)
        t->portions[i].groups_of_class = groups[t->portions[i].label];
    free(groups);
    qsort(t->portions, t->portion_count, sizeof *t->portions, by_turn);
    return true;
}

/* Clear *t whether or not this succeeds. */
static bool lay_table(table *t, int *part_of, const fsl_dataset *set, int parts, fsl_error *err)
{
    *t = (table){.set = set, .part_of = part_of, .parts = parts};
    for (size_t i = 0; i < set->count; i++)
        part_of[i] = UNDEALT;
    t->members = sorted_members(set, err);
    t->portions = fsl_calloc(set->count, sizeof *t->portions, err);
    t->dealt = fsl_calloc(fsl_size_mul(set->class_count, parts), sizeof *t->dealt, err);
    t->totals = fsl_calloc(parts, sizeof *t->totals, err);
    return t->members && t->portions && t->dealt && t->totals && find_portions(t, err);
}

static void clear_table(table *t)
{
    free(t->members);
    free(t->portions);
    free(t->dealt);
    free(t->totals);
}

static size_t *dealt_of(const table *t, int32_t label)
{
    return t->dealt + (size_t)label * t->parts;
}

static int part_of_group(const table *t, const portion *of)
{
    return t->part_of[t->members[of->first].item];
}

/* The group may have been given to another part before. */
static void give_group(table *t, const portion *of, int part)
{
    int before = part_of_group(t, of);
    for (const member *m = t->members + of->first; m < t->members + of->end; m++) {
        if (before != UNDEALT) {
            dealt_of(t, m->label)[before]--;
            t->totals[before]--;
        }
        t->part_of[m->item] = part;
        dealt_of(t, m->label)[part]++;
        t->totals[part]++;
    }
}

/* The part that is furthest below its share of the class, and of two such, below its share of all. */
static int neediest_part(const table *t, int32_t label, const double *shares, bool only_empty)
{
    const size_t *dealt = dealt_of(t, label);
    int best = UNDEALT;
    double most_need = 0, most_need_in_all = 0;
    for (int part = 0; part < t->parts; part++) {
        if (!(shares[part] > 0) || (only_empty && dealt[part])) continue;
        double need = shares[part] * (double)t->set->classes[label].count - (double)dealt[part];
        double need_in_all = shares[part] * (double)t->set->count - (double)t->totals[part];
        bool ties = fabs(need - most_need) < 1e-9;
        if (best != UNDEALT && !(ties ? need_in_all > most_need_in_all : need > most_need)) continue;
        best = part;
        most_need = need;
        most_need_in_all = need_in_all;
    }
    return best;
}

static void deal_class(table *t, const portion *first, const double *shares)
{
    const portion *end = first + first->groups_of_class;
    size_t left = 0;
    for (const portion *p = first; p < end; p++)
        left += part_of_group(t, p) == UNDEALT;
    for (const portion *p = first; p < end; p++) {
        if (part_of_group(t, p) != UNDEALT) continue;
        size_t empty = 0;
        for (int part = 0; part < t->parts; part++)
            empty += shares[part] > 0 && !dealt_of(t, p->label)[part];
        give_group(t, p, neediest_part(t, p->label, shares, left <= empty));
        left--;
    }
}

bool fsl_deal_groups(int *part_of, const fsl_dataset *set, const double *shares, int parts, fsl_error *err)
{
    table t;
    bool ok = lay_table(&t, part_of, set, parts, err);
    for (size_t i = 0; ok && i < t.portion_count; i += t.portions[i].groups_of_class)
        deal_class(&t, &t.portions[i], shares);
    clear_table(&t);
    return ok;
}

/* Whether each class that has images in the group keeps enough without them. */
static bool can_spare(const table *t, const portion *of, size_t least_kept)
{
    size_t leaving = 0;
    for (size_t i = of->first; i < of->end; i++) {
        int32_t label = t->members[i].label;
        leaving = i > of->first && label == t->members[i - 1].label ? leaving + 1 : 1;
        if (dealt_of(t, label)[FSL_SET_TEST] + leaving + least_kept > t->set->classes[label].count)
            return false;
    }
    return true;
}

static void hold_out_of_class(table *t, const portion *first, double share, size_t least_kept)
{
    const portion *end = first + first->groups_of_class, *smallest = NULL;
    const size_t *held = &dealt_of(t, first->label)[FSL_SET_TEST];
    size_t wanted = (size_t)(share * (double)t->set->classes[first->label].count + 1e-9);
    for (const portion *p = first; p < end; p++) {
        if (part_of_group(t, p) != UNDEALT) continue;
        bool comes_nearer = 2 * *held + p->images < 2 * wanted;
        give_group(t, p, comes_nearer && can_spare(t, p, least_kept) ? FSL_SET_TEST : FSL_SET_TRAIN);
    }
    if (*held || !wanted) return;
    for (const portion *p = first; p < end; p++)
        if ((!smallest || p->images < smallest->images) && can_spare(t, p, least_kept)) smallest = p;
    if (smallest) give_group(t, smallest, FSL_SET_TEST);
}

bool fsl_hold_out_groups(int *part_of, const fsl_dataset *set, double share, size_t least_kept,
                         fsl_error *err)
{
    table t;
    bool ok = lay_table(&t, part_of, set, FSL_SET_COUNT, err);
    for (size_t i = 0; ok && i < t.portion_count; i += t.portions[i].groups_of_class)
        hold_out_of_class(&t, &t.portions[i], share, least_kept);
    clear_table(&t);
    return ok;
}

/* Follows a class's links to the class of the lowest draw, and shortens the way. */
static size_t lowest_joined(size_t *links, size_t label)
{
    while (links[label] != label) {
        links[label] = links[links[label]];
        label = links[label];
    }
    return label;
}

static void join(size_t *links, const uint64_t *draws, size_t a, size_t b)
{
    a = lowest_joined(links, a);
    b = lowest_joined(links, b);
    if (draws[a] < draws[b])
        links[b] = a;
    else
        links[a] = b;
}

bool fsl_join_classes(uint64_t *draws, const fsl_dataset *set, fsl_error *err)
{
    member *members = sorted_members(set, err);
    size_t *links = members ? fsl_calloc(set->class_count, sizeof *links, err) : NULL;
    if (links) {
        for (size_t label = 0; label < set->class_count; label++)
            links[label] = label;
        for (size_t i = 1; i < set->count; i++)
            if (members[i].key == members[i - 1].key)
                join(links, draws, members[i].label, members[i - 1].label);
        for (size_t label = 0; label < set->class_count; label++)
            draws[label] = draws[lowest_joined(links, label)];
    }
    bool ok = links;
    free(members);
    free(links);
    return ok;
}
