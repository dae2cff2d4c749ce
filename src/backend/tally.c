#include "backend/tally.h"

static bool count(fsl_backend *be, size_t bytes)
{
    fsl_tally *tally = (fsl_tally *)be;
    tally->calls++;
    tally->moved_bytes += bytes;
    return true;
}

static size_t bytes_of(fsl_images operand, fsl_extent extent)
{
    size_t elements = (size_t)extent.images * (size_t)extent.pixels * (size_t)extent.channels;
    return operand.data ? elements * fsl_precision_bytes(operand.precision) : 0;
}

static size_t floats(int64_t rows, int64_t columns)
{
    return (size_t)rows * (size_t)columns * sizeof(float);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a type */
#define FSL_KERNEL(name, args_type) typedef args_type name##_args;
#include "backend/kernels.def"

/* Defines a kernel that moves `bytes`, which is an expression of its arguments `a`. */
#define TALLY(name, bytes)                                                                                   \
    static bool name(fsl_backend *be, const name##_args *a, fsl_error *err)                                  \
    {                                                                                                        \
        (void)a, (void)err;                                                                                  \
        return count(be, bytes);                                                                             \
    }

static size_t unpacked_bytes(const fsl_unpack_args *a)
{
    size_t pixel_bytes = (size_t)a->extent.images * (size_t)a->extent.pixels * (size_t)a->extent.channels;
    return pixel_bytes + bytes_of(a->out, fsl_unpacked_extent(a));
}

static fsl_extent one_pixel(fsl_extent extent)
{
    return (fsl_extent){extent.images, 1, extent.channels};
}

static size_t input_bytes(fsl_images operand, const fsl_window *window, int images)
{
    return bytes_of(operand, fsl_window_input(window, images));
}

static size_t output_bytes(fsl_images operand, const fsl_window *window, int images)
{
    return bytes_of(operand, fsl_window_output(window, images));
}

/* Of the parts that are present. */
static size_t bytes_of_parts(const fsl_concatenation_args *a)
{
    fsl_extent first = a->extent, second = a->extent;
    first.channels = a->first_channels;
    second.channels -= a->first_channels;
    return bytes_of(a->first, first) + bytes_of(a->second, second);
}

/* The features, the prototypes, the distances and the logits. */
static size_t episode_bytes(const fsl_proto_args *a)
{
    return floats(a->ways * a->shots + a->queries + a->ways, a->width) + 2 * floats(a->queries, a->ways);
}

/* clang-format off */
TALLY(unpack, unpacked_bytes(a))
TALLY(transpose, bytes_of(a->in, a->extent) + bytes_of(a->out, a->extent))
TALLY(normalize,
      bytes_of(a->x, a->extent) + bytes_of(a->residual, a->extent) + bytes_of(a->out, a->extent))
TALLY(activation_grad,
      bytes_of(a->grad, a->extent) + bytes_of(a->other_grad, a->extent) + bytes_of(a->at, a->extent) +
      bytes_of(a->out, a->extent))
TALLY(add_moments, bytes_of(a->x, a->extent))
TALLY(finish_moments, 0)
TALLY(add_norm_sums, bytes_of(a->grad, a->extent) + bytes_of(a->x, a->extent))
TALLY(finish_norm_sums, 0)
TALLY(norm_grad,
      bytes_of(a->grad, a->extent) + bytes_of(a->x, a->extent) + bytes_of(a->out, a->extent))
TALLY(max_pool, input_bytes(a->x, &a->window, a->images) + output_bytes(a->out, &a->window, a->images))
TALLY(max_pool_grad,
      output_bytes(a->grad, &a->window, a->images) + input_bytes(a->x, &a->window, a->images) +
      input_bytes(a->out, &a->window, a->images))
TALLY(average_pool, bytes_of(a->in, a->extent) + bytes_of(a->out, one_pixel(a->extent)))
TALLY(average_pool_grad, bytes_of(a->in, one_pixel(a->extent)) + bytes_of(a->out, a->extent))
TALLY(window_average, input_bytes(a->in, &a->window, a->images) + output_bytes(a->out, &a->window, a->images))
TALLY(window_average_grad,
      output_bytes(a->in, &a->window, a->images) + input_bytes(a->out, &a->window, a->images))
TALLY(gate,
      bytes_of(a->x, a->extent) + bytes_of(a->gates, one_pixel(a->extent)) + bytes_of(a->out, a->extent))
TALLY(gate_grad,
      bytes_of(a->x, a->extent) + bytes_of(a->grad, a->extent) + bytes_of(a->out, one_pixel(a->extent)))
TALLY(concatenate, 2 * bytes_of_parts(a))
TALLY(split, 2 * bytes_of_parts(a))
TALLY(layer_norm, bytes_of(a->x, a->extent) + bytes_of(a->out, a->extent))
TALLY(layer_norm_grad,
      bytes_of(a->x, a->extent) + bytes_of(a->grad, a->extent) + bytes_of(a->other_grad, a->extent) +
      bytes_of(a->out, a->extent))
TALLY(add_layer_norm_sums, bytes_of(a->x, a->extent) + bytes_of(a->grad, a->extent))
TALLY(gelu, bytes_of(a->x, a->extent) + bytes_of(a->out, a->extent))
TALLY(gelu_grad, bytes_of(a->x, a->extent) + bytes_of(a->grad, a->extent) + bytes_of(a->out, a->extent))
TALLY(conv_prepare, 0)
TALLY(conv_finish, 0)
TALLY(conv_run, 0)
TALLY(proto_logits, episode_bytes(a))
TALLY(proto_grad, episode_bytes(a) + floats(a->ways * a->shots + a->queries, a->width))
TALLY(cross_entropy, 2 * floats(a->rows, a->classes))
TALLY(unscale_gradients, floats(2, a->count))
TALLY(clip_gradients, floats(3, a->count)) /* it reads them once for their norm, and again to scale them */
TALLY(fold_gradient, floats(2 + 2 * fsl_optimizer_slots(a->optimizer.kind), a->count))
TALLY(update_weights, floats(2 + fsl_optimizer_slots(a->optimizer.kind), a->count))
/* clang-format on */

static bool copy(fsl_backend *be, const fsl_unary_args *a, fsl_error *err)
{
    (void)err;
    size_t read = a->in.stride ? bytes_of(a->in, a->extent) : 0; /* a repeated token counts as a vector */
    size_t bytes = read + bytes_of(a->out, a->extent);
    ((fsl_tally *)be)->copied_bytes += bytes;
    return count(be, bytes);
}

static bool matmul(fsl_backend *be, const fsl_matmul_args *a, fsl_error *err)
{
    (void)err;
    ((fsl_tally *)be)->matmul_multiply_adds += (double)a->rows * a->columns * a->inner;
    return count(be, floats(a->rows, a->inner) + floats(a->inner, a->columns) + floats(a->rows, a->columns));
}

/* `parts` counts the operands in units of y, which is a third of qkv. */
static bool count_attention(fsl_backend *be, const fsl_attention_args *a, int products, size_t parts)
{
    const fsl_attention_problem *p = &a->problem;
    fsl_extent part = {p->images, p->tokens, p->heads * p->head_width};
    ((fsl_tally *)be)->matmul_multiply_adds +=
        (double)products * p->images * p->tokens * p->tokens * part.channels;
    return count(be, parts * bytes_of(a->qkv, part));
}

static bool attention(fsl_backend *be, const fsl_attention_args *a, fsl_error *err)
{
    (void)err;
    return count_attention(be, a, 2, 3 + 1);
}

/* Its products are the scores again, and the gradients of the weights, q, k and v. */
static bool attention_grad(fsl_backend *be, const fsl_attention_args *a, fsl_error *err)
{
    (void)err;
    return count_attention(be, a, 5, 3 + 1 + 3);
}

static bool conv_build(fsl_backend *be, const fsl_conv_problem *problem, fsl_error *err)
{
    (void)be, (void)problem, (void)err;
    return true;
}

static bool fill(fsl_backend *be, void *to, uint8_t byte, size_t bytes, fsl_error *err)
{
    (void)to, (void)byte, (void)bytes, (void)err;
    return count(be, 0);
}

static const fsl_kernels kernels = {
#define FSL_KERNEL(name, args_type) .name = (name),
#include "backend/kernels.def"
};

void fsl_tally_init(fsl_tally *tally)
{
    *tally = (fsl_tally){.backend = {.kernels = &kernels, .fill = fill}};
}
