/* A support set: named classes, and where the features of their example images come from. That is a data set,
 * or a classifier's file, which holds them beside the weights, or both. */
#ifndef FSL_FEWSHOT_SUPPORT_H
#define FSL_FEWSHOT_SUPPORT_H

#include "data/fingerprint.h"
#include "fewshot/features.h"
#include "fewshot/matrix.h"
#include "weights/weights.h"

/* It holds no features. Zeroed, it has no classes. */
typedef struct {
    const char *name;   /* for messages */
    const char **names; /* [classes], in byte order */
    size_t *counts;     /* [classes]: the images of each */
    size_t classes, images;

    const fsl_dataset *set;      /* or NULL */
    const fsl_weights *enrolled; /* or NULL */
    float *held; /* or NULL: the enrolled rows, read ahead or with no file (held_examples.h) */
    char **enrolled_names;
    float *enrolled_counts;
    size_t *enrolled_firsts; /* the row of its file at which each class starts */
    size_t enrolled_classes, enrolled_images;
    fsl_fingerprints enrolled_prints; /* one for each of those images; 0 where its file has none */
} fsl_support;

typedef struct {
    fsl_matrix rows;
    int32_t *labels;
} fsl_support_features;

/* Whether `enroll` wrote these weights. */
bool fsl_has_examples(const fsl_weights *weights);

/* One of `classifier` and `set` may be NULL; both are borrowed. A class that both have is one class. Release
 * *support whether or not this succeeds. */
bool fsl_support_open(fsl_support *support, const fsl_weights *classifier, const fsl_dataset *set,
                      fsl_error *err);
void fsl_support_release(fsl_support *support);

/* Takes the classifier's rows into memory, so that its file is not read again. Remove no class after this. */
bool fsl_support_read_ahead(fsl_support *support, fsl_error *err);

/* Leaves out what the classifier has of this class. */
bool fsl_support_remove(fsl_support *support, const char *name, fsl_error *err);

/* Says that it has no enrolled class of this name, and is false. */
bool fsl_support_reject_removal(const fsl_support *support, const char *name, fsl_error *err);

/* The class of this name, or -1. */
int32_t fsl_support_find(const fsl_support *support, const char *name);

/* The rows that fsl_support_embed gives. */
size_t fsl_support_rows(const fsl_support *support, bool means_suffice);

/* The classifier's rows, then those of the set's images; or perhaps, if `means_suffice`, one mean for each
 * class. Release *out whether or not this succeeds. */
bool fsl_support_embed(fsl_support_features *out, const fsl_support *support, const fsl_extractor *extractor,
                       bool means_suffice, fsl_error *err);
void fsl_support_features_release(fsl_support_features *features);

size_t fsl_support_features_bytes(size_t rows, size_t width);

/* Writes a classifier: the network's backbone, the notes, and every image's features and fingerprint. `added`
 * has the fingerprints of the set's images. */
bool fsl_support_save(const char *path, fsl_network *network, const fsl_weights_notes *notes,
                      const fsl_support *support, const fsl_support_features *features,
                      fsl_fingerprints added, fsl_error *err);

#endif
