/* The figures of a score in which each image was answered once. Images of unknown classes do not count. */
#ifndef FSL_FEWSHOT_IMAGE_SCORE_H
#define FSL_FEWSHOT_IMAGE_SCORE_H

#include "fewshot/answer_tally.h"
#include "fewshot/interval.h"

enum { FSL_MOST_COVERAGE_ROWS = 6 };

/* What comes of labelling only the images whose best score reaches `min_score`. */
typedef struct {
    double min_score;
    size_t labelled, right;
} fsl_coverage_row;

typedef struct {
    size_t classes, images;
    size_t groups;         /* 0 if the set has none */
    fsl_estimate accuracy; /* its interval allows for the images of a group being right or wrong together */
    double top5;
    double balanced_accuracy; /* the mean of the classes' recalls */
    double majority;          /* the accuracy of always answering the commonest class */
    bool uneven;              /* the classes differ in their numbers of images */
    fsl_coverage_row coverage[FSL_MOST_COVERAGE_ROWS]; /* from all images to ever fewer */
    size_t coverage_rows;
} fsl_image_score;

/* The tally is detailed. */
bool fsl_image_score_of(fsl_image_score *out, const fsl_answer_tally *tally, fsl_error *err);

/* The accuracy of one detailed tally less that of another on the same images, ± 1.96 standard errors of the
 * differences image by image, or group by group. */
bool fsl_paired_difference(fsl_estimate *out, const fsl_answer_tally *tally, const fsl_answer_tally *baseline,
                           fsl_error *err);

#endif
