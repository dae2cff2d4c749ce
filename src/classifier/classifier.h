/* A classifier holds weights and their preprocessing, and what it labels by: examples and a method, or else
 * the weights' linear head, or nothing. Opening one is cheap. The first work that needs the network opens the
 * device and loads it, or is refused with FSL_NO_FIT. test.h scores a classifier. */
#ifndef FSL_CLASSIFIER_CLASSIFIER_H
#define FSL_CLASSIFIER_CLASSIFIER_H

#include "base/units.h"
#include "fewshot/prediction.h"
#include "job/outputs.h"

typedef struct fsl_classifier fsl_classifier;

/* `weights` is a file or a run's folder, and is borrowed. It takes a copy of the config, with the defaults
 * that the weights give. The caller closes *out, on failure too. */
bool fsl_classifier_open(fsl_classifier **out, const char *weights, const fsl_config *config,
                         const fsl_caller *caller, fsl_error *err);

/* Accepts NULL. */
void fsl_classifier_close(fsl_classifier *classifier);

/* A source's images become its examples: in place of those that its file has, or beside them. It takes one
 * source in all. */
bool fsl_classifier_use_support(fsl_classifier *classifier, const char *source, fsl_error *err);
bool fsl_classifier_enroll(fsl_classifier *classifier, const char *source, fsl_error *err);

/* Drops the examples that its file has of a class. Call it after enrolling; images that were enrolled then
 * stay. */
bool fsl_classifier_remove(fsl_classifier *classifier, const char *class_name, fsl_error *err);

typedef struct {
    fsl_shape image;
    int width;          /* of the features */
    size_t classes;     /* that it labels with; 0 if it knows none */
    const char *method; /* NULL unless it labels by examples, and so gives distances */
    size_t examples;
    size_t new_classes; /* that its file does not have */
} fsl_classifier_summary;

fsl_classifier_summary fsl_classifier_summarize(const fsl_classifier *classifier);

/* A head from elsewhere may name no classes. Their names are then numbers, which `number` holds. */
const char *fsl_classifier_class_name(const fsl_classifier *classifier, size_t label, fsl_short_text *number);

/* Files, folders and lists, as images to embed or label. The caller frees *out, on failure too. */
bool fsl_classifier_find_images(fsl_dataset **out, const fsl_classifier *classifier, const char *const *paths,
                                size_t count, fsl_error *err);

/* Gives `take` each image's features, in order. An unreadable image is an error. */
typedef bool fsl_feature_taker(void *context, const fsl_embedded *image, fsl_error *err);
bool fsl_classifier_embed(fsl_classifier *classifier, const fsl_dataset *images, fsl_feature_taker *take,
                          void *context, fsl_error *err);

/* Gives `take` each image's answer, in order. An unreadable image is a prediction, and no failure. */
typedef bool fsl_prediction_taker(void *context, const fsl_prediction *prediction, fsl_error *err);
bool fsl_classifier_predict(fsl_classifier *classifier, const fsl_dataset *images, fsl_prediction_taker *take,
                            void *context, fsl_error *err);

/* Writes the backbone and the features of its examples, as a file that needs no photos. */
bool fsl_classifier_save(fsl_classifier *classifier, const char *path, fsl_error *err);

/* Writes it as ONNX. With `resizes`, the file takes one picture of any size. */
bool fsl_classifier_export(fsl_classifier *classifier, const char *path, bool resizes, fsl_error *err);

#endif
