/* Counts the answers about one set's images: how many were right, class by class, and what each image got. */
#ifndef FSL_FEWSHOT_ANSWER_TALLY_H
#define FSL_FEWSHOT_ANSWER_TALLY_H

#include "data/dataset.h"
#include "fewshot/answer.h"
#include "fewshot/confusion.h"

enum { FSL_UNKNOWN_CLASS = -1 };

/* Its classes are those of the tally's confusion. */
typedef struct {
    bool answered;
    int32_t actual, label;  /* `actual` may be FSL_UNKNOWN_CLASS */
    double score, distance; /* of `label` */
    double least_distance;  /* to any class */
} fsl_verdict;

typedef struct {
    const fsl_dataset *set;       /* NULL in a tally that was never started */
    size_t asked, right, in_top5; /* answers about images of known classes */

    /* Only in a detailed tally. An image that episodes ask about many times keeps its first mistake. */
    fsl_verdict *verdicts; /* by item */
    fsl_confusion confusion;
} fsl_answer_tally;

size_t fsl_answer_tally_bytes(const fsl_dataset *set, size_t classes);

/* `names` are of the `classes` that answers choose among; NULL means the set's own. They are borrowed.
 * Release *tally whether or not this succeeds. */
bool fsl_answer_tally_start(fsl_answer_tally *tally, const fsl_dataset *set, const char *const *names,
                            size_t classes, bool detailed, fsl_error *err);
void fsl_answer_tally_release(fsl_answer_tally *tally);

/* `actual` is one of the tally's classes, and need not be among the answer's. `class_of` turns those into the
 * tally's, unless it is NULL. */
bool fsl_answer_tally_add(fsl_answer_tally *tally, size_t item, const fsl_answer *answer, int32_t actual,
                          const size_t *class_of, fsl_error *err);

/* How well the distance to the nearest class tells images of unknown classes from the others. */
typedef struct {
    size_t images;    /* of unknown classes */
    double auroc;     /* the chance that one of them is farther than an image of a known class */
    double threshold; /* the least distance that keeps 95% of the known images */
    double rejected;  /* the share of the unknown ones beyond it */
} fsl_unknown_score;

/* The tally is detailed, and has answers with distances about both kinds of image. */
bool fsl_answer_tally_unknown(fsl_unknown_score *out, const fsl_answer_tally *tally, fsl_error *err);

#endif
