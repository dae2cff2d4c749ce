/* Winograd's weight gradient. At each position, sums[out][in] += dy[tile][out] x data[tile][in].
 *
 * The packed form keeps those sums from call to call, [copy][panel][position][out][PANEL], and returns to
 * the 3 x 3 taps once, at the end. Workers that share out the tiles have a copy each. The lean form returns
 * to the taps after each block. */
#include "backend/cpu/simd/winograd_tiles.h"

enum {
    LEAN_OUTS = 64, /* output channels whose sums the lean form holds at a time */
    NEAR_OUTS = 64, /* a block of no more stays in the cache, so prefetches are better spent on pixels */
};

typedef struct {
    int ins, outs;
    tiling grid;
    int64_t tiles;
    int block;        /* the most tiles at a time */
    transformed sums; /* of one panel, with a row for each output channel */
} shape;

static shape shape_of(const conv_task *task)
{
    const fsl_window *w = &task->problem.window;
    shape s = {.ins = w->in_channels,
               .outs = w->out_channels,
               .grid = tiling_of(w->out_height, w->out_width, w->stride)};
    s.tiles = (int64_t)task->problem.images * s.grid.per_image;
    s.block = w->stride == 1 ? 64 : task->lean ? 48 : 32;
    s.sums = transformed_shape(task->lean ? FSL_MIN(LEAN_OUTS, s.outs) : s.outs, PANEL);
    return s;
}

/* A worker's workspace, in floats: its channels of dy, a panel of the data and, if lean, sums. dy is in
 * slices of as many channels as a product takes, so that it is read in order. */
typedef struct {
    int slice_outs;
    transformed dy, data;
    int64_t data_at, sums_at, size;
} layout;

static layout layout_of(const conv_task *task, const shape *s, split parts)
{
    int64_t block = FSL_MIN(s->block, FSL_CEIL_DIV(s->tiles, parts.rows));
    int outs = FSL_CEIL_DIV(s->outs, parts.outs);
    layout l = {.slice_outs = task->lean ? FSL_MIN(LEAN_OUTS, outs) : outs,
                .data = transformed_shape(block, PANEL)};
    l.dy = transformed_shape(block, slice_row(l.slice_outs, task->lean));
    l.data_at = FSL_CEIL_DIV(outs, l.slice_outs) * s->grid.positions * l.dy.position;
    l.sums_at = l.data_at + s->grid.positions * l.data.position;
    l.size = l.sums_at + (task->lean ? FILTER_POSITIONS * s->sums.position : 0) + WORKER_GAP;
    return l;
}

static double worker_seconds(const conv_task *task, split parts)
{
    shape s = shape_of(task);
    int64_t tiles = FSL_CEIL_DIV(s.tiles, parts.rows);
    int64_t blocks = FSL_CEIL_DIV(tiles, s.block);
    int64_t panels = FSL_CEIL_DIV(panel_count(s.ins), parts.panels);
    int outs = FSL_CEIL_DIV(s.outs, parts.outs);
    double columns = (double)FSL_MIN(panels * PANEL, (int64_t)fsl_round_up(s.ins, LANES));
    double filters = (double)blocks * outs * columns;
    double products = product_seconds(
        outs, columns, (double)tiles * s.grid.needed_positions + 5.0 * s.grid.positions * (double)blocks);
    double transforms = lines_seconds(
        (double)tiles * s.grid.positions * (8 * columns + 5.5 * (double)fsl_round_up(outs, LANES)), 1);
    if (task->lean) return products + transforms + lines_seconds(filters, 290);
    double used = s.grid.needed_filter_positions;
    double sums = weights_seconds(used * filters, used * s.ins * s.outs * parts.rows, parts);
    return FSL_MAX(products, 0.7 * sums) + 0.15 * sums + transforms;
}

/* The copies must not depend on the call's size, so the packed form is split as for a typical call. */
static split split_of(const conv_task *task, const shape *s)
{
    enum { TYPICAL_TILES = 128, MOST_COPIED_FILTERS = 128 * 128 };
    split most = {1, panel_count(s->ins), FSL_CEIL_DIV(s->outs, LANES)};
    if (task->lean) return fastest_split(task, most, worker_seconds);
    conv_task typical = *task;
    typical.problem.images = FSL_CEIL_DIV(TYPICAL_TILES * task->threads, s->grid.per_image);
    int64_t copies = (int64_t)MOST_COPIED_FILTERS * task->threads / ((int64_t)s->ins * s->outs);
    most.rows = (int)FSL_MAX(1, FSL_MIN(copies, task->threads));
    return fastest_split(&typical, most, worker_seconds);
}

static int64_t copy_floats(const shape *s)
{
    return (int64_t)panel_count(s->ins) * FILTER_POSITIONS * s->sums.position;
}

static void weight_grad_cost(fsl_conv_cost *out, const conv_task *task)
{
    shape s = shape_of(task);
    split parts = split_of(task, &s);
    out->workspace_bytes = fsl_size_mul(layout_of(task, &s, parts).size, sizeof(float) * worker_count(parts));
    out->seconds = worker_seconds(task, parts);
    if (task->lean) return;
    out->packed_bytes = fsl_size_mul(copy_floats(&s), sizeof(float) * parts.rows);
    out->pack_seconds = fsl_pass_seconds(1.4 * (double)out->packed_bytes, task->threads);
}

INLINE void to_taps(vec taps[TAPS], const vec points[POINTS], bool strided)
{
    if (strided)
        strided_points_to_taps(taps, points);
    else
        points_to_taps(taps, points);
}

/* G' u G for one vector of filters. */
INLINE void transform_back(vec taps[TAPS][TAPS], const float *sums, ptrdiff_t position, bool strided)
{
    vec half[POINTS][TAPS];
    UNROLLED
    for (ptrdiff_t j = 0; j < POINTS; j++) {
        vec column[POINTS];
        UNROLLED
        for (ptrdiff_t i = 0; i < POINTS; i++)
            column[i] = vec_load(sums + (i * POINTS + j) * position);
        to_taps(half[j], column, strided);
    }
    UNROLLED
    for (int i = 0; i < TAPS; i++)
        to_taps(taps[i], (vec[]){half[0][i], half[1][i], half[2][i], half[3][i], half[4][i], half[5][i]},
                strided);
}

/* The first row of `sums` is for the first of `outs`. */
static void write_gradient(float *plain, const fsl_window *w, transformed sums, fsl_range outs, int64_t panel,
                           bool accumulate)
{
    ptrdiff_t ins = w->in_channels;
    int width = panel_width(w->in_channels, panel);
    for (int64_t row = 0; row < outs.count; row++)
        for (int c = 0; c < width; c += LANES) {
            vec taps[TAPS][TAPS];
            if (w->stride > 1)
                transform_back(taps, sums.data + row * PANEL + c, sums.position, true);
            else
                transform_back(taps, sums.data + row * PANEL + c, sums.position, false);
            float *to = plain + (outs.first + row) * TAPS * TAPS * ins + panel * PANEL + c;
            UNROLLED
            for (int tap = 0; tap < TAPS * TAPS; tap++, to += ins) {
                vec grad = taps[tap / TAPS][tap % TAPS];
                vec_store_some(to, accumulate ? grad + vec_load_some(to, width - c) : grad, width - c);
                prefetch_past(to, 2 * TAPS * TAPS * ins);
            }
        }
}

static transformed packed_sums(const shape *s, void *packed, int copy, int64_t panel, int64_t first_out)
{
    return transformed_at(s->sums, (float *)packed + copy * copy_floats(s) +
                                       panel * FILTER_POSITIONS * s->sums.position + first_out * PANEL);
}

typedef struct {
    const fsl_conv_pack_args *args;
    shape s;
    int copies;
} finish_job;

/* What is dealt out is output channels within panels. */
static void finish_outs(const void *context, fsl_pixel_run run)
{
    const finish_job *job = context;
    for (int copy = 0; copy < job->copies; copy++)
        write_gradient(job->args->plain, &job->args->problem.window,
                       packed_sums(&job->s, job->args->packed, copy, run.image, run.first),
                       (fsl_range){run.first, run.count}, run.image, copy > 0);
}

static void weight_grad_finish(const fsl_backend *be, const conv_task *task, const fsl_conv_pack_args *args)
{
    finish_job job = {.args = args, .s = shape_of(task)};
    job.copies = split_of(task, &job.s).rows;
    fsl_parallel_pixels(be, (fsl_extent){panel_count(job.s.ins), job.s.outs, FILTER_POSITIONS * PANEL},
                        finish_outs, &job);
}

typedef struct {
    const conv_task *task;
    const fsl_conv_args *args;
    tiled_map x, dy;
    position_list positions;
    shape s;
    split parts;
    layout l;
} grad_job;

typedef struct {
    const grad_job *job;
    int copy;
    fsl_range outs;
    transformed dy, data, sums;
    const tile_block *block;
    lookahead ahead;
} grad_worker;

static int slice_count(const grad_worker *self)
{
    return (int)FSL_CEIL_DIV(self->outs.count, self->job->l.slice_outs);
}

static fsl_range outs_of(const grad_worker *self, int slice)
{
    int64_t done = (int64_t)slice * self->job->l.slice_outs;
    return (fsl_range){self->outs.first + done, FSL_MIN(self->job->l.slice_outs, self->outs.count - done)};
}

static void multiply_positions(grad_worker *self, transformed sums, int slice, int64_t panel, bool accumulate)
{
    fsl_range outs = outs_of(self, slice);
    transformed dy = slice_of(self->dy, &self->job->s.grid, slice);
    gemm_args p = {.rows = (int)outs.count,
                   .columns = (int)fsl_round_up(panel_width(self->job->s.ins, panel), LANES),
                   .a_row = 1,
                   .a_step = dy.row,
                   .c_row = PANEL,
                   .later = &self->ahead};
    const position_list *positions = &self->job->positions;
    for (const struct position *at = positions->items; at < positions->items + positions->count; at++) {
        p.inner = rows_at(self->block, at);
        p.accumulate = accumulate || (at > positions->items && at[-1].filter == at->filter);
        if (!p.inner && p.accumulate) continue;
        p.a = values_at(dy, at->own);
        p.b = values_at(self->data, at->own);
        p.c = values_at(sums, at->filter);
        p.next = span_of(p.c + sums.position, at[1].filter != at->filter ? outs.count * PANEL : 0);
        if (self->outs.count > NEAR_OUTS) p.next_a = span_of(values_at(dy, at[1].own), p.inner * dy.row);
        gemm(&p);
    }
}

static void sum_panel(grad_worker *self, int64_t panel, bool accumulate)
{
    const grad_job *job = self->job;
    read_tiles(self->data, self->block, &job->x, (fsl_range){panel * PANEL, panel_width(job->s.ins, panel)});
    if (!job->task->lean) {
        transformed sums = packed_sums(&job->s, job->args->weights, self->copy, panel, self->outs.first);
        multiply_positions(self, sums, 0, panel, accumulate);
        return;
    }
    for (int slice = 0; slice < slice_count(self); slice++) {
        multiply_positions(self, self->sums, slice, panel, false);
        write_gradient(job->args->weights, &job->args->problem.window, self->sums, outs_of(self, slice),
                       panel, accumulate);
    }
}

static void look_ahead(grad_worker *self, const tile_block *next)
{
    const grad_job *job = self->job;
    self->ahead.count = self->ahead.done = 0;
    look_ahead_to_tiles(&self->ahead, next, &job->dy, job->dy.map.images);
    look_ahead_to_tiles(&self->ahead, next, &job->x, job->x.map.images);
}

static void sum_cell(const void *context, int worker)
{
    const grad_job *job = context;
    split cell = cell_of(job->parts, worker);
    fsl_range tiles = fsl_share(job->s.tiles, job->parts.rows, cell.rows);
    fsl_range panels = fsl_share(panel_count(job->s.ins), job->parts.panels, cell.panels);
    float *workspace = (float *)job->args->workspace + worker * job->l.size;
    grad_worker self = {.job = job,
                        .copy = cell.rows,
                        .outs = fsl_share(job->s.outs, job->parts.outs, cell.outs),
                        .dy = transformed_at(job->l.dy, workspace),
                        .data = transformed_at(job->l.data, workspace + job->l.data_at),
                        .sums = transformed_at(job->s.sums, workspace + job->l.sums_at)};
    /* A worker with no tiles still takes one block, which clears its copy in the first call. */
    int64_t count = FSL_MAX(1, FSL_CEIL_DIV(tiles.count, job->s.block));
    tile_block blocks[2];
    list_tiles(&blocks[0], &job->s.grid, fsl_part_of(tiles, count, 0));
    for (int64_t b = 0; b < count; b++) {
        self.block = &blocks[b % 2];
        tile_block *next = &blocks[1 - b % 2];
        list_tiles(next, &job->s.grid, b + 1 < count ? fsl_part_of(tiles, count, b + 1) : (fsl_range){0});
        for (int slice = 0; slice < slice_count(&self); slice++)
            read_tiles(slice_of(self.dy, &job->s.grid, slice), self.block, &job->dy, outs_of(&self, slice));
        look_ahead(&self, next);
        for (int64_t panel = panels.first; panel < fsl_range_end(panels); panel++)
            sum_panel(&self, panel, b > 0 || !job->args->first);
    }
}

static void weight_grad_run(const fsl_backend *be, const conv_task *task, const fsl_conv_args *args)
{
    const fsl_window *w = &task->problem.window;
    grad_job job = {.task = task,
                    .args = args,
                    .x = {x_of(args), w->stride > 1 ? TILE_STRIDED_DATA : TILE_DATA, w->padding},
                    .dy = {y_of(args), w->stride > 1 ? TILE_STRIDED_OUTPUTS : TILE_OUTPUTS, 0},
                    .s = shape_of(task)};
    list_positions(&job.positions, &job.s.grid);
    job.parts = split_of(task, &job.s);
    job.l = layout_of(task, &job.s, job.parts);
    fsl_parallel(be, worker_count(job.parts), sum_cell, &job);
}

const conv_method winograd_weight_grad_method = {weight_grad_cost, weight_grad_run, weight_grad_finish};
