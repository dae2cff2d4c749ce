/* Attention, one head at a time and a panel of queries at a time.
 *
 * The scores are kept as [key][query], so that each lane belongs to one query. The softmax then needs no sum
 * across lanes, its result is already the panel that the next product wants, and for a few hundred tokens it
 * never leaves the first-level cache. The backward pass finds the scores again. */
#include "backend/cpu/simd/conv.h"
#include "backend/cpu/simd/exponential.h"
#include "backend/cpu/simd/layers.h"

enum { Q, K, V, QKV_PARTS };

/* The gradients of the keys and values are sums over queries, of which one product takes this many. */
enum { BLOCK_QUERIES = 64, BLOCK_PANELS = BLOCK_QUERIES / PANEL };

/* A worker's workspace, in floats. */
typedef struct {
    int64_t row, long_row;          /* the room for a head's width, and for its tokens */
    int64_t score_panel;            /* the room for [key][PANEL] */
    int64_t keys;                   /* [key][row] */
    int64_t turned;                 /* [width][long_row]: the values going forward, and else the keys */
    int64_t panel;                  /* [width][PANEL]: queries or their gradients on the way in or out */
    int64_t paired_a, paired_b;     /* a product's operands in bfloat16, if it runs on tiles */
    int64_t weights;                /* a score panel, or for the backward pass a block of them */
    int64_t values;                 /* from here on, only for the backward pass: [key][row] */
    int64_t score_grads;            /* as `weights` */
    int64_t rows;                   /* [BLOCK_QUERIES][PANEL] */
    int64_t key_grads, value_grads; /* [panel of the width][key][PANEL] */
    int64_t size;
} layout;

static int64_t take(layout *l, int64_t floats)
{
    int64_t start = l->size;
    l->size += (int64_t)fsl_round_up(floats, LINE_FLOATS);
    return start;
}

static layout layout_of(const fsl_attention_problem *p, bool tiled)
{
    int64_t whole_panels = (int64_t)fsl_round_up(p->head_width, PANEL);
    layout l = {.row = (int64_t)fsl_round_up(p->head_width, LANES),
                .long_row = spread_row(p->tokens),
                .score_panel = (int64_t)p->tokens * PANEL,
                .size = WORKER_GAP};
    l.keys = take(&l, p->tokens * l.row);
    l.turned = take(&l, l.row * l.long_row);
    l.panel = take(&l, l.row * PANEL);
    int64_t longer = FSL_MAX(p->tokens, FSL_MAX(l.row, PANEL)), shorter = FSL_MAX(l.row, PANEL);
    l.paired_a = take(&l, tiled ? (longer / 2 + LINE_FLOATS) * (shorter + 2 * LINE_FLOATS) : 0);
    l.paired_b = take(&l, tiled ? (longer / 2 + 1) * PANEL : 0);
    l.weights = take(&l, (p->backward ? BLOCK_PANELS : 1) * l.score_panel);
    if (!p->backward) return l;
    l.values = take(&l, p->tokens * l.row);
    l.score_grads = take(&l, BLOCK_PANELS * l.score_panel);
    l.rows = take(&l, (int64_t)BLOCK_QUERIES * PANEL);
    l.key_grads = take(&l, whole_panels * p->tokens);
    l.value_grads = take(&l, whole_panels * p->tokens);
    return l;
}

/* What is dealt out is panels of queries going forward, but whole heads going back, since all of a head's
 * queries add to the same sums. */
static int64_t shares_of_head(const fsl_attention_problem *p)
{
    return p->backward ? 1 : panel_count(p->tokens);
}

static int64_t share_count(const fsl_attention_problem *p)
{
    return shares_of_head(p) * p->images * p->heads;
}

static int workers_for(const fsl_attention_problem *p, int threads)
{
    enum { LEAST_PANELS = 4 }; /* that are worth copying a head's keys and values for */
    return (int)FSL_MIN(threads, FSL_CEIL_DIV(share_count(p), p->backward ? 1 : LEAST_PANELS));
}

fsl_call_cost attention_cost(const fsl_attention_problem *p, int threads, bool has_tiles)
{
    bool tiled = has_tiles && p->precision == FSL_BFLOAT16;
    int workers = workers_for(p, threads);
    int64_t shares = FSL_CEIL_DIV(share_count(p), workers);
    double heads = (double)shares / (double)shares_of_head(p);
    double scores = (double)p->tokens * (double)fsl_round_up(p->tokens, LANES);
    double products = (p->backward ? 5 : 2) * product_seconds(scores, 1, p->head_width) / (tiled ? 3.0 : 1.0);
    double softmax = lines_seconds(scores, p->backward ? 16 : 12);
    double copies = lines_seconds((double)p->tokens * p->head_width, p->backward ? 90 : 50);
    return (fsl_call_cost){fsl_size_mul(layout_of(p, tiled).size, sizeof(float) * workers),
                           fsl_call_seconds(threads) + heads * (products + softmax) + ceil(heads) * copies};
}

/* One head of one image. Each of its matrices has a token in place of an image. */
typedef struct {
    int tokens, width;
    float scale;
    bool tiled;
    const layout *l;
    float *workspace;
    fsl_images qkv[QKV_PARTS], qkv_grad[QKV_PARTS], y, y_grad;
} head;

/* to[token][to_row] = the first `tokens` and `width` columns of a matrix, in whole vectors. */
INLINE void load_rows_as(float *to, ptrdiff_t to_row, fsl_images from, int64_t tokens, int width)
{
    for (int64_t token = 0; token < tokens; token++)
        for (int c = 0; c < width; c += LANES)
            vec_store(to + token * to_row + c, load_activations(from, token * from.stride + c, width - c));
}

static void load_rows(float *to, ptrdiff_t to_row, fsl_images from, int64_t tokens, int width)
{
    if (from.precision == FSL_FLOAT32)
        load_rows_as(to, to_row, known_as(FSL_FLOAT32, from), tokens, width);
    else
        load_rows_as(to, to_row, known_as(FSL_BFLOAT16, from), tokens, width);
}

INLINE void load_square(float *to, ptrdiff_t to_row, fsl_images from, int64_t tokens, int width)
{
    vec square[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        square[i] = i < tokens ? load_activations(from, i * from.stride, width) : vec_all(0);
    vec_transpose(square);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        vec_store(to + i * to_row, square[i]);
}

/* As load_rows, into to[column][to_row]. Both sides are padded with zeros to whole vectors. */
static void load_turned(float *to, ptrdiff_t to_row, fsl_images from, int64_t tokens, int width)
{
    for (int64_t token = 0; token < tokens; token += LANES)
        for (int c = 0; c < width; c += LANES) {
            fsl_images corner = fsl_images_from(from, token * from.stride + c);
            if (tokens - token >= LANES && width - c >= LANES && from.precision == FSL_FLOAT32)
                load_square(to + c * to_row + token, to_row, known_as(FSL_FLOAT32, corner), LANES, LANES);
            else
                load_square(to + c * to_row + token, to_row, corner, tokens - token, width - c);
        }
}

INLINE fsl_images from_token(fsl_images matrix, int64_t token)
{
    return fsl_images_from(matrix, token * matrix.stride);
}

/* Writes the workspace's panel, times a factor for each query, as rows of a matrix. */
static void store_panel(const head *h, fsl_images to, fsl_range queries, const vec factors[PANEL_VECTORS])
{
    const float *panel = h->workspace + h->l->panel;
    for (int64_t query = 0; query < queries.count; query += LANES)
        for (int64_t c = 0; c < h->width; c += LANES) {
            vec square[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                square[i] = c + i < h->width
                                ? vec_load(panel + (c + i) * PANEL + query) * factors[query / LANES]
                                : vec_all(0);
            vec_transpose(square);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                if (query + i < queries.count)
                    store_activations(to, (queries.first + query + i) * to.stride + c, square[i],
                                      h->width - c);
        }
}

INLINE int padded(fsl_range queries)
{
    return (int)fsl_round_up(queries.count, LANES);
}

/* On tiles, rounding both operands first costs far less than the product would. */
static void multiply(const head *h, const gemm_args *product)
{
    if (!h->tiled) {
        gemm(product);
        return;
    }
    gemm_args p = *product;
    p.a = h->workspace + h->l->paired_a;
    p.b = h->workspace + h->l->paired_b;
    p.inner = FSL_CEIL_DIV(product->inner, 2);
    p.a_row = (ptrdiff_t)fsl_round_up(p.inner, LINE_FLOATS);
    p.paired = true;
    fsl_images a = {h->workspace + h->l->paired_a, 2 * p.a_row, FSL_BFLOAT16};
    for (int64_t row = 0; row < p.rows; row++)
        for (int i = 0; i < product->inner; i += LANES)
            store_activations(a, row * a.stride + i,
                              vec_load_some(product->a + row * product->a_row + i, product->inner - i),
                              LANES);
    pair_rows(h->workspace + h->l->paired_b, product->b, PANEL, product->inner, p.columns);
    gemm_on_tiles(&p);
}

/* out[key][query] = rows[key] . matrix[query] */
static void compare(const head *h, float *out, const float *rows, fsl_images matrix, fsl_range queries)
{
    float *panel = h->workspace + h->l->panel;
    load_turned(panel, PANEL, from_token(matrix, queries.first), queries.count, h->width);
    multiply(h, &(gemm_args){.rows = h->tokens,
                             .columns = padded(queries),
                             .inner = h->width,
                             .a = rows,
                             .a_row = h->l->row,
                             .a_step = 1,
                             .b = panel,
                             .c = out,
                             .c_row = PANEL});
}

/* The workspace's panel = its turned matrix times scores[key][query]. */
static void mix(const head *h, const float *scores, fsl_range queries)
{
    multiply(h, &(gemm_args){.rows = h->width,
                             .columns = padded(queries),
                             .inner = h->tokens,
                             .a = h->workspace + h->l->turned,
                             .a_row = h->l->long_row,
                             .a_step = 1,
                             .b = scores,
                             .c = h->workspace + h->l->panel,
                             .c_row = PANEL});
}

/* The largest of one vector of each row. It may miss a NaN, which the exponential then keeps. */
INLINE vec largest_score(const float *scores, int64_t keys)
{
    enum { CHAINS = 4 };
    vec largest[CHAINS];
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        largest[i] = vec_load(scores + FSL_MAX(keys - 1 - i, 0) * PANEL);
    for (int64_t key = 0; key + CHAINS < keys; key += CHAINS) {
        UNROLLED
        for (int i = 0; i < CHAINS; i++)
            largest[i] = vec_larger(largest[i], vec_load(scores + (key + i) * PANEL));
    }
    return vec_larger(vec_larger(largest[0], largest[1]), vec_larger(largest[2], largest[3]));
}

/* The softmax of one vector of each row, but for a factor, which it returns. */
static vec exponentiate(const head *h, float *scores)
{
    const float scale = h->scale;
    vec largest = largest_score(scores, h->tokens), total = vec_all(0);
    for (const float *end = scores + h->l->score_panel; scores < end; scores += PANEL) {
        vec weight = vec_exp_times(vec_load(scores) - largest, scale);
        vec_store(scores, weight);
        total += weight;
    }
    return 1 / total;
}

static fsl_range panel_of(const head *h, int64_t panel)
{
    return (fsl_range){panel * PANEL, panel_width(h->tokens, panel)};
}

static void attend(const head *h, fsl_range panels)
{
    const layout *l = h->l;
    float *keys = h->workspace + l->keys, *weights = h->workspace + l->weights;
    load_rows(keys, l->row, h->qkv[K], h->tokens, h->width);
    load_turned(h->workspace + l->turned, l->long_row, h->qkv[V], h->tokens, h->width);
    for (int64_t panel = panels.first; panel < fsl_range_end(panels); panel++) {
        fsl_range queries = panel_of(h, panel);
        compare(h, weights, keys, h->qkv[Q], queries);
        vec factors[PANEL_VECTORS];
        for (int64_t query = 0; query < queries.count; query += LANES)
            factors[query / LANES] = exponentiate(h, weights + query);
        mix(h, weights, queries);
        store_panel(h, h->y, queries, factors);
    }
}

/* For one vector of each row: turns scores into weights, and the weights' gradients into the scores'. */
static void softmax_and_grad(const head *h, float *weights, float *grads)
{
    const int64_t end = h->l->score_panel;
    const float scale = h->scale;
    vec largest = largest_score(weights, h->tokens), total = vec_all(0), mean_grad = vec_all(0);
    for (int64_t at = 0; at < end; at += PANEL) {
        vec weight = vec_exp_times(vec_load(weights + at) - largest, scale);
        vec_store(weights + at, weight);
        total += weight;
        mean_grad = vec_fma(weight, vec_load(grads + at), mean_grad);
    }
    vec factor = 1 / total;
    mean_grad *= factor;
    for (int64_t at = 0; at < end; at += PANEL) {
        vec weight = vec_load(weights + at) * factor;
        vec_store(weights + at, weight);
        vec_store(grads + at, weight * scale * (vec_load(grads + at) - mean_grad));
    }
}

/* sums[key] += the sum over a block's `queries` of scores[key][query] * matrix[query]. `rows` is room for
 * those rows of the matrix. */
static void add_over_queries(const head *h, float *sums, const float *scores, float *rows, fsl_images matrix,
                             fsl_range queries)
{
    int whole = (int)queries.count / PANEL, rest = (int)queries.count % PANEL;
    for (int64_t panel = 0; panel < panel_count(h->width); panel++) {
        int columns = panel_width(h->width, panel);
        load_rows(rows, PANEL, fsl_images_from(from_token(matrix, queries.first), panel * PANEL),
                  queries.count, columns);
        gemm_args p = {.rows = h->tokens,
                       .columns = (int)fsl_round_up(columns, LANES),
                       .inner = PANEL,
                       .more_pieces = whole - 1,
                       .a = scores,
                       .a_row = PANEL,
                       .a_step = 1,
                       .a_piece = h->l->score_panel,
                       .b = rows,
                       .c = sums + panel * h->l->score_panel,
                       .c_row = PANEL,
                       .accumulate = queries.first > 0};
        for (int piece = 0; h->tiled && piece < whole; piece++) {
            gemm_args one = p;
            one.more_pieces = 0;
            one.a += piece * p.a_piece;
            one.b += (ptrdiff_t)piece * PANEL * PANEL;
            one.accumulate |= piece > 0;
            multiply(h, &one);
        }
        if (whole && !h->tiled) gemm(&p);
        if (!rest) continue;
        p.inner = rest;
        p.more_pieces = 0;
        p.a += whole * p.a_piece;
        p.b += (ptrdiff_t)whole * PANEL * PANEL;
        p.accumulate |= whole > 0;
        multiply(h, &p);
    }
}

static void store_sums(const head *h, fsl_images to, const float *sums)
{
    for (int64_t key = 0; key < h->tokens; key++)
        for (int c = 0; c < h->width; c += LANES)
            store_activations(to, key * to.stride + c,
                              vec_load(sums + c / PANEL * h->l->score_panel + key * PANEL + c % PANEL),
                              h->width - c);
}

static void find_gradients(const head *h)
{
    const layout *l = h->l;
    float *base = h->workspace;
    load_rows(base + l->keys, l->row, h->qkv[K], h->tokens, h->width);
    load_rows(base + l->values, l->row, h->qkv[V], h->tokens, h->width);
    load_turned(base + l->turned, l->long_row, h->qkv[K], h->tokens, h->width);
    vec ones[PANEL_VECTORS];
    FSL_EACH_VECTOR (v, PANEL)
        ones[v] = vec_all(1);
    for (int first = 0; first < h->tokens; first += BLOCK_QUERIES) {
        fsl_range block = {first, FSL_MIN(BLOCK_QUERIES, h->tokens - first)};
        for (int64_t i = 0; i < panel_count((int)block.count); i++) {
            fsl_range queries = panel_of(h, first / PANEL + i);
            float *weights = base + l->weights + i * l->score_panel;
            float *grads = base + l->score_grads + i * l->score_panel;
            compare(h, weights, base + l->keys, h->qkv[Q], queries);
            compare(h, grads, base + l->values, h->y_grad, queries);
            for (int64_t query = 0; query < queries.count; query += LANES)
                softmax_and_grad(h, weights + query, grads + query);
            mix(h, grads, queries);
            store_panel(h, h->qkv_grad[Q], queries, ones);
        }
        add_over_queries(h, base + l->key_grads, base + l->score_grads, base + l->rows, h->qkv[Q], block);
        add_over_queries(h, base + l->value_grads, base + l->weights, base + l->rows, h->y_grad, block);
    }
    store_sums(h, h->qkv_grad[K], base + l->key_grads);
    store_sums(h, h->qkv_grad[V], base + l->value_grads);
}

typedef struct {
    const fsl_attention_args *args;
    layout l;
    int workers;
    bool tiled;
} attention_job;

/* Part `part` of `parts` of each token, for one of all the images' heads. An absent operand stays absent. */
static fsl_images matrix_of(const fsl_attention_problem *p, fsl_images images, int64_t index, int part,
                            int parts)
{
    int channels = p->heads * p->head_width;
    if (!images.data) return images;
    images = fsl_images_from(images, index / p->heads * images.stride + (int64_t)part * channels +
                                         index % p->heads * p->head_width);
    images.stride = (int64_t)parts * channels;
    return images;
}

static void work_on_heads(const void *context, int worker)
{
    const attention_job *job = context;
    const fsl_attention_args *args = job->args;
    const fsl_attention_problem *p = &args->problem;
    head h = {.tokens = p->tokens,
              .width = p->head_width,
              .scale = 1 / sqrtf((float)p->head_width),
              .tiled = job->tiled,
              .l = &job->l,
              .workspace = (float *)args->workspace + worker * job->l.size};
    int64_t each = shares_of_head(p);
    fsl_range own = fsl_share(share_count(p), job->workers, worker);
    for (int64_t at = own.first; at < fsl_range_end(own);) {
        fsl_range shares = {at % each, FSL_MIN(each - at % each, fsl_range_end(own) - at)};
        for (int part = 0; part < QKV_PARTS; part++) {
            h.qkv[part] = matrix_of(p, args->qkv, at / each, part, QKV_PARTS);
            h.qkv_grad[part] = matrix_of(p, args->qkv_grad, at / each, part, QKV_PARTS);
        }
        h.y = matrix_of(p, args->y, at / each, 0, 1);
        h.y_grad = matrix_of(p, args->grad, at / each, 0, 1);
        if (p->backward)
            find_gradients(&h);
        else
            attend(&h, shares);
        at += shares.count;
    }
}

bool simd_attention(fsl_backend *be, const fsl_attention_args *args, fsl_error *err)
{
    bool tiled = fsl_unit_of(be) == FSL_TILES && args->problem.precision == FSL_BFLOAT16;
    if (tiled && !open_tiles(err)) return false;
    attention_job job = {args, layout_of(&args->problem, tiled),
                         workers_for(&args->problem, fsl_host_threads(be)), tiled};
    fsl_parallel(be, job.workers, work_on_heads, &job);
    return true;
}
