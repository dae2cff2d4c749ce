/* How processes reach each other, and what the MPI module exports. This header includes none of MPI's.
 *
 * Every process makes the same calls in the same order, with the same sizes. Each call waits for the others,
 * and fails if one of them is lost. After a failure, only `close` may be called. */
#ifndef FSL_RANKS_TRANSPORT_H
#define FSL_RANKS_TRANSPORT_H

#include <stdint.h>

#include "base/error.h"
#include "base/share.h"

typedef enum { FSL_SUM_FLOATS, FSL_SUM_DOUBLES, FSL_LEAST_INT64S } fsl_reduction;

static inline size_t fsl_reduction_bytes(fsl_reduction reduction)
{
    return reduction == FSL_SUM_FLOATS ? sizeof(float) : sizeof(double);
}

typedef struct fsl_transport fsl_transport;

/* An implementation puts this first in its own struct. */
struct fsl_transport {
    fsl_rank process;
    int machine;     /* the lowest rank on this process's machine */
    double patience; /* if not 0, a call that has waited so many seconds fails */

    /* In place. Every process gets the same bits, and the same again in a rerun. */
    bool (*reduce)(fsl_transport *self, void *values, size_t count, fsl_reduction reduction, fsl_error *err);
    bool (*broadcast)(fsl_transport *self, void *bytes, size_t size, int from_rank, fsl_error *err);

    /* `records` has one of `size` bytes for each process, and this process's own is filled in. */
    bool (*gather)(fsl_transport *self, void *records, size_t size, fsl_error *err);

    /* False once a process is lost. It waits for nobody, so one process may call it alone. */
    bool (*check)(fsl_transport *self, fsl_error *err);

    /* Waits for the others to close too, unless a call has failed. */
    void (*close)(fsl_transport *self);
};

/* Called on another thread if a process has long been lost and this one has still not closed, as when it is
 * inside a driver's call that waits for the lost one. It must end this process. */
typedef void (*fsl_last_resort)(const fsl_error *why);

#define FSL_MPI_MODULE_FILE "libfsltrain-mpi.so"
#define FSL_MPI_MODULE_SYMBOL "fsl_mpi_module_table"

typedef struct {
    uint64_t fingerprint; /* FSL_MPI_FINGERPRINT; see base/module.h */

    /* At most once in a process. */
    bool (*open)(fsl_transport **out, fsl_last_resort last_resort, fsl_error *err);

    /* "Open MPI v4.1.4" */
    void (*version)(char *text, size_t size);
} fsl_mpi_module;

extern const fsl_mpi_module fsl_mpi_module_table;

#endif
