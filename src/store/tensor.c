#include "store/tensor.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum {
    WINDOW_BYTES = 64 << 10,
    MAX_SPARSENESS = 16, /* elements read for each one wanted, so that no strides make reading slow */
};

bool fsl_stored_tensors_add(fsl_stored_tensors *list, const fsl_stored_tensor *tensor, const char *name,
                            size_t name_length, fsl_error *err)
{
    if (list->count == FSL_STORE_MAX_TENSORS)
        return fsl_reject(err, "it is over the limit of %d tensors; save the network's weights alone",
                          FSL_STORE_MAX_TENSORS);
    if (!FSL_RESERVE(list->items, list->capacity, list->count + 1, err)) return false;
    char *copy = fsl_strndup(name, name_length, err);
    if (!copy) return false;
    list->items[list->count] = *tensor;
    list->items[list->count++].name = copy;
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const fsl_stored_tensor *)a)->name, ((const fsl_stored_tensor *)b)->name);
}

bool fsl_stored_tensors_sort(fsl_stored_tensors *tensors, fsl_error *err)
{
    if (tensors->count) qsort(tensors->items, tensors->count, sizeof *tensors->items, compare_names);
    for (size_t i = 1; i < tensors->count; i++)
        if (compare_names(&tensors->items[i - 1], &tensors->items[i]) == 0)
            return fsl_reject(err, "it has two tensors named '%s'; save it again", tensors->items[i].name);
    return true;
}

void fsl_stored_tensors_release(fsl_stored_tensors *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].name);
    free(list->items);
    *list = (fsl_stored_tensors){0};
}

size_t fsl_stored_type_bytes(fsl_stored_type type)
{
    static const size_t bytes[FSL_STORED_OTHER + 1] = {
        [FSL_STORED_F32] = 4, [FSL_STORED_F16] = 2, [FSL_STORED_BF16] = 2, [FSL_STORED_F64] = 8};
    return bytes[type];
}

size_t fsl_stored_count(const fsl_stored_shape *shape)
{
    size_t count = 1;
    for (int d = 0; d < shape->rank; d++)
        count = fsl_size_mul(count, shape->sizes[d]);
    return count;
}

/* Elements from its first to its last, those between included. */
static size_t span_of(const fsl_stored_tensor *tensor)
{
    if (fsl_stored_count(&tensor->shape) == 0) return 0;
    size_t span = 1;
    for (int d = 0; d < tensor->shape.rank; d++)
        span = fsl_size_add(span, fsl_size_mul(tensor->shape.sizes[d] - 1, tensor->strides[d]));
    return span;
}

size_t fsl_stored_end(const fsl_stored_tensor *tensor)
{
    return fsl_size_add(tensor->offset, fsl_size_mul(span_of(tensor), fsl_stored_type_bytes(tensor->type)));
}

bool fsl_stored_shapes_equal(const fsl_stored_shape *a, const fsl_stored_shape *b)
{
    return a->rank == b->rank && memcmp(a->sizes, b->sizes, a->rank * sizeof *a->sizes) == 0;
}

fsl_stored_shape_text fsl_stored_shape_describe(const fsl_stored_shape *shape)
{
    fsl_stored_shape_text out = {"["};
    int used = 1;
    for (int d = 0; d < shape->rank; d++)
        used += snprintf(out.text + used, sizeof out.text - used, "%s%zu", d ? ", " : "", shape->sizes[d]);
    out.text[used] = ']';
    return out;
}

static float from_half(uint16_t half)
{
    int exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
    float size;
    if (exponent == 0x1f)
        size = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        size = (float)fraction * 0x1p-24F;
    else
        size = (float)(fraction | 0x400) * 0x1p-25F * (float)(1 << exponent);
    return half & 0x8000 ? -size : size;
}

typedef union {
    float f32[WINDOW_BYTES / sizeof(float)];
    double f64[WINDOW_BYTES / sizeof(double)];
    uint16_t u16[WINDOW_BYTES / sizeof(uint16_t)];
} window;

static float element(const window *from, fsl_stored_type type, size_t index)
{
    if (type == FSL_STORED_F32) return from->f32[index];
    if (type == FSL_STORED_F64) return (float)from->f64[index];
    if (type == FSL_STORED_F16) return from_half(from->u16[index]);
    uint32_t bits = (uint32_t)from->u16[index] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

typedef struct {
    fsl_byte_source *source;
    size_t dense_strides[FSL_STORE_MAX_RANK]; /* of the result */
    window window;
} gatherer;

/* Copies dimensions `d` and up of a block that lies in the window from element `at`. */
static void copy_block(const gatherer *g, float *to, const fsl_stored_tensor *block, int d, size_t at)
{
    for (size_t i = 0; i < block->shape.sizes[d]; i++) {
        if (d + 1 < block->shape.rank)
            copy_block(g, to + i * g->dense_strides[d], block, d + 1, at + i * block->strides[d]);
        else
            to[i] = element(&g->window, block->type, at + i * block->strides[d]);
    }
}

static int widest_dimension(const fsl_stored_tensor *block)
{
    int widest = 0;
    for (int d = 1; d < block->shape.rank; d++)
        if ((block->shape.sizes[d] - 1) * block->strides[d] >
            (block->shape.sizes[widest] - 1) * block->strides[widest])
            widest = d;
    return widest;
}

/* Halves the block until its bytes fit the window, so memory is bounded for any size and strides. */
static bool gather(gatherer *g, float *to, fsl_stored_tensor block, fsl_error *err)
{
    size_t span = span_of(&block), size = fsl_stored_type_bytes(block.type);
    if (span * size <= WINDOW_BYTES && span <= MAX_SPARSENESS * fsl_stored_count(&block.shape)) {
        if (!g->source->read(g->source, &g->window, block.storage, block.offset, span * size, err))
            return false;
        copy_block(g, to, &block, 0, 0);
        return true;
    }
    int d = widest_dimension(&block);
    size_t whole = block.shape.sizes[d], half = whole / 2;
    block.shape.sizes[d] = half;
    if (!gather(g, to, block, err)) return false;
    block.shape.sizes[d] = whole - half;
    block.offset += half * block.strides[d] * size;
    return gather(g, to + half * g->dense_strides[d], block, err);
}

void fsl_stored_dense_strides(size_t *strides, const fsl_stored_shape *shape)
{
    size_t stride = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        strides[d] = stride;
        stride = fsl_size_mul(stride, shape->sizes[d]);
    }
}

bool fsl_stored_read(float *to, const fsl_stored_tensor *tensor, fsl_byte_source *source, fsl_error *err)
{
    assert(tensor->type != FSL_STORED_OTHER && tensor->shape.rank > 0);
    gatherer g = {.source = source};
    fsl_stored_dense_strides(g.dense_strides, &tensor->shape);
    return fsl_stored_count(&tensor->shape) == 0 || gather(&g, to, *tensor, err);
}
