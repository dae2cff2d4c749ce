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

/* Elements of a patch that lie side by side in the source: part of one tap, or, where there are few channels
 * and no map, of one row of taps. */
typedef struct {
    int row, column, channel; /* where it starts in the patch */
    int length, columns;
} segment;

/* The part of a segment that lies in the image, where padding cuts it. */
static void gather_clipped(float *to, const feature_map *source, int64_t offset, int column, const segment *s)
{
    int first = FSL_MAX(0, -column * source->channels - s->channel);
    int end = FSL_MIN(s->length, (source->width - column) * source->channels - s->channel);
    for (int i = first; i < end; i += LANES)
        vec_store(to + i, vec_load_some(source->images.data + offset + i, end - i));
}

INLINE void gather_segment(float *to, ptrdiff_t to_row, const patch_block *block, segment s, bool mapped)
{
    const feature_map source = *block->source;
    const patch_axis down = block->down;
    const patch_axis across = block->across;
    for (int p = 0, count = block->count; p < count; p++, to += to_row) {
        patch at = block->patches[p];
        int row = at.row * down.stride + down.offset + s.row;
        int column = at.column * across.stride + across.offset + s.column;
        int64_t offset = offset_in(&source, source.images, at.image, row, column) + s.channel;
        bool row_inside = row >= 0 && row < source.height;
        if (row_inside && column >= 0 && column + s.columns <= source.width) {
            for (int i = 0; i < s.length; i += LANES) {
                vec v = vec_load_some(source.images.data + offset + i, s.length - i);
                if (mapped) {
                    lane_map map = lane_map_of(&source.map, s.channel + i, s.length - i);
                    v = lane_map_apply(&map, v, NULL, 0);
                }
                vec_store(to + i, v);
            }
            continue;
        }
        for (int i = 0; i < s.length; i += LANES)
            vec_store(to + i, vec_all(0));
        if (row_inside && s.columns > 1) gather_clipped(to, block->source, offset, column, &s);
    }
}

void gather_patches(float *to, ptrdiff_t to_row, const patch_block *block, fsl_range elements)
{
    int channels = block->source->channels;
    bool mapped = !map_is_identity(&block->source->map);
    int64_t side_by_side = mapped ? channels : (int64_t)channels * block->across.taps;
    for (int64_t at = elements.first; at < fsl_range_end(elements);) {
        int tap = (int)(at / channels);
        segment s = {.row = tap / block->across.taps,
                     .column = tap % block->across.taps,
                     .channel = (int)(at % channels),
                     .length = (int)FSL_MIN(side_by_side - at % side_by_side, fsl_range_end(elements) - at)};
        s.columns = FSL_CEIL_DIV(s.channel + s.length, channels);
        if (mapped)
            gather_segment(to + (at - elements.first), to_row, block, s, true);
        else
            gather_segment(to + (at - elements.first), to_row, block, s, false);
        at += s.length;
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
