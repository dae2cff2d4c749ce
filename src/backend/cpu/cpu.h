/* The CPU back end. */
#ifndef FSL_BACKEND_CPU_CPU_H
#define FSL_BACKEND_CPU_CPU_H

#include "backend/backend.h"
#include "backend/cpu/bfloat16_unit.h"

/* The instruction sets that the kernels are compiled for, narrowest first. */
typedef enum {
    FSL_ISA_BASELINE, /* SSE2 on x86-64, NEON on ARM64 */
    FSL_ISA_AVX2,
    FSL_ISA_AVX512,
    FSL_ISA_COUNT,
} fsl_isa;

const char *fsl_isa_name(fsl_isa isa);

/* This processor runs it and every narrower one. */
fsl_isa fsl_widest_isa(void);

/* Uses the widest instruction set. The caller closes *out. */
bool fsl_cpu_open(fsl_backend **out, int threads, fsl_error *err);

/* For tests and benchmarks: uses `isa`, which this processor must run. */
bool fsl_cpu_open_isa(fsl_backend **out, int threads, fsl_isa isa, fsl_error *err);

/* For tests: from now on `be` plans as if it had this unit, and runs a slow stand-in for it. */
void fsl_cpu_imitate_bfloat16(fsl_backend *be, fsl_bfloat16_unit unit);

#endif
