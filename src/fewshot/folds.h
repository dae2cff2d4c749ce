/* Labels each image of a support set from the images of the other folds. A test set beside the support set is
 * the case of one fold, which gives no examples. Each image is embedded once, whatever the folds and methods.
 */
#ifndef FSL_FEWSHOT_FOLDS_H
#define FSL_FEWSHOT_FOLDS_H

#include "fewshot/answer_tally.h"
#include "fewshot/scorer.h"
#include "fewshot/support.h"

/* The sets are borrowed. */
typedef struct {
    const fsl_support *support;
    const fsl_dataset *set; /* that is labelled; the support set has all its classes */
    int count;
    int *fold_of;       /* by item, from 0; NULL for a test set */
    size_t least, most; /* images in a fold */
} fsl_folds;

/* For a support set that is all of one data set. It gets `count` folds, or as many as it has groups. Each
 * class is spread over them as evenly as its groups allow, and one that lies in a single fold gets a warning.
 * Release *out whether or not this succeeds. */
bool fsl_folds_deal(fsl_folds *out, const fsl_support *support, int count, fsl_error *err);
fsl_folds fsl_folds_of_test(const fsl_support *support, const fsl_dataset *test);
void fsl_folds_release(fsl_folds *folds);

/* Refuses folds that the method cannot label. */
bool fsl_folds_check(const fsl_folds *folds, fsl_method_id method, fsl_error *err);

typedef struct {
    fsl_support_features support;
    fsl_matrix test; /* empty without a test set */
} fsl_fold_features;

/* The features, and the most that scoring them holds beside its tally. */
size_t fsl_folds_bytes(const fsl_folds *folds, fsl_method_id method, size_t width);

/* Release *out whether or not this succeeds. */
bool fsl_folds_embed(fsl_fold_features *out, const fsl_folds *folds, const fsl_extractor *extractor,
                     fsl_error *err);
void fsl_fold_features_release(fsl_fold_features *features);

/* A detailed tally of the support set's classes. Release *out whether or not this succeeds. */
bool fsl_folds_score(fsl_answer_tally *out, const fsl_folds *folds, const fsl_fold_features *features,
                     const fsl_scoring *scoring, fsl_error *err);

#endif
