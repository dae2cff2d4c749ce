/* The direct weight gradient: dw[out][patch element] += dy[pixel][out] x patch[pixel][patch element], which
 * is the plain layout. Where workers share out the pixels, all but the first sum into their workspaces, and
 * those sums are added at the end. It has no packed form. */
#include "backend/cpu/simd/gather.h"

/* A block of pixels by a strip of output channels is as much of dy as stays in the second-level cache. */
enum { BLOCK = 128, PAIRED_BLOCK = 192, TILED_BLOCK = MAX_BLOCK_PIXELS, STRIP = 256 };

typedef struct {
    int64_t pixels;
    int depth; /* the elements of a patch */
    int outs;
    int block;
    bool turns_dy; /* tiles want its pairs as [out][pixel] */

    /* If a pixel is not whole vectors, a gather spills past the end of each row. Patches then go through
     * rows with room for that, this many panels at a time; otherwise it is 0. */
    int staged_panels;
} shape;

static shape shape_of(const conv_task *task)
{
    const fsl_window *w = &task->problem.window;
    shape s = {.pixels = (int64_t)task->problem.images * w->out_height * w->out_width,
               .depth = w->kernel * w->kernel * w->in_channels,
               .outs = w->out_channels,
               .block = task->tiled    ? TILED_BLOCK
                        : task->paired ? PAIRED_BLOCK
                                       : BLOCK,
               .turns_dy = task->tiled};
    if (w->in_channels % LANES) s.staged_panels = panel_count(FSL_MIN(s.depth, STRIP));
    return s;
}

/* The workspace, in floats: each worker's copy of dy, its panel of patches and its staged patches, then the
 * spare gradients. */
typedef struct {
    int64_t dy_row, patches, staged, staged_row, turned, turned_row, worker_size;
    int64_t spares, spare_size;
} layout;

static layout layout_of(const shape *s, split parts)
{
    layout l = {.dy_row = spread_row(FSL_MIN(STRIP, FSL_CEIL_DIV(s->outs, parts.outs)) + LANES),
                .spare_size = (int64_t)fsl_round_up((size_t)s->outs * s->depth, LINE_FLOATS)};
    l.patches = s->block * l.dy_row;
    l.staged = l.patches + (int64_t)s->block * PANEL;
    l.staged_row = s->staged_panels ? spread_row(s->staged_panels * PANEL + LANES) : 0;
    l.turned = l.staged + s->block * l.staged_row;
    l.turned_row = s->turns_dy ? spread_row(s->block / 2) : 0;
    l.worker_size = l.turned + FSL_MIN(STRIP, s->outs) * l.turned_row + WORKER_GAP;
    l.spares = l.worker_size * worker_count(parts);
    return l;
}

static double worker_seconds(const conv_task *task, split parts)
{
    shape s = shape_of(task);
    int64_t pixels = FSL_CEIL_DIV(s.pixels, parts.rows);
    int64_t blocks = FSL_CEIL_DIV(pixels, s.block);
    int64_t panels = FSL_CEIL_DIV(panel_count(s.depth), parts.panels);
    int outs = FSL_CEIL_DIV(s.outs, parts.outs);
    double columns = (double)FSL_MIN(panels * PANEL, (int64_t)fsl_round_up(s.depth, LANES));
    double spare = parts.rows > 1 ? lines_seconds(outs * columns, 20) + fsl_call_seconds(task->threads) : 0;
    return task_product_seconds(task, outs, columns, (double)(inner_steps(task, pixels) + 8 * blocks)) +
           lines_seconds((double)pixels * (columns + outs + 80), task->paired ? 7 : 6) +
           weights_seconds(outs * columns, (double)s.outs * s.depth, parts) / 2 + spare;
}

static split split_of(const conv_task *task, const shape *s)
{
    /* A spare gradient is worth its memory only where there is too little else to share out. */
    enum { MOST_SPARE_FLOATS = 96 * 1024 };
    int64_t spares = (int64_t)MOST_SPARE_FLOATS * task->threads / ((int64_t)s->outs * s->depth) / 2;
    split most = {(int)FSL_MIN(FSL_MIN(FSL_CEIL_DIV(s->pixels, s->block), 1 + spares), task->threads),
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
    const conv_task *task;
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

typedef struct {
    const grad_job *job;
    float *workspace, *gradient;
    fsl_range panels;
    patch_block dy, x;
    lookahead ahead;
} grad_worker;

/* The worker's panels must be asked for in order. */
static float *gather_panel(const grad_worker *self, int64_t panel)
{
    const grad_job *job = self->job;
    float *patches = self->workspace + job->l.patches;
    float *staged = self->workspace + job->l.staged;
    int width = panel_width(job->s.depth, panel);
    if (!job->s.staged_panels) {
        gather_patches(patches, PANEL, &self->x, (fsl_range){panel * PANEL, width});
        return patches;
    }
    int64_t place = (panel - self->panels.first) % job->s.staged_panels;
    if (place == 0) {
        int64_t end = FSL_MIN(panel + job->s.staged_panels, fsl_range_end(self->panels)) * PANEL;
        gather_patches(staged, job->l.staged_row, &self->x,
                       (fsl_range){panel * PANEL, FSL_MIN(end, job->s.depth) - panel * PANEL});
    }
    pack_panel(patches, staged + place * PANEL, job->l.staged_row, false, self->x.count, width);
    return patches;
}

static void sum_strip(grad_worker *self, fsl_range outs, bool accumulate)
{
    const grad_job *job = self->job;
    gemm_args p = {.rows = (int)outs.count,
                   .inner = (int)inner_steps(job->task, self->x.count),
                   .a = self->workspace,
                   .a_row = 1,
                   .a_step = job->l.dy_row,
                   .c_row = job->s.depth,
                   .accumulate = accumulate,
                   .paired = job->task->paired,
                   .later = &self->ahead};
    gather_patches(self->workspace, job->l.dy_row, &self->dy, outs);
    if (p.paired) pair_rounded_rows(self->workspace, job->l.dy_row, self->dy.count, p.rows);
    if (job->s.turns_dy) {
        float *turned = self->workspace + job->l.turned;
        transpose_matrix(turned, job->l.turned_row, p.a, p.a_step, p.inner, p.rows);
        p.a = turned;
        p.a_row = job->l.turned_row;
        p.a_step = 1;
    }
    for (int64_t panel = self->panels.first; panel < fsl_range_end(self->panels); panel++) {
        p.columns = panel_width(job->s.depth, panel);
        p.c = self->gradient + outs.first * job->s.depth + panel * PANEL;
        float *patches = gather_panel(self, panel);
        if (p.paired) pair_rounded_rows(patches, PANEL, self->x.count, p.columns);
        p.b = patches;
        multiply_for(job->task, &p);
    }
}

static void sum_cell(const void *context, int worker)
{
    const grad_job *job = context;
    const fsl_window *w = &job->args->problem.window;
    split cell = cell_of(job->parts, worker);
    fsl_range pixels = fsl_share(job->s.pixels, job->parts.rows, cell.rows);
    fsl_range outs = fsl_share(job->s.outs, job->parts.outs, cell.outs);
    grad_worker self = {
        .job = job,
        .workspace = (float *)job->args->workspace + worker * job->l.worker_size,
        .gradient = gradient_of(job, cell.rows),
        .panels = fsl_share(panel_count(job->s.depth), job->parts.panels, cell.panels),
        .dy = {.source = &job->dy, .down = {w->out_height, 1, 1, 0}, .across = {w->out_width, 1, 1, 0}},
        .x = {.source = &job->x,
              .down = {w->out_height, w->kernel, w->stride, -w->padding},
              .across = {w->out_width, w->kernel, w->stride, -w->padding}}};
    int64_t blocks = FSL_CEIL_DIV(pixels.count, job->s.block);
    int64_t strips = FSL_CEIL_DIV(outs.count, STRIP);
    /* More than the cache holds would only push out what is in use. */
    bool next_block_fits = job->s.outs + w->in_channels <= 6 * STRIP;
    for (int64_t b = 0; b < blocks; b++) {
        list_patches(&self.dy, pixel_block(job->task, pixels, blocks, b));
        list_patches(&self.x, pixel_block(job->task, pixels, blocks, b));
        self.ahead.count = self.ahead.done = 0;
        if (b + 1 < blocks && next_block_fits) {
            look_ahead_to_patches(&self.ahead, &self.dy, pixel_block(job->task, pixels, blocks, b + 1));
            look_ahead_to_patches(&self.ahead, &self.x, pixel_block(job->task, pixels, blocks, b + 1));
        }
        for (int64_t strip = 0; strip < strips; strip++)
            sum_strip(&self, fsl_part_of(outs, strips, strip),
                      b > 0 || (cell.rows == 0 && !job->args->first));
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
    grad_job job = {.task = task, .args = args, .x = x_of(args), .dy = y_of(args), .s = shape_of(task)};
    job.parts = split_of(task, &job.s);
    job.l = layout_of(&job.s, job.parts);
    fsl_parallel(be, worker_count(job.parts), sum_cell, &job);
    if (job.parts.rows > 1) fsl_parallel(be, worker_count(job.parts), add_spares, &job);
}

const conv_method direct_weight_grad_method = {weight_grad_cost, weight_grad_run, NULL};
