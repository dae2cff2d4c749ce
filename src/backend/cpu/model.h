/* The static model of time: what one core of a recent server does. See docs/performance.md. */
#ifndef FSL_BACKEND_CPU_MODEL_H
#define FSL_BACKEND_CPU_MODEL_H

#include "base/numbers.h"

#define FSL_CYCLE_SECONDS (1 / 3.6e9)

/* Of starting and joining the threads. */
static inline double fsl_call_seconds(int threads)
{
    return 1e-6 + 5e-8 * threads;
}

/* For each of `threads` to move `bytes` to or from main memory, which a dozen cores saturate. */
static inline double fsl_memory_seconds(double bytes, int threads)
{
    return bytes / 2e10 * FSL_MAX(1, threads / 12.0);
}

#endif
