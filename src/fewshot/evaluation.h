/* Scores a network on a set in up to three ways, and embeds each image once for all of them: on episodes,
 * against a support set, and by its linear head. */
#ifndef FSL_FEWSHOT_EVALUATION_H
#define FSL_FEWSHOT_EVALUATION_H

#include "fewshot/episode_score.h"
#include "fewshot/folds.h"

typedef struct {
    const fsl_dataset *set;
    fsl_extractor extractor;
    fsl_scoring scoring;
    bool detailed; /* keep what each image and each class got; on episodes, only if they are the headline */

    /* At least one of these three. */
    fsl_episodes episodes;
    const fsl_support *support;    /* classes of the set that it lacks count as unknown */
    const char *const *head_names; /* of the linear head's outputs, among which are all classes of the set */
    size_t head_classes;

    const fsl_folds *folds; /* optional: `set` is the support set's own, and is scored by these alone */
    bool support_is_training_set;
    bool assumes_independence; /* the set was held back image by image, with no groups */
} fsl_evaluation_settings;

/* A score that was not asked for stays zeroed. */
typedef struct {
    fsl_evaluation_settings settings;
    fsl_episode_score on_episodes;
    fsl_answer_tally on_support, by_head;
} fsl_evaluation;

/* The most that fsl_evaluate holds, its loader included, for a network that embeds `batch_size` images at a
 * time into `width` features each. It does not read settings->extractor.network, which may be NULL. */
size_t fsl_evaluation_host_bytes(const fsl_evaluation_settings *settings, size_t batch_size, size_t width);

/* An unreadable image is an error. Release *out whether or not this succeeds. */
bool fsl_evaluate(fsl_evaluation *out, const fsl_evaluation_settings *settings, fsl_error *err);
void fsl_evaluation_release(fsl_evaluation *evaluation);

/* The score of what `predict` would use: the head, or else the support set. With neither, that of the
 * episodes. */
const fsl_answer_tally *fsl_evaluation_headline(const fsl_evaluation *evaluation);

/* Whether the headline chose among several classes, once for each image. */
bool fsl_evaluation_has_coverage(const fsl_evaluation *evaluation);

/* *out is the first class of `set` that is not among `names`, or NULL. */
bool fsl_find_missing_class(const char **out, const fsl_dataset *set, const char *const *names, size_t count,
                            fsl_error *err);

#endif
