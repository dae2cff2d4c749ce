/* Small numeric helpers, and size arithmetic that cannot wrap. */
#ifndef FSL_BASE_NUMBERS_H
#define FSL_BASE_NUMBERS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FSL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FSL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FSL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FSL_CEIL_DIV(a, b) (((a) + (b)-1) / (b))

#define FSL_KIB ((size_t)1 << 10)
#define FSL_MIB ((size_t)1 << 20)
#define FSL_GIB ((size_t)1 << 30)

/* These saturate at SIZE_MAX, which no limit admits and no allocation gets. */
static inline size_t fsl_size_mul(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t fsl_size_add(size_t a, size_t b)
{
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t fsl_round_up(size_t size, size_t multiple)
{
    size_t rest = size % multiple;
    return rest ? fsl_size_add(size, multiple - rest) : size;
}

static inline bool fsl_all_finite(const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

#endif
