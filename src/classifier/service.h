/* A classifier that stays open: it answers for a few images at a time, and gains and loses classes in
 * between. Its network is loaded once, and its method is fitted once after each change. A call that fails
 * changes nothing, and an unreadable image fails its call. */
#ifndef FSL_CLASSIFIER_SERVICE_H
#define FSL_CLASSIFIER_SERVICE_H

#include "classifier/classifier.h"

typedef struct fsl_service fsl_service;

/* As fsl_classifier_open, but it loads the network at once. */
bool fsl_service_open(fsl_service **out, const char *weights, const fsl_config *config,
                      const fsl_caller *caller, fsl_error *err);

/* Accepts NULL. */
void fsl_service_close(fsl_service *service);

/* For its summary and its classes' names. */
const fsl_classifier *fsl_service_classifier(const fsl_service *service);

bool fsl_service_is_on_gpu(const fsl_service *service);

/* `features` is [images][width]. */
bool fsl_service_embed(fsl_service *service, const fsl_dataset *images, float *features, fsl_error *err);

/* Gives `take` each image's answer, in order. */
bool fsl_service_predict(fsl_service *service, const fsl_dataset *images, fsl_prediction_taker *take,
                         void *context, fsl_error *err);

/* The set is of given images, and `labels` has a class's name for each image. */
bool fsl_service_enroll(fsl_service *service, const fsl_dataset *images, const char *const *labels,
                        fsl_error *err);
bool fsl_service_remove(fsl_service *service, const char *class_name, fsl_error *err);

/* Neither replaces an input, except that a classifier's file may be saved over. */
bool fsl_service_save(fsl_service *service, const char *path, fsl_error *err);
bool fsl_service_export(fsl_service *service, const char *path, bool resizes, fsl_error *err);

#endif
