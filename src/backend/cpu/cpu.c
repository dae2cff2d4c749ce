#include "backend/cpu/cpu.h"

#include <stdio.h>

#include "backend/cpu/model.h"
#include "backend/cpu/simd.h"
#include "backend/cpu/threads.h"
#include "backend/host.h"
#include "base/alloc.h"

typedef struct {
    fsl_threaded_backend threaded;
    const fsl_simd *simd;
} cpu_backend;

static const fsl_simd *const simd_tables[FSL_ISA_COUNT] = {
    [FSL_ISA_BASELINE] = &fsl_simd_baseline_table,
#ifdef __x86_64__
    [FSL_ISA_AVX2] = &fsl_simd_avx2_table,
    [FSL_ISA_AVX512] = &fsl_simd_avx512_table,
#endif
};

const char *fsl_isa_name(fsl_isa isa)
{
    static const char *const names[FSL_ISA_COUNT] = {"baseline", "AVX2", "AVX-512"};
    return names[isa];
}

fsl_isa fsl_widest_isa(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? FSL_ISA_AVX512
                                                                                       : FSL_ISA_AVX2;
#endif
    return FSL_ISA_BASELINE;
}

static void use_kernels(fsl_backend *be, fsl_isa isa, fsl_bfloat16_unit unit)
{
    const fsl_simd *simd = simd_tables[isa];
    ((cpu_backend *)be)->simd = simd;
    ((cpu_backend *)be)->threaded.unit = unit;
    be->kernels = &simd->kernels;
    be->costs.conv_algorithms = simd->conv_algorithms - (int)(FSL_TILES - unit);
}

static bool conv_cost(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err)
{
    (void)err;
    const cpu_backend *cpu = (const cpu_backend *)self;
    cpu->simd->conv_cost(out, problem, cpu->threaded.host.threads);
    return true;
}

static fsl_call_cost attention_cost(const fsl_costs *self, const fsl_attention_problem *problem)
{
    const cpu_backend *cpu = (const cpu_backend *)self;
    return cpu->simd->attention_cost(problem, cpu->threaded.host.threads, cpu->threaded.unit == FSL_TILES);
}

/* One rate for every size. Chunks small enough to stay in the cache have not proved faster in whole steps,
 * where each call also waits for its slowest thread. */
static double stream_seconds(const fsl_costs *self, size_t bytes)
{
    const double wait_seconds = 2e-5;
    const double typical_footprint = 2e7;
    int threads = fsl_host_threads((const fsl_backend *)self);
    return (bytes ? wait_seconds : 0) + fsl_call_seconds(threads) +
           fsl_memory_seconds((double)bytes / threads, typical_footprint, threads);
}

static void close_cpu(fsl_backend *be)
{
    cpu_backend *cpu = (cpu_backend *)be;
    fsl_team_free(cpu->threaded.team);
    free(cpu);
}

bool fsl_cpu_open_isa(fsl_backend **out, int threads, fsl_isa isa, fsl_error *err)
{
    *out = NULL;
    if (isa > fsl_widest_isa()) return fsl_reject(err, "this processor does not run %s", fsl_isa_name(isa));
    cpu_backend *cpu = fsl_calloc(1, sizeof *cpu, err);
    if (!cpu) return false;
    fsl_host_backend_init(&cpu->threaded.host, threads);
    fsl_backend *be = &cpu->threaded.host.backend;
    static const char *const unit_names[] = {
        [FSL_NO_UNIT] = "", [FSL_PAIRS] = " with BF16", [FSL_TILES] = " with AMX"};
    fsl_bfloat16_unit unit = isa == FSL_ISA_AVX512 ? fsl_best_bfloat16_unit() : FSL_NO_UNIT;
    use_kernels(be, isa, unit);
    be->multiplies_bfloat16 = unit != FSL_NO_UNIT;
    be->costs.runs_precision[FSL_BFLOAT16] = true;
    be->costs.conv = conv_cost;
    be->costs.attention = attention_cost;
    be->costs.stream_seconds = stream_seconds;
    snprintf(be->name, sizeof be->name, "cpu");
    snprintf(be->description, sizeof be->description, "CPU, %s%s, %d thread%s", fsl_isa_name(isa),
             unit_names[unit], threads, threads == 1 ? "" : "s");
    be->close = close_cpu;
    /* The threads start now, so that their stacks are counted when the free memory is read. */
    if (!fsl_team_create(&cpu->threaded.team, threads, err)) {
        close_cpu(be);
        return false;
    }
    *out = be;
    return true;
}

bool fsl_cpu_open(fsl_backend **out, int threads, fsl_error *err)
{
    return fsl_cpu_open_isa(out, threads, fsl_widest_isa(), err);
}

void fsl_cpu_imitate_bfloat16(fsl_backend *be, fsl_bfloat16_unit unit)
{
    use_kernels(be, FSL_MIN(fsl_widest_isa(), FSL_ISA_AVX2), unit);
}
