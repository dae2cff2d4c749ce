/* From a weight file or a run's folder to the config's defaults. */
#ifndef FSL_JOB_SAVED_WEIGHTS_H
#define FSL_JOB_SAVED_WEIGHTS_H

#include "config/config.h"
#include "weights/weights.h"

/* Opens a file, or that of a run's or a hub's folder. One of ours supplies the defaults for the network, the
 * distance and the preprocessing; foreign_weights.h has what others do. The caller closes *out, on failure
 * too. */
bool fsl_saved_weights_open(fsl_weights **out, fsl_config *config, const char *path, fsl_error *err);

/* Only opens it. `prefix` is model.prefix. */
bool fsl_saved_weights_open_file(fsl_weights **out, const char *path, const char *prefix, fsl_error *err);

/* The model that the file carries; NULL if it has none, or the config names another. */
const char *fsl_saved_model_text(const fsl_weights *weights, const fsl_config *config);

#endif
