/* From a config to its data sets, and to the settings of the loaders that read them. */
#ifndef FSL_JOB_SOURCES_H
#define FSL_JOB_SOURCES_H

#include "config/config.h"
#include "data/loader.h"
#include "fewshot/features.h"

typedef struct {
    fsl_dataset *sets[FSL_SET_COUNT];          /* NULL where the config gives none */
    fsl_episode_shape episodes[FSL_SET_COUNT]; /* what fsl_sources_fit_episodes found each set to serve */
    bool held_back[FSL_SET_COUNT]; /* it was carved image by image from the training set's source */
    bool keeps_old_reading;        /* as in fsl_dataset_options */
} fsl_sources;

typedef enum {
    FSL_SOURCES_TO_TRAIN,   /* needs the training set, and opens the others that there are */
    FSL_SOURCES_TO_TEST,    /* needs the test set, and opens no other */
    FSL_SOURCES_TO_INSPECT, /* needs any one set; unreadable files are kept as omissions, not refused */
} fsl_sources_use;

/* Applies the keys of `data` that say which images a set has, and warns of images that training shares with
 * another set. Release *out whether or not this succeeds. */
bool fsl_sources_open(fsl_sources *out, const fsl_config *config, fsl_sources_use use, fsl_error *err);
bool fsl_sources_open_as(fsl_sources *out, const fsl_config *config, fsl_sources_use use,
                         bool keeps_old_reading, fsl_error *err);
void fsl_sources_release(fsl_sources *sources);

/* Decodes every file, and makes omissions of those that fail. */
bool fsl_sources_verify(fsl_sources *sources, const fsl_config *config, const fsl_monitor *monitor,
                        fsl_error *err);

/* Fills `episodes` for each set that is open. Default ways and queries are lowered with a warning. A set that
 * can serve no episode is refused, unless it can be scored without: then its shape stays zeroed. The training
 * set's shape is also written to config->episode, so call this before planning; with a linear head that set
 * is left alone. */
bool fsl_sources_fit_episodes(fsl_sources *sources, fsl_config *config, fsl_error *err);

/* A source that no key names, such as a support set. Unreadable files are refused, or skipped by
 * data.damaged. */
bool fsl_sources_open_one(fsl_dataset **out, const fsl_config *config, const char *source, fsl_error *err);

/* The files, folders and lists that `embed` and `predict` are given, as a set with no classes. */
bool fsl_sources_open_paths(fsl_dataset **out, const fsl_config *config, const char *const *paths,
                            size_t count, fsl_error *err);

/* The training loader from step 0: the head's sampler and the augmentations, with no cache. */
fsl_loader_settings fsl_sources_training_loader(const fsl_config *config);

/* No augmentation, for evaluation, prediction and embedding. The caller adds the network and a label. */
fsl_extractor fsl_sources_extractor(const fsl_config *config);

#endif
