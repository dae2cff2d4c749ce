/* A table of weights x methods x shots, or of weights x methods among all classes. All rows of a group are
 * scored on the same episodes or images, so their differences are paired, and far more certain than their own
 * intervals suggest. */
#ifndef FSL_FEWSHOT_COMPARISON_H
#define FSL_FEWSHOT_COMPARISON_H

#include "fewshot/episode_score.h"
#include "fewshot/folds.h"
#include "fewshot/image_score.h"

enum { FSL_MOST_COMPARED_SHOTS = 16 };

typedef struct {
    const char *weights; /* borrowed */
    fsl_method_id method;
    bool flip;
    size_t group;
    fsl_estimate accuracy;
    fsl_estimate difference; /* from the first row of its group */
    fsl_image_score images;  /* only among all classes */
} fsl_comparison_row;

typedef struct {
    /* Set by the caller. */
    fsl_episodes groups[FSL_MOST_COMPARED_SHOTS]; /* on one set, each of other shots */
    size_t group_count;
    const fsl_folds *folds; /* or else these, among all classes, as group 0 */
    bool assumes_independence;
    fsl_method_id methods[FSL_METHOD_COUNT];
    size_t method_count;

    fsl_comparison_row *rows; /* group by group, and otherwise as they were added */
    size_t row_count, row_capacity;
    double *baselines[FSL_MOST_COMPARED_SHOTS]; /* by group: its first row's accuracy on each episode */
    fsl_answer_tally first_answers;             /* with `folds`, those of the first row */
} fsl_comparison;

/* The most that fsl_comparison_add holds; the arguments are as for fsl_evaluation_host_bytes. */
size_t fsl_comparison_host_bytes(const fsl_comparison *comparison, const fsl_extractor *extractor,
                                 size_t batch_size, size_t width);

/* Embeds each image once, and adds a row for each method and group. It does not read scoring->method. */
bool fsl_comparison_add(fsl_comparison *comparison, const char *weights, const fsl_extractor *extractor,
                        const fsl_scoring *scoring, fsl_error *err);

void fsl_comparison_release(fsl_comparison *comparison);

#endif
