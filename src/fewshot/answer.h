/* What a method or a linear head says of one image, and the best guesses that follow from it. */
#ifndef FSL_FEWSHOT_ANSWER_H
#define FSL_FEWSHOT_ANSWER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t classes;
    const float *values; /* [classes]: the scores are softmax(scale x values) */
    double scale;
    bool are_scores;        /* or else the values are the scores already, and `scale` is 1 */
    const float *distances; /* [classes]; NULL from a linear head */
} fsl_answer;

typedef struct {
    size_t label;
    double score;
    double distance; /* NaN from a linear head */
} fsl_guess;

/* How many classes rank above this one. */
size_t fsl_answer_place(const fsl_answer *answer, size_t label);

/* The `top` likeliest classes, of which there are that many: the best first, equal ones in the order of their
 * labels. */
void fsl_answer_rank(fsl_guess *guesses, size_t top, const fsl_answer *answer);

/* Each class's score, in the order of the labels. */
void fsl_answer_scores(float *scores, const fsl_answer *answer);

/* To the nearest class, which need not be the likeliest. NaN from a linear head. */
double fsl_answer_least_distance(const fsl_answer *answer);

#endif
