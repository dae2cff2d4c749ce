#include "backend/cpu/simd/gather.h"

#include <assert.h>

static patch patch_at(const patch_block *block, int64_t index)
{
    int64_t line = index / block->across.count;
    return (patch){(int)(line / block->down.count), (int)(line % block->down.count),
                   (int)(index % block->across.count)};
}

static patch next_line(const patch_block *block, patch at)
{
    return at.row + 1 < block->down.count ? (patch){at.image, at.row + 1, 0} : (patch){at.image + 1, 0, 0};
}

void list_patches(patch_block *block, fsl_range range)
{
    assert(range.count <= MAX_BLOCK_PIXELS);
    block->count = (int)range.count;
    if (!range.count) return;
    patch at = patch_at(block, range.first);
    for (int i = 0; i < block->count; i++) {
        block->patches[i] = at;
        if (++at.column == block->across.count) at = next_line(block, at);
    }
}

/* Elements of a patch that lie side by side in the source: part of one tap or, where there is no map, of one
 * row of taps. */
typedef struct {
    int row, column, channel; /* where it starts in the patch */
    int length;
    ptrdiff_t offset; /* from the patch's corner in the source */
} segment;

enum { MAX_SEGMENTS = 16 };

/* `map` is optional. */
INLINE void copy_floats(float *to, const float *from, int count, const fsl_channel_map *map, int channel)
{
    int i = 0;
    for (; !map && i + LANES <= count; i += LANES)
        vec_store(to + i, vec_load(from + i));
    for (; i < count; i += LANES) {
        vec v = vec_load_some(from + i, count - i);
        if (map) {
            lane_map lanes = lane_map_of(map, channel + i, count - i);
            v = lane_map_apply(&lanes, v, NULL, 0);
        }
        vec_store(to + i, v);
    }
}

/* For a patch, with its corner at `top` and `left`, that padding cuts. */
INLINE void gather_clipped(float *to, const feature_map *source, int64_t corner, int top, int left,
                           const segment *s, const fsl_channel_map *map)
{
    int column = left + s->column;
    int first = FSL_MAX(0, -column * source->channels - s->channel);
    int end = FSL_MIN(s->length, (source->width - column) * source->channels - s->channel);
    if (top + s->row < 0 || top + s->row >= source->height) end = 0;
    for (int i = 0; (first > 0 || end < s->length) && i < s->length; i += LANES)
        vec_store(to + i, vec_all(0));
    if (first < end)
        copy_floats(to + first, source->images.data + (corner + s->offset + first), end - first, map,
                    s->channel);
}

INLINE void gather_segments(float *to, ptrdiff_t to_row, const patch_block *block, const segment *segments,
                            int count, bool mapped)
{
    const feature_map source = *block->source;
    const fsl_channel_map *map = mapped ? &source.map : NULL;
    const patch_axis down = block->down;
    const patch_axis across = block->across;
    for (int p = 0; p < block->count; p++) {
        patch at = block->patches[p];
        int top = at.row * down.stride + down.offset;
        int left = at.column * across.stride + across.offset;
        int64_t corner = offset_in(&source, source.images, at.image, top, left);
        bool whole =
            top >= 0 && left >= 0 && top + down.taps <= source.height && left + across.taps <= source.width;
        float *next = to + p * to_row;
        for (const segment *s = segments; s < segments + count; next += s->length, s++)
            if (whole)
                copy_floats(next, source.images.data + (corner + s->offset), s->length, map, s->channel);
            else
                gather_clipped(next, &source, corner, top, left, s, map);
    }
}

void gather_patches(float *to, ptrdiff_t to_row, const patch_block *block, fsl_range elements)
{
    const feature_map *source = block->source;
    bool mapped = !map_is_identity(&source->map);
    int side_by_side = mapped ? source->channels : source->channels * block->across.taps;
    int end = (int)fsl_range_end(elements);
    for (int at = (int)elements.first; at < end;) {
        float *start = to + (at - elements.first);
        segment segments[MAX_SEGMENTS];
        int count = 0;
        for (; at < end && count < MAX_SEGMENTS; at += segments[count++].length) {
            int tap = at / source->channels;
            segment *s = &segments[count];
            *s = (segment){.row = tap / block->across.taps,
                           .column = tap % block->across.taps,
                           .channel = at % source->channels,
                           .length = FSL_MIN(side_by_side - at % side_by_side, end - at)};
            s->offset = offset_in(source, source->images, 0, s->row, s->column) + s->channel;
        }
        if (mapped)
            gather_segments(start, to_row, block, segments, count, true);
        else
            gather_segments(start, to_row, block, segments, count, false);
    }
}

void look_ahead_to_patches(lookahead *ahead, const patch_block *block, fsl_range range)
{
    if (!range.count) return;
    const feature_map *source = block->source;
    patch at = patch_at(block, range.first);
    for (int64_t left = range.count; left > 0; at = next_line(block, at)) {
        int count = (int)FSL_MIN(left, block->across.count - at.column);
        int top = at.row * block->down.stride + block->down.offset;
        int start = at.column * block->across.stride + block->across.offset;
        int end = FSL_MIN(source->width, start + (count - 1) * block->across.stride + block->across.taps);
        start = FSL_MAX(start, 0);
        for (int row = FSL_MAX(top, 0); start < end && row < FSL_MIN(top + block->down.taps, source->height);
             row++)
            lookahead_add(ahead,
                          source->images.data + offset_in(source, source->images, at.image, row, start),
                          (int64_t)(end - start) * source->channels);
        left -= count;
    }
}
