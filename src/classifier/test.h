/* The images that classifiers are scored on, and how: one alone, or several side by side. */
#ifndef FSL_CLASSIFIER_TEST_H
#define FSL_CLASSIFIER_TEST_H

#include "classifier/classifier.h"
#include "fewshot/comparison.h"
#include "fewshot/evaluation.h"

typedef struct fsl_test fsl_test;

/* All is optional, and borrowed. */
typedef struct {
    const char *episodes_from; /* a file of episodes to score, in place of any other score */
    bool allows_unknown;       /* the set has classes that the examples lack */
    int folds;        /* the support set is scored on itself in this many, and there is no test set */
    bool repeats_run; /* the config is the run's own, so its training set gives examples too */
} fsl_test_options;

/* Opens the config's test set, and chooses the scores that this classifier can have on it. The classifier
 * must outlast the test. The caller closes *out, on failure too. */
bool fsl_test_open(fsl_test **out, fsl_classifier *classifier, const fsl_test_options *options,
                   fsl_error *err);

/* Accepts NULL. */
void fsl_test_close(fsl_test *test);

bool fsl_test_has_episodes(const fsl_test *test);

/* A detailed evaluation, which borrows from the test. Release *out whether or not this succeeds. */
bool fsl_test_run(fsl_evaluation *out, fsl_test *test, fsl_error *err);

/* Empty lists stand for the first classifier's eval.method and eval.shots, or for the shots of the file. */
typedef struct {
    fsl_classifier *const *classifiers;
    size_t classifier_count;
    fsl_method_id methods[FSL_METHOD_COUNT];
    int shots[FSL_MOST_COMPARED_SHOTS];
    size_t method_count, shot_count;
    const char *episodes_from;
    int folds;
} fsl_contest;

/* Scores each backbone by each method on the first one's test set, with one loaded at a time. If that one has
 * a support set, they are scored among all its classes, and else on episodes. *out borrows from *test.
 * Release both whether or not this succeeds. */
bool fsl_test_compare(fsl_comparison *out, fsl_test **test, const fsl_contest *contest, fsl_error *err);

#endif
