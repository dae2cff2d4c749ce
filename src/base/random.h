/* Seeded random numbers (SplitMix64). A generator is named by a seed, a purpose and an index, such as
 * a step's number, so a resumed run needs no saved generator and threads need no shared one. */
#ifndef FSL_BASE_RANDOM_H
#define FSL_BASE_RANDOM_H

#include <stdint.h>

typedef struct {
    uint64_t state;
} fsl_random;

fsl_random fsl_random_for(uint64_t seed, const char *purpose, uint64_t index);

static inline uint64_t fsl_random_bits(fsl_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* Uniform in [0, bound). The bias is under bound / 2^64. */
static inline uint64_t fsl_random_below(fsl_random *random, uint64_t bound)
{
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)(((wide)fsl_random_bits(random) * bound) >> 64);
}

/* Uniform in [low, high). */
static inline double fsl_random_uniform(fsl_random *random, double low, double high)
{
    return low + (high - low) * (double)(fsl_random_bits(random) >> 11) * 0x1p-53;
}

/* Mean 0, variance 1. */
double fsl_random_normal(fsl_random *random);

#endif
