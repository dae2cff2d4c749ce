/* A back end whose kernels compute nothing and only add up what they were asked to do. It reads no operand,
 * so any pointer that is not NULL will do for one. Only `kernels` and `fill` work. */
#ifndef FSL_BACKEND_TALLY_H
#define FSL_BACKEND_TALLY_H

#include "backend/backend.h"

typedef struct {
    fsl_backend backend;
    int64_t calls;
    double matmul_multiply_adds; /* attention's too */

    /* Each operand once, whether read or written. Convolutions are left out, and so are the vectors of one
     * number a channel or a row that go with larger operands. */
    size_t moved_bytes;
    size_t copied_bytes; /* the part of that which `copy` moves */
} fsl_tally;

void fsl_tally_init(fsl_tally *tally);

#endif
