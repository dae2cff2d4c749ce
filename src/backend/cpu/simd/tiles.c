/* A product of pairs (pairs.h) on AMX, whose eight registers each hold a tile of up to 16 rows of 64 bytes.
 * Four hold sums, two rows of a and two columns of b. A panel of pairs is already in the order that a tile of
 * b wants.
 *
 * Only the AVX-512 build has the instructions. The others have a slow stand-in, as they do for pairs. */
#include <assert.h>

#include "backend/cpu/bfloat16_unit.h"
#include "backend/cpu/simd/gemm.h"
#include "base/numbers.h"
#include "base/precision.h"

enum { SIDE = 16, BLOCK = 2 * SIDE, TILES = 8 };

/* The tiles' numbers. An instruction needs them as digits. */
#define SUM_00 0
#define SUM_01 1
#define SUM_10 2
#define SUM_11 3
#define A_0 4
#define A_1 5
#define B_0 6
#define B_1 7

/* As the processor reads it. */
typedef struct {
    _Alignas(LINE_BYTES) uint8_t palette;
    uint8_t reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_shapes;

typedef struct {
    int rows, columns, steps; /* of the block that the tiles are shaped for */
    tile_shapes shapes;
#ifndef FSL_SIMD_AVX512
    float values[TILES][SIDE][SIDE];
#endif
} tile_unit;

#ifdef FSL_SIMD_AVX512

#define TILE(number) "%%tmm" #number
#define LOAD(unit, tile, from, row)                                                                          \
    __asm__ volatile("tileloadd (%0,%1,4), " TILE(tile) : : "r"(from), "r"((ptrdiff_t)(row)) : "memory")
#define STORE(unit, tile, to, row)                                                                           \
    __asm__ volatile("tilestored " TILE(tile) ", (%0,%1,4)" : : "r"(to), "r"((ptrdiff_t)(row)) : "memory")
#define ZERO(unit, tile) __asm__ volatile("tilezero " TILE(tile) : :)
#define MULTIPLY(unit, sum, a, b) __asm__ volatile("tdpbf16ps " TILE(b) ", " TILE(a) ", " TILE(sum) : :)
#define CONFIGURE(unit) __asm__ volatile("ldtilecfg %0" : : "m"((unit)->shapes))
#define RELEASE(unit) __asm__ volatile("tilerelease" : :)

bool open_tiles(fsl_error *err)
{
    return fsl_ask_for_tiles(err);
}

#else

bool open_tiles(fsl_error *err)
{
    (void)err;
    return true;
}

static void move_tile(tile_unit *unit, int tile, const float *from, float *to, ptrdiff_t row)
{
    assert(unit->shapes.rows[tile] > 0);
    for (int r = 0; r < unit->shapes.rows[tile]; r++)
        memcpy(to ? to + r * row : unit->values[tile][r], from ? from + r * row : unit->values[tile][r],
               unit->shapes.row_bytes[tile]);
}

static float half_of(const float *pair, int half)
{
    return (float)fsl_precision_load(FSL_BFLOAT16, pair, half);
}

static void multiply_tiles(tile_unit *unit, int sum, int a, int b)
{
    const tile_shapes *s = &unit->shapes;
    assert(s->rows[sum] == s->rows[a] && s->row_bytes[sum] == s->row_bytes[b] &&
           s->row_bytes[a] == 4 * s->rows[b]);
    for (int r = 0; r < s->rows[sum]; r++)
        for (int c = 0; c < s->row_bytes[sum] / 4; c++)
            for (int k = 0; k < 2 * s->rows[b]; k++)
                unit->values[sum][r][c] +=
                    half_of(&unit->values[a][r][k / 2], k % 2) * half_of(&unit->values[b][k / 2][c], k % 2);
}

#define LOAD(unit, tile, from, row) move_tile(unit, tile, from, NULL, row)
#define STORE(unit, tile, to, row) move_tile(unit, tile, NULL, to, row)
#define ZERO(unit, tile) memset((unit)->values[tile], 0, sizeof(unit)->values[tile])
#define MULTIPLY multiply_tiles
#define CONFIGURE(unit) memset((unit)->values, 0, sizeof(unit)->values)
#define RELEASE(unit) (void)(unit)

#endif

static void set_shape(tile_shapes *shapes, int tile, int rows, int floats)
{
    bool is_used = rows > 0 && floats > 0;
    shapes->rows[tile] = (uint8_t)(is_used ? FSL_MIN(rows, SIDE) : 0);
    shapes->row_bytes[tile] = (uint16_t)(is_used ? FSL_MIN(floats, SIDE) * sizeof(float) : 0);
}

/* Edges get smaller tiles, so nothing is read or written past them. It takes as long as a few dozen products.
 */
static void shape_tiles(tile_unit *unit, int rows, int columns, int steps)
{
    if (rows == unit->rows && columns == unit->columns && steps == unit->steps) return;
    unit->rows = rows;
    unit->columns = columns;
    unit->steps = steps;
    for (int i = 0; i < 2; i++) {
        set_shape(&unit->shapes, A_0 + i, rows - i * SIDE, steps);
        set_shape(&unit->shapes, B_0 + i, steps, columns - i * SIDE);
        for (int k = 0; k < 2; k++)
            set_shape(&unit->shapes, SUM_00 + 2 * i + k, rows - i * SIDE, columns - k * SIDE);
    }
    CONFIGURE(unit);
}

/* What is still to be prefetched, a few lines for each step of the tiles. */
typedef struct {
    span now;
    lookahead *later;
} wishes;

INLINE void fetch_some(wishes *w)
{
    enum { LINES = 8 };
    span *from = &w->now;
    if (from->next >= from->end) {
        if (!w->later || w->later->done == w->later->count) return;
        from = &w->later->spans[w->later->done];
        w->later->done += from->end - from->next <= (uintptr_t)LINES * LINE_BYTES;
    }
    UNROLLED
    for (int i = 0; i < LINES; i++)
        prefetch(FSL_MIN(from->next + (uintptr_t)i * LINE_BYTES, from->end - 1));
    from->next += (uintptr_t)LINES * LINE_BYTES;
}

/* One block of at most 32 rows and columns. `tall` and `wide` say whether it has a second tile that way. */
INLINE void multiply_block(tile_unit *unit, const gemm_args *p, wishes *w, bool tall, bool wide)
{
    (void)unit; /* the real one is the processor's */
    const ptrdiff_t a_row = p->a_row, c_row = p->c_row;
    float *c = p->c, *lower_c = tall ? c + SIDE * c_row : c;
    if (p->accumulate) {
        LOAD(unit, SUM_00, c, c_row);
        if (wide) LOAD(unit, SUM_01, c + SIDE, c_row);
        if (tall) LOAD(unit, SUM_10, lower_c, c_row);
        if (tall && wide) LOAD(unit, SUM_11, lower_c + SIDE, c_row);
    } else {
        ZERO(unit, SUM_00);
        if (wide) ZERO(unit, SUM_01);
        if (tall) ZERO(unit, SUM_10);
        if (tall && wide) ZERO(unit, SUM_11);
    }
    for (ptrdiff_t step = 0, steps = p->inner; step < steps; step += SIDE) {
        const float *a = p->a + step, *b = p->b + step * PANEL;
        LOAD(unit, A_0, a, a_row);
        LOAD(unit, B_0, b, PANEL);
        MULTIPLY(unit, SUM_00, A_0, B_0);
        if (wide) LOAD(unit, B_1, b + SIDE, PANEL);
        if (wide) MULTIPLY(unit, SUM_01, A_0, B_1);
        if (tall) LOAD(unit, A_1, a + SIDE * a_row, a_row);
        if (tall) MULTIPLY(unit, SUM_10, A_1, B_0);
        if (tall && wide) MULTIPLY(unit, SUM_11, A_1, B_1);
        fetch_some(w);
    }
    STORE(unit, SUM_00, c, c_row);
    if (wide) STORE(unit, SUM_01, c + SIDE, c_row);
    if (tall) STORE(unit, SUM_10, lower_c, c_row);
    if (tall && wide) STORE(unit, SUM_11, lower_c + SIDE, c_row);
}

/* `p->inner` is whole tiles, or less than one. */
static void multiply_blocks(tile_unit *unit, const gemm_args *p, wishes *w)
{
    gemm_args block = *p;
    for (ptrdiff_t row = 0; row < p->rows; row += BLOCK)
        for (ptrdiff_t column = 0; column < p->columns; column += BLOCK) {
            int rows = (int)FSL_MIN(BLOCK, p->rows - row), columns = (int)FSL_MIN(BLOCK, p->columns - column);
            shape_tiles(unit, rows, columns, FSL_MIN(SIDE, p->inner));
            block.a = p->a + row * p->a_row;
            block.b = p->b + column;
            block.c = p->c + row * p->c_row + column;
            if (rows > SIDE && columns > SIDE)
                multiply_block(unit, &block, w, true, true);
            else
                multiply_block(unit, &block, w, rows > SIDE, columns > SIDE);
        }
}

void gemm_on_tiles(const gemm_args *p)
{
    assert(p->paired && p->a_step == 1 && p->more_pieces == 0);
    tile_unit unit;
    unit.rows = unit.columns = unit.steps = 0;
    unit.shapes = (tile_shapes){.palette = 1};
    wishes w = {p->next, p->later};
    gemm_args part = *p;
    part.inner = p->inner / SIDE * SIDE;
    if (part.inner) multiply_blocks(&unit, &part, &w);
    part.a += part.inner;
    part.b += (ptrdiff_t)part.inner * PANEL;
    part.accumulate |= part.inner > 0;
    part.inner = p->inner - part.inner;
    if (part.inner) multiply_blocks(&unit, &part, &w);
    RELEASE(&unit);
}
