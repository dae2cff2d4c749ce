/* All that differs between instruction sets. The rest of this folder is written in terms of `vec`, and is
 * compiled once for each set. */
#ifndef FSL_BACKEND_CPU_SIMD_VECTOR_H
#define FSL_BACKEND_CPU_SIMD_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* LANES floats make a vector. A product keeps 6 rows of PANEL_VECTORS in registers. FMA_CYCLES is the
 * modelled time of one vector's multiply-add. ZIP_LOW and ZIP_HIGH interleave the halves of two vectors. */
#if defined(FSL_SIMD_AVX512)
#define SIMD_PREFIX "fsl_simd_avx512_"
#define LANES 16
#define PANEL_VECTORS 4
#define FMA_CYCLES 1.0
#define ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif defined(FSL_SIMD_AVX2)
#define SIMD_PREFIX "fsl_simd_avx2_"
#define LANES 8
#define PANEL_VECTORS 2
#define FMA_CYCLES 0.55
#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#else
#define SIMD_PREFIX "fsl_simd_baseline_"
#define LANES 4
#define PANEL_VECTORS 2
#define FMA_CYCLES 0.7
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#endif

enum { PANEL = PANEL_VECTORS * LANES, LINE_BYTES = 64, LINE_FLOATS = 16 };

/* Follows the declaration of anything that these files share, to give each compilation its own symbol. */
#define SIMD_SYMBOL(name) __asm__(SIMD_PREFIX #name)

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* Over the vectors of a panel that is `width` floats wide. It unrolls, so arrays of them can be registers. */
// NOLINTBEGIN(bugprone-macro-parentheses): `v` is a name to declare
#define FSL_EACH_VECTOR(v, width)                                                                            \
    UNROLLED                                                                                                 \
    for (int v = 0; (v) < PANEL_VECTORS; (v)++)                                                              \
        if ((v)*LANES < (width))
// NOLINTEND(bugprone-macro-parentheses)

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef float vec_in_memory __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t vec_mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t vec_bits __attribute__((vector_size(4 * LANES)));
typedef double vec_wide __attribute__((vector_size(8 * LANES)));

INLINE vec vec_all(float value)
{
    return value - (vec){0};
}

INLINE vec vec_load(const float *from)
{
    return *(const vec_in_memory *)from;
}

INLINE void vec_store(float *to, vec v)
{
    *(vec_in_memory *)to = v;
}

/* The first `count` lanes, or all if there are fewer; the others read as 0. */
INLINE vec vec_load_some(const float *from, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1)) return vec_load(from);
#if defined(FSL_SIMD_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(FSL_SIMD_AVX2)
    return _mm256_maskload_ps(from, (__m256i)((vec_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
#else
    return (vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

INLINE void vec_store_some(float *to, vec v, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1)) {
        vec_store(to, v);
        return;
    }
#if defined(FSL_SIMD_AVX512)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
#elif defined(FSL_SIMD_AVX2)
    _mm256_maskstore_ps(to, (__m256i)((vec_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count), v);
#else
    to[0] = v[0];
    if (count > 1) to[1] = v[1];
    if (count > 2) to[2] = v[2];
#endif
}

/* As vec_load_some, of 16-bit values into the upper halves of the lanes. AVX2 and AVX-512F mask only whole
 * pairs. */
INLINE vec_bits vec_load_upper_halves(const uint16_t *from, int64_t count)
{
#if defined(FSL_SIMD_AVX512)
    if (__builtin_expect(count >= LANES, 1))
        return (vec_bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i_u *)from)) << 16;
    __m512i pairs = _mm512_maskz_loadu_epi32((__mmask16)((1U << count / 2) - 1), from);
    __m512i most = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(pairs));
    return (vec_bits)_mm512_mask_set1_epi32(most, (__mmask16)(1U << (count - 1)), from[count - 1]) << 16;
#elif defined(FSL_SIMD_AVX2)
    /* A broadcast from memory is only a load, and leaves one shuffle within each half of the register. */
    const __m256i spread = _mm256_setr_epi16(-1, 0x0100, -1, 0x0302, -1, 0x0504, -1, 0x0706, -1, 0x0908, -1,
                                             0x0b0a, -1, 0x0d0c, -1, 0x0f0e);
    if (__builtin_expect(count >= LANES, 1))
        return (vec_bits)_mm256_shuffle_epi8(
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i_u *)from)), spread);
    const vec_mask lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    __m128i pairs =
        _mm_maskload_epi32((const int *)from, _mm256_castsi256_si128((__m256i)(lanes < (int32_t)count / 2)));
    vec_bits last = (vec_bits)(lanes == (int32_t)count - 1) & from[count - 1];
    return ((vec_bits)_mm256_cvtepu16_epi32(pairs) | last) << 16;
#else
    if (__builtin_expect(count < LANES, 0))
        return (vec_bits){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0} << 16;
    uint16_t __attribute__((vector_size(2 * LANES))) halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, vec_bits) << 16;
#endif
}

INLINE void vec_store_upper_halves(uint16_t *to, vec_bits bits, int64_t count)
{
#if defined(FSL_SIMD_AVX512)
    if (__builtin_expect(count >= LANES, 1))
        _mm256_storeu_si256((__m256i_u *)to, _mm512_cvtepi32_epi16((__m512i)(bits >> 16)));
    else
        _mm512_mask_cvtepi32_storeu_epi16(to, (__mmask16)((1U << count) - 1), (__m512i)(bits >> 16));
#elif defined(FSL_SIMD_AVX2)
    __m256i lower = (__m256i)(bits >> 16);
    __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(lower), _mm256_extracti128_si256(lower, 1));
    if (__builtin_expect(count >= LANES, 1)) {
        _mm_storeu_si128((__m128i_u *)to, halves);
        return;
    }
    _mm_maskstore_epi32((int *)to,
                        _mm_cmplt_epi32(_mm_setr_epi32(0, 1, 2, 3), _mm_set1_epi32((int)count / 2)), halves);
    to[count - 1] =
        (uint16_t)_mm256_cvtsi256_si32(_mm256_permutevar8x32_epi32(lower, _mm256_set1_epi32((int)count - 1)));
#else
    uint16_t __attribute__((vector_size(2 * LANES))) halves =
        __builtin_convertvector(bits >> 16, __typeof__(halves));
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(to, &halves, sizeof halves);
        return;
    }
    to[0] = halves[0];
    if (count > 1) to[1] = halves[1];
    if (count > 2) to[2] = halves[2];
#endif
}

/* a * b + c, rounded once wherever the processor can. */
INLINE vec vec_fma(vec a, vec b, vec c)
{
#if defined(FSL_SIMD_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(FSL_SIMD_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* vec_fma that leaves the sum in its register. A product's loop needs 15 of AVX2's 16, and GCC, left to
 * choose the instruction's form, moves the sums about until one lands on the stack. */
INLINE vec vec_fma_in_place(vec a, vec b, vec sum)
{
#if defined(FSL_SIMD_AVX2)
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
#else
    return vec_fma(a, b, sum);
#endif
}

INLINE vec vec_sqrt(vec v)
{
#if defined(FSL_SIMD_AVX512)
    return _mm512_sqrt_ps(v);
#elif defined(FSL_SIMD_AVX2)
    return _mm256_sqrt_ps(v);
#else
    return (vec){__builtin_sqrtf(v[0]), __builtin_sqrtf(v[1]), __builtin_sqrtf(v[2]), __builtin_sqrtf(v[3])};
#endif
}

INLINE vec vec_select(vec_mask mask, vec if_set, vec otherwise)
{
    return (vec)((mask & (vec_mask)if_set) | (~mask & (vec_mask)otherwise));
}

/* NaN if either is. */
INLINE vec vec_max(vec a, vec b)
{
#if defined(FSL_SIMD_AVX512)
    return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
#elif defined(FSL_SIMD_AVX2)
    return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
#else
    return vec_select((a > b) | (a != a), a, b); // NOLINT(misc-redundant-expression): a test for NaN
#endif
}

/* Quicker than vec_max, and either of the two if one is NaN. */
INLINE vec vec_larger(vec a, vec b)
{
#if defined(FSL_SIMD_AVX512)
    return _mm512_max_ps(a, b);
#elif defined(FSL_SIMD_AVX2)
    return _mm256_max_ps(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

/* It keeps a NaN. */
INLINE vec vec_clamp(vec v, float least, float most)
{
#if defined(FSL_SIMD_AVX512)
    return _mm512_min_ps(vec_all(most), _mm512_max_ps(vec_all(least), v));
#elif defined(FSL_SIMD_AVX2)
    return _mm256_min_ps(vec_all(most), _mm256_max_ps(vec_all(least), v));
#else
    return vec_select(v < least, vec_all(least), vec_select(v > most, vec_all(most), v));
#endif
}

/* test > 0 ? v : slope * v */
INLINE vec vec_gate(vec test, vec v, vec slope)
{
#if defined(FSL_SIMD_AVX512)
    return _mm512_mask_mul_ps(v, _mm512_cmp_ps_mask(test, vec_all(0), _CMP_NGT_UQ), v, slope);
#else
    return vec_select(test > 0, v, v * slope);
#endif
}

#ifdef __clang__
#define VEC_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define VEC_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vec_mask){__VA_ARGS__})
#endif

/* Each perfect shuffle moves one bit of the row's number into the lane's. */
INLINE void vec_transpose(vec rows[LANES])
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vec zipped[LANES];
        UNROLLED
        for (ptrdiff_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = VEC_SHUFFLE(rows[i], rows[i + LANES / 2], ZIP_LOW);
            zipped[2 * i + 1] = VEC_SHUFFLE(rows[i], rows[i + LANES / 2], ZIP_HIGH);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}

/* Asks for the line at an address that need not be valid. */
INLINE void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2);
}

INLINE void prefetch_past(const float *at, ptrdiff_t floats)
{
    prefetch((uintptr_t)at + sizeof(float) * floats);
}

#endif
