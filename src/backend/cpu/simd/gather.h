/* Copies the patches under a block of pixels into the rows of a matrix, so that a convolution becomes one
 * product. A block is small enough to stay in the cache. */
#ifndef FSL_BACKEND_CPU_SIMD_GATHER_H
#define FSL_BACKEND_CPU_SIMD_GATHER_H

#include "backend/cpu/simd/conv.h"

enum { MAX_BLOCK_PIXELS = 384 };

/* Along rows or columns, patch i of `count` covers `taps` source pixels from i * stride + offset. */
typedef struct {
    int count, taps, stride, offset;
} patch_axis;

typedef struct {
    int image, row, column; /* the last two count patches */
} patch;

typedef struct {
    const feature_map *source;
    patch_axis down, across;
    int count;
    patch patches[MAX_BLOCK_PIXELS];
} patch_block;

/* Sets the block's patches to `range`, counting row by row through the images. */
void list_patches(patch_block *block, fsl_range range) SIMD_SYMBOL(list_patches);

/* to[patch][i] = element `elements.first + i` of the patch, which is [row][column][channel], mapped, with 0
 * for padding. Unless the source's pixels and `elements` are whole vectors, up to a vector past the end of
 * each row is overwritten. */
void gather_patches(float *to, ptrdiff_t to_row, const patch_block *block, fsl_range elements)
    SIMD_SYMBOL(gather_patches);

/* As gather_patches, of whole patches of a bfloat16 source, which stay bfloat16. Each ends with a 0 if it
 * would otherwise end within a pair (pairs.h). `to_row` still counts floats. */
void gather_pairs(float *to, ptrdiff_t to_row, const patch_block *block) SIMD_SYMBOL(gather_pairs);

/* The width, in elements, of the band of the source under `count` patches of one line. */
INLINE int band_width(const patch_block *block, int count)
{
    return ((count - 1) * block->across.stride + block->across.taps) * block->source->channels;
}

/* to[row][band_width] = that band, from patch `first` on. It is as gather_patches, but what neighbouring
 * patches share is copied once. */
void gather_band(float *to, const patch_block *block, int first, int count) SIMD_SYMBOL(gather_band);

/* Queues the source pixels under the patches of `range`. */
void look_ahead_to_patches(lookahead *ahead, const patch_block *block, fsl_range range)
    SIMD_SYMBOL(look_ahead_to_patches);

#endif
