/* What a network's callers and its parts both speak of. */
#ifndef FSL_RUNTIME_TYPES_H
#define FSL_RUNTIME_TYPES_H

#include "backend/kernels.h"

typedef struct fsl_own_loss fsl_own_loss; /* own_loss.h */

typedef struct {
    float mean[FSL_MAX_IMAGE_CHANNELS], std[FSL_MAX_IMAGE_CHANNELS]; /* of pixels in 0..1 */
    fsl_distance distance;
    float scale;
    float label_smoothing;
    const fsl_own_loss *own_loss; /* of the step that is running, for that head alone */
} fsl_network_options;

typedef enum {
    FSL_SLOT_VALUE,
    FSL_SLOT_FIRST_MOMENT, /* SGD's momentum */
    FSL_SLOT_SECOND_MOMENT,
} fsl_slot;

#endif
