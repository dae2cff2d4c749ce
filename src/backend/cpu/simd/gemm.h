/* The matrix product under every convolution. While it computes, it fetches what will be needed next. */
#ifndef FSL_BACKEND_CPU_SIMD_GEMM_H
#define FSL_BACKEND_CPU_SIMD_GEMM_H

#include "backend/cpu/simd/vector.h"
#include "base/error.h"

enum { GEMM_ROWS = 6 }; /* that are in registers at once */

typedef struct {
    uintptr_t next, end;
} span;

/* A queue of memory to bring into the cache. What does not fit in it is left to the processor. */
typedef struct {
    int count, done;
    span spans[48];
} lookahead;

INLINE span span_of(const float *start, int64_t floats)
{
    return (span){(uintptr_t)start, (uintptr_t)start + sizeof(float) * floats};
}

void lookahead_add(lookahead *ahead, span added) SIMD_SYMBOL(lookahead_add);

/* c[rows][columns] = a[rows][inner] b[inner][columns], plus c if `accumulate`. There are at most PANEL
 * columns. The rows of b are PANEL apart, and are read in whole vectors. A result depends on nothing but its
 * own row of a and column of b, so it has the same bits however the work is divided. */
typedef struct {
    int rows, columns, inner;
    const float *a, *b;
    float *c;
    ptrdiff_t a_row, a_step, c_row; /* in floats; `a_step` is along the inner dimension; it or `a_row` is 1 */
    bool accumulate;
    bool paired; /* each float of a and b is really a pair of bfloat16 (pairs.h), and `inner` counts those */

    /* Optional, with an `a_step` of 1: this many more pieces of `inner` steps follow the first. Each lies
     * `a_piece` floats after the one before in a, and right after it in b. */
    int more_pieces;
    ptrdiff_t a_piece;

    /* Optional, and fetched meanwhile: the next product's b or c, its a, and what is needed some time after.
     */
    span next, next_a;
    lookahead *later;
} gemm_args;

void gemm(const gemm_args *p) SIMD_SYMBOL(gemm);

/* Before the first gemm_on_tiles. */
bool open_tiles(fsl_error *err) SIMD_SYMBOL(open_tiles);

/* As gemm, on AMX, for pairs, with an `a_step` of 1 and one piece. */
void gemm_on_tiles(const gemm_args *p) SIMD_SYMBOL(gemm_on_tiles);

/* A length for rows of `floats` that spreads a column over the cache's sets: an odd number of lines. */
INLINE ptrdiff_t spread_row(int64_t floats)
{
    return ((floats + LINE_FLOATS - 1) / LINE_FLOATS | 1) * LINE_FLOATS;
}

#endif
