/* The activations other than ReLU. Each is a step from 0 to 1, soft or hard, or its input times that. */
#ifndef FSL_BACKEND_CPU_SIMD_CURVES_H
#define FSL_BACKEND_CPU_SIMD_CURVES_H

#include "backend/cpu/simd/channels.h"
#include "backend/cpu/simd/exponential.h"

INLINE bool is_hard(fsl_activation curve)
{
    return curve == FSL_HARD_SIGMOID || curve == FSL_HARDSWISH;
}

INLINE bool is_swish(fsl_activation curve)
{
    return curve == FSL_SILU || curve == FSL_HARDSWISH;
}

INLINE vec curve_step(fsl_activation curve, vec v)
{
    if (is_hard(curve)) return vec_clamp(vec_fma(v, vec_all(1.0F / 6), vec_all(0.5F)), 0, 1);
    return 1 / (1 + vec_exp_times(vec_clamp(v, -40, 40), -1));
}

INLINE vec curve_at(fsl_activation curve, vec v)
{
    vec step = curve_step(curve, v);
    return is_swish(curve) ? v * step : step;
}

INLINE vec curve_derivative(fsl_activation curve, vec v)
{
    vec step = curve_step(curve, v);
    vec rise = is_hard(curve) ? (vec)((v * v < 9) & (vec_mask)vec_all(1.0F / 6)) : step * (1 - step);
    return is_swish(curve) ? vec_fma(v, rise, step) : rise;
}

/* As lane_map_apply, for a map with any activation. */
INLINE vec lane_map_activate(const lane_map *map, fsl_activation activation, vec x, fsl_images residual,
                             int64_t at, int64_t count)
{
    if (!fsl_is_curve(activation)) return lane_map_apply(map, x, residual, at, count);
    return curve_at(activation, lane_map_line(map, x, residual, at, count));
}

/* `grad` times the activation's derivative at `v`. The slope is 1 unless it is a ReLU. */
INLINE vec through_activation(fsl_activation activation, vec slope, vec v, vec grad)
{
    return fsl_is_curve(activation) ? grad * curve_derivative(activation, v) : vec_gate(v, grad, slope);
}

#endif
