/* Cuts images into Winograd's tiles of 4 x 4 outputs, and moves blocks of them between pixels and the 36
 * positions of the transformed domain.
 *
 * A tile that hangs over an edge skips the products that only its missing outputs need. Tiles are laid to
 * hang over both edges where there is room, so a side of 14 takes 22 points, not 24, and a side of 2 takes
 * the 4 of F(2, 3). Each position therefore holds its own number of tiles. */
#ifndef FSL_BACKEND_CPU_SIMD_WINOGRAD_TILES_H
#define FSL_BACKEND_CPU_SIMD_WINOGRAD_TILES_H

#include "backend/cpu/simd/conv.h"
#include "backend/cpu/simd/winograd_math.h"

enum { MAX_BLOCK_TILES = 128 };

/* The first point, the four that every tile needs, and the last. */
enum { POINT_KINDS = 3 };

INLINE int kind_of(int point)
{
    return (point > 0) + (point == POINTS - 1);
}

typedef struct {
    int height, width; /* of the outputs */
    int down, across;  /* tiles in an image */
    int top, left;     /* where the first starts: 0 or -1 */
    int per_image;
    double positions; /* that a tile needs, on average */
} tiling;

tiling tiling_of(int height, int width) SIMD_SYMBOL(tiling_of);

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

INLINE int rows_at(const tile_block *block, int position)
{
    return block->rows[kind_of(position / POINTS)][kind_of(position % POINTS)];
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

/* B' d B, for `channels` of the 6 x 6 source pixels that start `padding` before each tile. */
void transform_data(transformed to, const tile_block *block, const feature_map *source, int padding,
                    fsl_range channels) SIMD_SYMBOL(transform_data);

/* A dy A' */
void transform_output_grads(transformed to, const tile_block *block, const feature_map *dy,
                            fsl_range channels) SIMD_SYMBOL(transform_output_grads);

/* A' m A, written to one panel of the target with its fusions. */
void write_outputs(transformed from, const tile_block *block, const feature_map *target, int panel,
                   int worker) SIMD_SYMBOL(write_outputs);

/* Queues the pixels of `images`, shaped as `map`, in the squares that start `before` each tile. */
void look_ahead_to_tiles(lookahead *ahead, const tile_block *block, const feature_map *map, fsl_images images,
                         int before, int side) SIMD_SYMBOL(look_ahead_to_tiles);

#endif
