/* An evaluation as `train` and `eval` report it: fields of JSON, and sentences that say what each figure
 * measures. */
#ifndef FSL_FEWSHOT_SCORE_H
#define FSL_FEWSHOT_SCORE_H

#include "fewshot/evaluation.h"
#include "fewshot/image_score.h"
#include "report/json.h"

#define FSL_INDEPENDENCE_CAVEAT                                                                              \
    "assumes that the photos are independent; if several show one subject, set data.groups"

/* The fields are listed in docs/inference.md. Scores of images come from detailed tallies. */
bool fsl_score_put(json_t *object, const fsl_evaluation *evaluation, fsl_error *err);

/* The fields of any score of images, and those that a support set adds. */
bool fsl_score_put_images(json_t *object, const fsl_image_score *score, fsl_error *err);
bool fsl_score_put_folds(json_t *object, const fsl_folds *folds, fsl_error *err);

/* Adds `per_class` and `confused` from a detailed tally. */
bool fsl_score_put_classes(json_t *object, const fsl_confusion *confusion, fsl_error *err);

/* Adds `unknown`. */
bool fsl_score_put_unknown(json_t *object, const fsl_unknown_score *unknown, fsl_error *err);

enum { FSL_SCORE_INDENT = 12, FSL_CONFUSED_PAIRS_SHOWN = 10 };

/* A line for each score in what was put, the headline first. Each but the first is indented by
 * FSL_SCORE_INDENT, and the last has no line end. It reads the results of earlier versions too. */
typedef struct {
    char text[1536];
} fsl_score_lines;
fsl_score_lines fsl_score_text_of_json(const json_t *object);

#endif
