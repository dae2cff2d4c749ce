/* An evaluation as one HTML page that needs no other file and runs no script: the scores, what each least
 * score would label, the mistakes as pictures, the confusion matrix, and a table of the classes. */
#ifndef FSL_FEWSHOT_SCORE_PAGE_H
#define FSL_FEWSHOT_SCORE_PAGE_H

#include <stdio.h>

#include "fewshot/evaluation.h"

/* `evaluation` is detailed, `weights` names what it scored, and `scores` has a line for each score. Whoever
 * owns the stream checks it for errors. */
bool fsl_score_page_write(FILE *html, const fsl_evaluation *evaluation, const char *weights,
                          const char *scores, fsl_error *err);

#endif
