/* One convolution as a cuDNN graph, and the engines that cuDNN offers for it. */
#ifndef FSL_BACKEND_CUDA_ENGINES_H
#define FSL_BACKEND_CUDA_ENGINES_H

#include "backend/costs.h"
#include "backend/cuda/descriptors.h"

/* A card that is here has a handle, and one that is described has properties. */
typedef struct {
    cudnnHandle_t handle;
    fsl_descriptor properties;
    bool tf32;           /* float32 may use tensor cores */
    bool deterministic;  /* only engines whose bits repeat */
    int64_t most_values; /* in a tensor of one call */
} fsl_cudnn;

enum { FSL_UID_X = 1, FSL_UID_WEIGHTS, FSL_UID_Y };

typedef struct {
    fsl_descriptor config;
    size_t workspace_bytes;
    int number; /* cuDNN's own, which it gives to several configs */
    int rank;   /* its place in cuDNN's list, where engines that we refuse keep theirs */
    bool tensor_cores;
} fsl_engine;

typedef struct {
    fsl_descriptor x, weights, y, window, operation, graph;
    fsl_descriptor heuristics[2];
    size_t lists;
    fsl_precision precision;
    bool depthwise;
    int ranked; /* engines so far, eligible or not */

    /* The eligible ones, best first. Those that use tensor cores go ahead of the rest of their list. */
    fsl_engine *engines;
    size_t count, capacity;
} fsl_conv_graph;

static inline bool fsl_is_depthwise(const fsl_window *window)
{
    return window->groups > 1 && fsl_filter_channels(window) == 1;
}

/* With `accumulates`, the result is added to the output. The graph starts with no engines. The caller
 * releases it, even on failure. */
bool fsl_conv_graph_build(fsl_conv_graph *graph, const fsl_cudnn *cudnn, const fsl_conv_problem *problem,
                          bool accumulates, fsl_error *err);
void fsl_conv_graph_release(fsl_conv_graph *graph);

/* Asks cuDNN for more until engines[index] exists, and fails if it has no more. */
bool fsl_conv_graph_reach(fsl_conv_graph *graph, const fsl_cudnn *cudnn, size_t index, fsl_error *err);

/* Leaves NULL in *plan if cuDNN cannot build that engine within `workspace_limit`. */
bool fsl_engine_plan(fsl_descriptor *plan, const fsl_engine *engine, size_t workspace_limit, fsl_error *err);

#endif
