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

/* A tile goes down its columns into a small buffer, and from there along its rows. The buffer is a ring of
 * columns, because a tile of data shares two with the one before it. */
enum { STRIP_CHANNELS = 64, STRIP_VECTORS = STRIP_CHANNELS / LANES, RING = 8 };

typedef struct {
    vec columns[RING][POINTS][STRIP_VECTORS];
    lane_map maps[STRIP_VECTORS];
} strip;

/* `side` tells data from output gradients. */
INLINE void to_points(vec points[POINTS], const vec line[POINTS], int side)
{
    if (side == POINTS)
        data_to_points(points, 1, line);
    else
        outputs_to_points(points, 1, line);
}

/* `rows` has a bit for each pixel of the column that lies in the image. `maps` is optional. */
INLINE void transform_column(vec to[POINTS][STRIP_VECTORS], const float *from, const square *s, int j,
                             unsigned rows, int side, const lane_map *maps, int channels)
{
    int64_t offset = s->offset + j * s->pixel;
    ptrdiff_t row = s->row;
    for (int v = 0; v * LANES < channels; v++, offset += LANES) {
        vec line[POINTS];
        vec points[POINTS];
        UNROLLED
        for (int i = 0; i < side; i++) {
            line[i] = vec_all(0);
            if (!(rows >> i & 1)) continue;
            line[i] = vec_load_some(from + (offset + i * row), channels - v * LANES);
            prefetch_past(from + (offset + i * row), TILE * s->pixel);
            if (maps) line[i] = lane_map_apply(&maps[v], line[i], NULL, 0);
        }
        to_points(points, line, side);
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            to[i][v] = points[i];
    }
}

INLINE void transform_rows(transformed to, const tile *t, const strip *from, int first_column, int side,
                           int channels)
{

    for (int i = 0; i < POINTS; i++) {
        float *rows[POINTS];
        UNROLLED
        for (int j = 0; j < POINTS; j++)
            rows[j] = to.data + (i * POINTS + j) * to.position + t->slots[kind_of(i)][kind_of(j)] * to.row;
        for (ptrdiff_t v = 0; v * LANES < channels; v++) {
            vec line[POINTS];
            vec points[POINTS];
            UNROLLED
            for (int j = 0; j < side; j++)
                line[j] = from->columns[(first_column + j) % RING][i][v];
            to_points(points, line, side);
            UNROLLED
            for (int j = 0; j < POINTS; j++) {
                vec_store(rows[j] + v * LANES, points[j]);
                prefetch_past(rows[j] + v * LANES, to.row);
            }
        }
    }
}

INLINE void transform_strip(transformed to, const tile_block *block, const feature_map *source, int before,
                            int side, int64_t first, int channels, bool mapped)
{
    strip buffer;
    for (int c = 0; mapped && c < channels; c += LANES)
        buffer.maps[c / LANES] = lane_map_of(&source->map, first + c, channels - c);
    const lane_map *maps = mapped ? buffer.maps : NULL;
    const float *from = source->images.data + first;

    const unsigned all_rows = (1U << side) - 1;
    for (int t = 0; t < block->count; t++) {
        const tile *at = &block->tiles[t];
        square s = square_of(source, at, before, side);
        int first_column = side == POINTS ? t % 2 * TILE : 0;
        for (int j = t > 0 && at->left > at[-1].left ? side - TILE : 0; j < side; j++) {
            vec(*column)[STRIP_VECTORS] = buffer.columns[(first_column + j) % RING];

            unsigned rows = s.columns >> j & 1 ? s.rows : 0;
            if (rows == all_rows)
                transform_column(column, from, &s, j, all_rows, side, maps, channels);
            else
                transform_column(column, from, &s, j, rows, side, maps, channels);
        }
        transform_rows(to, at, &buffer, first_column, side, channels);
    }
}

INLINE void transform_tiles(transformed to, const tile_block *block, const feature_map *source, int before,
                            int side, fsl_range channels, bool mapped)
{
    for (int64_t done = 0; done < channels.count; done += STRIP_CHANNELS) {
        transformed part = transformed_at(to, to.data + done);
        int left = (int)(channels.count - done);
        if (left >= STRIP_CHANNELS)
            transform_strip(part, block, source, before, side, channels.first + done, STRIP_CHANNELS, mapped);
        else
            transform_strip(part, block, source, before, side, channels.first + done, left, mapped);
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
        for (int i = 0; i < POINTS; i++) {
            points[i] = vec_load(row_at(from, i, j) + from_channel);
            prefetch_past(row_at(from, i, j) + from_channel, PANEL);
        }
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
            prefetch_past(to.images + at, TILE * s->pixel);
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
