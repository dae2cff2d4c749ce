/* What the back ends that work in this process's memory have in common. */
#ifndef FSL_BACKEND_HOST_H
#define FSL_BACKEND_HOST_H

#include "backend/backend.h"
#include "base/numbers.h"

typedef struct {
    fsl_backend backend;
    int threads;
    size_t arena_bytes;
} fsl_host_backend;

/* Sets all but the kernels, the names and the model of time. `close` frees `host`. */
void fsl_host_backend_init(fsl_host_backend *host, int threads);

static inline int fsl_host_threads(const fsl_backend *be)
{
    return ((const fsl_host_backend *)be)->threads;
}

/* An accumulator of add_moments or add_norm_sums has two rows of doubles for each thread, so that the order
 * of additions is fixed. Rows are padded to whole vectors. */
typedef struct {
    double *first, *second;
} fsl_sum_rows;

/* But one that is wider than any convolution, as a position embedding's is, would then take megabytes for
 * each thread. It has two rows in all, and the threads share out its channels. */
static inline int fsl_sum_parts(const fsl_backend *be, int channels)
{
    return channels > 1 << 16 ? 1 : fsl_host_threads(be);
}

static inline size_t fsl_sum_row_length(int channels)
{
    return fsl_round_up((size_t)channels, 16);
}

static inline fsl_sum_rows fsl_sum_rows_of(const void *sums, int channels, int thread)
{
    size_t length = fsl_sum_row_length(channels);
    double *first = (double *)sums + 2 * length * (size_t)thread;
    return (fsl_sum_rows){first, first + length};
}

#endif
