/* What a classifier holds, and the steps that the files of this folder share. */
#ifndef FSL_CLASSIFIER_STATE_H
#define FSL_CLASSIFIER_STATE_H

#include "classifier/classifier.h"
#include "job/model.h"

struct fsl_classifier {
    fsl_config config;
    fsl_caller caller;
    const char *name; /* of its weights, as it was given */
    fsl_weights *weights;
    fsl_graph *outline; /* the model as the weights were checked against it, on no device */
    int width;
    int head_classes; /* 0 without a linear head that takes these features */

    fsl_dataset *support; /* or NULL */
    fsl_support examples; /* its file's, the support set's or both; or none */

    bool stays_open; /* to answer for an image or a few at a time */
    fsl_device device;
    fsl_model model;
    size_t work_bytes; /* of the work that it was loaded for */
};

/* The config's method, unless there is one class. */
fsl_scoring fsl_classifier_scoring(const fsl_classifier *classifier);

/* Comes before any work that labels. It refuses examples that cannot be labelled by, and says why a head is
 * passed over. */
bool fsl_classifier_check_labels(const fsl_classifier *classifier, fsl_error *err);

/* Comes after that. It refuses to label this many images with no classes, or by a method that cannot. */
bool fsl_classifier_check_task(const fsl_classifier *classifier, size_t images, fsl_error *err);

/* New features can be set beside those of the file only if they are made in the same way. */
bool fsl_classifier_require_like_features(const fsl_classifier *classifier, fsl_error *err);

/* Of a class of the set whose name is nearly that of one which the classifier knows. */
bool fsl_classifier_warn_of_names(const fsl_classifier *classifier, const fsl_dataset *set, fsl_error *err);

static inline bool fsl_classifier_uses_head(const fsl_classifier *classifier)
{
    return !classifier->examples.classes && classifier->head_classes;
}

/* The images that it embeds at a time. */
size_t fsl_classifier_batch_size(const fsl_classifier *classifier);

/* What some work needs of a classifier. */
typedef struct {
    bool head;
    size_t host_bytes;
    const char *advice; /* the keys that would lower those */
} fsl_classifier_work;

/* Readies the network, unless it is ready. */
bool fsl_classifier_load(fsl_classifier *classifier, fsl_classifier_work work, fsl_error *err);

/* The same for labelling `images` images, and the settings to do that by. The caller adds who takes them. */
bool fsl_classifier_load_to_label(fsl_predictor_settings *out, fsl_classifier *classifier, size_t images,
                                  fsl_error *err);

/* Frees the network and the device. */
void fsl_classifier_unload(fsl_classifier *classifier);

/* `label` names the work where its progress is shown. */
fsl_extractor fsl_classifier_extractor(const fsl_classifier *classifier, const char *label);

/* Ends work on the network, and gives `ok`. An error gains what the classifier knows of its cause. */
bool fsl_classifier_finish(const fsl_classifier *classifier, bool ok, fsl_error *err);

#endif
