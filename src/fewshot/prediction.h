/* Labels a stream of embedded images, by a support set or by the network's linear head. */
#ifndef FSL_FEWSHOT_PREDICTION_H
#define FSL_FEWSHOT_PREDICTION_H

#include "fewshot/scorer.h"
#include "fewshot/support.h"

/* Valid during the call that it is given to. */
typedef struct {
    size_t item;
    const fsl_answer *answer; /* NULL for an unreadable image */
    const char *error;
} fsl_prediction;

typedef struct {
    const fsl_support *support; /* NULL for the linear head */
    fsl_scoring scoring;
    size_t images; /* that will be added */

    /* It gets each image in order: soon after it is added, or at the finish if the method sees all queries.
     */
    bool (*take)(void *context, const fsl_prediction *prediction, fsl_error *err);
    void *context;
} fsl_predictor_settings;

typedef struct fsl_predictor fsl_predictor;

/* All that a predictor holds, but for the pass that embeds the support set. */
size_t fsl_predictor_bytes(const fsl_predictor_settings *settings, size_t width);

/* Embeds the support set and learns it. The caller frees *out. */
bool fsl_predictor_create(fsl_predictor **out, const fsl_predictor_settings *settings,
                          const fsl_extractor *extractor, fsl_error *err);

/* Accepts NULL. */
void fsl_predictor_free(fsl_predictor *predictor);

/* NULL for the linear head. */
const fsl_rule *fsl_predictor_rule(const fsl_predictor *predictor);

/* The images of a set, in order and with none left out. The linear head needs their logits. */
bool fsl_predictor_add(fsl_predictor *predictor, const fsl_embedded *image, fsl_error *err);
bool fsl_predictor_finish(fsl_predictor *predictor, fsl_error *err);

/* Readies it for another set, whose answers go to `take`, and drops any that still wait. */
void fsl_predictor_restart(fsl_predictor *predictor,
                           bool (*take)(void *context, const fsl_prediction *prediction, fsl_error *err),
                           void *context);

/* All of those steps for one set, of which an unreadable image is a prediction and no failure. */
bool fsl_predict(const fsl_predictor_settings *settings, const fsl_extractor *extractor,
                 const fsl_dataset *set, fsl_error *err);

#endif
