/* The arguments of the kernels, and what each computes. Pointers are into the arena. Activations are NHWC,
 * and a convolution's plain weights are float32 [out][row][column][in of its group]. No output overlaps an
 * input unless its comment allows it, and then only exactly: the same address and stride.
 *
 * A kernel loads 16-bit values as float32, computes and sums as it does for float32, and rounds each result
 * once. A fused step rounds wherever the separate kernels would have stored a value, so that a recomputed
 * value has the bits of a stored one. All images of a call have one precision, but in fsl_unary_args. */
#ifndef FSL_BACKEND_KERNELS_H
#define FSL_BACKEND_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "backend/costs.h"
#include "base/activation.h"

/* Images that are each dense and lie `stride` elements apart. An optional operand is absent if `data` is
 * NULL. With odd sizes an image may be aligned to no more than an element; only the dense operands of a
 * convolution that does not fuse are sure to start at a multiple of 16 bytes. */
typedef struct {
    void *data;
    int64_t stride;
    fsl_precision precision;
} fsl_images;

/* The same images, from this many elements on. */
static inline fsl_images fsl_images_from(fsl_images images, int64_t elements)
{
    images.data = (char *)images.data + elements * (int64_t)fsl_precision_bytes(images.precision);
    return images;
}

typedef struct {
    int images, pixels, channels;
} fsl_extent;

static inline fsl_extent fsl_window_input(const fsl_window *window, int images)
{
    fsl_extent extent = {images, window->in_height * window->in_width, window->in_channels};
    return extent;
}

static inline fsl_extent fsl_window_output(const fsl_window *window, int images)
{
    fsl_extent extent = {images, window->out_height * window->out_width, window->out_channels};
    return extent;
}

/* v = fma(x, scale[c], shift[c]); then v += residual, if there is one; then the activation, for
 * which `slope` counts only in a ReLU. A NULL scale is 1 and a NULL shift is 0.
 * Within one back end every kernel that applies a map gives the same bits, or masks would disagree. */
typedef struct {
    const float *scale, *shift;
    fsl_activation activation;
    float slope;
} fsl_channel_map;

/* A BatchNorm layer's coefficients for one step: float[FSL_NORM_ROWS][channels]. */
enum {
    FSL_NORM_MEAN,
    FSL_NORM_INV_STD,
    FSL_NORM_SCALE,          /* gamma * inv_std */
    FSL_NORM_SHIFT,          /* beta - mean * scale */
    FSL_NORM_MEAN_GRAD,      /* the batch's mean of g */
    FSL_NORM_MEAN_GRAD_XHAT, /* and of g * xhat, where xhat = (x - mean) * inv_std */
    FSL_NORM_ROWS,
};

enum { FSL_MAX_IMAGE_CHANNELS = 3 };

/* out = pixel * scale[c] + shift[c]. The bytes are dense, with no alignment. Each pixel of `out` ends with
 * `zero_channels` more channels that hold 0 (fsl_costs.input_channel_multiple). Unless `in_blocks_for` is
 * zeroed, `out` is in that window's blocks, with 0 wherever they reach past the image. */
typedef struct {
    fsl_extent extent;
    fsl_images out;
    const uint8_t *pixels;
    float scale[FSL_MAX_IMAGE_CHANNELS], shift[FSL_MAX_IMAGE_CHANNELS];
    int zero_channels;
    fsl_window in_blocks_for;
} fsl_unpack_args;

static inline fsl_extent fsl_unpacked_extent(const fsl_unpack_args *args)
{
    fsl_extent out = args->extent;
    if (args->in_blocks_for.stride) {
        fsl_window blocks = fsl_window_in_blocks(args->in_blocks_for);
        out.pixels = blocks.in_height * blocks.in_width;
        out.channels = blocks.in_channels;
    }
    out.channels += args->zero_channels;
    return out;
}

/* copy: out = in. transpose: each image, [pixels][channels], becomes [channels][pixels].
 * average_pool: out[c] = the mean of in[pixel][c]. average_pool_grad: out[pixel][c] = in[c] / pixels.
 * Either of the two may be float32 while the other has 16 bits, since the features are always float32.
 * For a copy, `in` may have a stride of 0, which repeats one image, or be absent, which gives zeros. */
typedef struct {
    fsl_extent extent;
    fsl_images out, in;
} fsl_unary_args;

/* out = map(x, residual): BatchNorm, a bias, an add and an activation, in any combination.
 * `out` may be `x` or `residual`, and those two may be the same. */
typedef struct {
    fsl_extent extent;
    fsl_images out, x, residual;
    fsl_channel_map map;
} fsl_normalize_args;

/* out = (grad + other_grad) * the activation's derivative at `at`, where `other_grad` is optional. For a ReLU
 * `at` may as well be its output. `out` may be any of the three. */
typedef struct {
    fsl_extent extent;
    fsl_images out, grad, other_grad, at;
    fsl_activation activation;
    float slope;
} fsl_activation_grad_args;

/* Adds a chunk into per-channel first and second moments. `sums` is sums_bytes(channels) of the back end's
 * own layout, zeroed before the first chunk. The variance must survive a mean 1000 deviations from 0. */
typedef struct {
    fsl_extent extent;
    fsl_images x;
    void *sums;
} fsl_moments_args;

/* Writes the first four rows of `coefficients` and zeroes the last two. With `sums`, it uses the batch's
 * mean and biased variance over `count` values, and moves the running statistics towards the mean and the
 * unbiased variance. With NULL `sums`, it uses the running statistics and leaves them. */
typedef struct {
    int channels;
    int64_t count;
    const void *sums;
    const float *gamma, *beta;
    float *running_mean, *running_var;
    float *coefficients;
    float epsilon, momentum;
} fsl_finish_moments_args;

/* BatchNorm's backward pass, in which g is `grad` times the activation's derivative at
 * fma(x, scale, shift).
 * add_norm_sums adds g and g * xhat into `sums` (as in fsl_moments_args). For a bias, `x` and
 * `coefficients` are absent and only g is summed. For a scale only `coefficients` are, and xhat is x.
 * norm_grad: out = scale * (g - mean_grad - xhat * mean_grad_xhat). `out` may be `grad` or `x`. */
typedef struct {
    fsl_extent extent;
    fsl_images out, grad, x;
    const float *coefficients;
    fsl_activation activation;
    float slope;
    void *sums;
} fsl_norm_grad_args;

/* beta_grad = the sum of g, gamma_grad = the sum of g * xhat, and the last two rows of `coefficients` are
 * those over `count`. Each of the three outputs is optional. */
typedef struct {
    int channels;
    int64_t count;
    const void *sums;
    float *coefficients, *gamma_grad, *beta_grad;
} fsl_finish_norm_sums_args;

/* A window's winner is its first largest x in row order; padding never wins and a NaN does. With `gamma` it
 * is the largest of x * sign(gamma[c]): the x that would be largest after a BatchNorm with that scale and a
 * ReLU, which can then be applied to the winners alone. max_pool: out = each window's winning x.
 * max_pool_grad: out, shaped as x, gets each window's `grad` at its winner. With `coefficients`, which come
 * only with `gamma`, that sum is rounded and goes on through norm_grad, with the last three fields as in
 * fsl_norm_grad_args; the activation is no curve. */
typedef struct {
    fsl_window window;
    int images;
    fsl_images out, x, grad;
    const float *gamma;
    const float *coefficients;
    fsl_activation activation;
    float slope;
} fsl_pool_args;

/* window_average: out = each window's sum of `in`, over the number of its pixels that lie in the image, or
 * with `counts_padding` over kernel * kernel. The last windows may reach past the padding.
 * window_average_grad: `in` is the gradient of those averages, and `out` that of the image. */
typedef struct {
    fsl_window window;
    int images;
    fsl_images out, in;
    bool counts_padding;
} fsl_window_average_args;

/* Squeeze-and-excite. `gates` has one pixel an image. gate: out = x * gates[c].
 * gate_grad: out[c] = the sum over an image's pixels of grad * x. */
typedef struct {
    fsl_extent extent;
    fsl_images out, x, gates, grad;
} fsl_gate_args;

/* concatenate: each pixel of `whole`, which has the extent, is that of `first` and then that of `second`.
 * split: the other way round, into the one of the two that is present. */
typedef struct {
    fsl_extent extent;
    fsl_images whole, first, second;
    int first_channels;
} fsl_concatenation_args;

/* LayerNorm over each pixel's channels, in which xhat = (x - mean) / sqrt(biased variance + epsilon). Each
 * kernel finds those two again from x. The variance must survive a mean 1000 deviations from 0.
 * layer_norm: out = xhat * gamma + beta. `out` may be `x`.
 * layer_norm_grad: out = the gradient of x from `grad`; that is rounded and added to `other_grad`, if there
 * is one. `out` may be any of the three. add_layer_norm_sums: adds grad and grad * xhat into `sums`, as
 * add_norm_sums does. */
typedef struct {
    fsl_extent extent;
    fsl_images out, x, grad, other_grad;
    const float *gamma, *beta;
    float epsilon;
    void *sums;
} fsl_layer_norm_args;

/* gelu: out = x * (1 + erf(x / sqrt(2))) / 2. gelu_grad: out = grad * its derivative at x.
 * `out` may be `x` or `grad`. */
typedef struct {
    fsl_extent extent;
    fsl_images out, x, grad;
} fsl_gelu_args;

/* An image of `qkv` is [tokens][3][heads][head_width], and one of `y` or `grad` is
 * [tokens][heads][head_width]. attention: for each head, y = softmax(q k^T / sqrt(head_width)) v.
 * attention_grad: `qkv_grad` from `grad` and `qkv`; it finds the scores again, and does not read `y`.
 * A device may round the scores, and what it derives from them, to the problem's precision. An image's bits
 * depend on the others in the call only where fsl_costs.bits_depend_on_call_size. */
typedef struct {
    fsl_attention_problem problem;
    fsl_images qkv, y, grad, qkv_grad;
    void *workspace; /* as fsl_costs.attention states */
} fsl_attention_args;

/* conv_prepare: `packed` from the plain weights. conv_finish: the plain gradient from `packed`.
 * `problem.images` is one of the sizes that was built. */
typedef struct {
    fsl_conv_problem problem;
    void *packed;
    float *plain;
} fsl_conv_pack_args;

/* Forward writes `y` from `x`. The data gradient writes `x` from `y`, which then stand for dx and dy.
 * The weight gradient reads `x` and `y` (dy), and writes `weights` if `first`, or else adds to it. That
 * sum is float32 in every precision. A device may round the weights, and one call's weight gradient, to the
 * problem's precision. */
typedef struct {
    fsl_conv_problem problem;
    fsl_images x, y;
    void *weights; /* packed, or plain where packed_bytes is 0 */
    void *workspace;
    size_t workspace_bytes;
    bool first;

    /* Only for algorithms that fuse. A zeroed field does nothing. */
    fsl_channel_map x_map; /* forward and weight gradient: applied to x as it is read; padding stays 0 */
    fsl_channel_map y_map; /* forward: applied, with `residual`, to the rounded y as it is written */
    fsl_images residual;
    void *y_sums; /* forward: add_moments of the y that is written */
} fsl_conv_args;

/* Row-major and dense: out[rows][columns] = a[rows][inner] b[inner][columns], where a transposed operand
 * is stored the other way round. */
typedef struct {
    int rows, columns, inner;
    bool a_transposed, b_transposed;
    const float *a, *b;
    float *out;
} fsl_matmul_args;

typedef enum {
    FSL_DISTANCE_EUCLIDEAN, /* its gradient at 0 is 0 */
    FSL_DISTANCE_SQUARED,
    FSL_DISTANCE_COSINE, /* 1 - a.b / (max(|a|, 1e-12) max(|b|, 1e-12)) */
} fsl_distance;

/* `features` holds ways * shots support rows, class by class, then `queries` query rows in all.
 * proto_logits writes `prototypes` (the class means), `distances`, and logits = -scale * distance.
 * proto_grad reads those first two and the gradient that is then in `logits`, and writes every row of
 * `feature_grads`. `workspace` is left as proto_logits wrote it. */
typedef struct {
    int ways, shots, queries, width;
    fsl_distance distance;
    float scale;
    const float *features;
    float *prototypes;         /* [ways][width] */
    float *distances, *logits; /* [queries][ways] */
    float *workspace;          /* [ways + queries] */
    float *feature_grads;
} fsl_proto_args;

typedef struct {
    float loss;       /* the mean over the rows */
    float correct;    /* rows whose first largest logit is the label's */
    float overflowed; /* cross_entropy sets it to 0, and unscale_gradients perhaps to 1 */
} fsl_score;

/* Softmax cross-entropy, with PyTorch's label smoothing. Replaces `logits` by the mean loss's gradient, times
 * *loss_scale unless that is NULL. The loss itself is not scaled. A non-finite logit gives a non-finite loss.
 */
typedef struct {
    int rows, classes;
    float *logits;
    const int32_t *labels;
    float *workspace; /* [2][rows] */
    fsl_score *score;
    float label_smoothing;
    const float *loss_scale; /* in the arena, so that a recorded step sees it change */
    int rows_elsewhere;      /* of the same batch, which the gradient's mean is over too */
} fsl_cross_entropy_args;

/* Divides the gradients by *loss_scale, a power of two, and sets score->overflowed if any is not finite. */
typedef struct {
    int64_t count;
    float *gradients;
    const float *loss_scale;
    fsl_score *score;
} fsl_unscale_args;

enum { FSL_CLIP_WORKSPACE_BYTES = 8192 };

/* As clip_grad_norm_: multiplies the gradients by min(1, max_norm / (their norm + 1e-6)). The squares are
 * summed in float64. */
typedef struct {
    int64_t count;
    float *gradients;
    float max_norm;
    void *workspace; /* FSL_CLIP_WORKSPACE_BYTES */
} fsl_clip_args;

typedef enum { FSL_OPTIMIZER_SGD, FSL_OPTIMIZER_ADAM, FSL_OPTIMIZER_ADAMW } fsl_optimizer_kind;

/* The arrays of state that it keeps beside the weights. */
static inline int fsl_optimizer_slots(fsl_optimizer_kind kind)
{
    return kind == FSL_OPTIMIZER_SGD ? 1 : 2;
}

/* PyTorch's formulas, in two halves. The state starts at 0.
 * fold_gradient: g = grad + weight_decay * weights (AdamW: g = grad). SGD: first = momentum * first + g.
 *   Adam: first += (1 - momentum) (g - first); second += (1 - beta2) (g g - second).
 * update_weights: SGD: weights -= lr * first. AdamW first scales the weights by 1 - lr * weight_decay.
 *   Adam: weights -= lr / (1 - momentum^step) * first / (sqrt(second / (1 - beta2^step)) + epsilon). */
typedef struct {
    fsl_optimizer_kind kind;
    double lr, momentum, beta2, epsilon, weight_decay;
    int64_t step; /* from 1 */
} fsl_optimizer;

typedef struct {
    fsl_optimizer optimizer;
    int64_t count;
    float *weights, *first, *second;
    const float *grad;
} fsl_optimizer_args;

#endif
