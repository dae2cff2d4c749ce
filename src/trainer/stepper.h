/* A trainer whose caller brings the batches and the loss. It has no data, no head and no run's folder. */
#ifndef FSL_TRAINER_STEPPER_H
#define FSL_TRAINER_STEPPER_H

#include "trainer/trainer.h"

typedef struct fsl_stepper fsl_stepper;

/* Plans for batches of train.batch_size, and loads the first weights. The config is from
 * fsl_config_load_for_own_loss. The caller closes *out, on failure too. */
bool fsl_stepper_open(fsl_stepper **out, const fsl_config *config, const fsl_caller *caller, fsl_error *err);

/* Accepts NULL. */
void fsl_stepper_close(fsl_stepper *stepper);

const fsl_model *fsl_stepper_model(const fsl_stepper *stepper);

/* Dense, in the order of these members. */
typedef struct {
    const uint8_t *bytes;
    size_t images, height, width, channels;
} fsl_pixel_batch;

/* Both arrays are [images][feature_width], and `gradient` starts as zeros. */
typedef bool fsl_loss_taker(void *context, const float *features, float *gradient, float *value,
                            fsl_error *err);

/* If the loss fails or is not finite, the stepper is as it was. */
bool fsl_stepper_step(fsl_stepper *stepper, fsl_pixel_batch pixels, fsl_loss_taker *loss, void *context,
                      fsl_error *err);

/* Any number of images, in evaluation mode. */
bool fsl_stepper_embed(fsl_stepper *stepper, fsl_pixel_batch pixels, float *features, fsl_error *err);

/* The backbone, as a weight file. It does not replace an input. */
bool fsl_stepper_save(fsl_stepper *stepper, const char *path, fsl_error *err);

#endif
