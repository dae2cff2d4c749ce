/* The parts of the layer benchmark. */
#ifndef FSL_TESTS_BENCH_BENCH_H
#define FSL_TESTS_BENCH_BENCH_H

#include "backend/cpu/cpu.h"

/* The least time that `run` takes in several calls, after one that is not counted. */
double bench_seconds(void (*run)(void *context), void *context);

/* Floating-point operations a second, from multiply-adds that touch no memory. */
double bench_peak(fsl_isa isa, int threads);

/* One call of oneDNN's direct convolution on dense NHWC images, with weights in the layout that it likes.
 * The buffers are large enough for any layout. NaN if oneDNN refuses. */
double bench_onednn_seconds(const fsl_conv_problem *problem, float *x, float *y, float *weights);

/* Before any other use of oneDNN. */
void bench_onednn_limit(fsl_isa isa, int threads);

#endif
