/* The functions that may follow a BatchNorm, as PyTorch defines them. Each keeps a NaN. */
#ifndef FSL_BASE_ACTIVATION_H
#define FSL_BASE_ACTIVATION_H

#include <stdbool.h>

typedef enum {
    FSL_IDENTITY,
    FSL_RELU,         /* v > 0 ? v : slope * v */
    FSL_SIGMOID,      /* 1 / (1 + exp(-v)) */
    FSL_SILU,         /* v * sigmoid(v) */
    FSL_HARD_SIGMOID, /* v / 6 + 1 / 2, kept between 0 and 1; it is flat at -3 and at 3 */
    FSL_HARDSWISH,    /* v * hard_sigmoid(v) */
} fsl_activation;

/* A curve's gradient needs its input, where a ReLU's can do with its output. Nor need a curve keep the order
 * of values, and it costs enough that few kernels take one along. */
static inline bool fsl_is_curve(fsl_activation activation)
{
    return activation > FSL_RELU;
}

#endif
