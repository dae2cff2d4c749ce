/* All that a stopped run needs to go on: a weight file, with the optimiser's state and where the run stood.
 * Random numbers follow from the seed and the step, so no generator is saved.
 *
 * The tensors optimizer.first_moment.NAME hold SGD's momentum or Adam's first moment, and
 * optimizer.second_moment.NAME Adam's second. The metadata keys, after "fsltrain.", are:
 *
 *   config                                   the run's config.yaml
 *   plan, budget                             the plan's name, and its budget in bytes if it has one
 *   device                                   with the plan's fingerprint: whether a resumed run keeps its
 * bits step, loss, accuracy, lr, val_accuracy   the last row of metrics.csv; nan for an empty field
 *   best_step, best_accuracy                 of the weights in model.safetensors
 *   loss_scale, good_steps, skipped_steps    in float16, as in PyTorch's GradScaler */
#ifndef FSL_TRAIN_CHECKPOINT_H
#define FSL_TRAIN_CHECKPOINT_H

#include "train/metrics.h"
#include "weights/weights.h"

typedef struct {
    fsl_metrics_row last; /* step 0 before any */
    int best_step;        /* whose weights belong in the model file */
    double best_accuracy; /* NaN before any validation */
    fsl_loss_scale loss_scale;
} fsl_training_state;

/* Of a run with train.blend; zeroed for any other. */
typedef struct {
    int step;          /* the last, which ends with the blend */
    uint64_t checksum; /* of the weights that it goes back to */
} fsl_blend_notes;

typedef struct {
    fsl_weights_notes weights;
    const char *config; /* the run's config.yaml */
    const char *device; /* the device, the plan's fingerprint and all else that fixes the last bits */
    fsl_plan_request plan;
    fsl_blend_notes blend;
} fsl_run_notes;

/* The old file stays until the new one is whole. */
bool fsl_checkpoint_save(fsl_network *net, const char *path, const fsl_training_state *state,
                         const fsl_run_notes *notes, fsl_error *err);

typedef struct {
    fsl_weights *weights;
    fsl_training_state state;
    const char *config, *device;
    fsl_plan_request plan;
    fsl_blend_notes blend;
} fsl_checkpoint;

/* Verifies the checksum. The caller closes *checkpoint, on failure too. */
bool fsl_checkpoint_open(fsl_checkpoint *checkpoint, const char *path, fsl_error *err);

/* Accepts a zeroed or closed one. */
void fsl_checkpoint_close(fsl_checkpoint *checkpoint);

bool fsl_checkpoint_load(const fsl_checkpoint *checkpoint, fsl_network *net, fsl_error *err);

#endif
