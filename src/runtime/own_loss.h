/* A head that leaves the loss to the network's owner. It is no row of heads.def, since a config cannot name
 * it. Its step must not be recorded, because the host works in the middle of it. */
#ifndef FSL_RUNTIME_OWN_LOSS_H
#define FSL_RUNTIME_OWN_LOSS_H

#include "graph/head.h"
#include "runtime/network.h"

struct fsl_own_loss {
    float *features, *gradient; /* on the host: [images][feature_width] */

    /* From the features, sets `gradient` and *value. */
    bool (*take)(void *context, float *value, fsl_error *err);
    void *context;
};

const fsl_head *fsl_own_loss_head(void);

/* The floats that fsl_own_loss_step needs as `saved`. */
size_t fsl_own_loss_saved_floats(const fsl_graph *graph);

/* A whole step of a network with that head. If the loss fails, or its value or its gradient is not finite,
 * the network is as it was. */
bool fsl_own_loss_step(fsl_network *net, const uint8_t *pixels, const fsl_own_loss *loss,
                       const fsl_optimizer *optimizer, float *saved, fsl_error *err);

#endif
