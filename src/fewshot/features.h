/* Runs a set's images through the backbone, a batch at a time, so memory does not grow with the set. */
#ifndef FSL_FEWSHOT_FEATURES_H
#define FSL_FEWSHOT_FEATURES_H

#include "base/monitor.h"
#include "data/cache.h"
#include "data/dataset.h"
#include "data/transform.h"
#include "runtime/network.h"

typedef struct {
    fsl_network *network;
    fsl_transform transform; /* with no augmentation */
    bool flip;               /* average each image's outputs with its mirror's */
    int threads;             /* for decoding */
    fsl_rank process;        /* of several, each embeds its share, and all are given every image */
    fsl_cache *cache;        /* optional: keeps the decoded images for the next pass */
    const char *label;       /* of its progress */
    const fsl_monitor *monitor;
} fsl_extractor;

/* Valid during the call that it is given to. */
typedef struct {
    size_t item;           /* its place in the set */
    const float *features; /* [feature_width] */
    const float *logits;   /* [classes], if the pass asks for them */
    const char *error;     /* or NULL: why the image is unreadable, in which case the numbers mean nothing */
} fsl_embedded;

typedef struct {
    const fsl_dataset *set;
    const size_t *picks; /* optional: these items and no others */
    size_t pick_count;
    bool logits;
    bool takes_errors; /* an unreadable image goes to `take`, and does not end the pass */
    bool (*take)(void *context, const fsl_embedded *image, fsl_error *err);
    void *context;
} fsl_feature_pass;

/* Gives `take` each image, in order. */
bool fsl_extract(const fsl_extractor *extractor, const fsl_feature_pass *pass, fsl_error *err);

/* The most that a pass holds, for a network's whole batch of `batch_size` images with `outputs` features and
 * logits each. It does not read extractor->network. */
size_t fsl_extractor_host_bytes(const fsl_extractor *extractor, fsl_source_kind source, size_t batch_size,
                                size_t outputs);

#endif
