/* Which scores a set gets, in a run and from a classifier alike. The settings start with none, and each
 * function adds one if it can be had. */
#ifndef FSL_JOB_SCORING_H
#define FSL_JOB_SCORING_H

#include "fewshot/evaluation.h"
#include "job/sources.h"

/* The config's preprocessing, with eval.flip. The caller adds the network and a label. */
fsl_extractor fsl_scoring_extractor(const fsl_config *config, const fsl_monitor *monitor);
fsl_scoring fsl_scoring_of(const fsl_config *config, const fsl_monitor *monitor);
fsl_evaluation_settings fsl_scoring_start(const fsl_dataset *set, const fsl_config *config,
                                          const fsl_monitor *monitor);

/* A linear head with these classes, unless it lacks one of the set's, which gets a warning. */
bool fsl_scoring_add_head(fsl_evaluation_settings *settings, const char *const *names, size_t count,
                          fsl_error *err);

/* The training images as a support set, which *support then holds. That takes two classes, and unless
 * `allows_unknown` all those of the set. `training` may be NULL. */
bool fsl_scoring_add_training_set(fsl_evaluation_settings *settings, fsl_support *support,
                                  const fsl_dataset *training, bool allows_unknown, fsl_error *err);

/* Episodes of this shape. With no shape, the config's, but only if there is no other score. */
void fsl_scoring_add_episodes(fsl_evaluation_settings *settings, const fsl_config *config,
                              fsl_episode_shape shape);

/* Whether the set was held back from files image by image, with no groups to keep like ones together. */
bool fsl_scoring_assumes_independence(const fsl_sources *sources, fsl_set_role role);

/* A method that cannot do the set's task says so now, and not after the work. */
bool fsl_scoring_check(const fsl_evaluation_settings *settings, fsl_error *err);

#endif
