/* Attention, as cuBLAS's batched products around a softmax of our own.
 *
 * A batch has one stride, and the heads of several images do not lie at one. So a group of heads is first
 * copied into the workspace, each as dense matrices that are padded with zeros to the multiples of 8 that
 * tensor cores want. Scores and their gradients stay float32, since rounding a score of 30 to bfloat16 would
 * move its weight by 6%. Only what goes into another product has the problem's precision. */
#include <assert.h>

#include "backend/cuda/rows.cuh"
#include "backend/cuda/tiling.cuh"

extern "C" {
#include "backend/cuda/timing.h"
}

namespace
{

constexpr int padding_multiple = mixed_width;

/* A group is at least one head, and otherwise within both. More would not keep a card any busier. */
constexpr size_t most_workspace_bytes = 64 * FSL_MIB;
constexpr size_t most_group_heads = 128;

enum qkv_part { part_q, part_k, part_v, qkv_parts };

/* Consecutive heads, counted through all the images. */
struct head_group {
    fsl_attention_problem problem;
    int rows, columns; /* the tokens and the head's width, padded */
    int64_t first;
    int count;
};

/* Where things lie in the workspace. Each is a matrix for each head of the group. */
struct workspace_layout {
    size_t qkv, y;                    /* [3] and [1] of [rows][columns]; y may be its gradient */
    size_t scores, weights;           /* [rows][rows]; in float32 they are the same */
    size_t weight_grads, score_grads; /* likewise */
    size_t qkv_grad;
    size_t matrix_bytes, bytes;
};

workspace_layout lay_out(const head_group &group)
{
    size_t element = fsl_precision_bytes(group.problem.precision);
    size_t rows = static_cast<size_t>(group.count) * group.rows;
    size_t squares = fsl_size_mul(rows, group.rows);
    bool narrows = element != sizeof(float);
    workspace_layout at = {};
    auto take = [&](size_t count, size_t bytes_each) {
        size_t offset = at.bytes;
        at.bytes = fsl_size_add(offset, fsl_size_mul(count, bytes_each));
        return offset;
    };
    at.matrix_bytes = rows * group.columns * element;
    at.qkv = take(qkv_parts, at.matrix_bytes);
    at.y = take(1, at.matrix_bytes);
    at.scores = take(squares, sizeof(float));
    at.weights = narrows ? take(squares, element) : at.scores;
    if (!group.problem.backward) return at;
    at.weight_grads = take(squares, sizeof(float));
    at.score_grads = narrows ? take(squares, element) : at.weight_grads;
    at.qkv_grad = take(qkv_parts, at.matrix_bytes);
    return at;
}

int64_t total_heads(const fsl_attention_problem &problem)
{
    return static_cast<int64_t>(problem.images) * problem.heads;
}

head_group first_group(const fsl_attention_problem &problem)
{
    auto padded = [](int length) { return static_cast<int>(fsl_round_up(length, padding_multiple)); };
    head_group group = {problem, padded(problem.tokens), padded(problem.head_width), 0, 1};
    size_t fitting = FSL_MIN(most_workspace_bytes / lay_out(group).bytes, most_group_heads);
    group.count = static_cast<int>(FSL_MIN(FSL_MAX(static_cast<int64_t>(fitting), 1), total_heads(problem)));
    return group;
}

/* The last group ends with a count of 0. */
head_group next_group(head_group group)
{
    group.first += group.count;
    group.count = static_cast<int>(FSL_MIN(group.count, total_heads(group.problem) - group.first));
    return group;
}

/* Between `images`, each [tokens][parts][heads][head_width], and [parts][group's heads][rows][columns]. */
struct move_args {
    head_group group;
    fsl_images images;
    void *matrices;
    int parts;
    bool outwards;
};

/* Only bits are moved, so there is one kernel for each size of vector. blockIdx.y picks a matrix. */
template <typename V> KERNEL(four_blocks) move_heads(move_args args)
{
    const head_group &group = args.group;
    const fsl_attention_problem &problem = group.problem;
    int part = static_cast<int>(blockIdx.y) / group.count;
    int64_t head = group.first + blockIdx.y % group.count;
    int64_t part_length = static_cast<int64_t>(problem.heads) * problem.head_width;
    int64_t corner = head / problem.heads * args.images.stride + part * part_length +
                     head % problem.heads * problem.head_width;
    int64_t size = static_cast<int64_t>(group.rows) * group.columns;
    for (int64_t at = first_item() * V::width; at < size; at += item_step() * V::width) {
        int64_t row = at / group.columns;
        int64_t column = at % group.columns;
        bool is_padding = row >= problem.tokens || column >= problem.head_width;
        int64_t in_images = corner + row * args.parts * part_length + column;
        int64_t in_matrices = blockIdx.y * size + at;
        if (!args.outwards)
            store(args.matrices, in_matrices, is_padding ? V{} : load<V>(args.images.data, in_images));
        else if (!is_padding)
            store(args.images.data, in_images, load<V>(args.matrices, in_matrices));
    }
}

struct softmax_args {
    int tokens;
    fsl_precision precision;
    const float *scores, *weight_grads; /* the second is NULL going forward */
    void *weights, *score_grads;        /* each may be the input above it */
};

/* A weight in a padded column is 0. A row's NaN reaches all of it through the total. */
KERNEL(four_blocks) softmax(softmax_args args, row_sharing sharing)
{
    constexpr int W = mixed_width;
    for (shared_row row(sharing); row.block_has_rows(); row.advance()) {
        int64_t start = row.index * sharing.length;
        auto read_scores = [&](int column) {
            floats<W> scores = load<floats<W>>(args.scores, start + column);
            for (int i = 0; i < W; i++)
                if (column + i >= args.tokens) scores[i] = -INFINITY;
            return scores;
        };
        auto read_grads = [&](int column) {
            return args.weight_grads ? load<floats<W>>(args.weight_grads, start + column) : floats<W>{};
        };

        float largest = -INFINITY;
        row.each_vector<W>([&](int column) {
            floats<W> scores = read_scores(column);
            for (int i = 0; i < W; i++)
                largest = fmaxf(largest, scores[i]);
        });
        largest = row.largest(largest);

        float total = 0;
        float mean_grad = 0;
        row.each_vector<W>([&](int column) {
            floats<W> scores = read_scores(column);
            floats<W> grads = read_grads(column);
            for (int i = 0; i < W; i++) {
                float term = expf(scores[i] - largest);
                total += term;
                mean_grad += term * grads[i];
            }
        });
        float inverse_total = 1 / row.sum(total);
        if (args.weight_grads) mean_grad = row.sum(mean_grad) * inverse_total;

        row.each_vector<W>([&](int column) {
            floats<W> weights = read_scores(column);
            floats<W> grads = read_grads(column);
            for (int i = 0; i < W; i++) {
                weights[i] = expf(weights[i] - largest) * inverse_total;
                grads[i] = weights[i] * (grads[i] - mean_grad);
            }
            store_rounded(args.precision, args.weights, start + column, weights);
            if (args.weight_grads) store_rounded(args.precision, args.score_grads, start + column, grads);
        });
    }
}

bool uses_tf32(const fsl_gpu *gpu, fsl_precision precision)
{
    return precision == FSL_FLOAT32 && gpu->cudnn.tf32 && fsl_card_has_tf32_and_bfloat16(&gpu->card);
}

/* The calls for one group. */
class group_calls
{
  public:
    group_calls(fsl_backend *backend, const fsl_attention_args *arguments, head_group heads, fsl_error *error)
        : be(backend), args(arguments), group(heads), at(lay_out(heads)), err(error),
          scale(1 / sqrtf(static_cast<float>(heads.problem.head_width)))
    {
    }

    bool forward() const
    {
        return move(args->qkv, at.qkv, qkv_parts, false) &&
               compare(at.scores, in(part_q), in(part_k), scale) && run_softmax() &&
               mix(at.y, at.weights, false, in(part_v), 1) && move(args->y, at.y, 1, true);
    }

    bool backward() const
    {
        return move(args->qkv, at.qkv, qkv_parts, false) && move(args->grad, at.y, 1, false) &&
               compare(at.scores, in(part_q), in(part_k), scale) &&
               compare(at.weight_grads, at.y, in(part_v), 1) && run_softmax() &&
               mix(grad_of(part_q), at.score_grads, false, in(part_k), scale) &&
               mix(grad_of(part_k), at.score_grads, true, in(part_q), scale) &&
               mix(grad_of(part_v), at.weights, true, at.y, 1) &&
               move(args->qkv_grad, at.qkv_grad, qkv_parts, true);
    }

  private:
    fsl_backend *be;
    const fsl_attention_args *args;
    head_group group;
    workspace_layout at;
    fsl_error *err;
    float scale;

    size_t in(qkv_part part) const
    {
        return at.qkv + part * at.matrix_bytes;
    }

    size_t grad_of(qkv_part part) const
    {
        return at.qkv_grad + part * at.matrix_bytes;
    }

    template <typename T = void> T *address(size_t offset) const
    {
        return reinterpret_cast<T *>(static_cast<char *>(args->workspace) + offset);
    }

    bool move(fsl_images images, size_t matrices, int parts, bool outwards) const
    {
        void (*const kernels[2][2])(move_args) = {
            {move_heads<single<uint16_t>>, move_heads<full_vector<uint16_t>>},
            {move_heads<single<float>>, move_heads<full_vector<float>>},
        };
        int width = usable_width(group.problem.head_width, {images});
        int count = parts * group.count;
        unsigned wanted = blocks_for(be, static_cast<int64_t>(group.rows) * group.columns / width);
        unsigned most = most_row_blocks(be, four_blocks, count);
        return launch(be, "move_heads", err, dim3(FSL_MIN(wanted, most), count),
                      kernels[images.precision == FSL_FLOAT32][width > 1],
                      move_args{group, images, address(matrices), parts, outwards});
    }

    bool run_softmax() const
    {
        softmax_args call = {group.problem.tokens,      group.problem.precision,
                             address<float>(at.scores), nullptr,
                             address(at.weights),       nullptr};
        if (group.problem.backward) {
            call.weight_grads = address<float>(at.weight_grads);
            call.score_grads = address(at.score_grads);
        }
        row_sharing sharing =
            share_rows(static_cast<int64_t>(group.count) * group.rows, group.rows, mixed_width);
        return launch(be, "softmax", err, blocks_for(be, sharing), softmax, call, sharing);
    }

    fsl_cuda_products products(size_t out, size_t a, size_t b, float factor) const
    {
        fsl_cuda_products call = {};
        call.count = group.count;
        call.rows = group.rows;
        call.a = address(a);
        call.b = address(b);
        call.out = address(out);
        call.factor = factor;
        call.precision = call.out_precision = group.problem.precision;
        call.tf32 = uses_tf32(fsl_gpu_of(be), call.precision);
        return call;
    }

    /* out[i][j] = factor * (row i of a) . (row j of b), in float32. */
    bool compare(size_t out, size_t a, size_t b, float factor) const
    {
        fsl_cuda_products call = products(out, a, b, factor);
        call.columns = group.rows;
        call.inner = group.columns;
        call.b_transposed = true;
        call.out_precision = FSL_FLOAT32;
        return fsl_cublas_multiply(fsl_gpu_of(be), &call, err);
    }

    /* out = factor * square matrix, where the square may be transposed. */
    bool mix(size_t out, size_t square, bool transposed, size_t matrix, float factor) const
    {
        fsl_cuda_products call = products(out, square, matrix, factor);
        call.columns = group.columns;
        call.inner = group.rows;
        call.a_transposed = transposed;
        return fsl_cublas_multiply(fsl_gpu_of(be), &call, err);
    }
};

double group_seconds(const fsl_gpu *gpu, const head_group &group)
{
    fsl_precision precision = group.problem.precision;
    size_t matrix = lay_out(group).matrix_bytes;
    size_t squares = static_cast<size_t>(group.count) * group.rows * group.rows;
    size_t wide = squares * sizeof(float);
    size_t rounded = squares * fsl_precision_bytes(precision);
    auto pass = [&](size_t bytes) { return fsl_card_stream_seconds(&gpu->card, bytes); };
    auto product = [&](int inner, size_t square_bytes) {
        fsl_card_product sizes = {static_cast<double>(squares) * group.columns, static_cast<double>(inner),
                                  static_cast<double>(2 * matrix + square_bytes), precision,
                                  precision != FSL_FLOAT32 || uses_tf32(gpu, precision)};
        return fsl_card_product_seconds(&gpu->card, &sizes);
    };
    double move_qkv = pass(2 * matrix * qkv_parts);
    double move_y = pass(2 * matrix);
    double compare = product(group.columns, wide);
    double mix = product(group.rows, rounded);
    if (!group.problem.backward) return move_qkv + compare + pass(wide + rounded) + mix + move_y;
    return 2 * move_qkv + move_y + 2 * compare + pass(2 * (wide + rounded)) + 3 * mix;
}

} // namespace

fsl_call_cost fsl_cuda_attention_cost(const fsl_costs *self, const fsl_attention_problem *problem)
{
    const fsl_gpu *gpu = reinterpret_cast<const fsl_gpu *>(self);
    head_group group = first_group(*problem);
    int64_t whole_groups = total_heads(*problem) / group.count;
    fsl_call_cost cost = {lay_out(group).bytes,
                          static_cast<double>(whole_groups) * group_seconds(gpu, group)};
    group.count = static_cast<int>(total_heads(*problem) % group.count);
    if (group.count) cost.seconds += group_seconds(gpu, group);
    return cost;
}

bool fsl_cuda_attention(fsl_backend *be, const fsl_attention_args *args, fsl_error *err)
{
    for (head_group group = first_group(args->problem); group.count; group = next_group(group))
        if (!group_calls(be, args, group, err).forward()) return false;
    return true;
}

bool fsl_cuda_attention_grad(fsl_backend *be, const fsl_attention_args *args, fsl_error *err)
{
    assert(args->problem.backward);
    for (head_group group = first_group(args->problem); group.count; group = next_group(group))
        if (!group_calls(be, args, group, err).backward()) return false;
    return true;
}
