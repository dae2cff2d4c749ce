/* Runs a plan's programs as calls of a back end's kernels. */
#ifndef FSL_RUNTIME_EXECUTOR_H
#define FSL_RUNTIME_EXECUTOR_H

#include "runtime/arena.h"

/* A value of some images that has just been computed. One that a convolution fused as its prologue was never
 * written: `values` is then its input, and `map` makes it. */
typedef struct {
    const fsl_node *node;
    int first_image, images;
    fsl_images values;
    fsl_channel_map map;
} fsl_observation;

typedef struct {
    fsl_arena arena;
    bool is_prepared; /* what comes before the chunks is still there from the last run */

    /* For tests. */
    void (*observe)(void *context, const fsl_observation *observation);
    void *observer_context;
} fsl_executor;

/* Has the back end build each convolution that the program calls. */
bool fsl_executor_build(const fsl_executor *executor, const fsl_program *program, fsl_error *err);

/* Runs the chunks that hold the first `images` of this process's share. */
bool fsl_executor_run(const fsl_executor *executor, const fsl_program *program, int images, fsl_error *err);

#endif
