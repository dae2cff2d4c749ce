/* What a head is written against. It states its step once, as kernel calls. Its workspace and its modelled
 * work are found by rehearsing that step on a back end that only counts, so they cannot drift from it. */
#ifndef FSL_RUNTIME_HEAD_STEP_H
#define FSL_RUNTIME_HEAD_STEP_H

#include "graph/head.h"
#include "runtime/arena.h"

typedef struct {
    fsl_head_task task;
    fsl_backend *backend;
    fsl_network_options options;
    const float *features; /* [images][feature_width] */
    float *feature_grads;  /* the same shape; to be written if the backbone learns */
    float *logits;         /* [scored images][fsl_head_outputs] */
    const float *parameters[FSL_ROLE_COUNT];

    /* For the functions below. A rehearsal has no arena. */
    const fsl_arena *arena;
    int first_image; /* of the whole batch */
    char *workspace;
    size_t workspace_bytes; /* taken so far */
    int gradients_given[FSL_ROLE_COUNT];
} fsl_head_step;

typedef struct {
    fsl_head description; /* first, so that a graph's head leads back to its row */

    /* The logits, the loss, and the gradients of the features and of its own parameters. It must make the
     * same calls and take the same workspace whatever the options are. */
    bool (*train)(fsl_head_step *step, fsl_error *err);

    /* The logits of the first `rows` images, with no workspace. NULL if it needs a support set for that. */
    bool (*classify)(const fsl_head_step *step, int rows, fsl_error *err);
} fsl_head_row;

/* Workspace that lasts until the head's step ends. */
void *fsl_head_take(fsl_head_step *step, size_t bytes);
float *fsl_head_take_matrix(fsl_head_step *step, int rows, int columns);

/* Scores the logits against the batch's labels, and replaces them by the loss's gradient. */
bool fsl_head_cross_entropy(fsl_head_step *step, fsl_error *err);

bool fsl_head_trains(const fsl_head_step *step, fsl_role role);
bool fsl_head_give_gradient(fsl_head_step *step, fsl_role role, float *gradient, fsl_error *err);

/* Every row's `needs`. */
fsl_head_needs fsl_head_rehearse(const fsl_head_task *task);

/* For the executor and the network: the graph's own head, on the features in the arena. */
bool fsl_head_train(const fsl_arena *arena, void *workspace, fsl_error *err);
/* The gradient alone, for a chunk of this process's images. */
bool fsl_head_differentiate(const fsl_arena *arena, fsl_share_range images, const float *features,
                            float *gradient, void *workspace, fsl_error *err);
bool fsl_head_classify(const fsl_arena *arena, int rows, fsl_error *err);

#endif
