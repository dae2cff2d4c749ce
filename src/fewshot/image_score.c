#include "fewshot/image_score.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "data/groups.h"

typedef struct {
    uint64_t group;
    double score;
    int gain; /* 1 if it was right, less the same of a baseline */
} outcome;

static bool is_right(const fsl_verdict *verdict)
{
    return verdict->label == verdict->actual;
}

/* One for each image that the tally counts. The caller frees them. */
static outcome *list_outcomes(const fsl_answer_tally *tally, const fsl_answer_tally *baseline, fsl_error *err)
{
    const fsl_dataset *set = tally->set;
    outcome *outcomes = fsl_calloc(tally->asked, sizeof *outcomes, err);
    bool has_groups = fsl_dataset_has_groups(set);
    for (size_t item = 0, count = 0; outcomes && item < set->count; item++) {
        const fsl_verdict *verdict = &tally->verdicts[item];
        if (verdict->actual == FSL_UNKNOWN_CLASS) continue;
        outcomes[count++] =
            (outcome){.group = has_groups ? fsl_item_group_key(&set->items[item]) : item,
                      .score = verdict->score,
                      .gain = is_right(verdict) - (baseline && is_right(&baseline->verdicts[item]))};
    }
    return outcomes;
}

static int by_group(const void *left, const void *right)
{
    const outcome *a = left, *b = right;
    return (a->group > b->group) - (a->group < b->group);
}

typedef struct {
    double mean, variance; /* of that mean; NaN from one group */
    size_t groups;
} spread;

/* Groups are taken to be independent, and the images of one are not: the cluster-robust variance. */
static spread spread_of(outcome *outcomes, size_t count)
{
    qsort(outcomes, count, sizeof *outcomes, by_group);
    spread found = {0};
    for (size_t i = 0; i < count; i++)
        found.mean += outcomes[i].gain;
    found.mean /= (double)count;
    double squares = 0;
    for (size_t first = 0, end = 0; first < count; first = end, found.groups++) {
        double deviation = 0;
        for (; end < count && outcomes[end].group == outcomes[first].group; end++)
            deviation += outcomes[end].gain - found.mean;
        squares += deviation * deviation;
    }
    double groups = (double)found.groups;
    found.variance = found.groups > 1 ? squares * groups / (groups - 1) / (double)count / (double)count : NAN;
    return found;
}

/* As many independent images as would vary so much. Where all are right or all wrong, nothing shows that a
 * group is worth more than one. */
static double effective_images(spread found, size_t images)
{
    double of_one_image = found.mean * (1 - found.mean);
    if (of_one_image == 0 || found.groups == 1) return (double)found.groups;
    if (found.variance == 0) return (double)images;
    return fmin(fmax(of_one_image / found.variance, (double)found.groups), (double)images);
}

static int surest_first(const void *left, const void *right)
{
    const outcome *a = left, *b = right;
    return (a->score < b->score) - (a->score > b->score);
}

/* The number of fewest decimals, and so the easiest to type, that is above `low` and at most `high`. Where
 * there is none, one just below both. */
static double round_between(double low, double high)
{
    enum { MOST_DECIMALS = 6 };
    double rounded = 0, scale = 1;
    for (int decimals = 1; decimals <= MOST_DECIMALS && !(rounded > low); decimals++) {
        scale *= 10;
        rounded = floor(high * scale) / scale;
    }
    return rounded;
}

/* Each method has a scale of its own, on which 0.9 may be every image or none. So the least scores are those
 * that label about these shares of the images. */
static void find_coverage(fsl_image_score *out, outcome *outcomes, size_t count)
{
    static const size_t percents[FSL_MOST_COVERAGE_ROWS] = {100, 95, 90, 75, 50, 25};
    enum { LEEWAY_PERCENT = 2 };
    qsort(outcomes, count, sizeof *outcomes, surest_first);
    for (size_t i = 0; i < FSL_COUNT(percents); i++) {
        size_t least = FSL_CEIL_DIV(count * percents[i], 100), most = least + count * LEEWAY_PERCENT / 100;
        fsl_coverage_row row = {0};
        if (most < count) row.min_score = round_between(outcomes[most].score, outcomes[least - 1].score);
        for (; row.labelled < count && outcomes[row.labelled].score >= row.min_score; row.labelled++)
            row.right += (size_t)outcomes[row.labelled].gain;
        bool is_new = !i || (row.labelled && row.labelled < out->coverage[out->coverage_rows - 1].labelled);
        if (is_new) out->coverage[out->coverage_rows++] = row;
    }
}

static void weigh_classes(fsl_image_score *out, const fsl_confusion *confusion)
{
    size_t asked_classes = 0, commonest = 0;
    double recalls = 0;
    for (const fsl_class_score *each = confusion->classes; each < confusion->classes + confusion->class_count;
         each++) {
        if (!each->asked) continue;
        asked_classes++;
        recalls += fsl_recall(each);
        commonest = FSL_MAX(commonest, each->asked);
    }
    out->balanced_accuracy = recalls / (double)asked_classes;
    out->majority = (double)commonest / (double)out->images;
    out->uneven = commonest * asked_classes != out->images;
}

bool fsl_image_score_of(fsl_image_score *out, const fsl_answer_tally *tally, fsl_error *err)
{
    outcome *outcomes = list_outcomes(tally, NULL, err);
    if (!outcomes) return false;
    spread found = spread_of(outcomes, tally->asked);
    *out =
        (fsl_image_score){.classes = tally->confusion.class_count,
                          .images = tally->asked,
                          .groups = fsl_dataset_has_groups(tally->set) ? found.groups : 0,
                          .accuracy = fsl_estimate_share(found.mean, effective_images(found, tally->asked)),
                          .top5 = (double)tally->in_top5 / (double)tally->asked};
    weigh_classes(out, &tally->confusion);
    find_coverage(out, outcomes, tally->asked);
    free(outcomes);
    return true;
}

bool fsl_paired_difference(fsl_estimate *out, const fsl_answer_tally *tally, const fsl_answer_tally *baseline,
                           fsl_error *err)
{
    outcome *outcomes = list_outcomes(tally, baseline, err);
    if (!outcomes) return false;
    spread found = spread_of(outcomes, tally->asked);
    *out = (fsl_estimate){found.mean, FSL_Z_95 * sqrt(found.variance)};
    free(outcomes);
    return true;
}
