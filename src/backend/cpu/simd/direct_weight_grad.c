/* The direct weight gradient: dw[out][patch element] += dy[pixel][out] x patch[pixel][patch element], which
 * is the plain layout. Where workers share out the pixels, all but the first sum into their workspaces, and
 * those sums are added at the end. It has no packed form. */
#include "backend/cpu/simd/gather.h"

enum { BLOCK = 96, PATCH_ROW = PANEL + LINE_FLOATS };

typedef struct {
    int64_t pixels;
    int depth; /* the elements of a patch */
    int outs;
} shape;

static shape shape_of(const conv_task *task)
{
    const fsl_window *w = &task->problem.window;
    return (shape){(int64_t)task->problem.images * w->out_height * w->out_width,
                   w->kernel * w->kernel * w->in_channels, w->out_channels};
}

/* The workspace, in floats: each worker's copy of dy and of a panel of patches, then the spare gradients. */
typedef struct {
    int64_t dy_row, patches, worker_size;
    int64_t spares, spare_size;
} layout;

static layout layout_of(const shape *s, split parts)
{
    layout l = {.dy_row = spread_row(FSL_CEIL_DIV(s->outs, parts.outs) + LANES),
                .spare_size = (int64_t)fsl_round_up((size_t)s->outs * s->depth, LINE_FLOATS)};
    l.patches = BLOCK * l.dy_row;
    l.worker_size = l.patches + (int64_t)fsl_round_up((size_t)BLOCK * PATCH_ROW, LINE_FLOATS) + WORKER_GAP;
    l.spares = l.worker_size * worker_count(parts);
    return l;
}

static double worker_seconds(const conv_task *task, split parts)
{
    shape s = shape_of(task);
    int64_t pixels = FSL_CEIL_DIV(s.pixels, parts.rows);
    int64_t blocks = FSL_CEIL_DIV(pixels, BLOCK);
    int64_t panels = FSL_CEIL_DIV(panel_count(s.depth), parts.panels);
    int outs = FSL_CEIL_DIV(s.outs, parts.outs);
    double columns = (double)FSL_MIN(panels * PANEL, (int64_t)fsl_round_up(s.depth, LANES));
    double spare = parts.rows > 1 ? lines_seconds(outs * columns, 20) + fsl_call_seconds(task->threads) : 0;
    return product_seconds(outs, columns, (double)(pixels + 8 * blocks)) +
           lines_seconds((double)pixels * (columns + outs + 80), 6) +
           weights_seconds(outs * columns, (double)s.outs * s.depth, parts) / 2 + spare;
}

static split split_of(const conv_task *task, const shape *s)
{
    /* A spare gradient is worth its memory only where there is too little else to share out. */
    enum { MOST_SPARE_FLOATS = 96 * 1024 };
    int64_t spares = (int64_t)MOST_SPARE_FLOATS * task->threads / ((int64_t)s->outs * s->depth) / 2;
    split most = {(int)FSL_MIN(FSL_MIN(FSL_CEIL_DIV(s->pixels, BLOCK), 1 + spares), task->threads),
                  panel_count(s->depth), FSL_CEIL_DIV(s->outs, GEMM_ROWS)};
    return fastest_split(task, most, worker_seconds);
}

static void weight_grad_cost(fsl_conv_cost *out, const conv_task *task)
{
    shape s = shape_of(task);
    split parts = split_of(task, &s);
    layout l = layout_of(&s, parts);
    out->workspace_bytes = fsl_size_mul(l.spares + (parts.rows - 1) * l.spare_size, sizeof(float));
    out->seconds = worker_seconds(task, parts);
}

typedef struct {
    const fsl_conv_args *args;
    feature_map x, dy;
    shape s;
    split parts;
    layout l;
} grad_job;

static float *gradient_of(const grad_job *job, int row_part)
{
    return row_part ? (float *)job->args->workspace + job->l.spares + (row_part - 1) * job->l.spare_size
                    : job->args->weights;
}

static void sum_cell(const void *context, int worker)
{
    const grad_job *job = context;
    const fsl_window *w = &job->args->problem.window;
    split cell = cell_of(job->parts, worker);
    fsl_range pixels = fsl_share(job->s.pixels, job->parts.rows, cell.rows);
    fsl_range panels = fsl_share(panel_count(job->s.depth), job->parts.panels, cell.panels);
    fsl_range outs = fsl_share(job->s.outs, job->parts.outs, cell.outs);
    float *workspace = (float *)job->args->workspace + worker * job->l.worker_size;
    patch_block dy = {
        .source = &job->dy, .down = {w->out_height, 1, 1, 0}, .across = {w->out_width, 1, 1, 0}};
    patch_block x = {.source = &job->x,
                     .down = {w->out_height, w->kernel, w->stride, -w->padding},
                     .across = {w->out_width, w->kernel, w->stride, -w->padding}};
    lookahead ahead;
    gemm_args p = {.rows = (int)outs.count,
                   .a = workspace,
                   .a_row = 1,
                   .a_step = job->l.dy_row,
                   .b = workspace + job->l.patches,
                   .b_row = PATCH_ROW,
                   .c_row = job->s.depth,
                   .later = &ahead};
    int64_t blocks = FSL_CEIL_DIV(pixels.count, BLOCK);
    for (int64_t b = 0; b < blocks; b++) {
        list_patches(&dy, fsl_part_of(pixels, blocks, b));
        list_patches(&x, fsl_part_of(pixels, blocks, b));
        gather_patches(workspace, job->l.dy_row, &dy, outs);
        ahead.count = ahead.done = 0;
        if (b + 1 < blocks) {
            look_ahead_to_patches(&ahead, &dy, fsl_part_of(pixels, blocks, b + 1));
            look_ahead_to_patches(&ahead, &x, fsl_part_of(pixels, blocks, b + 1));
        }
        p.inner = x.count;
        p.accumulate = b > 0 || (cell.rows == 0 && !job->args->first);
        for (int64_t panel = panels.first; panel < fsl_range_end(panels); panel++) {
            p.columns = panel_width(job->s.depth, panel);
            p.c = gradient_of(job, cell.rows) + outs.first * job->s.depth + panel * PANEL;
            gather_patches(workspace + job->l.patches, PATCH_ROW, &x, (fsl_range){panel * PANEL, p.columns});
            gemm(&p);
        }
    }
}

static void add_spares(const void *context, int worker)
{
    const grad_job *job = context;
    int64_t count = (int64_t)job->s.outs * job->s.depth;
    fsl_range vectors = fsl_share(FSL_CEIL_DIV(count, LANES), worker_count(job->parts), worker);
    float *total = gradient_of(job, 0);
    for (int part = 1; part < job->parts.rows; part++) {
        const float *spare = gradient_of(job, part);
        for (int64_t i = vectors.first * LANES; i < fsl_range_end(vectors) * LANES; i += LANES)
            vec_store_some(total + i,
                           vec_load_some(total + i, count - i) + vec_load_some(spare + i, count - i),
                           count - i);
    }
}

static void weight_grad_run(const fsl_backend *be, const conv_task *task, const fsl_conv_args *args)
{
    grad_job job = {.args = args, .x = x_of(args), .dy = y_of(args), .s = shape_of(task)};
    job.parts = split_of(task, &job.s);
    job.l = layout_of(&job.s, job.parts);
    fsl_parallel(be, worker_count(job.parts), sum_cell, &job);
    if (job.parts.rows > 1) fsl_parallel(be, worker_count(job.parts), add_spares, &job);
}

const conv_method direct_weight_grad_method = {weight_grad_cost, weight_grad_run, NULL};
