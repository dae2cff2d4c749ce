/* What a processor has for products in bfloat16. */
#ifndef FSL_BACKEND_CPU_BFLOAT16_UNIT_H
#define FSL_BACKEND_CPU_BFLOAT16_UNIT_H

#include "base/error.h"

/* A processor with one has those before it too. */
typedef enum {
    FSL_NO_UNIT,
    FSL_PAIRS, /* AVX512-BF16 */
    FSL_TILES, /* AMX */
} fsl_bfloat16_unit;

/* The best that both this processor and the kernel support. */
fsl_bfloat16_unit fsl_best_bfloat16_unit(void);

/* Linux lets a process use AMX only once it has asked, as PyTorch's oneDNN does too. That cannot be taken
 * back, and makes the frames of signals larger, so it waits until a plan needs it. */
bool fsl_ask_for_tiles(fsl_error *err);

#endif
