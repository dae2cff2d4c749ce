#include <math.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/system.h"
#include "bench.h"

enum { CHAINS = 12, ROUNDS = 1 << 20 };

double bench_seconds(void (*run)(void *context), void *context)
{
    enum { LEAST_CALLS = 3 };
    const double enough_seconds = 0.05;
    run(context);
    double least = INFINITY;
    double first = fsl_now();
    for (int calls = 0; calls < LEAST_CALLS || fsl_now() - first < enough_seconds; calls++) {
        double start = fsl_now();
        run(context);
        least = fmin(least, fsl_now() - start);
    }
    return least;
}

#define EACH_CHAIN _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++)

/* Independent chains of `step`, in terms of `sum` and `factor`, so that no instruction waits for another. */
#define SPIN(lanes, step)                                                                                    \
    typedef float vec __attribute__((vector_size(4 * (lanes))));                                             \
    volatile vec opaque = {0};                                                                               \
    vec factor = opaque;                                                                                     \
    vec sums[CHAINS];                                                                                        \
    EACH_CHAIN sums[i] = opaque;                                                                             \
    for (int round = 0; round < ROUNDS; round++) {                                                           \
        EACH_CHAIN                                                                                           \
        {                                                                                                    \
            vec sum = sums[i];                                                                               \
            sums[i] = (step);                                                                                \
        }                                                                                                    \
    }                                                                                                        \
    EACH_CHAIN opaque = sums[i];

static void spin_baseline(void)
{
#ifdef __aarch64__
    SPIN(4, vfmaq_f32(sum, sum, factor))
#else
    SPIN(4, sum * factor + factor)
#endif
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void spin_avx2(void)
{
    SPIN(8, _mm256_fmadd_ps(sum, factor, factor))
}

__attribute__((target("avx512f"))) static void spin_avx512(void)
{
    SPIN(16, _mm512_fmadd_ps(sum, factor, factor))
}
#endif

typedef struct {
    void (*spin)(void);
    int lanes, threads;
} spinner;

static void spin_on_all_threads(void *context)
{
    const spinner *self = context;
#pragma omp parallel num_threads(self->threads)
    self->spin();
}

double bench_peak(fsl_isa isa, int threads)
{
    spinner spinners[FSL_ISA_COUNT] = {
        [FSL_ISA_BASELINE] = {spin_baseline, 4, threads},
#ifdef __x86_64__
        [FSL_ISA_AVX2] = {spin_avx2, 8, threads},
        [FSL_ISA_AVX512] = {spin_avx512, 16, threads},
#endif
    };
    /* New threads can share one core for a while, until the scheduler parts them. */
    enum { TRIES = 20 };
    double least = INFINITY;
    for (int i = 0; i < TRIES; i++)
        least = fmin(least, bench_seconds(spin_on_all_threads, &spinners[isa]));
    return 2.0 * CHAINS * ROUNDS * spinners[isa].lanes * threads / least;
}
