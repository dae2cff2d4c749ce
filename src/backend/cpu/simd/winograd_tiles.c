#include "backend/cpu/simd/winograd_tiles.h"

#include <assert.h>

tiling tiling_of(int height, int width)
{
    tiling grid = {.height = height,
                   .width = width,
                   .down = FSL_CEIL_DIV(height, TILE),
                   .across = FSL_CEIL_DIV(width, TILE)};
    int spare_rows = FSL_MIN(grid.down * TILE - height, 2);
    int spare_columns = FSL_MIN(grid.across * TILE - width, 2);
    grid.top = -(spare_rows / 2);
    grid.left = -(spare_columns / 2);
    grid.per_image = grid.down * grid.across;
    grid.positions =
        (POINTS - (double)spare_rows / grid.down) * (POINTS - (double)spare_columns / grid.across);
    return grid;
}

static bool needs(int kind, int start, int size)
{
    return kind == 0 ? start >= 0 : kind == 1 || start + TILE <= size;
}

/* At a position that it does not need, a tile is given the next free row but does not keep it. So it writes
 * what a later tile overwrites or nothing reads, and what it reads reaches only its missing outputs. */
void list_tiles(tile_block *block, const tiling *grid, fsl_range range)
{
    assert(range.count <= MAX_BLOCK_TILES);
    block->count = (int)range.count;
    memset(block->rows, 0, sizeof block->rows);
    int within = (int)(range.first % grid->per_image);
    tile at = {.image = (int)(range.first / grid->per_image),
               .top = grid->top + within / grid->across * TILE,
               .left = grid->left + within % grid->across * TILE};
    for (int t = 0; t < block->count; t++) {
        block->tiles[t] = at;
        for (int i = 0; i < POINT_KINDS; i++)
            for (int j = 0; j < POINT_KINDS; j++) {
                block->tiles[t].slots[i][j] = block->rows[i][j];
                if (needs(i, at.top, grid->height) && needs(j, at.left, grid->width)) block->rows[i][j]++;
            }
        at.left += TILE;
        if (at.left >= grid->width) at = (tile){.image = at.image, .top = at.top + TILE, .left = grid->left};
        if (at.top >= grid->height) at = (tile){.image = at.image + 1, .top = grid->top, .left = grid->left};
    }
}

/* A square of pixels, of which the rows and columns whose bits are set lie in the image. */
typedef struct {
    int64_t offset; /* of its corner */
    ptrdiff_t row, pixel;
    unsigned rows, columns;
    bool whole;
} square;

INLINE unsigned inside_bits(int start, int side, int size)
{
    int first = FSL_MIN(side, FSL_MAX(0, -start));
    int end = FSL_MAX(first, FSL_MIN(side, size - start));
    return (1U << end) - (1U << first);
}

INLINE square square_of(const feature_map *map, const tile *t, int before, int side)
{
    square s = {.offset = offset_in(map, map->images, t->image, t->top - before, t->left - before),
                .row = (ptrdiff_t)map->width * map->channels,
                .pixel = map->channels,
                .rows = inside_bits(t->top - before, side, map->height),
                .columns = inside_bits(t->left - before, side, map->width)};
    s.whole = (s.rows & s.columns) == (1U << side) - 1;
    return s;
}

INLINE bool is_inside(const square *s, int i, int j)
{
    return (s->rows >> i & s->columns >> j & 1) != 0;
}

/* A tile's rows in the transformed domain. */
typedef struct {
    float *starts[POINT_KINDS][POINT_KINDS];
    ptrdiff_t position;
} tile_rows;

INLINE tile_rows rows_of(transformed values, const tile *t)
{
    tile_rows rows = {.position = values.position};
    UNROLLED
    for (int i = 0; i < POINT_KINDS; i++) {
        UNROLLED
        for (int j = 0; j < POINT_KINDS; j++)
            rows.starts[i][j] = values.data + t->slots[i][j] * values.row;
    }
    return rows;
}

INLINE float *row_at(const tile_rows *rows, int i, int j)
{
    return rows->starts[kind_of(i)][kind_of(j)] + (i * POINTS + j) * rows->position;
}

/* One vector of channels of one tile, whose `side` tells data from output gradients. All but the first four
 * arguments are constants where speed matters. `map` is optional. */
INLINE void transform_vector(const tile_rows *to, ptrdiff_t to_channel, const float *from, const square *s,
                             int side, const lane_map *map, bool whole, int count)
{
    vec half[POINTS][POINTS];
    UNROLLED
    for (int i = 0; i < side; i++) {
        vec line[POINTS];
        UNROLLED
        for (int j = 0; j < side; j++) {
            line[j] = vec_all(0);
            if (!whole && !is_inside(s, i, j)) continue;
            line[j] = vec_load_some(from + (s->offset + i * s->row + j * s->pixel), count);
            if (map) line[j] = lane_map_apply(map, line[j], NULL, 0);
        }
        (side == POINTS ? data_to_points : outputs_to_points)(&half[0][i], POINTS, line);
    }
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        vec points[POINTS];
        (side == POINTS ? data_to_points : outputs_to_points)(points, 1, half[j]);
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            vec_store(row_at(to, i, j) + to_channel, points[i]);
    }
}

INLINE void transform_tiles(transformed to, const tile_block *block, const feature_map *source, int before,
                            int side, fsl_range channels, bool mapped)
{
    for (int t = 0; t < block->count; t++) {
        square s = square_of(source, &block->tiles[t], before, side);
        tile_rows rows = rows_of(to, &block->tiles[t]);
        for (int c = 0; c < channels.count; c += LANES) {
            const float *from = source->images.data + channels.first + c;
            int count = (int)channels.count - c;
            lane_map map = lane_map_of(&source->map, channels.first + c, count);
            if (s.whole && count >= LANES)
                transform_vector(&rows, c, from, &s, side, mapped ? &map : NULL, true, LANES);
            else
                transform_vector(&rows, c, from, &s, side, mapped ? &map : NULL, false, count);
        }
    }
}

void transform_data(transformed to, const tile_block *block, const feature_map *source, int padding,
                    fsl_range channels)
{
    if (map_is_identity(&source->map))
        transform_tiles(to, block, source, padding, POINTS, channels, false);
    else
        transform_tiles(to, block, source, padding, POINTS, channels, true);
}

void transform_output_grads(transformed to, const tile_block *block, const feature_map *dy,
                            fsl_range channels)
{
    transform_tiles(to, block, dy, 0, TILE, channels, false);
}

/* Where one vector of channels of one tile is written. `map`, `residual` and `moments` are optional. */
typedef struct {
    float *images;
    const lane_map *map;
    const float *residual;
    int64_t residual_offset; /* from the square's own */
    lane_moments *moments;
} outlet;

INLINE void write_vector(const tile_rows *from, ptrdiff_t from_channel, outlet to, const square *s,
                         bool whole, int count)
{
    vec half[TILE][POINTS];
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        vec points[POINTS];
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            points[i] = vec_load(row_at(from, i, j) + from_channel);
        points_to_outputs(&half[0][j], POINTS, points);
    }
    lane_moments moments = to.moments ? *to.moments : (lane_moments){0};
    UNROLLED
    for (int i = 0; i < TILE; i++) {
        vec y[TILE];
        points_to_outputs(y, 1, half[i]);
        UNROLLED
        for (int j = 0; j < TILE; j++) {
            if (!whole && !is_inside(s, i, j)) continue;
            int64_t at = s->offset + i * s->row + j * s->pixel;
            if (to.map)
                y[j] = lane_map_apply(to.map, y[j],
                                      to.residual ? to.residual + (at + to.residual_offset) : NULL, count);
            if (to.moments) lane_moments_add(&moments, y[j]);
            vec_store_some(to.images + at, y[j], count);
        }
    }
    if (to.moments) *to.moments = moments;
}

INLINE void write_tiles(transformed from, const tile_block *block, const feature_map *target, int panel,
                        bool mapped, lane_moments *moments)
{
    int first = panel * PANEL;
    int width = panel_width(target->channels, panel);
    for (int t = 0; t < block->count; t++) {
        square s = square_of(target, &block->tiles[t], 0, TILE);
        tile_rows rows = rows_of(from, &block->tiles[t]);
        for (int c = 0; c < width; c += LANES) {
            lane_map map = lane_map_of(&target->map, first + c, width - c);
            outlet to = {target->images.data + first + c, mapped ? &map : NULL,
                         target->residual.data ? target->residual.data + first + c : NULL,
                         block->tiles[t].image * (target->residual.stride - target->images.stride),
                         moments ? &moments[c / LANES] : NULL};
            if (s.whole && width - c >= LANES)
                write_vector(&rows, c, to, &s, true, LANES);
            else
                write_vector(&rows, c, to, &s, false, width - c);
        }
    }
}

void write_outputs(transformed from, const tile_block *block, const feature_map *target, int panel,
                   int worker)
{
    lane_moments moments[PANEL_VECTORS] = {0};
    if (!writes_plainly(target))
        write_tiles(from, block, target, panel, true, target->sums ? moments : NULL);
    else if (target->sums)
        write_tiles(from, block, target, panel, false, moments);
    else
        write_tiles(from, block, target, panel, false, NULL);
    for (int c = 0; target->sums && c < panel_width(target->channels, panel); c += LANES)
        lane_moments_flush(&moments[c / LANES], fsl_sum_rows_of(target->sums, target->channels, worker),
                           panel * PANEL + c);
}

void look_ahead_to_tiles(lookahead *ahead, const tile_block *block, const feature_map *map, fsl_images images,
                         int before, int side)
{
    for (int t = 0; images.data && t < block->count; t++) {
        const tile *first = &block->tiles[t];
        while (t + 1 < block->count && block->tiles[t + 1].left > block->tiles[t].left)
            t++;
        int start = FSL_MAX(0, first->left - before);
        int end = FSL_MIN(map->width, block->tiles[t].left - before + side);
        int top = first->top - before;
        for (int row = FSL_MAX(0, top); start < end && row < FSL_MIN(map->height, top + side); row++)
            lookahead_add(ahead, images.data + offset_in(map, images, first->image, row, start),
                          (int64_t)(end - start) * map->channels);
    }
}
