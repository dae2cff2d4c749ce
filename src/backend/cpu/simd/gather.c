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

/* Neighbouring patches of one line that padding cuts in the same way, or not at all. */
typedef struct {
    fsl_images to; /* with a row in place of each image */
    ptrdiff_t from_step;
    int count;
    int top, left; /* of the first */
    int64_t corner;
} patch_run;

/* A whole vector, which is already rounded if the rows are bfloat16. */
INLINE void store_gathered(fsl_images to, int64_t at, vec v)
{
    if (to.precision == FSL_FLOAT32)
        vec_store((float *)to.data + at, v);
    else
        vec_store_upper_halves((uint16_t *)to.data + at, (vec_bits)v, LANES);
}

/* A panel's worth of elements of each patch of a run. `map` is optional. */
INLINE void copy_panel(const patch_run *run, fsl_images to, fsl_images from, const fsl_channel_map *map,
                       int channel)
{
    lane_map maps[PANEL_VECTORS];
    FSL_EACH_VECTOR (v, map ? PANEL : 0)
        maps[v] = lane_map_of(map, channel + v * LANES, LANES);
    for (ptrdiff_t p = 0; p < run->count; p++)
        FSL_EACH_VECTOR (v, PANEL) {
            ptrdiff_t i = (ptrdiff_t)v * LANES;
            vec x = load_activations(from, p * run->from_step + i, LANES);
            store_gathered(to, p * to.stride + i, map ? lane_map_read(&maps[v], x, from.precision) : x);
        }
}

INLINE void copy_vector(fsl_images to, fsl_images from, int64_t at, int count, const fsl_channel_map *map,
                        int channel)
{
    vec x = load_activations(from, at, count);
    if (map) {
        lane_map lanes = lane_map_of(map, channel, count);
        x = lane_map_read(&lanes, x, from.precision);
    }
    store_gathered(to, at, x);
}

/* For the few vectors' worth of a patch's row, a call of memcpy would take longer than the copy. */
INLINE void copy_bytes(char *to, const char *from, size_t bytes)
{
    const size_t half = sizeof(vec) / 2;
    if (bytes < half) {
        memcpy(to, from, bytes);
        return;
    }
    size_t done = 0;
    for (; done + sizeof(vec) <= bytes; done += sizeof(vec))
        memcpy(to + done, from + done, sizeof(vec));
    if (done + half < bytes) memcpy(to + done, from + done, half);
    if (done < bytes) memcpy(to + bytes - half, from + bytes - half, half);
}

/* As copy_panel, for any `length`. It goes through memory in order, which the processor foresees. */
INLINE void copy_elements(const patch_run *run, fsl_images to, fsl_images from, int length,
                          const fsl_channel_map *map, int channel)
{
    bool verbatim = !map && to.precision == FSL_BFLOAT16;
    if (length == PANEL && !verbatim) {
        copy_panel(run, to, from, map, channel);
        return;
    }
    for (int p = 0; p < run->count;
         p++, to = fsl_images_from(to, to.stride), from = fsl_images_from(from, run->from_step)) {
        if (verbatim) {
            copy_bytes(to.data, from.data, sizeof(uint16_t) * length);
            continue;
        }
        int done = 0;
        for (; done + 2 * LANES <= length; done += 2 * LANES) {
            copy_vector(to, from, done, LANES, map, channel + done);
            copy_vector(to, from, done + LANES, LANES, map, channel + done + LANES);
        }
        if (done + LANES < length) {
            copy_vector(to, from, done, LANES, map, channel + done);
            done += LANES;
        }
        if (done < length) copy_vector(to, from, done, length - done, map, channel + done);
    }
}

INLINE void gather_run(patch_run run, const feature_map *source, const segment *segments, int count,
                       bool mapped, fsl_precision precision)
{
    fsl_images to = run.to;
    for (const segment *s = segments; s < segments + count; to = fsl_images_from(to, s->length), s++) {
        int column = run.left + s->column;
        int first = FSL_MAX(0, -column * source->channels - s->channel);
        int end = FSL_MIN(s->length, (source->width - column) * source->channels - s->channel);
        if (run.top + s->row < 0 || run.top + s->row >= source->height) end = 0;
        for (ptrdiff_t p = 0; (first > 0 || end < s->length) && p < run.count; p++)
            for (int i = 0; i < s->length; i += LANES)
                store_gathered(to, p * to.stride + i, vec_all(0));
        if (first < end)
            copy_elements(
                &run, fsl_images_from(to, first),
                fsl_images_from(known_as(precision, source->images), run.corner + s->offset + first),
                end - first, mapped ? &source->map : NULL, s->channel);
    }
}

INLINE void gather_segments_as(fsl_images to, const patch_block *block, const segment *segments, int count,
                               fsl_precision precision)
{
    const feature_map source = *block->source;
    const patch_axis across = block->across;
    /* Patches up to this column end within the image. */
    int last_whole = (source.width - across.taps - across.offset + across.stride) / across.stride - 1;
    patch_run run = {.from_step = (ptrdiff_t)across.stride * source.channels};
    for (int p = 0; p < block->count; p += run.count) {
        patch at = block->patches[p];
        run.to = fsl_images_from(to, p * to.stride);
        run.top = at.row * block->down.stride + block->down.offset;
        run.left = at.column * across.stride + across.offset;
        run.corner = offset_in(&source, source.images, at.image, run.top, run.left);
        int whole = run.left < 0 ? 0 : FSL_MIN(last_whole + 1, across.count) - at.column;
        run.count = FSL_MAX(1, FSL_MIN(whole, block->count - p));
        if (map_is_identity(&source.map))
            gather_run(run, &source, segments, count, false, precision);
        else
            gather_run(run, &source, segments, count, true, precision);
    }
}

static void gather(fsl_images to, const patch_block *block, fsl_range elements)
{
    const feature_map *source = block->source;
    bool mapped = !map_is_identity(&source->map);
    int side_by_side = mapped ? source->channels : source->channels * block->across.taps;
    int end = (int)fsl_range_end(elements);
    for (int at = (int)elements.first; at < end;) {
        fsl_images start = fsl_images_from(to, at - elements.first);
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
        if (source->images.precision == FSL_FLOAT32)
            gather_segments_as(known_as(FSL_FLOAT32, start), block, segments, count, FSL_FLOAT32);
        else if (to.precision == FSL_FLOAT32)
            gather_segments_as(known_as(FSL_FLOAT32, start), block, segments, count, FSL_BFLOAT16);
        else
            gather_segments_as(known_as(FSL_BFLOAT16, start), block, segments, count, FSL_BFLOAT16);
    }
}

void gather_patches(float *to, ptrdiff_t to_row, const patch_block *block, fsl_range elements)
{
    gather((fsl_images){to, to_row, FSL_FLOAT32}, block, elements);
}

void gather_pairs(float *to, ptrdiff_t to_row, const patch_block *block)
{
    int depth = block->down.taps * block->across.taps * block->source->channels;
    fsl_images rows = {to, 2 * to_row, FSL_BFLOAT16};
    gather(rows, block, (fsl_range){0, depth});
    for (int p = 0; depth % 2 && p < block->count; p++)
        memset(fsl_images_from(rows, p * rows.stride + depth).data, 0, sizeof(uint16_t));
}

void gather_band(float *to, const patch_block *block, int first, int count)
{
    int width = band_width(block, count);
    patch_block wide; /* of one patch, so the rest of its list is left unset */
    wide.source = block->source;
    wide.down = block->down;
    wide.across = block->across;
    wide.across.taps = width / block->source->channels;
    wide.count = 1;
    wide.patches[0] = block->patches[first];
    gather_patches(to, 0, &wide, (fsl_range){0, (int64_t)block->down.taps * width});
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
                          span_in(source->images, offset_in(source, source->images, at.image, row, start),
                                  (int64_t)(end - start) * source->channels));
        left -= count;
    }
}
