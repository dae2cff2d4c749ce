/* The choices that the planner has for a convolution. An algorithm is a rule that sets a limit on the
 * workspace, and runs on the best engine that works within that limit:
 *
 *   cudnn-first  what the best engine needs
 *   cudnn-top3   the least that any of the first three needs
 *   cudnn-small  twice the float32 weights plus 1 MiB, if an engine is within that
 *   cudnn-least  the least that any engine needs */
#ifndef FSL_BACKEND_CUDA_ALGORITHMS_H
#define FSL_BACKEND_CUDA_ALGORITHMS_H

#include "backend/cuda/card.h"
#include "backend/cuda/engines.h"

enum { FSL_CUDA_CONV_ALGORITHMS = 4 };

/* One query of cuDNN's heuristics answers for all the algorithms, and builds no plan. */
bool fsl_conv_algorithm_costs(fsl_conv_cost out[FSL_CUDA_CONV_ALGORITHMS], const fsl_card *card,
                              const fsl_cudnn *cudnn, const fsl_conv_problem *problem, fsl_error *err);

/* cuDNN takes weights, and gives their gradient, only in the images' type and for x as it is stored. */
static inline bool fsl_conv_converts_weights(const fsl_conv_problem *problem)
{
    return problem->precision != FSL_FLOAT32 || problem->zero_channels || problem->block;
}

/* The start of a cost's workspace, where a weight gradient waits to be added into float32. The rest is the
 * engine's. It is 0 where cuDNN adds the gradient itself, and in the other directions. */
size_t fsl_conv_gradient_bytes(const fsl_conv_problem *problem);

/* Whether cuDNN itself adds each later call's result to the first's. */
static inline bool fsl_conv_engine_accumulates(const fsl_conv_problem *problem)
{
    return problem->direction == FSL_CONV_WEIGHT_GRAD && !fsl_conv_converts_weights(problem);
}

#endif
