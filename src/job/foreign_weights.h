/* The defaults that weights from another program give a config: by their tensors, and by their hub folder. */
#ifndef FSL_JOB_FOREIGN_WEIGHTS_H
#define FSL_JOB_FOREIGN_WEIGHTS_H

#include "config/config.h"
#include "weights/weights.h"

/* Takes the model, the image's size, the mean, the deviation and LayerNorm's epsilon where the config states
 * none and the weights tell, with a note. It refuses a folder that describes what the built-in model does not
 * compute, and weights that leave the size unknown. */
bool fsl_foreign_weights_settle(fsl_config *config, const fsl_weights *weights, fsl_error *err);

#endif
