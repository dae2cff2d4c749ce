#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/layers.h"
#include "backend/cpu/simd/pack.h"

enum { DEPTH = 128, ROWS = 96 };

/* What is dealt out is blocks of rows within panels of columns, which stand in for pixels within images. */
static void multiply_rows(const void *context, fsl_pixel_run blocks)
{
    const fsl_matmul_args *args = context;
    _Alignas(LINE_BYTES) float panel[DEPTH * PANEL];
    ptrdiff_t row = (ptrdiff_t)blocks.first * ROWS;
    ptrdiff_t column = (ptrdiff_t)blocks.image * PANEL;
    gemm_args p = {.rows = (int)FSL_MIN((ptrdiff_t)blocks.count * ROWS, args->rows - row),
                   .columns = panel_width(args->columns, blocks.image),
                   .a_row = args->a_transposed ? 1 : args->inner,
                   .a_step = args->a_transposed ? args->rows : 1,
                   .b = panel,
                   .c = args->out + row * args->columns + column,
                   .c_row = args->columns};
    for (ptrdiff_t first = 0; first < args->inner; first += DEPTH) {
        p.inner = (int)FSL_MIN(DEPTH, args->inner - first);
        p.a = args->a + row * p.a_row + first * p.a_step;
        p.accumulate = first > 0;
        if (args->b_transposed)
            pack_panel(panel, args->b + column * args->inner + first, args->inner, true, p.inner, p.columns);
        else
            pack_panel(panel, args->b + first * args->columns + column, args->columns, false, p.inner,
                       p.columns);
        gemm(&p);
    }
}

bool simd_matmul(fsl_backend *be, const fsl_matmul_args *args, fsl_error *err)
{
    (void)err;
    fsl_extent blocks = {panel_count(args->columns), FSL_CEIL_DIV(args->rows, ROWS), ROWS * PANEL};
    fsl_parallel_pixels(be, blocks, multiply_rows, args);
    return true;
}
