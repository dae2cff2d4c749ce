/* Attention, one query of one head at a time. */
#include <string.h>

#include "backend/reference/loops.h"

enum { Q, K, V, QKV_PARTS, MATRICES = 2 * QKV_PARTS + 1 };

/* One head of one image, in the workspace. Its matrices are [tokens][width]. */
typedef struct {
    int image, index, heads;
    int64_t tokens, width;
    double scale;
    double *qkv[QKV_PARTS], *qkv_grad[QKV_PARTS];
    double *y;                      /* or its gradient */
    double *weights, *weight_grads; /* of one query, for each token */
} head;

size_t fsl_reference_attention_bytes(const fsl_attention_problem *problem)
{
    return sizeof(double) * (size_t)problem->tokens * (MATRICES * (size_t)problem->head_width + 2);
}

/* Moves part `part` of `parts` of each token between `images` and `matrix`. */
static void move(const head *h, double *matrix, fsl_images images, int part, int parts, bool stores)
{
    for (int64_t token = 0; token < h->tokens; token++) {
        int64_t at = ((token * parts + part) * h->heads + h->index) * h->width;
        for (int64_t c = 0; c < h->width; c++, matrix++)
            if (stores)
                fsl_set_element(images, h->image, at + c, (float)*matrix);
            else
                *matrix = fsl_element(images, h->image, at + c);
    }
}

/* With all but `qkv` zeroed. */
static head load_head(const fsl_attention_args *args, int image, int index)
{
    const fsl_attention_problem *p = &args->problem;
    head h = {image, index, p->heads, p->tokens, p->head_width, .scale = 1 / sqrt(p->head_width)};
    double *matrices = memset(args->workspace, 0, fsl_reference_attention_bytes(p));
    int64_t size = h.tokens * h.width;
    for (int part = 0; part < QKV_PARTS; part++) {
        h.qkv[part] = matrices + part * size;
        h.qkv_grad[part] = matrices + (QKV_PARTS + part) * size;
        move(&h, h.qkv[part], args->qkv, part, QKV_PARTS, false);
    }
    h.y = matrices + (MATRICES - 1) * size;
    h.weights = h.y + size;
    h.weight_grads = h.weights + h.tokens;
    return h;
}

/* Of row `i` of `a` and row `j` of `b`. */
static double dot(const head *h, const double *a, int64_t i, const double *b, int64_t j)
{
    double sum = 0;
    for (int64_t c = 0; c < h->width; c++)
        sum += a[i * h->width + c] * b[j * h->width + c];
    return sum;
}

/* Row `i` of `to` += factor * row `j` of `from`. */
static void add_row(const head *h, double *to, int64_t i, double factor, const double *from, int64_t j)
{
    for (int64_t c = 0; c < h->width; c++)
        to[i * h->width + c] += factor * from[j * h->width + c];
}

static void find_weights(const head *h, int64_t query)
{
    double largest = -INFINITY, total = 0;
    for (int64_t key = 0; key < h->tokens; key++) {
        h->weights[key] = h->scale * dot(h, h->qkv[Q], query, h->qkv[K], key);
        largest = fmax(largest, h->weights[key]);
    }
    for (int64_t key = 0; key < h->tokens; key++) {
        h->weights[key] = exp(h->weights[key] - largest);
        total += h->weights[key];
    }
    for (int64_t key = 0; key < h->tokens; key++)
        h->weights[key] /= total;
}

bool fsl_reference_attention(fsl_backend *be, const fsl_attention_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int image = 0; image < args->problem.images; image++)
        for (int index = 0; index < args->problem.heads; index++) {
            const head h = load_head(args, image, index);
            for (int64_t query = 0; query < h.tokens; query++) {
                find_weights(&h, query);
                for (int64_t key = 0; key < h.tokens; key++)
                    add_row(&h, h.y, query, h.weights[key], h.qkv[V], key);
            }
            move(&h, h.y, args->y, 0, 1, true);
        }
    return true;
}

static void add_gradients_of_query(const head *h, int64_t query)
{
    find_weights(h, query);
    double mean_grad = 0;
    for (int64_t key = 0; key < h->tokens; key++) {
        h->weight_grads[key] = dot(h, h->y, query, h->qkv[V], key);
        mean_grad += h->weights[key] * h->weight_grads[key];
    }
    for (int64_t key = 0; key < h->tokens; key++) {
        double dot_grad = h->scale * h->weights[key] * (h->weight_grads[key] - mean_grad);
        add_row(h, h->qkv_grad[Q], query, dot_grad, h->qkv[K], key);
        add_row(h, h->qkv_grad[K], key, dot_grad, h->qkv[Q], query);
        add_row(h, h->qkv_grad[V], key, h->weights[key], h->y, query);
    }
}

bool fsl_reference_attention_grad(fsl_backend *be, const fsl_attention_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int image = 0; image < args->problem.images; image++)
        for (int index = 0; index < args->problem.heads; index++) {
            const head h = load_head(args, image, index);
            move(&h, h.y, args->grad, 0, 1, false);
            for (int64_t query = 0; query < h.tokens; query++)
                add_gradients_of_query(&h, query);
            for (int part = 0; part < QKV_PARTS; part++)
                move(&h, h.qkv_grad[part], args->qkv_grad, part, QKV_PARTS, true);
        }
    return true;
}
