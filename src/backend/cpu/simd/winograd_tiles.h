/* Cuts a convolution's outputs into Winograd's tiles of 4 x 4, and moves blocks of them between pixels and
 * the transformed domain, where a tile has a value at each of 6 x 6 positions, or 9 x 9 at stride 2.
 *
 * A tile that hangs over an edge skips the products that only its missing outputs need. Tiles are laid to
 * hang over both edges where there is room, so a side of 14 takes 22 points, not 24, and a side of 2 takes
 * the 4 of F(2, 3). Each position therefore holds its own number of tiles. */
#ifndef FSL_BACKEND_CPU_SIMD_WINOGRAD_TILES_H
#define FSL_BACKEND_CPU_SIMD_WINOGRAD_TILES_H

#include "backend/cpu/simd/conv.h"
#include "backend/cpu/simd/winograd_math.h"

enum { MAX_BLOCK_TILES = 128, FILTER_POSITIONS = POINTS * POINTS };

/* Which of a tile's outputs need a point. */
enum { FIRST_ONLY, INNER, LAST_ONLY, POINT_KINDS };

INLINE int kind_of(int point, int points)
{
    if (point == 0 || (points == STRIDED_POINTS && point == 5)) return FIRST_ONLY;
    return point == points - 1 || (points == STRIDED_POINTS && point == 4) ? LAST_ONLY : INNER;
}

typedef struct {
    int height, width; /* of the outputs, or for a strided data gradient of its pairs of outputs */
    int down, across;  /* tiles in an image */
    int top, left;     /* where the first starts: 0 or -1 */
    int per_image;
    int points, positions;
    double needed_positions;     /* by a tile, on average */
    int needed_filter_positions; /* by any tile */
} tiling;

tiling tiling_of(int height, int width, int stride) SIMD_SYMBOL(tiling_of);

typedef struct {
    int image, top, left;
    uint8_t slots[POINT_KINDS][POINT_KINDS]; /* its row at each kind of position */
} tile;

typedef struct {
    int count;
    uint8_t rows[POINT_KINDS][POINT_KINDS];
    tile tiles[MAX_BLOCK_TILES];
} tile_block;

void list_tiles(tile_block *block, const tiling *grid, fsl_range range) SIMD_SYMBOL(list_tiles);

/* The positions, in the order of the filter's positions that they meet. */
typedef struct {
    int count;
    struct position {
        uint8_t own, filter;
        uint8_t row_kind, column_kind;
    } items[STRIDED_POINTS * STRIDED_POINTS + 1]; /* the last again, so that each has a next */
} position_list;

void list_positions(position_list *list, const tiling *grid) SIMD_SYMBOL(list_positions);

INLINE int rows_at(const tile_block *block, const struct position *at)
{
    return block->rows[at->row_kind][at->column_kind];
}

/* Values in the transformed domain: [position][row][channel], with these distances in floats. */
typedef struct {
    float *data;
    ptrdiff_t position, row;
} transformed;

INLINE transformed transformed_shape(int64_t rows, ptrdiff_t row_floats)
{
    return (transformed){.position = spread_row(rows * row_floats), .row = row_floats};
}

INLINE transformed transformed_at(transformed shape, float *data)
{
    shape.data = data;
    return shape;
}

INLINE float *values_at(transformed values, int position)
{
    return values.data + position * values.position;
}

/* The length of a slice's rows. A lean form's are short enough to spread over the cache as they are. */
INLINE ptrdiff_t slice_row(int channels, bool lean)
{
    return lean ? (ptrdiff_t)fsl_round_up(channels, LINE_FLOATS) : spread_row(channels);
}

/* Where several sets of values, each for some of the channels, lie one after another. */
INLINE transformed slice_of(transformed first, const tiling *grid, int64_t slice)
{
    return transformed_at(first, first.data + slice * grid->positions * first.position);
}

/* A tile's row at position (i, j). */
INLINE float *tile_row(transformed values, const tile *t, int i, int j, int points)
{
    return values_at(values, i * points + j) + t->slots[kind_of(i, points)][kind_of(j, points)] * values.row;
}

/* What a tile reads or writes of a feature map. */
typedef enum {
    TILE_DATA,            /* read through B' */
    TILE_OUTPUTS,         /* written through A', or as gradients read through A */
    TILE_STRIDED_DATA,    /* x, read */
    TILE_STRIDED_OUTPUTS, /* y, written; or dy, read for the weight gradient */
    TILE_STRIDED_DY,      /* read for the data gradient */
    TILE_STRIDED_DX,      /* written */
} tile_form;

/* The side of the square of pixels. */
INLINE int side_of(tile_form form)
{
    switch (form) {
    case TILE_DATA: return POINTS;
    case TILE_STRIDED_DATA: return 2 * TILE + 1;
    case TILE_STRIDED_DY: return TILE + 1;
    case TILE_STRIDED_DX: return 2 * TILE;
    default: return TILE;
    }
}

/* Pixels for each step of the tiling. */
INLINE int scale_of(tile_form form)
{
    return form == TILE_STRIDED_DATA || form == TILE_STRIDED_DX ? 2 : 1;
}

INLINE int points_of(tile_form form)
{
    return form == TILE_DATA || form == TILE_OUTPUTS ? POINTS : STRIDED_POINTS;
}

typedef struct {
    feature_map map;
    tile_form form;
    int padding; /* a square starts this far before its tile */
} tiled_map;

/* A tile's square of pixels, of which the rows and columns whose bits are set lie in the image. */
typedef struct {
    int64_t offset; /* of its corner */
    ptrdiff_t row, pixel;
    unsigned rows, columns;
} square;

INLINE unsigned inside_bits(int start, int side, int size)
{
    int first = FSL_MIN(side, FSL_MAX(0, -start));
    int end = FSL_MAX(first, FSL_MIN(side, size - start));
    return (1U << end) - (1U << first);
}

INLINE square square_of(const tiled_map *tiled, const tile *t, tile_form form)
{
    const feature_map *map = &tiled->map;
    int top = t->top * scale_of(form) - tiled->padding;
    int left = t->left * scale_of(form) - tiled->padding;
    return (square){.offset = offset_in(map, map->images, t->image, top, left),
                    .row = (ptrdiff_t)map->width * map->channels,
                    .pixel = map->channels,
                    .rows = inside_bits(top, side_of(form), map->height),
                    .columns = inside_bits(left, side_of(form), map->width)};
}

/* Transforms some channels of each tile. */
void read_tiles(transformed to, const tile_block *block, const tiled_map *source, fsl_range channels)
    SIMD_SYMBOL(read_tiles);

/* Transforms one panel of channels back, and writes it with the target's fusions. */
void write_tiles(transformed from, const tile_block *block, const tiled_map *target, int panel, int worker)
    SIMD_SYMBOL(write_tiles);

/* Queues the tiles' pixels in `images`, which are optional and are shaped as `tiled`. */
void look_ahead_to_tiles(lookahead *ahead, const tile_block *block, const tiled_map *tiled, fsl_images images)
    SIMD_SYMBOL(look_ahead_to_tiles);

#endif
