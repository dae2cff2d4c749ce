#include "data/doubts.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include <utf8proc.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"
#include "data/overlap.h"

/* A hash of the name without its case, spaces and underscores. */
static uint64_t plain_name(const char *name)
{
    uint64_t hash = 0;
    while (*name) {
        utf8proc_int32_t code;
        utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)name, -1, &code);
        if (length < 1) code = (unsigned char)*name;
        name += FSL_MAX(length, 1);
        if (code == '_' || code == '\t' || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS) continue;
        hash = fsl_hash_mix(hash ^ (uint64_t)utf8proc_tolower(code));
    }
    return hash;
}

static void warn_of_false_classes(const fsl_dataset *set)
{
    static const char *const words[] = {"train",      "training",   "test",         "testing",  "val",
                                        "valid",      "validation", "no_label",     "no-label", "unlabeled",
                                        "unlabelled", "unsorted",   "unclassified", "masks"};
    uint64_t plain_words[FSL_COUNT(words)];
    for (size_t i = 0; i < FSL_COUNT(words); i++)
        plain_words[i] = plain_name(words[i]);
    for (const fsl_class *c = set->classes; c < set->classes + set->class_count; c++) {
        const char *slash = strrchr(c->name, '/');
        uint64_t name = plain_name(slash ? slash + 1 : c->name);
        /* `valid` is also a verdict, beside `invalid`. */
        if (name == plain_name("valid") && set->class_count == 2) continue;
        for (size_t i = 0; i < FSL_COUNT(words); i++)
            if (name == plain_words[i])
                fsl_warn("%s: '%s' is read as a class, of %zu image%s; if it is none, leave it out with "
                         "data.exclude, "
                         "or take its rows off the list",
                         set->name, c->name, c->count, c->count == 1 ? "" : "s");
    }
}

typedef struct {
    uint64_t plain;
    const char *name;
    bool is_other; /* of the names that the set is held against */
} spelling;

static int by_plain_name(const void *left, const void *right)
{
    const spelling *a = left, *b = right;
    if (a->plain != b->plain) return a->plain < b->plain ? -1 : 1;
    return a->is_other != b->is_other ? a->is_other - b->is_other : strcmp(a->name, b->name);
}

typedef struct {
    size_t count;
    const char *own, *other; /* the first pair */
} near_names;

/* With no `others`, among the set's own names. Otherwise a name that both have is in order. */
static bool find_near_names(near_names *out, const fsl_dataset *set, const char *const *others,
                            size_t other_count, fsl_error *err)
{
    *out = (near_names){0};
    spelling *all = fsl_calloc(set->class_count + other_count, sizeof *all, err);
    bool *is_known = all ? fsl_calloc(set->class_count, sizeof *is_known, err) : NULL;
    if (!is_known) {
        free(all);
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < other_count; i++) {
        all[count++] = (spelling){plain_name(others[i]), others[i], true};
        int32_t label = fsl_dataset_find_class(set, others[i]);
        if (label >= 0) is_known[label] = true;
    }
    for (size_t i = 0; i < set->class_count; i++)
        if (!is_known[i])
            all[count++] = (spelling){plain_name(set->classes[i].name), set->classes[i].name, false};
    qsort(all, count, sizeof *all, by_plain_name);
    for (size_t i = 1; i < count; i++) {
        if (all[i].plain != all[i - 1].plain || all[i - 1].is_other || all[i].is_other != (others != NULL))
            continue;
        if (!out->count) *out = (near_names){0, all[i - 1].name, all[i].name};
        out->count++;
    }
    free(is_known);
    free(all);
    return true;
}

bool fsl_warn_of_similar_names(const fsl_dataset *set, const char *const *names, size_t count,
                               const char *owner, fsl_error *err)
{
    near_names found;
    if (!count) return true;
    if (!find_near_names(&found, set, names, count, err)) return false;
    if (found.count)
        fsl_warn("%s: its class '%s' differs from '%s' of %s only in case or spaces%s; if they are one "
                 "class, rename it",
                 set->name, found.own, found.other, owner, found.count > 1 ? ", and it has more such" : "");
    return true;
}

static bool warn_of_own_names(const fsl_dataset *set, fsl_error *err)
{
    near_names found;
    if (!find_near_names(&found, set, NULL, 0, err)) return false;
    if (found.count)
        fsl_warn("%s: '%s' and '%s' are two classes, and differ only in case or spaces%s; if they are one, "
                 "rename it",
                 set->name, found.own, found.other, found.count > 1 ? ", as do others" : "");
    return true;
}

static bool warn_of_two_classes(const fsl_dataset *set, fsl_error *err)
{
    fsl_conflicts found;
    if (!fsl_dataset_conflicts(&found, set, err)) return false;
    if (!found.count) return true;
    const char *one = set->classes[found.first->label].name, *other = set->classes[found.second->label].name;
    fsl_warn("%s: %zu image%s in %s '%s' and '%s' (%s has the bytes of %s); keep each in its right class",
             set->name, found.count, found.count == 1 ? " is" : "s are",
             found.in_same_classes == found.count ? "both" : "two classes, such as", one, other,
             found.second->path, found.first->path);
    return true;
}

/* A file, by what its mask would share with it. */
typedef struct {
    uint64_t likeness; /* a hash of its class, its size in pixels, and its path less all that marks a mask */
    bool is_marked;
    const fsl_item *item;
} candidate;

/* The length of the name without a last word such as "mask", and what parts that from the rest. */
static size_t unmarked_length(const char *name, size_t length)
{
    static const char *const marks[] = {"mask", "masks", "seg", "segmentation", "gt", "label", "labels"};
    for (size_t i = 0; i < FSL_COUNT(marks); i++) {
        size_t mark = strlen(marks[i]);
        if (length < mark || strncasecmp(name + length - mark, marks[i], mark) != 0) continue;
        if (length == mark) return 0;
        if (strchr("_-. ", name[length - mark - 1])) return length - mark - 1;
    }
    return length;
}

static candidate candidate_of(const fsl_item *item)
{
    candidate out = {fsl_hash_mix((uint64_t)item->label << 32 | item->pixels), false, item};
    for (const char *name = fsl_item_name(item); *name; name += strspn(name, "/")) {
        size_t length = strcspn(name, "/");
        const char *dot = name[length] ? NULL : strrchr(name, '.');
        size_t stem = dot ? (size_t)(dot - name) : length, unmarked = unmarked_length(name, stem);
        bool holds_photos = name[length] && strncasecmp(name, "images/", length + 1) == 0;
        out.is_marked |= unmarked < stem;
        if (unmarked && !holds_photos) out.likeness = fsl_hash_bytes(out.likeness, name, unmarked);
        name += length;
    }
    return out;
}

/* Of a pair, the likelier mask comes second. */
static int by_likeness(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->likeness != b->likeness) return a->likeness < b->likeness ? -1 : 1;
    if (a->is_marked != b->is_marked) return a->is_marked - b->is_marked;
    return a->item->grey != b->item->grey ? a->item->grey - b->item->grey
                                          : strcmp(a->item->path, b->item->path);
}

/* 1.jpg and 1.png may be two photos of one size. They count only if the second is grey beside a photo in
 * colour, or if most of the set is such pairs. */
static bool warn_of_masks(const fsl_dataset *set, fsl_error *err)
{
    candidate *files = fsl_calloc(set->count, sizeof *files, err);
    if (!files) return false;
    for (size_t i = 0; i < set->count; i++)
        files[i] = candidate_of(&set->items[i]);
    qsort(files, set->count, sizeof *files, by_likeness);
    size_t pairs = 0, telling_pairs = 0;
    const candidate *example = NULL;
    for (size_t i = 1; i < set->count; i++) {
        const candidate *photo = &files[i - 1], *mask = &files[i];
        if (mask->likeness != photo->likeness) continue;
        bool tells = mask->is_marked || (mask->item->grey && !photo->item->grey);
        if (tells ? !telling_pairs : !example) example = photo;
        pairs++;
        telling_pairs += tells;
    }
    size_t masks = 4 * pairs > set->count ? pairs : telling_pairs;
    if (masks && example)
        fsl_warn("%s: %zu of its images seem to be masks or copies of others, as %s is of %s, and are read "
                 "as photos; "
                 "leave them out with data.exclude, which takes globs such as '*_mask.*' or '*.png'",
                 set->name, masks, example[1].item->path, example->item->path);
    free(files);
    return true;
}

bool fsl_warn_of_doubtful_classes(const fsl_dataset *set, fsl_error *err)
{
    if (set->kind != FSL_SOURCE_FILES) return true;
    warn_of_false_classes(set);
    return warn_of_own_names(set, err) && warn_of_two_classes(set, err) && warn_of_masks(set, err);
}

/* The most of an image that a box can cover whose width over its height lies between these. */
static double share_seen(const fsl_item *item, double narrowest, double widest)
{
    double aspect = (double)item->width * item->width / item->pixels;
    return aspect > widest ? widest / aspect : fmin(1, aspect / narrowest);
}

/* Whether such a box covers less than `share` of most images. */
static bool hides_much(const fsl_dataset *set, double narrowest, double widest, double share)
{
    size_t known = 0, hidden = 0;
    for (const fsl_item *item = set->items; item < set->items + set->count; item++) {
        if (!item->width) continue;
        known++;
        hidden += share_seen(item, narrowest, widest) < share;
    }
    return 2 * hidden > known;
}

void fsl_warn_of_cropping(const fsl_dataset *set, const fsl_transform *transform)
{
    double aspect = (double)transform->width / transform->height;
    if (transform->fit == FSL_FIT_CROP && hides_much(set, aspect, aspect, 0.5)) {
        fsl_warn("%s: its images are so long that the centre crop leaves out most of each; set "
                 "data.resize=pad, or a "
                 "data.image_size of their shape",
                 set->name);
        return;
    }
    /* A random crop takes the place of the resize, and its shape is between 3:4 and 4:3. Whoever pads has
     * asked to see the whole image, and is told sooner. */
    double least_share = transform->fit == FSL_FIT_PAD ? 0.7 : 0.5;
    if (transform->augment.crop && hides_much(set, 3.0 / 4, 4.0 / 3, least_share))
        fsl_warn("%s: the `crop` augmentation takes the place of data.resize%s in training, and never shows "
                 "these long "
                 "images from end to end; take `crop` out of data.augment",
                 set->name, transform->fit == FSL_FIT_PAD ? "=pad" : "");
}
