/* What the convolution algorithms share.
 *
 * Each is a matrix product whose rows are pixels or tiles, taken a block at a time, and whose columns are
 * channels, taken a panel at a time. Workers never wait for each other: each has a cell of that product and
 * a workspace of its own.
 *
 * Each comes in two forms. One keeps packed weights, or a packed gradient, from call to call. The lean one
 * works on the plain layout, packing a little at a time, for less memory and more work. */
#ifndef FSL_BACKEND_CPU_SIMD_CONV_H
#define FSL_BACKEND_CPU_SIMD_CONV_H

#include "backend/cpu/model.h"
#include "backend/cpu/simd/channels.h"
#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/pack.h"

typedef struct {
    fsl_conv_problem problem;
    bool lean;
    bool paired; /* it multiplies in bfloat16 (pairs.h) */
    bool tiled;  /* and does so on AMX */
    int threads;
} conv_task;

/* The steps that a product takes over this many values of its inner dimension, and their room in floats. */
INLINE int64_t inner_steps(const conv_task *task, int64_t values)
{
    return task->paired ? FSL_CEIL_DIV(values, 2) : values;
}

/* One algorithm, for the weight gradient or else for the other two directions. */
typedef struct {
    void (*cost)(fsl_conv_cost *out, const conv_task *task); /* sets the sizes and times */
    void (*run)(const fsl_backend *be, const conv_task *task, const fsl_conv_args *args);
    void (*pack)(const fsl_backend *be, const conv_task *task,
                 const fsl_conv_pack_args *args); /* or finish */
} conv_method;

extern const conv_method direct_method SIMD_SYMBOL(direct_method);
extern const conv_method direct_weight_grad_method SIMD_SYMBOL(direct_weight_grad_method);
extern const conv_method grouped_method SIMD_SYMBOL(grouped_method); /* for all three directions */
extern const conv_method winograd_method SIMD_SYMBOL(winograd_method);
extern const conv_method winograd_weight_grad_method SIMD_SYMBOL(winograd_weight_grad_method);

/* A convolution's x or y, with the map that is applied as it is read or written. */
typedef struct {
    fsl_images images;
    int height, width, channels;
    fsl_channel_map map;
    fsl_images residual; /* these two only where it is written */
    void *sums;
} feature_map;

INLINE feature_map x_of(const fsl_conv_args *args)
{
    const fsl_window *w = &args->problem.window;
    feature_map x = {
        .images = args->x, .height = w->in_height, .width = w->in_width, .channels = w->in_channels};
    if (args->problem.direction != FSL_CONV_DATA_GRAD) x.map = args->x_map;
    return x;
}

INLINE feature_map y_of(const fsl_conv_args *args)
{
    const fsl_window *w = &args->problem.window;
    feature_map y = {
        .images = args->y, .height = w->out_height, .width = w->out_width, .channels = w->out_channels};
    if (args->problem.direction != FSL_CONV_FORWARD) return y;
    y.map = args->y_map;
    y.residual = args->residual;
    y.sums = args->y_sums;
    return y;
}

/* The forward direction and the data gradient each read a source and write a target. */
INLINE feature_map source_of(const fsl_conv_args *args)
{
    return args->problem.direction == FSL_CONV_FORWARD ? x_of(args) : y_of(args);
}

INLINE feature_map target_of(const fsl_conv_args *args)
{
    return args->problem.direction == FSL_CONV_FORWARD ? y_of(args) : x_of(args);
}

/* In elements from the start of `images`. A pixel in the padding has an offset too, but no value. */
INLINE int64_t offset_in(const feature_map *map, fsl_images images, int image, int row, int column)
{
    return image * images.stride + ((int64_t)row * map->width + column) * map->channels;
}

INLINE span span_in(fsl_images images, int64_t first, int64_t count)
{
    return (span){address_in(images, first), address_in(images, first + count)};
}

INLINE bool writes_plainly(const feature_map *target)
{
    return map_is_identity(&target->map) && !target->residual.data;
}

/* How many parts each dimension of the work is cut into. There is a worker for each cell. */
typedef struct {
    int rows;   /* pixels or tiles */
    int panels; /* the product's columns */
    int outs;   /* a weight gradient's output channels */
} split;

/* Which part of each dimension a worker has. */
INLINE split cell_of(split parts, int worker)
{
    return (split){worker / (parts.panels * parts.outs), worker % parts.panels,
                   worker / parts.panels % parts.outs};
}

INLINE int worker_count(split parts)
{
    return parts.rows * parts.panels * parts.outs;
}

/* Between workers' workspaces, so that one core's prefetcher stays out of the next one's lines. */
enum { WORKER_GAP = 512 };

/* The split, no finer than `most`, for which the busiest worker's modelled `seconds` are least. */
split fastest_split(const conv_task *task, split most, double (*seconds)(const conv_task *task, split parts))
    SIMD_SYMBOL(fastest_split);

/* The modelled time of one product, with the start and end of each group of rows. */
INLINE double product_seconds(double rows, double columns, double inner)
{
    return FSL_CYCLE_SECONDS * FMA_CYCLES * rows * columns / LANES * (inner + 3);
}

enum { TILE_PIXELS = 32 };

/* On AMX a product is bound by the second-level cache, and steps that are not a whole tile cost one. */
INLINE double task_product_seconds(const conv_task *task, double rows, double columns, double inner)
{
    return task->tiled ? product_seconds(rows, columns, inner + 32) / 8
                       : product_seconds(rows, columns, inner);
}

/* Block `index` of `count` in a range of pixels. For tiles, all but the last are a whole number of them. */
INLINE fsl_range pixel_block(const conv_task *task, fsl_range pixels, int64_t count, int64_t index)
{
    if (!task->tiled) return fsl_part_of(pixels, count, index);
    fsl_range tiles = fsl_share(FSL_CEIL_DIV(pixels.count, TILE_PIXELS), count, index);
    int64_t first = FSL_MIN(tiles.first * TILE_PIXELS, pixels.count);
    return (fsl_range){pixels.first + first, FSL_MIN(tiles.count * TILE_PIXELS, pixels.count - first)};
}

INLINE void multiply_for(const conv_task *task, const gemm_args *product)
{
    (task->tiled ? gemm_on_tiles : gemm)(product);
}

/* For one of a split's workers to stream its `floats` of weights or sums, of which there are `all`. */
INLINE double weights_seconds(double floats, double all, split parts)
{
    return fsl_memory_seconds(sizeof(float) * floats, sizeof(float) * all, worker_count(parts));
}

/* The modelled time of work that takes `cycles` for each vector. */
INLINE double lines_seconds(double floats, double cycles)
{
    return FSL_CYCLE_SECONDS * FMA_CYCLES * floats / LANES * cycles;
}

#endif
