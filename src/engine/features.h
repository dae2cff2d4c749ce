/* Runs a set's images through the backbone, a batch at a time, so memory does not grow with the set. */
#ifndef FSL_ENGINE_FEATURES_H
#define FSL_ENGINE_FEATURES_H

#include <signal.h>

#include "data/dataset.h"
#include "data/transform.h"

typedef struct fsl_network fsl_network;

typedef struct {
    fsl_network *network;
    fsl_transform transform;           /* with no augmentation */
    int threads;                       /* for decoding */
    const char *label;                 /* of the progress bar; NULL shows none */
    const volatile sig_atomic_t *stop; /* optional: once it holds a signal's number, fail as FSL_SIGNALLED */
} fsl_extractor;

#endif
