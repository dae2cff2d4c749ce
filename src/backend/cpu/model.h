/* The static model of time: what one core of a recent server does. Nothing is ever timed, because then a plan
 * could differ from run to run. A convolution costs its multiplications at the peak rate, its transforms and
 * copies, and reading its weights. Any other kernel costs its bytes at one rate, and a fixed time for the
 * call.
 *
 * The constants, here and beside each algorithm, were fitted on a Zen 4 with AVX-512, and those of the lean
 * Winograd on a Zen 3. `bench_layers --model` prints measured and estimated times side by side. */
#ifndef FSL_BACKEND_CPU_MODEL_H
#define FSL_BACKEND_CPU_MODEL_H

#include "base/numbers.h"

#define FSL_CYCLE_SECONDS (1 / 3.6e9)

/* Of starting and joining the threads. */
static inline double fsl_call_seconds(int threads)
{
    return 1e-6 + 5e-8 * threads;
}

/* For each of `threads` to move `bytes` of an array of `footprint` bytes. Some of it is likely to be found in
 * the last-level cache. The rest comes from main memory, which a dozen cores saturate. */
static inline double fsl_memory_seconds(double bytes, double footprint, int threads)
{
    const double cache_bytes = 8e6;
    const double cache_rate = 24e9;
    const double memory_rate = 13e9;
    double cached = FSL_MIN(1, cache_bytes / FSL_MAX(footprint, 1));
    return bytes * (cached / cache_rate + (1 - cached) / memory_rate * FSL_MAX(1, threads / 12.0));
}

/* For all the threads to pass once over `bytes`. */
static inline double fsl_pass_seconds(double bytes, int threads)
{
    return fsl_call_seconds(threads) + fsl_memory_seconds(bytes / threads, bytes, threads);
}

#endif
