/* What each compilation of the folder simd/ gives the back end. */
#ifndef FSL_BACKEND_CPU_SIMD_H
#define FSL_BACKEND_CPU_SIMD_H

#include "backend/backend.h"

typedef struct {
    fsl_kernels kernels;
    int conv_algorithms; /* the last are those of the bfloat16 units, in their order */
    void (*conv_cost)(fsl_conv_cost *out, const fsl_conv_problem *problem, int threads);
    fsl_call_cost (*attention_cost)(const fsl_attention_problem *problem, int threads, bool has_tiles);
} fsl_simd;

extern const fsl_simd fsl_simd_baseline_table, fsl_simd_avx2_table, fsl_simd_avx512_table;

#endif
