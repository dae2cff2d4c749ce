/* A network on a device: one arena, and a plan that runs in it. A step and an embedding allocate nothing. */
#ifndef FSL_RUNTIME_NETWORK_H
#define FSL_RUNTIME_NETWORK_H

#include "backend/backend.h"
#include "graph/graph.h"
#include "plan/request.h"
#include "runtime/loss_scale.h"
#include "runtime/types.h"

typedef struct fsl_plan fsl_plan;
typedef struct fsl_network fsl_network;

/* The caller frees *out. `plan`, its graph and `backend` are borrowed and must outlive it. The parameters
 * and the optimiser's state start at 0. */
bool fsl_network_create(fsl_network **out, const fsl_plan *plan, fsl_backend *backend,
                        const fsl_network_options *options, fsl_error *err);

/* Accepts NULL. */
void fsl_network_free(fsl_network *net);

const fsl_graph *fsl_network_graph(const fsl_network *net);

/* A step's batch, and this process's share of it, which is also the most that one fsl_network_embed takes. */
fsl_batch_shape fsl_network_batch(const fsl_network *net);
fsl_batch_share fsl_network_share(const fsl_network *net);

/* The processes that train it together, each with a network of its own; NULL for one alone. */
fsl_group *fsl_network_group(const fsl_network *net);

/* Gives every process the leader's parameters, without the optimiser's state. *changed says whether that
 * changed any of this one's. */
bool fsl_network_follow_leader(fsl_network *net, bool *changed, fsl_error *err);

/* Draws every parameter as PyTorch would, each from the seed and its own name. */
bool fsl_network_initialize(fsl_network *net, uint64_t seed, fsl_error *err);

/* How many slots the graph's parameter of this index has: 1 if it is not trained, else 2 or 3. */
int fsl_network_slots(const fsl_network *net, int parameter);

/* `values` holds the parameter's `count` floats in PyTorch's layout. Writing may reorder them in place. */
bool fsl_network_read(fsl_network *net, int parameter, fsl_slot slot, float *values, fsl_error *err);
bool fsl_network_write(fsl_network *net, int parameter, fsl_slot slot, float *values, fsl_error *err);

/* A step is load, start, finish. The next batch may be loaded between start and finish, which on a GPU
 * overlaps the upload with the step, but not if fsl_network_embed is to be called before its own start.
 *
 * `pixels` is [images][height][width][channels] of this process's share. `labels` is of the whole batch, with
 * one entry for each scored image: each query of an episode, or each image of a batch. Both are free on
 * return. */
bool fsl_network_load_batch(fsl_network *net, const uint8_t *pixels, const int32_t *labels, fsl_error *err);
bool fsl_network_start_step(fsl_network *net, const fsl_optimizer *optimizer, fsl_error *err);

/* Waits for the score. If the loss is not finite the weights stay as they were, but the optimiser's state
 * and the running statistics are spoilt. If score->overflowed, the step is dropped: the weights and the
 * optimiser's state are untouched, and the loss scale halves. Adam's bias correction leaves dropped steps
 * out. */
bool fsl_network_finish_step(fsl_network *net, fsl_score *score, fsl_error *err);

/* For checkpoints. In a precision that scales no loss, the state stays as it was set. */
fsl_loss_scale fsl_network_loss_scale(const fsl_network *net);
bool fsl_network_set_loss_scale(fsl_network *net, fsl_loss_scale state, fsl_error *err);

/* The backbone's features in evaluation mode, [count][feature_width], and unless `logits` is NULL the
 * head's [count][classes]. */
bool fsl_network_embed(fsl_network *net, const uint8_t *pixels, int count, float *features, float *logits,
                       fsl_error *err);

#endif
