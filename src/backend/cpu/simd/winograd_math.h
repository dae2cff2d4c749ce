/* Winograd's F(4, 3) in one dimension: 4 outputs of a 3-tap filter from 6 products,
 *
 *     y = A' [(G g) * (B' d)],
 *
 * by evaluation at 0, +-P, +-Q and infinity. The usual P = 1 and Q = 2 cost the same and lose several times
 * the precision. Only the first output needs the product at 0, and only the last that at infinity.
 *
 * Each function reads and writes vectors that lie a given number of vectors apart, so that it serves for the
 * rows and the columns of a tile. */
#ifndef FSL_BACKEND_CPU_SIMD_WINOGRAD_MATH_H
#define FSL_BACKEND_CPU_SIMD_WINOGRAD_MATH_H

#include "backend/cpu/simd/vector.h"

enum { TAPS = 3, TILE = 4, POINTS = 6, POSITIONS = POINTS * POINTS };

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
INLINE void data_to_points(vec *to, ptrdiff_t step, const vec d[POINTS])
{
    vec even_p = add_times(d[4], -QQ, d[2]);
    vec odd_p = add_times(d[3], -QQ, d[1]);
    vec even_q = add_times(d[4], -PP, d[2]);
    vec odd_q = add_times(d[3], -PP, d[1]);
    to[0] = add_times(even_p, -PP, add_times(d[2], -QQ, d[0]));
    to[step] = add_times(even_p, P, odd_p);
    to[2 * step] = add_times(even_p, -P, odd_p);
    to[3 * step] = add_times(even_q, Q, odd_q);
    to[4 * step] = add_times(even_q, -Q, odd_q);
    to[5 * step] = add_times(add_times(d[5], -QQ, d[3]), -PP, odd_p);
}

/* G */
INLINE void taps_to_points(vec *to, ptrdiff_t step, const vec g[TAPS])
{
    vec even_p = add_times(AT_P * g[0], AT_P * PP, g[2]);
    vec even_q = add_times(AT_Q * g[0], AT_Q * QQ, g[2]);
    to[0] = AT_0 * g[0];
    to[step] = add_times(even_p, AT_P * P, g[1]);
    to[2 * step] = add_times(even_p, -AT_P * P, g[1]);
    to[3 * step] = add_times(even_q, AT_Q * Q, g[1]);
    to[4 * step] = add_times(even_q, -AT_Q * Q, g[1]);
    to[5 * step] = g[2];
}

/* A' */
INLINE void points_to_outputs(vec *to, ptrdiff_t step, const vec m[POINTS])
{
    vec even_p = m[1] + m[2];
    vec odd_p = m[1] - m[2];
    vec even_q = m[3] + m[4];
    vec odd_q = m[3] - m[4];
    to[0] = m[0] + even_p + even_q;
    to[step] = add_times(P * odd_p, Q, odd_q);
    to[2 * step] = add_times(PP * even_p, QQ, even_q);
    to[3 * step] = add_times(add_times(m[5], PP * P, odd_p), QQ * Q, odd_q);
}

/* A, which with G' gives the weight gradient: dg = G' [(A dy) * (B' d)]. */
INLINE void outputs_to_points(vec *to, ptrdiff_t step, const vec y[TILE])
{
    vec even_p = add_times(y[0], PP, y[2]);
    vec odd_p = add_times(y[1], PP, y[3]);
    vec even_q = add_times(y[0], QQ, y[2]);
    vec odd_q = add_times(y[1], QQ, y[3]);
    to[0] = y[0];
    to[step] = add_times(even_p, P, odd_p);
    to[2 * step] = add_times(even_p, -P, odd_p);
    to[3 * step] = add_times(even_q, Q, odd_q);
    to[4 * step] = add_times(even_q, -Q, odd_q);
    to[5 * step] = y[3];
}

/* G' */
INLINE void points_to_taps(vec *to, ptrdiff_t step, const vec u[POINTS])
{
    vec even_p = AT_P * (u[1] + u[2]);
    vec even_q = AT_Q * (u[3] + u[4]);
    to[0] = add_times(even_p + even_q, AT_0, u[0]);
    to[step] = add_times(AT_P * P * (u[1] - u[2]), AT_Q * Q, u[3] - u[4]);
    to[2 * step] = add_times(add_times(u[5], PP, even_p), QQ, even_q);
}

#endif
