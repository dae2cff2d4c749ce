/* The prototypical head and the loss. */
#include "backend/cuda/launch.cuh"

namespace
{

/* A team of threads works on one row, and a block holds several teams. */
constexpr int team_threads = 32;
constexpr int block_teams = block_threads / team_threads;

constexpr float least_norm = 1e-12F;

__device__ int team_member()
{
    return static_cast<int>(threadIdx.x) % team_threads;
}

/* Calls body(row, active) for each row. A team with no row left goes on with row 0, inactive, because all
 * of a block's threads must reach each barrier. */
template <typename Body> __device__ void for_each_team_row(int64_t rows, Body body)
{
    for (int64_t first = static_cast<int64_t>(blockIdx.x) * block_teams; first < rows;
         first += static_cast<int64_t>(gridDim.x) * block_teams) {
        int64_t row = first + threadIdx.x / team_threads;
        body(row < rows ? row : 0, row < rows);
    }
}

/* Every member gets the same result, combined in the members' order. */
template <typename T, typename Combine> __device__ T team_reduce(T own, Combine combine)
{
    __shared__ T parts[block_threads];
    parts[threadIdx.x] = own;
    __syncthreads();
    const T *team = parts + threadIdx.x - team_member();
    T result = team[0];
#pragma unroll 8 /* all 32 at once would spill registers */
    for (int member = 1; member < team_threads; member++)
        result = combine(result, team[member]);
    __syncthreads();
    return result;
}

template <typename T> __device__ T team_sum(T own)
{
    return team_reduce(own, [](T a, T b) { return a + b; });
}

/* Points are the prototypes and then the queries, as their norms are ordered in the workspace. */
__device__ const float *point(const fsl_proto_args &args, int64_t index)
{
    if (index < args.ways) return args.prototypes + index * args.width;
    return args.features + (static_cast<int64_t>(args.ways) * args.shots + index - args.ways) * args.width;
}

KERNEL(four_blocks) find_prototypes(fsl_proto_args args)
{
    for (int64_t i = first_item(); i < static_cast<int64_t>(args.ways) * args.width; i += item_step()) {
        const float *support = args.features + i / args.width * args.shots * args.width + i % args.width;
        float sum = 0;
        for (int64_t shot = 0; shot < args.shots; shot++)
            sum += support[shot * args.width];
        args.prototypes[i] = sum / static_cast<float>(args.shots);
    }
}

KERNEL(four_blocks) find_norms(fsl_proto_args args)
{
    for_each_team_row(args.ways + args.queries, [&](int64_t row, bool active) {
        const float *values = point(args, row);
        float squares = 0;
        for (int i = team_member(); active && i < args.width; i += team_threads)
            squares += values[i] * values[i];
        float norm = sqrtf(team_sum(squares));
        if (active && team_member() == 0) args.workspace[row] = norm < least_norm ? least_norm : norm;
    });
}

KERNEL(four_blocks) find_distances(fsl_proto_args args)
{
    bool cosine = args.distance == FSL_DISTANCE_COSINE;
    for_each_team_row(static_cast<int64_t>(args.queries) * args.ways, [&](int64_t pair, bool active) {
        int64_t way = pair % args.ways;
        int64_t query = args.ways + pair / args.ways;
        const float *a = point(args, query);
        const float *b = point(args, way);
        float sum = 0;
        for (int i = team_member(); active && i < args.width; i += team_threads)
            sum += cosine ? a[i] * b[i] : (a[i] - b[i]) * (a[i] - b[i]);
        float distance = team_sum(sum);
        if (!active || team_member() != 0) return;
        if (cosine) distance = 1 - distance / (args.workspace[query] * args.workspace[way]);
        if (args.distance == FSL_DISTANCE_EUCLIDEAN) distance = sqrtf(distance);
        args.distances[pair] = distance;
        args.logits[pair] = -args.scale * distance;
    });
}

/* The derivative of the distance between two points by one coordinate of the first. */
__device__ float distance_slope(const fsl_proto_args &args, int64_t self, int64_t other, int64_t column,
                                float distance)
{
    float a = point(args, self)[column];
    float b = point(args, other)[column];
    if (args.distance == FSL_DISTANCE_SQUARED) return 2 * (a - b);
    if (args.distance == FSL_DISTANCE_EUCLIDEAN) return distance == 0 ? 0 : (a - b) / distance;
    float norm = args.workspace[self];
    float along_self = norm > least_norm ? (1 - distance) * a / norm : 0;
    return (along_self - b / args.workspace[other]) / norm;
}

KERNEL(four_blocks) proto_grad(fsl_proto_args args)
{
    int64_t items = static_cast<int64_t>(args.ways + args.queries) * args.width;
    for (int64_t i = first_item(); i < items; i += item_step()) {
        int64_t self = i / args.width;
        int64_t column = i % args.width;
        bool prototype = self < args.ways;
        float total = 0;
        for (int64_t n = 0; n < (prototype ? args.queries : args.ways); n++) {
            int64_t pair = prototype ? n * args.ways + self : (self - args.ways) * args.ways + n;
            int64_t other = prototype ? args.ways + n : n;
            total += args.logits[pair] * distance_slope(args, self, other, column, args.distances[pair]);
        }
        int rows = prototype ? args.shots : 1;
        int64_t first_row =
            prototype ? self * args.shots : static_cast<int64_t>(args.ways) * args.shots + self - args.ways;
        for (int64_t row = first_row; row < first_row + rows; row++)
            args.feature_grads[row * args.width + column] = -args.scale * total / static_cast<float>(rows);
    }
}

struct best_class {
    float logit;
    int index;
};

__device__ best_class first_largest(best_class a, best_class b)
{
    return b.logit > a.logit || (b.logit == a.logit && b.index < a.index) ? b : a;
}

KERNEL(four_blocks) score_rows(fsl_cross_entropy_args args)
{
    /* The target gives every class an even share, and the label the rest besides. */
    float even_share = args.label_smoothing / static_cast<float>(args.classes);
    float label_share = 1 - args.label_smoothing;
    float loss_scale = args.loss_scale ? *args.loss_scale : 1;
    for_each_team_row(args.rows, [&](int64_t row, bool active) {
        float *logits = args.logits + row * args.classes;
        int classes = active ? args.classes : 0;
        int label = args.labels[row];
        float label_logit = active ? logits[label] : 0;

        best_class best = {-INFINITY, args.classes};
        for (int i = team_member(); i < classes; i += team_threads)
            best = first_largest(best, {logits[i], i});
        best = team_reduce(best, [](best_class a, best_class b) { return first_largest(a, b); });

        float sum = 0;
        float gaps = 0; /* below the largest logit */
        for (int i = team_member(); i < classes; i += team_threads) {
            sum += isfinite(logits[i]) ? expf(logits[i] - best.logit) : NAN;
            gaps += best.logit - logits[i];
        }
        sum = team_sum(sum);
        gaps = team_sum(gaps);

        for (int i = team_member(); i < classes; i += team_threads) {
            float target = (i == label ? label_share : 0) + even_share;
            logits[i] = (expf(logits[i] - best.logit) / sum - target) /
                        static_cast<float>(args.rows + args.rows_elsewhere) * loss_scale;
        }
        if (!active || team_member() != 0) return;
        float smoothed = even_share > 0 ? even_share * gaps : 0;
        args.workspace[row] = logf(sum) + label_share * (best.logit - label_logit) + smoothed;
        args.workspace[args.rows + row] = best.index == label ? 1 : 0;
    });
}

KERNEL(four_blocks) total_score(fsl_cross_entropy_args args)
{
    double loss = 0;
    double correct = 0;
    for (int row = team_member(); row < args.rows; row += team_threads) {
        loss += args.workspace[row];
        correct += args.workspace[args.rows + row];
    }
    loss = team_sum(loss);
    correct = team_sum(correct);
    if (threadIdx.x == 0)
        *args.score = {static_cast<float>(loss / args.rows), static_cast<float>(correct), 0};
}

} // namespace

bool fsl_cuda_proto_logits(fsl_backend *be, const fsl_proto_args *args, fsl_error *err)
{
    int64_t ways = args->ways;
    return launch(be, "find_prototypes", err, blocks_for(be, ways * args->width), find_prototypes, *args) &&
           (args->distance != FSL_DISTANCE_COSINE ||
            launch(be, "find_norms", err, blocks_for(be, ways + args->queries, block_teams), find_norms,
                   *args)) &&
           launch(be, "find_distances", err, blocks_for(be, ways * args->queries, block_teams),
                  find_distances, *args);
}

bool fsl_cuda_proto_grad(fsl_backend *be, const fsl_proto_args *args, fsl_error *err)
{
    int64_t points = args->ways + args->queries;
    return launch(be, "proto_grad", err, blocks_for(be, points * args->width), proto_grad, *args);
}

bool fsl_cuda_cross_entropy(fsl_backend *be, const fsl_cross_entropy_args *args, fsl_error *err)
{
    return launch(be, "score_rows", err, blocks_for(be, args->rows, block_teams), score_rows, *args) &&
           launch(be, "total_score", err, 1, total_score, *args);
}
