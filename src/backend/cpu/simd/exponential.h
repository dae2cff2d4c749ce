/* The exponential function of a vector. */
#ifndef FSL_BACKEND_CPU_SIMD_EXPONENTIAL_H
#define FSL_BACKEND_CPU_SIMD_EXPONENTIAL_H

#include <math.h>

#include "backend/cpu/simd/vector.h"

/* terms[0] + terms[1] x + terms[2] x^2 and so on. */
INLINE vec vec_polynomial(vec x, const float *terms, int count)
{
    vec sum = vec_all(terms[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = vec_fma(sum, x, vec_all(terms[i]));
    return sum;
}

/* exp(factor * v), for products up to 87. It keeps a NaN. What would be under 2^-64 is 0, so that products
 * with it do not become subnormal, which is slow on many processors. */
INLINE vec vec_exp_times(vec v, float factor)
{
    /* 2^x from -1/2 to 1/2, fitted for the least relative error: 1e-7. */
    static const float terms[] = {
        1, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151765F, 0.00132647424F};
    /* Adding this rounds to a whole number, and leaves a float's biased exponent in the lowest bits. */
    const vec rounder = vec_all(0x1.8p23F + 127);
    vec in_base_2 = vec_all(factor * (float)M_LOG2E);
    vec biased = vec_fma(v, in_base_2, rounder);
    vec fraction = vec_fma(v, in_base_2, rounder - biased);
    vec power = vec_polynomial(fraction, terms, sizeof terms / sizeof *terms) * (vec)((vec_bits)biased << 23);
    return (vec)((vec_mask)power & ~(biased < rounder - 64));
}

INLINE vec vec_exp(vec v)
{
    return vec_exp_times(v, 1);
}

#endif
