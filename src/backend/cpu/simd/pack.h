/* Copies of matrices, into the order in which a product reads them. */
#ifndef FSL_BACKEND_CPU_SIMD_PACK_H
#define FSL_BACKEND_CPU_SIMD_PACK_H

#include "backend/cpu/simd/vector.h"
#include "backend/cpu/threads.h"

/* to[rows][PANEL] = from[rows][columns], or its transpose if `from` is stored the other way round. What is
 * left of each row's last vector is zeroed. */
void pack_panel(float *to, const float *from, ptrdiff_t from_row, bool transposed, int rows, int columns)
    SIMD_SYMBOL(pack_panel);

/* to[columns][to_row] = the transpose of from[rows][from_row]. */
void transpose_matrix(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row, int rows,
                      int columns) SIMD_SYMBOL(transpose_matrix);

/* One tap's weights as to[source channel][PANEL], for `sources` and one panel of the channels that
 * `problem` writes: its outputs going forward, and its inputs for the data gradient. */
void pack_tap(float *to, const fsl_conv_problem *problem, const float *plain, int tap, fsl_range sources,
              int panel) SIMD_SYMBOL(pack_tap);

/* Rounds rows 2i and 2i + 1 of `from` to bfloat16, and makes them the pairs (pairs.h) of row i of `to`, which
 * may be `from`. An odd last row is paired with 0. Rows are `row` floats apart, and taken in whole vectors.
 */
void pair_rows(float *to, const float *from, ptrdiff_t row, int rows, int columns) SIMD_SYMBOL(pair_rows);

/* The same in place, for values that need no rounding. */
void pair_rounded_rows(float *values, ptrdiff_t row, int rows, int columns) SIMD_SYMBOL(pair_rounded_rows);

INLINE int panel_count(int channels)
{
    return (channels + PANEL - 1) / PANEL;
}

INLINE int panel_width(int channels, int64_t panel)
{
    int64_t left = channels - panel * PANEL;
    return left < PANEL ? (int)left : PANEL;
}

#endif
