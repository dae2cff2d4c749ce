#include "fewshot/answer_tally.h"

#include "base/alloc.h"
#include "base/numbers.h"

enum { TOP = 5, PERCENT_KEPT = 95 };

/* An image's mistakes are one pair at most, outside episodes, and the list of pairs grows to four times its
 * use. */
size_t fsl_answer_tally_bytes(const fsl_dataset *set, size_t classes)
{
    return set->count * (sizeof(fsl_verdict) + 4 * sizeof(fsl_confused_pair)) +
           classes * sizeof(fsl_class_score);
}

bool fsl_answer_tally_start(fsl_answer_tally *tally, const fsl_dataset *set, const char *const *names,
                            size_t classes, bool detailed, fsl_error *err)
{
    *tally = (fsl_answer_tally){.set = set};
    if (!detailed) return true;
    tally->verdicts = fsl_calloc(set->count, sizeof *tally->verdicts, err);
    if (!tally->verdicts) return false;
    if (!fsl_confusion_start(&tally->confusion, classes, err)) return false;
    for (size_t label = 0; label < classes; label++)
        tally->confusion.classes[label].name = names ? names[label] : set->classes[label].name;
    return true;
}

void fsl_answer_tally_release(fsl_answer_tally *tally)
{
    fsl_confusion_release(&tally->confusion);
    free(tally->verdicts);
    *tally = (fsl_answer_tally){0};
}

/* SIZE_MAX for a class that the answer could not give. */
static size_t place_of(const fsl_answer *answer, size_t actual, const size_t *class_of)
{
    if (!class_of) return fsl_answer_place(answer, actual);
    for (size_t label = 0; label < answer->classes; label++)
        if (class_of[label] == actual) return fsl_answer_place(answer, label);
    return SIZE_MAX;
}

bool fsl_answer_tally_add(fsl_answer_tally *tally, size_t item, const fsl_answer *answer, int32_t actual,
                          const size_t *class_of, fsl_error *err)
{
    bool known = actual != FSL_UNKNOWN_CLASS;
    if (known) {
        size_t place = place_of(answer, (size_t)actual, class_of);
        tally->asked++;
        tally->right += place == 0;
        tally->in_top5 += place < TOP;
    }
    if (!tally->verdicts) return true;
    fsl_guess best;
    fsl_answer_rank(&best, 1, answer);
    fsl_verdict verdict = {.answered = true,
                           .actual = actual,
                           .label = (int32_t)(class_of ? class_of[best.label] : best.label),
                           .score = best.score,
                           .distance = best.distance,
                           .least_distance = fsl_answer_least_distance(answer)};
    fsl_verdict *kept = &tally->verdicts[item];
    if (!kept->answered || kept->label == kept->actual) *kept = verdict;
    if (!known) return true;
    return fsl_confusion_add(&tally->confusion, verdict.actual, verdict.label, err);
}

static int nearest_first(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Both lists are sorted. A tie counts as half. */
static double area_under_curve(const double *known, size_t known_count, const double *unknown,
                               size_t unknown_count)
{
    size_t nearer = 0, no_farther = 0;
    double wins = 0;
    for (size_t i = 0; i < unknown_count; i++) {
        while (nearer < known_count && known[nearer] < unknown[i])
            nearer++;
        while (no_farther < known_count && known[no_farther] <= unknown[i])
            no_farther++;
        wins += (double)(nearer + no_farther) / 2;
    }
    return wins / (double)known_count / (double)unknown_count;
}

bool fsl_answer_tally_unknown(fsl_unknown_score *out, const fsl_answer_tally *tally, fsl_error *err)
{
    double *known = fsl_calloc(tally->set->count, sizeof *known, err);
    if (!known) return false;
    double *unknown = known + tally->asked;
    size_t known_count = 0, unknown_count = 0, rejected = 0;
    for (const fsl_verdict *verdict = tally->verdicts; verdict < tally->verdicts + tally->set->count;
         verdict++)
        if (verdict->actual == FSL_UNKNOWN_CLASS)
            unknown[unknown_count++] = verdict->least_distance;
        else
            known[known_count++] = verdict->least_distance;
    qsort(known, known_count, sizeof *known, nearest_first);
    qsort(unknown, unknown_count, sizeof *unknown, nearest_first);
    double threshold = known[FSL_CEIL_DIV(known_count * PERCENT_KEPT, 100) - 1];
    for (size_t i = 0; i < unknown_count; i++)
        rejected += unknown[i] > threshold;
    *out = (fsl_unknown_score){.images = unknown_count,
                               .auroc = area_under_curve(known, known_count, unknown, unknown_count),
                               .threshold = threshold,
                               .rejected = (double)rejected / (double)unknown_count};
    free(known);
    return true;
}
