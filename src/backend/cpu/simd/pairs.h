/* Products in bfloat16. Two values that follow each other along a product's inner dimension share the room of
 * a float, the first in its lower half. A matrix of such pairs is blocked and addressed as one of floats.
 *
 * Only the AVX-512 build has the instruction, and cpu.c asks the processor before it lets a plan use it. The
 * other builds have a slow stand-in, so that any machine can test all the code around it. */
#ifndef FSL_BACKEND_CPU_SIMD_PAIRS_H
#define FSL_BACKEND_CPU_SIMD_PAIRS_H

#include "backend/cpu/simd/vector.h"

INLINE vec vec_all_pairs(const float *from)
{
    uint32_t pair;
    memcpy(&pair, from, sizeof pair);
    return (vec)(pair + (vec_bits){0});
}

#if defined(FSL_SIMD_AVX512)

/* sum + the dot product of each lane's pairs. An intrinsic would need its flag on every caller. */
INLINE vec vec_dot_pairs(vec a, vec b, vec sum)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

#else

INLINE vec without_subnormals(vec_bits bits)
{
    vec_bits is_subnormal = (vec_bits)((bits & 0x7f800000) == 0);
    return (vec)(bits & ~(is_subnormal >> 1));
}

INLINE vec flushing_fma(vec_bits a, vec_bits b, vec sum)
{
    return without_subnormals((vec_bits)vec_fma(without_subnormals(a), without_subnormals(b), sum));
}

/* As Intel specifies it: two multiply-adds that each round to nearest, the upper halves first, with every
 * subnormal read or written as 0. */
static __attribute__((noinline, unused)) vec vec_dot_pairs(vec a, vec b, vec sum)
{
    sum = without_subnormals((vec_bits)sum);
    sum = flushing_fma((vec_bits)a & 0xffff0000, (vec_bits)b & 0xffff0000, sum);
    return flushing_fma((vec_bits)a << 16, (vec_bits)b << 16, sum);
}

#endif

#endif
