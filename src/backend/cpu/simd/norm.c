/* BatchNorm, forward and backward. These kernels are bound by memory, so they go through it in order, which
 * is what the processor's prefetcher follows, and look each vector's coefficients and sums up in a table. */
#include "backend/cpu/simd/curves.h"
#include "backend/cpu/simd/layers.h"

enum {
    BLOCK_PIXELS = 64,     /* few enough to sum in floats */
    BLOCK_CHANNELS = 2048, /* whole pixels of any built-in network */
    BLOCK_VECTORS = BLOCK_CHANNELS / LANES,
};

typedef struct {
    fsl_pixel_run run;
    int first, width; /* the block's channels */
    int channels;
    fsl_precision precision;
    fsl_activation curve; /* FSL_IDENTITY if the activation is none */
} block;

/* Defines `name`, which calls name##_block(args, block) for each block of a run. The loops are compiled apart
 * for an `activation` that is no curve, so that a ReLU does not pay for the others. */
#define BY_BLOCKS(name, args_type, operand, activation)                                                      \
    INLINE void name##_as(const args_type *args, fsl_pixel_run run, fsl_precision precision)                 \
    {                                                                                                        \
        int channels = args->extent.channels;                                                                \
        for (int end = run.first + run.count; run.first < end; run.first += BLOCK_PIXELS) {                  \
            run.count = FSL_MIN(BLOCK_PIXELS, end - run.first);                                              \
            for (int first = 0; first < channels; first += BLOCK_CHANNELS) {                                 \
                int width = FSL_MIN(BLOCK_CHANNELS, channels - first);                                       \
                if (fsl_is_curve(activation))                                                                \
                    name##_block(args, (block){run, first, width, channels, precision, activation});         \
                else                                                                                         \
                    name##_block(args, (block){run, first, width, channels, precision, FSL_IDENTITY});       \
            }                                                                                                \
        }                                                                                                    \
    }                                                                                                        \
    FOR_EACH_PRECISION(name, args_type, operand)

/* Calls step(operands, &table[v], at, count) for each vector v of each pixel, where `at` counts elements from
 * the block's start. For whole vectors `count` is a constant. */
#define SWEEP(b, step, operands, table)                                                                      \
    for (int64_t pixel = 0; pixel < (b).run.count; pixel++) {                                                \
        int64_t at = pixel * (b).channels, v = 0;                                                            \
        for (; v < (b).width / LANES; v++, at += LANES)                                                      \
            step(operands, &(table)[v], at, LANES);                                                          \
        if ((b).width % LANES) step(operands, &(table)[v], at, (b).width % LANES);                           \
    }

INLINE int vector_count(block b)
{
    return FSL_CEIL_DIV(b.width, LANES);
}

INLINE int lanes_from(block b, int v)
{
    return b.width - v * LANES;
}

INLINE int channel_of(block b, int v)
{
    return b.first + v * LANES;
}

/* An absent operand stays absent. */
INLINE fsl_images block_start(fsl_images images, block b)
{
    images = run_start(known_as(b.precision, images), b.run, b.channels);
    return images.data ? fsl_images_from(images, b.first) : images;
}

INLINE void normalize_vector(const fsl_normalize_args *args, const lane_map *map, int64_t at, int count)
{
    vec y = lane_map_activate(map, args->map.activation, load_activations(args->x, at, count), args->residual,
                              at, count);
    store_activations(args->out, at, y, count);
}

INLINE void normalize_block(const fsl_normalize_args *args, block b)
{
    lane_map maps[BLOCK_VECTORS];
    for (int v = 0; v < vector_count(b); v++)
        maps[v] = lane_map_of(&args->map, channel_of(b, v), lanes_from(b, v));
    const fsl_normalize_args here = {.out = block_start(args->out, b),
                                     .x = block_start(args->x, b),
                                     .residual = block_start(args->residual, b),
                                     .map.activation = b.curve};
    SWEEP(b, normalize_vector, &here, maps)
}

BY_BLOCKS(normalize, fsl_normalize_args, x, args->map.activation)

bool simd_normalize(fsl_backend *be, const fsl_normalize_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, normalize, args);
    return true;
}

INLINE void add_moments_vector(fsl_images x, lane_moments *moments, int64_t at, int count)
{
    lane_moments_add(moments, load_activations(x, at, count));
}

INLINE void add_moments_block(const fsl_moments_args *args, block b)
{
    lane_moments moments[BLOCK_VECTORS];
    memset(moments, 0, sizeof *moments * vector_count(b));
    fsl_images x = block_start(args->x, b);
    SWEEP(b, add_moments_vector, x, moments)
    for (int v = 0; v < vector_count(b); v++)
        lane_moments_flush(&moments[v], fsl_sum_rows_of(args->sums, b.channels, b.run.worker),
                           channel_of(b, v));
}

/* NOLINTNEXTLINE(bugprone-branch-clone): it has no activation */
BY_BLOCKS(add_moments, fsl_moments_args, x, FSL_IDENTITY)

bool simd_add_moments(fsl_backend *be, const fsl_moments_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, add_moments, args);
    return true;
}

INLINE vec coefficient(const fsl_norm_grad_args *args, int row, block b, int v)
{
    if (!args->coefficients) return vec_all(row == FSL_NORM_INV_STD ? 1 : 0);
    return vec_load_some(args->coefficients + (ptrdiff_t)row * b.channels + channel_of(b, v),
                         lanes_from(b, v));
}

/* What both kernels of the backward pass work on. */
typedef struct {
    fsl_images out, grad, x;
    fsl_activation curve;
    vec slope;
} grad_operands;

INLINE grad_operands grad_operands_of(const fsl_norm_grad_args *args, block b)
{
    return (grad_operands){block_start(args->out, b), block_start(args->grad, b), block_start(args->x, b),
                           b.curve, slope_of(args->activation, args->slope)};
}

typedef struct {
    vec scale, shift, mean;
} forward_lanes;

INLINE forward_lanes forward_lanes_of(const fsl_norm_grad_args *args, block b, int v)
{
    return (forward_lanes){coefficient(args, FSL_NORM_SCALE, b, v), coefficient(args, FSL_NORM_SHIFT, b, v),
                           coefficient(args, FSL_NORM_MEAN, b, v)};
}

/* `v` is what the activation was given. */
INLINE vec masked_grad(const grad_operands *here, vec v, int64_t at, int count)
{
    return through_activation(here->curve, here->slope, v, load_activations(here->grad, at, count));
}

typedef struct {
    forward_lanes forward;
    vec sum, weighted;
} summing_lanes;

INLINE void add_norm_sums_vector(const grad_operands *here, summing_lanes *lanes, int64_t at, int count)
{
    vec x = here->x.data ? load_activations(here->x, at, count) : vec_all(0);
    vec grad = masked_grad(here, vec_fma(x, lanes->forward.scale, lanes->forward.shift), at, count);
    lanes->sum += grad;
    lanes->weighted = vec_fma(grad, x - lanes->forward.mean, lanes->weighted);
}

INLINE void add_norm_sums_block(const fsl_norm_grad_args *args, block b)
{
    summing_lanes lanes[BLOCK_VECTORS];
    for (int v = 0; v < vector_count(b); v++)
        lanes[v] = (summing_lanes){.forward = forward_lanes_of(args, b, v)};
    const grad_operands here = grad_operands_of(args, b);
    SWEEP(b, add_norm_sums_vector, &here, lanes)
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, b.channels, b.run.worker);
    for (int v = 0; v < vector_count(b); v++) {
        vec_wide wide = __builtin_convertvector(lanes[v].sum, vec_wide);
        add_wide(sums.first + channel_of(b, v), &wide);
        wide =
            __builtin_convertvector(lanes[v].weighted * coefficient(args, FSL_NORM_INV_STD, b, v), vec_wide);
        add_wide(sums.second + channel_of(b, v), &wide);
    }
}

BY_BLOCKS(add_norm_sums, fsl_norm_grad_args, grad, args->activation)

/* Where all the threads share one part of the accumulator, blocks of channels stand in for pixels. */
static void add_norm_sums_by_channels(const void *context, fsl_pixel_run blocks)
{
    const fsl_norm_grad_args *args = context;
    fsl_extent extent = args->extent;
    for (int i = 0; i < blocks.count; i++) {
        int first = (blocks.first + i) * BLOCK_CHANNELS;
        block b = {{.count = 1},
                   first,
                   FSL_MIN(BLOCK_CHANNELS, extent.channels - first),
                   extent.channels,
                   args->grad.precision,
                   args->activation};
        for (b.run.image = 0; b.run.image < extent.images; b.run.image++)
            for (b.run.first = 0; b.run.first < extent.pixels; b.run.first++)
                add_norm_sums_block(args, b);
    }
}

bool simd_add_norm_sums(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    (void)err;
    int channels = args->extent.channels;
    if (fsl_sum_parts(be, channels) == fsl_host_threads(be))
        fsl_parallel_pixels(be, args->extent, add_norm_sums, args);
    else
        fsl_parallel_pixels(be, (fsl_extent){1, FSL_CEIL_DIV(channels, BLOCK_CHANNELS), BLOCK_CHANNELS},
                            add_norm_sums_by_channels, args);
    return true;
}

INLINE void norm_grad_vector(const grad_operands *here, const lane_norm_grad *lanes, int64_t at, int count)
{
    vec x = load_activations(here->x, at, count);
    vec grad = masked_grad(here, vec_fma(x, lanes->scale, lanes->shift), at, count);
    store_activations(here->out, at, lane_norm_grad_apply(lanes, grad, x), count);
}

INLINE void norm_grad_block(const fsl_norm_grad_args *args, block b)
{
    lane_norm_grad lanes[BLOCK_VECTORS];
    for (int v = 0; v < vector_count(b); v++)
        lanes[v] = lane_norm_grad_of(args->coefficients, b.channels, channel_of(b, v), lanes_from(b, v));
    const grad_operands here = grad_operands_of(args, b);
    SWEEP(b, norm_grad_vector, &here, lanes)
}

BY_BLOCKS(norm_grad, fsl_norm_grad_args, grad, args->activation)

bool simd_norm_grad(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, norm_grad, args);
    return true;
}
