/* The details of an evaluation and of a comparison, as tables for a terminal and as CSV. Whoever owns a
 * stream checks it for errors. */
#ifndef FSL_FEWSHOT_SCORE_TABLES_H
#define FSL_FEWSHOT_SCORE_TABLES_H

#include "fewshot/comparison.h"
#include "fewshot/evaluation.h"
#include "report/json.h"

/* The worst classes, and the most frequent mistakes. */
bool fsl_confusion_print(FILE *stream, const fsl_confusion *confusion, fsl_error *err);

/* What a few least scores would label, and how much of that rightly. */
bool fsl_coverage_print(FILE *stream, const fsl_image_score *score, fsl_error *err);

/* The headline of a detailed evaluation: a row for each image, or for each episode. */
void fsl_evaluation_write_csv(FILE *stream, const fsl_evaluation *evaluation);

bool fsl_comparison_print(FILE *stream, const fsl_comparison *comparison, fsl_error *err);
void fsl_comparison_write_csv(FILE *stream, const fsl_comparison *comparison);

/* Adds `rows`. */
bool fsl_comparison_put(json_t *object, const fsl_comparison *comparison, fsl_error *err);

#endif
