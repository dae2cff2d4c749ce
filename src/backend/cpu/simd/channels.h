/* Per-channel maps and sums for one vector of channels. Every kernel that applies a map does so here. */
#ifndef FSL_BACKEND_CPU_SIMD_CHANNELS_H
#define FSL_BACKEND_CPU_SIMD_CHANNELS_H

#include "backend/cpu/simd/activations.h"
#include "backend/host.h"

typedef struct {
    vec scale, shift, slope;
} lane_map;

INLINE bool map_is_identity(const fsl_channel_map *map)
{
    return !map->scale && !map->shift && map->activation == FSL_IDENTITY;
}

INLINE vec slope_of(fsl_activation activation, float slope)
{
    return vec_all(activation == FSL_RELU ? slope : 1);
}

/* For the `count` channels from `first`. */
INLINE lane_map lane_map_of(const fsl_channel_map *map, int64_t first, int64_t count)
{
    return (lane_map){map->scale ? vec_load_some(map->scale + first, count) : vec_all(1),
                      map->shift ? vec_load_some(map->shift + first, count) : vec_all(0),
                      slope_of(map->activation, map->slope)};
}

/* Up to the activation. It adds `count` values from element `at` of `residual`, if there is one. */
INLINE vec lane_map_line(const lane_map *map, vec x, fsl_images residual, int64_t at, int64_t count)
{
    vec v = vec_fma(x, map->scale, map->shift);
    if (residual.data) v += load_activations(residual, at, count);
    return v;
}

/* The whole of a map that has no curve; curves.h has the others. */
INLINE vec lane_map_apply(const lane_map *map, vec x, fsl_images residual, int64_t at, int64_t count)
{
    vec v = lane_map_line(map, x, residual, at, count);
    return vec_gate(v, v, map->slope);
}

/* A convolution's x, with the bits that it would have if the map's result had been stored. */
INLINE vec lane_map_read(const lane_map *map, vec x, fsl_precision precision)
{
    return as_stored(precision, lane_map_apply(map, x, NO_IMAGES, 0, 0));
}

/* BatchNorm's coefficients for its gradient. */
typedef struct {
    vec scale, shift, mean, mean_grad, tilt;
} lane_norm_grad;

/* For the `count` channels from `first`, of `channels`. All 0 without `coefficients`. */
INLINE lane_norm_grad lane_norm_grad_of(const float *coefficients, int64_t channels, int64_t first,
                                        int64_t count)
{
    if (!coefficients) return (lane_norm_grad){0};
    vec rows[FSL_NORM_ROWS];
    for (int row = 0; row < FSL_NORM_ROWS; row++)
        rows[row] = vec_load_some(coefficients + row * channels + first, count);
    return (lane_norm_grad){rows[FSL_NORM_SCALE], rows[FSL_NORM_SHIFT], rows[FSL_NORM_MEAN],
                            rows[FSL_NORM_MEAN_GRAD], rows[FSL_NORM_INV_STD] * rows[FSL_NORM_MEAN_GRAD_XHAT]};
}

/* `g` has already come back through the activation. */
INLINE vec lane_norm_grad_apply(const lane_norm_grad *norm, vec g, vec x)
{
    return norm->scale * vec_fma(norm->mean - x, norm->tilt, g - norm->mean_grad);
}

/* Adds into a row of doubles, which is padded to whole vectors. */
INLINE void add_wide(double *row, const vec_wide *term)
{
    vec_wide sum;
    memcpy(&sum, row, sizeof sum);
    sum += *term;
    memcpy(row, &sum, sizeof sum);
}

/* Sums of a few hundred values at most, taken about the first so that a large mean costs no precision. */
typedef struct {
    vec pivot, sum, squares;
    int count;
} lane_moments;

INLINE void lane_moments_add(lane_moments *moments, vec x)
{
    if (__builtin_expect(moments->count++ == 0, 0)) moments->pivot = x;
    vec deviation = x - moments->pivot;
    moments->sum += deviation;
    moments->squares = vec_fma(deviation, deviation, moments->squares);
}

INLINE void lane_moments_flush(const lane_moments *moments, fsl_sum_rows sums, int64_t first_channel)
{
    vec_wide pivot = __builtin_convertvector(moments->pivot, vec_wide);
    vec_wide deviations = __builtin_convertvector(moments->sum, vec_wide);
    vec_wide sum = pivot * (double)moments->count + deviations;
    vec_wide squares = __builtin_convertvector(moments->squares, vec_wide) + pivot * (sum + deviations);
    add_wide(sums.first + first_channel, &sum);
    add_wide(sums.second + first_channel, &squares);
}

#endif
