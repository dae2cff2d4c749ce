/* Measures the rows of a sweep, each by running `train` on random images in a process of its own, since a
 * process's peak memory never falls. */
#ifndef FSL_CLI_SWEEP_MEASURE_H
#define FSL_CLI_SWEEP_MEASURE_H

#include "trainer/trainer.h"

/* Measures each row that fits. `trainer` is the one that was swept. */
bool fsl_sweep_measure(fsl_sweep *sweep, const fsl_trainer *trainer, int steps, fsl_error *err);

#endif
