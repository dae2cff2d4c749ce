/* The layers of a transformer that take each token alone: LayerNorm and GELU. A token stays in the
 * first-level cache for all the passes over it. */
#include "backend/cpu/simd/exponential.h"
#include "backend/cpu/simd/layers.h"
#include "base/numbers.h"

/* One pixel of a call of LayerNorm, and what has been found of it so far. */
typedef struct {
    fsl_images out, x, grad, other_grad;
    const float *gamma;
    int channels;
    vec mean, inv_std;
} token;

/* The mean over the token's channels of term(token, first channel, count). Several sums are under way at
 * once, since each addition waits for the one before. */
INLINE vec mean_of(const token *t, vec (*term)(const token *t, int at, int count))
{
    enum { CHAINS = 4 };
    vec sums[CHAINS] = {0};
    int at = 0;
    for (; at + CHAINS * LANES <= t->channels; at += CHAINS * LANES) {
        UNROLLED
        for (int i = 0; i < CHAINS; i++)
            sums[i] += term(t, at + i * LANES, LANES);
    }
    for (; at + LANES <= t->channels; at += LANES)
        sums[0] += term(t, at, LANES);
    vec last = at < t->channels ? term(t, at, t->channels - at) : vec_all(0);
    vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    float total = 0;
    for (int lane = 0; lane < t->channels - at; lane++)
        total += last[lane];
    UNROLLED
    for (int lane = 0; lane < LANES; lane += 2)
        total += sum[lane] + sum[lane + 1];
    return vec_all(total / (float)t->channels);
}

INLINE vec deviation(const token *t, int at, int count)
{
    return load_activations(t->x, at, count) - t->mean;
}

INLINE vec squared_deviation(const token *t, int at, int count)
{
    vec v = deviation(t, at, count);
    return v * v;
}

INLINE vec xhat(const token *t, int at, int count)
{
    return deviation(t, at, count) * t->inv_std;
}

INLINE vec xhat_grad(const token *t, int at, int count)
{
    return load_activations(t->grad, at, count) * vec_load_some(t->gamma + at, count);
}

INLINE vec xhat_times_its_grad(const token *t, int at, int count)
{
    return xhat(t, at, count) * xhat_grad(t, at, count);
}

INLINE token token_at(const fsl_layer_norm_args *args, int image, int pixel, fsl_precision precision)
{
    int channels = args->extent.channels;
    return (token){.out = from_pixel(known_as(precision, args->out), image, pixel, channels),
                   .x = from_pixel(known_as(precision, args->x), image, pixel, channels),
                   .grad = from_pixel(known_as(precision, args->grad), image, pixel, channels),
                   .other_grad = from_pixel(known_as(precision, args->other_grad), image, pixel, channels),
                   .gamma = args->gamma,
                   .channels = channels};
}

INLINE token measured_token(const fsl_layer_norm_args *args, int image, int pixel, fsl_precision precision)
{
    token t = token_at(args, image, pixel, precision);
    /* Summed about its first value, a constant token has exactly that mean, however small epsilon is. */
    t.mean = vec_all(fsl_precision_load(precision, t.x.data, 0));
    t.mean += mean_of(&t, deviation);
    t.inv_std = vec_all(1 / sqrtf(mean_of(&t, squared_deviation)[0] + args->epsilon));
    return t;
}

/* Calls step(..., at, count) for each vector of `length` values. For whole vectors `count` is a constant. */
#define ALONG(length, step, ...)                                                                             \
    do {                                                                                                     \
        int64_t at = 0;                                                                                      \
        for (; at + LANES <= (length); at += LANES)                                                          \
            step(__VA_ARGS__, at, LANES);                                                                    \
        if (at < (length)) step(__VA_ARGS__, at, (int)((length)-at));                                        \
    } while (0)

INLINE void normalize_vector(const token *t, const float *beta, int64_t at, int count)
{
    vec y = vec_fma(xhat(t, (int)at, count), vec_load_some(t->gamma + at, count),
                    vec_load_some(beta + at, count));
    store_activations(t->out, at, y, count);
}

INLINE void layer_norm_as(const fsl_layer_norm_args *args, fsl_pixel_run run, fsl_precision precision)
{
    for (int pixel = run.first; pixel < run.first + run.count; pixel++) {
        const token t = measured_token(args, run.image, pixel, precision);
        ALONG(t.channels, normalize_vector, &t, args->beta);
    }
}

FOR_EACH_PRECISION(layer_norm, fsl_layer_norm_args, x)

bool simd_layer_norm(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, layer_norm, args);
    return true;
}

INLINE void write_grad_vector(const token *t, vec mean_grad, vec tilt, int64_t at, int count)
{
    vec grad = t->inv_std * vec_fma(xhat(t, (int)at, count), -tilt, xhat_grad(t, (int)at, count) - mean_grad);
    if (t->other_grad.data)
        grad = as_stored(t->out.precision, grad) + load_activations(t->other_grad, at, count);
    store_activations(t->out, at, grad, count);
}

INLINE void layer_norm_grad_as(const fsl_layer_norm_args *args, fsl_pixel_run run, fsl_precision precision)
{
    for (int pixel = run.first; pixel < run.first + run.count; pixel++) {
        const token t = measured_token(args, run.image, pixel, precision);
        vec mean_grad = mean_of(&t, xhat_grad), tilt = mean_of(&t, xhat_times_its_grad);
        ALONG(t.channels, write_grad_vector, &t, mean_grad, tilt);
    }
}

FOR_EACH_PRECISION(layer_norm_grad, fsl_layer_norm_args, x)

bool simd_layer_norm_grad(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, layer_norm_grad, args);
    return true;
}

/* Tokens that stay in the cache while their sums go down one vector of channels after another. */
enum { SUMMED_TOKENS = 16 };

typedef struct {
    token first;
    int count;
    float mean[SUMMED_TOKENS], inv_std[SUMMED_TOKENS];
} token_block;

INLINE void sum_vector(const token_block *block, fsl_sum_rows sums, int64_t at, int count)
{
    vec grads = vec_all(0), products = vec_all(0);
    for (int i = 0; i < block->count; i++) {
        int64_t here = at + (int64_t)i * block->first.channels;
        vec grad = load_activations(block->first.grad, here, count);
        vec x = load_activations(block->first.x, here, count);
        grads += grad;
        products = vec_fma(grad, (x - block->mean[i]) * block->inv_std[i], products);
    }
    vec_wide wide = __builtin_convertvector(grads, vec_wide);
    add_wide(sums.first + at, &wide);
    wide = __builtin_convertvector(products, vec_wide);
    add_wide(sums.second + at, &wide);
}

INLINE void add_layer_norm_sums_as(const fsl_layer_norm_args *args, fsl_pixel_run run,
                                   fsl_precision precision)
{
    int channels = args->extent.channels;
    fsl_sum_rows sums = fsl_sum_rows_of(args->sums, channels, run.worker);
    for (int first = run.first, end = run.first + run.count; first < end; first += SUMMED_TOKENS) {
        token_block block = {.first = token_at(args, run.image, first, precision),
                             .count = FSL_MIN(SUMMED_TOKENS, end - first)};
        for (int i = 0; i < block.count; i++) {
            const token t = measured_token(args, run.image, first + i, precision);
            block.mean[i] = t.mean[0];
            block.inv_std[i] = t.inv_std[0];
        }
        ALONG(channels, sum_vector, &block, sums);
    }
}

FOR_EACH_PRECISION(add_layer_norm_sums, fsl_layer_norm_args, x)

bool simd_add_layer_norm_sums(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, add_layer_norm_sums, args);
    return true;
}

/* The standard normal distribution at x, and exp(-x^2 / 2). */
typedef struct {
    vec below, bell;
} normal;

/* Its tail is the bell times a polynomial in 1 / (1 + 0.28 |x|), fitted to within 2e-7. Unlike 1 + erf, that
 * keeps its digits where it is small. */
INLINE normal normal_at(vec x)
{
    static const float terms[] = {0.115050711F,  0.0772887394F, 0.243168011F,
                                  -0.203570873F, 0.36842227F,   -0.10035871F};
    vec distance = (vec)((vec_bits)x & 0x7fffffff);
    vec t = 1 / vec_fma(distance, vec_all(0.28F), vec_all(1));
    vec bell = vec_exp_times(x * x, -0.5F);
    vec tail = vec_polynomial(t, terms, FSL_COUNT(terms)) * t * bell;
    return (normal){vec_select(x > 0, 1 - tail, tail), bell};
}

INLINE fsl_gelu_args gelu_operands(const fsl_gelu_args *args, fsl_pixel_run run, fsl_precision precision)
{
    int channels = args->extent.channels;
    return (fsl_gelu_args){.out = run_start(known_as(precision, args->out), run, channels),
                           .x = run_start(known_as(precision, args->x), run, channels),
                           .grad = run_start(known_as(precision, args->grad), run, channels)};
}

INLINE void gelu_vector(const fsl_gelu_args *here, int64_t at, int count)
{
    vec x = load_activations(here->x, at, count);
    store_activations(here->out, at, x * normal_at(x).below, count);
}

INLINE void gelu_as(const fsl_gelu_args *args, fsl_pixel_run run, fsl_precision precision)
{
    const fsl_gelu_args here = gelu_operands(args, run, precision);
    ALONG((int64_t)run.count * args->extent.channels, gelu_vector, &here);
}

FOR_EACH_PRECISION(gelu, fsl_gelu_args, x)

bool simd_gelu(fsl_backend *be, const fsl_gelu_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, gelu, args);
    return true;
}

INLINE void gelu_grad_vector(const fsl_gelu_args *here, int64_t at, int count)
{
    const float inverse_root_2_pi = 0.39894228F;
    vec x = load_activations(here->x, at, count);
    normal n = normal_at(x);
    vec slope = vec_fma(x * inverse_root_2_pi, n.bell, n.below);
    store_activations(here->out, at, load_activations(here->grad, at, count) * slope, count);
}

INLINE void gelu_grad_as(const fsl_gelu_args *args, fsl_pixel_run run, fsl_precision precision)
{
    const fsl_gelu_args here = gelu_operands(args, run, precision);
    ALONG((int64_t)run.count * args->extent.channels, gelu_grad_vector, &here);
}

FOR_EACH_PRECISION(gelu_grad, fsl_gelu_args, x)

bool simd_gelu_grad(fsl_backend *be, const fsl_gelu_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, gelu_grad, args);
    return true;
}
