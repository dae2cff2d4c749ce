#include "data/image/scratch.h"

#include "base/alloc.h"

void *fsl_scratch_take(fsl_scratch *scratch, size_t size, fsl_error *err)
{
    if (scratch->bytes && size <= scratch->capacity) return scratch->bytes;
    fsl_scratch_release(scratch);
    scratch->bytes = fsl_alloc_aligned(size, 64, err);
    if (scratch->bytes) scratch->capacity = size;
    return scratch->bytes;
}

void fsl_scratch_release(fsl_scratch *scratch)
{
    free(scratch->bytes);
    *scratch = (fsl_scratch){0};
}
