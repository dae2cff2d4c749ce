/* Winograd's algorithms in one dimension. Each gives 4 outputs of a 3-tap filter as
 *
 *     y = A' [(G g) * (B' d)],   and the filter's gradient as   dg = G' [(A dy) * (B' d)].
 *
 * At stride 1 that is F(4, 3): 6 products in place of 12, by evaluation at 0, +-P, +-Q and infinity. The
 * usual P = 1 and Q = 2 cost the same and lose more precision.
 *
 * A tile that hangs over the image's edge skips the products of its missing outputs, so a 7x7 map takes 121
 * and not 144. A weight gradient stays in this form until the whole batch has been added.
 *
 * At stride 2 it is 9 products. The outer taps meet only even pixels, which is F(4, 2) at 0, 1, -1, 2 and
 * infinity. The middle tap meets the odd pixels, in 4 plain products. So the filter has 6 points here too,
 * of which the last serves four times. */
#ifndef FSL_BACKEND_CPU_SIMD_WINOGRAD_MATH_H
#define FSL_BACKEND_CPU_SIMD_WINOGRAD_MATH_H

#include "backend/cpu/simd/vector.h"

enum { TAPS = 3, TILE = 4, POINTS = 6, STRIDED_POINTS = 9 };

#define P 0.625F
#define Q 1.5F
#define PP (P * P)
#define QQ (Q * Q)
/* Lagrange's denominators, inverted. */
#define AT_0 (1 / (PP * QQ))
#define AT_P (1 / (2 * PP * (PP - QQ)))
#define AT_Q (1 / (2 * QQ * (QQ - PP)))

INLINE vec add_times(vec sum, float factor, vec v)
{
    return vec_fma(vec_all(factor), v, sum);
}

/* B' */
INLINE void data_to_points(vec to[POINTS], const vec d[POINTS])
{
    vec even_p = add_times(d[4], -QQ, d[2]);
    vec odd_p = add_times(d[3], -QQ, d[1]);
    vec even_q = add_times(d[4], -PP, d[2]);
    vec odd_q = add_times(d[3], -PP, d[1]);
    to[0] = add_times(even_p, -PP, add_times(d[2], -QQ, d[0]));
    to[1] = add_times(even_p, P, odd_p);
    to[2] = add_times(even_p, -P, odd_p);
    to[3] = add_times(even_q, Q, odd_q);
    to[4] = add_times(even_q, -Q, odd_q);
    to[5] = add_times(add_times(d[5], -QQ, d[3]), -PP, odd_p);
}

/* G */
INLINE void taps_to_points(vec to[POINTS], const vec g[TAPS])
{
    vec even_p = add_times(AT_P * g[0], AT_P * PP, g[2]);
    vec even_q = add_times(AT_Q * g[0], AT_Q * QQ, g[2]);
    to[0] = AT_0 * g[0];
    to[1] = add_times(even_p, AT_P * P, g[1]);
    to[2] = add_times(even_p, -AT_P * P, g[1]);
    to[3] = add_times(even_q, AT_Q * Q, g[1]);
    to[4] = add_times(even_q, -AT_Q * Q, g[1]);
    to[5] = g[2];
}

/* A' */
INLINE void points_to_outputs(vec to[TILE], const vec m[POINTS])
{
    vec even_p = m[1] + m[2];
    vec odd_p = m[1] - m[2];
    vec even_q = m[3] + m[4];
    vec odd_q = m[3] - m[4];
    to[0] = m[0] + even_p + even_q;
    to[1] = add_times(P * odd_p, Q, odd_q);
    to[2] = add_times(PP * even_p, QQ, even_q);
    to[3] = add_times(add_times(m[5], PP * P, odd_p), QQ * Q, odd_q);
}

/* A */
INLINE void outputs_to_points(vec to[POINTS], const vec y[TILE])
{
    vec even_p = add_times(y[0], PP, y[2]);
    vec odd_p = add_times(y[1], PP, y[3]);
    vec even_q = add_times(y[0], QQ, y[2]);
    vec odd_q = add_times(y[1], QQ, y[3]);
    to[0] = y[0];
    to[1] = add_times(even_p, P, odd_p);
    to[2] = add_times(even_p, -P, odd_p);
    to[3] = add_times(even_q, Q, odd_q);
    to[4] = add_times(even_q, -Q, odd_q);
    to[5] = y[3];
}

/* G' */
INLINE void points_to_taps(vec to[TAPS], const vec u[POINTS])
{
    vec even_p = AT_P * (u[1] + u[2]);
    vec even_q = AT_Q * (u[3] + u[4]);
    to[0] = add_times(even_p + even_q, AT_0, u[0]);
    to[1] = add_times(AT_P * P * (u[1] - u[2]), AT_Q * Q, u[3] - u[4]);
    to[2] = add_times(add_times(u[5], PP, even_p), QQ, even_q);
}

/* B' at stride 2, for 5 values that meet the outer taps and 4 that meet the middle one, each `step` apart. */
INLINE void strided_data_to_points(vec to[STRIDED_POINTS], const vec *outer, const vec *middle,
                                   ptrdiff_t step)
{
    vec d[] = {outer[0], outer[step], outer[2 * step], outer[3 * step], outer[4 * step]};
    vec odd = d[3] - d[1];
    vec rise = d[3] - d[2];
    to[0] = add_times(odd, 2, d[0] - d[2]);
    to[1] = add_times(rise, -2, d[1]);
    to[2] = add_times(rise, 2, d[1] - d[2]);
    to[3] = odd;
    to[4] = add_times(d[4] - d[2], -2, odd);
    UNROLLED
    for (int i = 0; i < TILE; i++)
        to[5 + i] = middle[i * step];
}

/* G at stride 2 */
INLINE void strided_taps_to_points(vec to[POINTS], const vec g[TAPS])
{
    to[0] = 0.5F * g[0];
    to[1] = -0.5F * (g[0] + g[2]);
    to[2] = (1.0F / 6) * (g[2] - g[0]);
    to[3] = (1.0F / 6) * add_times(g[0], 2, g[2]);
    to[4] = g[2];
    to[5] = g[1];
}

/* The outer taps' part of A' at stride 2. The middle tap's part of output i is m[5 + i]. */
INLINE void strided_points_to_outputs(vec to[TILE], const vec m[STRIDED_POINTS])
{
    vec even = m[1] + m[2];
    vec odd = m[1] - m[2];
    to[0] = m[0] + even + m[3];
    to[1] = add_times(odd, 2, m[3]);
    to[2] = add_times(even, 4, m[3]);
    to[3] = add_times(odd + m[4], 8, m[3]);
}

/* A at stride 2 */
INLINE void strided_outputs_to_points(vec to[STRIDED_POINTS], const vec y[TILE])
{
    vec even = y[0] + y[2];
    vec odd = y[1] + y[3];
    to[0] = y[0];
    to[1] = even + odd;
    to[2] = even - odd;
    to[3] = add_times(add_times(y[0], 4, y[2]), 2, add_times(y[1], 4, y[3]));
    to[4] = y[3];
    UNROLLED
    for (int i = 0; i < TILE; i++)
        to[5 + i] = y[i];
}

/* G' at stride 2 */
INLINE void strided_points_to_taps(vec to[TAPS], const vec u[POINTS])
{
    to[0] = add_times(0.5F * (u[0] - u[1]), 1.0F / 6, u[3] - u[2]);
    to[1] = u[5];
    to[2] = add_times(add_times(u[4], -0.5F, u[1]), 1.0F / 6, add_times(u[2], 2, u[3]));
}

#endif
