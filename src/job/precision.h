/* The precision that a network runs in on a device. */
#ifndef FSL_JOB_PRECISION_H
#define FSL_JOB_PRECISION_H

#include "backend/backend.h"
#include "config/config.h"

/* The config's, with `auto` resolved for the device. It is refused if the device cannot run it. */
bool fsl_precision_choose(fsl_precision *out, const fsl_config *config, const fsl_backend *backend,
                          fsl_error *err);

/* Refuses one that the device cannot run, and names one that it can. */
bool fsl_precision_require(const fsl_backend *backend, fsl_precision wanted, fsl_error *err);

/* The 16-bit type to advise on this device; float32 if it has none. */
fsl_precision fsl_precision_half(const fsl_backend *backend);

/* Adds to an error that says that numbers are no longer finite, if the precision's range may be why. Gives
 * whether it did. */
bool fsl_precision_explain_divergence(const fsl_backend *backend, fsl_precision used, fsl_error *err);

#endif
