#include "fewshot/folds.h"

#include "base/alloc.h"
#include "base/log.h"
#include "data/deal.h"
#include "data/groups.h"

static bool deal(fsl_folds *folds, int parts, fsl_error *err)
{
    double *shares = fsl_calloc((size_t)parts, sizeof *shares, err);
    if (!shares) return false;
    for (int part = 0; part < parts; part++)
        shares[part] = 1.0 / parts;
    bool ok = fsl_deal_groups(folds->fold_of, folds->set, shares, parts, err);
    free(shares);
    return ok;
}

/* The parts that got any image become the folds. */
static bool number_folds(fsl_folds *folds, int parts, fsl_error *err)
{
    struct {
        size_t images;
        int fold;
    } *of_part = fsl_calloc((size_t)parts, sizeof *of_part, err);
    if (!of_part) return false;
    for (size_t item = 0; item < folds->set->count; item++)
        of_part[folds->fold_of[item]].images++;
    for (int part = 0; part < parts; part++) {
        if (!of_part[part].images) continue;
        of_part[part].fold = folds->count++;
        folds->least = FSL_MIN(folds->least, of_part[part].images);
        folds->most = FSL_MAX(folds->most, of_part[part].images);
    }
    for (size_t item = 0; item < folds->set->count; item++)
        folds->fold_of[item] = of_part[folds->fold_of[item]].fold;
    free(of_part);
    return true;
}

static bool lies_in_one_fold(const fsl_folds *folds, const fsl_class *each)
{
    for (size_t item = each->first; item < each->first + each->count; item++)
        if (folds->fold_of[item] != folds->fold_of[each->first]) return false;
    return true;
}

/* Such a class has no examples when its turn comes. To leave it out of the score would flatter that. */
static bool check_lone_classes(const fsl_folds *folds, fsl_error *err)
{
    const fsl_dataset *set = folds->set;
    const char *unit = fsl_dataset_has_groups(set) ? "group" : "image", *example = NULL;
    size_t classes = 0, images = 0;
    for (const fsl_class *each = set->classes; each < set->classes + set->class_count; each++) {
        if (!lies_in_one_fold(folds, each)) continue;
        if (!example) example = each->name;
        classes++;
        images += each->count;
    }
    if (classes == set->class_count)
        return fsl_reject(err,
                          "%s: each class lies in one fold, so none can be labelled from the others; folds "
                          "take two %ss a class or more",
                          set->name, unit);
    if (classes)
        fsl_warn("%s: %zu of its classes, such as '%s', cannot be labelled from the other folds, which lack "
                 "them, so "
                 "%zu image%s as wrong; give each class two %ss or more",
                 set->name, classes, example, images, images == 1 ? " counts" : "s count", unit);
    return true;
}

bool fsl_folds_deal(fsl_folds *out, const fsl_support *support, int count, fsl_error *err)
{
    const fsl_dataset *set = support->set;
    assert(set && set->count == support->images);
    *out = (fsl_folds){.support = support, .set = set, .least = SIZE_MAX};
    int parts = (int)FSL_MIN((size_t)count, set->count);
    out->fold_of = fsl_calloc(set->count, sizeof *out->fold_of, err);
    if (!out->fold_of) return false;
    if (!deal(out, parts, err)) return false;
    if (!number_folds(out, parts, err)) return false;
    return check_lone_classes(out, err);
}

fsl_folds fsl_folds_of_test(const fsl_support *support, const fsl_dataset *test)
{
    return (fsl_folds){
        .support = support, .set = test, .count = 1, .least = test->count, .most = test->count};
}

void fsl_folds_release(fsl_folds *folds)
{
    free(folds->fold_of);
    *folds = (fsl_folds){0};
}

bool fsl_folds_check(const fsl_folds *folds, fsl_method_id method, fsl_error *err)
{
    fsl_task_size size = {.classes = folds->support->classes, .queries = folds->least};
    if (fsl_scorer_check(method, &size, err)) return true;
    return fsl_context(err, "%s%s", folds->fold_of ? "a fold of " : "", folds->set->name);
}

static fsl_task_size largest_task(const fsl_folds *folds, size_t width)
{
    size_t examples = folds->support->images - (folds->fold_of ? folds->least : 0);
    return (fsl_task_size){
        .classes = folds->support->classes, .width = width, .support = examples, .queries = folds->most};
}

size_t fsl_folds_bytes(const fsl_folds *folds, fsl_method_id method, size_t width)
{
    fsl_task_size size = largest_task(folds, width);
    size_t rows =
        folds->support->images + (folds->fold_of ? 0 : folds->set->count) + size.support + size.queries;
    size_t lists = size.classes * (sizeof(size_t) + sizeof(int32_t)) + size.queries * sizeof(size_t);
    return fsl_size_add(fsl_size_add(fsl_support_features_bytes(rows, width), lists),
                        fsl_scorer_bytes(method, &size));
}

static bool keep_features(void *context, const fsl_embedded *image, fsl_error *err)
{
    (void)err;
    const fsl_matrix *rows = context;
    memcpy(fsl_row(*rows, image->item), image->features, rows->columns * sizeof(float));
    return true;
}

bool fsl_folds_embed(fsl_fold_features *out, const fsl_folds *folds, const fsl_extractor *extractor,
                     fsl_error *err)
{
    *out = (fsl_fold_features){0};
    if (!fsl_support_embed(&out->support, folds->support, extractor, false, err)) return false;
    if (folds->fold_of) return true;
    size_t width = out->support.rows.columns;
    out->test =
        (fsl_matrix){fsl_calloc(folds->set->count, width * sizeof(float), err), folds->set->count, width};
    if (!out->test.values) return false;
    return fsl_extract(
        extractor, &(fsl_feature_pass){.set = folds->set, .take = keep_features, .context = &out->test}, err);
}

void fsl_fold_features_release(fsl_fold_features *features)
{
    fsl_support_features_release(&features->support);
    free(features->test.values);
    *features = (fsl_fold_features){0};
}

/* One fold's task, in copies that the scorer may overwrite. Its classes are those that have examples. */
typedef struct {
    const fsl_folds *folds;
    const fsl_fold_features *features;
    fsl_answer_tally *tally;
    fsl_scorer *scorer;
    fsl_matrix examples, queries;
    int32_t *labels; /* of the examples */
    size_t *items;   /* of the queries */
    size_t classes;
    size_t *class_of;  /* by label: the class of the support set */
    int32_t *label_of; /* the other way, or FSL_UNKNOWN_CLASS */
} turn;

static void append_row(fsl_matrix *to, fsl_matrix from, size_t row)
{
    memcpy(fsl_row(*to, to->rows++), fsl_row(from, row), from.columns * sizeof(float));
}

static void gather_examples(turn *t, int fold)
{
    const fsl_support_features *all = &t->features->support;
    for (size_t own = 0; own < t->folds->support->classes; own++)
        t->label_of[own] = FSL_UNKNOWN_CLASS;
    t->examples.rows = t->classes = 0;
    for (size_t row = 0; row < all->rows.rows; row++) {
        if (t->folds->fold_of && t->folds->fold_of[row] == fold) continue;
        int32_t own = all->labels[row];
        if (t->label_of[own] == FSL_UNKNOWN_CLASS) {
            t->label_of[own] = (int32_t)t->classes;
            t->class_of[t->classes++] = (size_t)own;
        }
        t->labels[t->examples.rows] = t->label_of[own];
        append_row(&t->examples, all->rows, row);
    }
}

static void gather_queries(turn *t, int fold)
{
    const int *fold_of = t->folds->fold_of;
    t->queries.rows = 0;
    for (size_t item = 0; item < t->folds->set->count; item++) {
        if (fold_of && fold_of[item] != fold) continue;
        t->items[t->queries.rows] = item;
        append_row(&t->queries, fold_of ? t->features->support.rows : t->features->test, item);
    }
}

static bool take_answer(void *context, size_t query, const fsl_answer *answer, fsl_error *err)
{
    const turn *t = context;
    const fsl_dataset *set = t->folds->set;
    size_t item = t->items[query];
    int32_t actual = fsl_support_find(t->folds->support, set->classes[set->items[item].label].name);
    return fsl_answer_tally_add(t->tally, item, answer, actual, t->class_of, err);
}

static bool take_turns(turn *t, const fsl_scoring *scoring, fsl_error *err)
{
    fsl_progress progress = fsl_progress_start(scoring->monitor, fsl_method_names[scoring->method], "fold", 0,
                                               (size_t)t->folds->count);
    bool ok = true;
    for (int fold = 0; ok && fold < t->folds->count; fold++) {
        if (fold) fsl_progress_update(&progress, (size_t)fold, NULL);
        gather_examples(t, fold);
        gather_queries(t, fold);
        ok = fsl_scorer_learn(t->scorer, t->examples, t->labels, t->classes, err);
        if (ok) ok = fsl_scorer_answer(t->scorer, t->queries, take_answer, t, err);
    }
    fsl_progress_end(&progress);
    return ok;
}

bool fsl_folds_score(fsl_answer_tally *out, const fsl_folds *folds, const fsl_fold_features *features,
                     const fsl_scoring *scoring, fsl_error *err)
{
    fsl_task_size size = largest_task(folds, features->support.rows.columns);
    if (!fsl_answer_tally_start(out, folds->set, folds->support->names, size.classes, true, err))
        return false;
    turn t = {.folds = folds,
              .features = features,
              .tally = out,
              .examples.columns = size.width,
              .queries.columns = size.width};
    t.examples.values = fsl_calloc(size.support, size.width * sizeof(float), err);
    t.queries.values = fsl_calloc(size.queries, size.width * sizeof(float), err);
    t.labels = fsl_calloc(size.support, sizeof *t.labels, err);
    t.items = fsl_calloc(size.queries, sizeof *t.items, err);
    t.class_of = fsl_calloc(size.classes, sizeof *t.class_of, err);
    t.label_of = fsl_calloc(size.classes, sizeof *t.label_of, err);
    bool ok = t.examples.values && t.queries.values && t.labels && t.items && t.class_of && t.label_of;
    if (ok) ok = fsl_scorer_create(&t.scorer, scoring, &size, err);
    if (ok) ok = take_turns(&t, scoring, err);
    fsl_confusion_rank(&out->confusion);
    fsl_scorer_free(t.scorer);
    free(t.label_of);
    free(t.class_of);
    free(t.items);
    free(t.labels);
    free(t.queries.values);
    free(t.examples.values);
    return ok;
}
