/* Working memory that a thread keeps from one image to the next, so that loading seldom allocates. */
#ifndef FSL_DATA_IMAGE_SCRATCH_H
#define FSL_DATA_IMAGE_SCRATCH_H

#include <stddef.h>

#include "base/error.h"

typedef struct {
    void *bytes;
    size_t capacity;
} fsl_scratch;

/* At least `size` bytes, holding anything, or NULL. */
void *fsl_scratch_take(fsl_scratch *scratch, size_t size, fsl_error *err);

void fsl_scratch_release(fsl_scratch *scratch);

#endif
