/* Prototypes, distances and the loss. */
#include "backend/reference/loops.h"

static const double least_norm = 1e-12;

static double dot(const float *a, const float *b, int width)
{
    double sum = 0;
    for (int i = 0; i < width; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

static double squared_distance(const float *a, const float *b, int width)
{
    double sum = 0;
    for (int i = 0; i < width; i++)
        sum += ((double)a[i] - b[i]) * ((double)a[i] - b[i]);
    return sum;
}

/* Where a query's row starts, among the features or their gradients. */
static int64_t query_start(const fsl_proto_args *args, int query)
{
    return ((int64_t)args->ways * args->shots + query) * args->width;
}

static float *prototype(const fsl_proto_args *args, int way)
{
    return args->prototypes + (int64_t)way * args->width;
}

/* The workspace holds the norms of the prototypes, then of the queries. */
static double clamped_norm(const fsl_proto_args *args, int index)
{
    return args->workspace[index] < least_norm ? least_norm : args->workspace[index];
}

static double distance(const fsl_proto_args *args, int query, int way)
{
    const float *a = args->features + query_start(args, query);
    const float *b = prototype(args, way);
    if (args->distance == FSL_DISTANCE_COSINE)
        return 1 -
               dot(a, b, args->width) / (clamped_norm(args, args->ways + query) * clamped_norm(args, way));
    double squared = squared_distance(a, b, args->width);
    return args->distance == FSL_DISTANCE_SQUARED ? squared : sqrt(squared);
}

bool fsl_reference_proto_logits(fsl_backend *be, const fsl_proto_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int way = 0; way < args->ways; way++) {
        float *mean = prototype(args, way);
        for (int i = 0; i < args->width; i++) {
            double sum = 0;
            for (int shot = 0; shot < args->shots; shot++)
                sum += args->features[((int64_t)way * args->shots + shot) * args->width + i];
            mean[i] = (float)(sum / args->shots);
        }
        args->workspace[way] = (float)sqrt(dot(mean, mean, args->width));
    }
    for (int query = 0; query < args->queries; query++) {
        const float *row = args->features + query_start(args, query);
        args->workspace[args->ways + query] = (float)sqrt(dot(row, row, args->width));
        for (int way = 0; way < args->ways; way++) {
            int64_t at = (int64_t)query * args->ways + way;
            args->distances[at] = (float)distance(args, query, way);
            args->logits[at] = -args->scale * args->distances[at];
        }
    }
    return true;
}

/* Every distance has a gradient of the form own * a - other * b at its end a. */
typedef struct {
    double own, other;
} pull;

/* `end` is the index of a's norm in the workspace. */
static pull distance_pull(const fsl_proto_args *args, int query, int way, int end)
{
    int64_t at = (int64_t)query * args->ways + way;
    double grad = -(double)args->scale * args->logits[at];
    double length = args->distances[at];
    if (args->distance == FSL_DISTANCE_SQUARED) return (pull){2 * grad, 2 * grad};
    if (args->distance == FSL_DISTANCE_EUCLIDEAN)
        return length == 0 ? (pull){0, 0} : (pull){grad / length, grad / length};
    double norm = args->workspace[end];
    return (pull){norm < least_norm ? 0 : grad * (1 - length) / (norm * norm),
                  grad / (clamped_norm(args, args->ways + query) * clamped_norm(args, way))};
}

enum { RUN = 256 }; /* features whose sums are taken together */

static void add_pull(double *sums, pull by, const float *a, const float *b, int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += by.own * a[i] - by.other * b[i];
}

static void query_grad(const fsl_proto_args *args, int query, int first, int count)
{
    int64_t start = query_start(args, query) + first;
    double sums[RUN] = {0};
    for (int way = 0; way < args->ways; way++)
        add_pull(sums, distance_pull(args, query, way, args->ways + query), args->features + start,
                 prototype(args, way) + first, count);
    for (int i = 0; i < count; i++)
        args->feature_grads[start + i] = (float)sums[i];
}

static void support_grad(const fsl_proto_args *args, int way, int first, int count)
{
    double sums[RUN] = {0};
    for (int query = 0; query < args->queries; query++)
        add_pull(sums, distance_pull(args, query, way, way), prototype(args, way) + first,
                 args->features + query_start(args, query) + first, count);
    for (int shot = 0; shot < args->shots; shot++)
        for (int i = 0; i < count; i++)
            args->feature_grads[((int64_t)way * args->shots + shot) * args->width + first + i] =
                (float)(sums[i] / args->shots);
}

bool fsl_reference_proto_grad(fsl_backend *be, const fsl_proto_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int first = 0; first < args->width; first += RUN) {
        int count = FSL_MIN(RUN, args->width - first);
        for (int query = 0; query < args->queries; query++)
            query_grad(args, query, first, count);
        for (int way = 0; way < args->ways; way++)
            support_grad(args, way, first, count);
    }
    return true;
}

bool fsl_reference_cross_entropy(fsl_backend *be, const fsl_cross_entropy_args *args, fsl_error *err)
{
    (void)be, (void)err;
    double smoothing = args->label_smoothing;
    double loss_scale = args->loss_scale ? *args->loss_scale : 1;
    double loss = 0;
    int correct = 0;
    for (int row = 0; row < args->rows; row++) {
        float *logits = args->logits + (int64_t)row * args->classes;
        int label = args->labels[row];
        int best = 0;
        for (int c = 0; c < args->classes; c++) {
            if (logits[c] > logits[best]) best = c;
            if (!isfinite(logits[c])) loss = NAN;
        }
        double largest = logits[best];
        double sum = 0, mean = 0;
        for (int c = 0; c < args->classes; c++) {
            sum += exp(logits[c] - largest);
            mean += (double)logits[c] / args->classes;
        }
        loss += log(sum) + largest - ((1 - smoothing) * logits[label] + smoothing * mean);
        correct += best == label;
        for (int c = 0; c < args->classes; c++) {
            double target = (1 - smoothing) * (c == label) + smoothing / args->classes;
            logits[c] = (float)((exp(logits[c] - largest) / sum - target) /
                                (args->rows + args->rows_elsewhere) * loss_scale);
        }
    }
    *args->score = (fsl_score){.loss = (float)(loss / args->rows), .correct = (float)correct};
    return true;
}
