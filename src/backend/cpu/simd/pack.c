#include "backend/cpu/simd/pack.h"

#include "backend/cpu/simd/activations.h"
#include "base/numbers.h"

enum { ROWS_AHEAD = 16 };

/* Of at most LANES rows and columns. `kept` lanes of each new row are stored; those past `rows` are 0. */
INLINE void transpose_square(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row, int rows,
                             int columns, int kept)
{
    vec square[LANES];
    UNROLLED
    for (int r = 0; r < LANES; r++) {
        square[r] = r < rows ? vec_load_some(from + r * from_row, columns) : vec_all(0);
        if (r < rows) prefetch_past(from + r * from_row, LINE_FLOATS);
    }
    vec_transpose(square);
    UNROLLED
    for (int c = 0; c < LANES; c++)
        if (c < columns) vec_store_some(to + c * to_row, square[c], kept);
}

static void transpose_padded(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row, int rows,
                             int columns, int padded_rows)
{
    for (int r = 0; r < rows; r += LANES)
        for (int c = 0; c < columns; c += LANES) {
            float *corner = to + c * to_row + r;
            if (rows - r >= LANES && columns - c >= LANES)
                transpose_square(corner, to_row, from + r * from_row + c, from_row, LANES, LANES, LANES);
            else
                transpose_square(corner, to_row, from + r * from_row + c, from_row, rows - r, columns - c,
                                 padded_rows - r);
        }
}

void transpose_matrix(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row, int rows,
                      int columns)
{
    transpose_padded(to, to_row, from, from_row, rows, columns, rows);
}

INLINE void copy_rows(float *to, const float *from, ptrdiff_t from_row, int rows, int columns)
{
    for (int r = 0; r < rows; r++, to += PANEL, from += from_row)
        FSL_EACH_VECTOR (v, columns) {
            int c = v * LANES;
            vec_store(to + c, vec_load_some(from + c, columns - c));
            if (c % LINE_FLOATS == 0) prefetch_past(from + c, ROWS_AHEAD * from_row);
        }
}

void pack_panel(float *to, const float *from, ptrdiff_t from_row, bool transposed, int rows, int columns)
{
    if (transposed)
        transpose_padded(to, PANEL, from, from_row, columns, rows, PANEL);
    else if (columns == PANEL)
        copy_rows(to, from, from_row, rows, PANEL);
    else
        copy_rows(to, from, from_row, rows, columns);
}

void pack_tap(float *to, const fsl_conv_problem *problem, const float *plain, int tap, fsl_range sources,
              int panel)
{
    const fsl_window *w = &problem->window;
    bool forward = problem->direction == FSL_CONV_FORWARD;
    ptrdiff_t filter = (ptrdiff_t)w->kernel * w->kernel * w->in_channels;
    int64_t out = forward ? (int64_t)panel * PANEL : sources.first;
    int64_t in = forward ? sources.first : (int64_t)panel * PANEL;
    pack_panel(to, plain + out * filter + (int64_t)tap * w->in_channels + in, filter, forward,
               (int)sources.count, panel_width(forward ? w->out_channels : w->in_channels, panel));
}

INLINE vec_bits load_bfloat16(const float *from, bool rounds)
{
    return (vec_bits)(rounds ? as_stored(FSL_BFLOAT16, vec_load(from)) : vec_load(from));
}

INLINE void pair_rows_as(float *to, const float *from, ptrdiff_t row, int rows, int columns, bool rounds)
{
    for (; rows >= 2; rows -= 2, to += row, from += 2 * row)
        for (int c = 0; c < columns; c += LANES)
            vec_store(to + c,
                      (vec)(load_bfloat16(from + c, rounds) >> 16 | load_bfloat16(from + row + c, rounds)));
    for (int c = 0; rows && c < columns; c += LANES)
        vec_store(to + c, (vec)(load_bfloat16(from + c, rounds) >> 16));
}

void pair_rows(float *to, const float *from, ptrdiff_t row, int rows, int columns)
{
    pair_rows_as(to, from, row, rows, columns, true);
}

void pair_rounded_rows(float *values, ptrdiff_t row, int rows, int columns)
{
    pair_rows_as(values, values, row, rows, columns, false);
}
