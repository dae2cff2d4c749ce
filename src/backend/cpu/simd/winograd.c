/* Winograd's convolution, forward and for the data gradient, which is the convolution of dy with the weights
 * turned by half a circle. At each position, results[tile] = data[tile] x weights. */
#include "backend/cpu/simd/winograd_tiles.h"

enum {
    LEAN_DEPTH = 64,     /* source channels whose weights the lean form transforms at a time */
    NEAR_CHANNELS = 128, /* a block of no more stays in the cache, so prefetches are better spent on pixels */
};

typedef struct {
    int sources, targets; /* channels */
    tiling grid;
    int64_t tiles;
    int block;           /* the most tiles at a time */
    int depth;           /* source channels at a time */
    transformed weights; /* of one panel, with a row for each of those */
} shape;

static shape shape_of(const conv_task *task)
{
    const fsl_window *w = &task->problem.window;
    bool forward = task->problem.direction == FSL_CONV_FORWARD;
    shape s = {.sources = forward ? w->in_channels : w->out_channels,
               .targets = forward ? w->out_channels : w->in_channels,
               .grid = forward || w->stride > 1 ? tiling_of(w->out_height, w->out_width, w->stride)
                                                : tiling_of(w->in_height, w->in_width, 1)};
    s.tiles = (int64_t)task->problem.images * s.grid.per_image;
    /* Each block streams all the weights. Few weights allow small blocks, which stay nearer the core. */
    if (task->lean)
        s.block = w->stride == 1 ? 64 : 48;
    else if ((int64_t)s.sources * s.targets <= 128 * 256)
        s.block = w->stride == 1 ? 24 : 18;
    else
        s.block = 48;
    s.depth = task->lean ? FSL_MIN(LEAN_DEPTH, s.sources) : s.sources;
    s.weights = transformed_shape(s.depth, PANEL);
    return s;
}

/* A worker's workspace, in floats: the data, the results and, if lean, weights. The data are in slices of
 * `depth` channels, so that the products read them in order. */
typedef struct {
    transformed data, results;
    int64_t results_at, weights_at, size;
} layout;

static layout layout_of(const conv_task *task, const shape *s, split parts)
{
    int64_t block = FSL_MIN(s->block, FSL_CEIL_DIV(s->tiles, parts.rows));
    layout l = {.data = transformed_shape(block, slice_row(s->depth, task->lean)),
                .results = transformed_shape(block, PANEL)};
    l.results_at = FSL_CEIL_DIV(s->sources, s->depth) * s->grid.positions * l.data.position;
    l.weights_at = l.results_at + s->grid.positions * l.results.position;
    l.size = l.weights_at + (task->lean ? FILTER_POSITIONS * s->weights.position : 0) + WORKER_GAP;
    return l;
}

static double worker_seconds(const conv_task *task, split parts)
{
    shape s = shape_of(task);
    int64_t tiles = FSL_CEIL_DIV(s.tiles, parts.rows);
    int64_t blocks = FSL_CEIL_DIV(tiles, s.block);
    int64_t panels = FSL_CEIL_DIV(panel_count(s.targets), parts.panels);
    double columns = (double)FSL_MIN(panels * PANEL, (int64_t)fsl_round_up(s.targets, LANES));
    double filters = (double)blocks * s.sources * columns;
    int later_slices = FSL_CEIL_DIV(s.sources, s.depth) - 1; /* each loads and stores the results again */
    double products =
        product_seconds((double)tiles * s.grid.needed_positions, columns, s.sources + 8 * later_slices);
    double transforms = lines_seconds(
        (double)tiles * s.grid.positions * (8.5 * (double)fsl_round_up(s.sources, LANES) + 7.5 * columns), 1);
    if (task->lean)
        return products + transforms +
               lines_seconds(filters, task->problem.direction == FSL_CONV_FORWARD ? 480 : 420);
    double used = s.grid.needed_filter_positions;
    double weights = weights_seconds(used * filters, used * s.sources * s.targets, parts);
    return FSL_MAX(products, 0.6 * weights) + 0.1 * weights + transforms;
}

static split split_of(const conv_task *task, const shape *s)
{
    split most = {(int)FSL_MIN(FSL_CEIL_DIV(s->tiles, GEMM_ROWS), task->threads), panel_count(s->targets), 1};
    return fastest_split(task, most, worker_seconds);
}

static void winograd_cost(fsl_conv_cost *out, const conv_task *task)
{
    shape s = shape_of(task);
    split parts = split_of(task, &s);
    out->workspace_bytes = fsl_size_mul(layout_of(task, &s, parts).size, sizeof(float) * worker_count(parts));
    out->seconds = worker_seconds(task, parts);
    if (task->lean) return;
    out->packed_bytes =
        fsl_size_mul(s.weights.position, sizeof(float) * FILTER_POSITIONS * panel_count(s.targets));
    out->pack_seconds = fsl_pass_seconds(1.8 * (double)out->packed_bytes, task->threads);
}

enum { FILTER_ROWS = 16 };

INLINE void to_points(vec points[POINTS], const vec taps[TAPS], bool strided)
{
    if (strided)
        strided_taps_to_points(points, taps);
    else
        taps_to_points(points, taps);
}

/* G g G' for one vector of filters, whose taps are FILTER_ROWS * PANEL floats apart. */
INLINE void transform_filters(float *to, ptrdiff_t position, const float *taps, bool strided)
{
    vec half[TAPS][POINTS];
    UNROLLED
    for (ptrdiff_t j = 0; j < TAPS; j++) {
        vec column[TAPS];
        UNROLLED
        for (ptrdiff_t i = 0; i < TAPS; i++)
            column[i] = vec_load(taps + (i * TAPS + j) * FILTER_ROWS * PANEL);
        to_points(half[j], column, strided);
    }
    UNROLLED
    for (int i = 0; i < POINTS; i++) {
        vec points[POINTS];
        to_points(points, (vec[]){half[0][i], half[1][i], half[2][i]}, strided);
        UNROLLED
        for (int j = 0; j < POINTS; j++, to += position)
            vec_store(to, points[j]);
    }
}

/* The first row of `to` is for the first of `sources`. */
static void transform_weights(transformed to, const fsl_conv_problem *problem, const float *plain,
                              fsl_range sources, int panel)
{
    bool forward = problem->direction == FSL_CONV_FORWARD;
    int width = panel_width(forward ? problem->window.out_channels : problem->window.in_channels, panel);
    _Alignas(LINE_BYTES) float taps[TAPS * TAPS][FILTER_ROWS * PANEL];
    for (int64_t done = 0; done < sources.count; done += FILTER_ROWS) {
        fsl_range some = {sources.first + done, FSL_MIN(FILTER_ROWS, sources.count - done)};
        for (int tap = 0; tap < TAPS * TAPS; tap++)
            pack_tap(taps[tap], problem, plain, forward ? tap : TAPS * TAPS - 1 - tap, some, panel);
        for (int64_t row = 0; row < some.count; row++)
            for (int c = 0; c < width; c += LANES) {
                float *first = to.data + (done + row) * PANEL + c;
                const float *filter = (const float *)taps + row * PANEL + c;
                if (problem->window.stride > 1)
                    transform_filters(first, to.position, filter, true);
                else
                    transform_filters(first, to.position, filter, false);
            }
    }
}

static transformed packed_panel(const shape *s, void *packed, int64_t panel)
{
    return transformed_at(s->weights, (float *)packed + panel * FILTER_POSITIONS * s->weights.position);
}

typedef struct {
    const fsl_conv_pack_args *args;
    shape s;
} pack_job;

/* What is dealt out is groups of source channels within panels. */
static void pack_groups(const void *context, fsl_pixel_run groups)
{
    const pack_job *job = context;
    int first = groups.first * FILTER_ROWS;
    transformed to = packed_panel(&job->s, job->args->packed, groups.image);
    to.data += first * to.row;
    transform_weights(to, &job->args->problem, job->args->plain,
                      (fsl_range){first, FSL_MIN(groups.count * FILTER_ROWS, job->s.sources - first)},
                      groups.image);
}

static void winograd_pack(const fsl_backend *be, const conv_task *task, const fsl_conv_pack_args *args)
{
    pack_job job = {args, shape_of(task)};
    fsl_extent groups = {panel_count(job.s.targets), FSL_CEIL_DIV(job.s.sources, FILTER_ROWS),
                         FILTER_POSITIONS * FILTER_ROWS * PANEL};
    fsl_parallel_pixels(be, groups, pack_groups, &job);
}

typedef struct {
    const conv_task *task;
    const fsl_conv_args *args;
    tiled_map source, target;
    position_list positions;
    shape s;
    split parts;
    layout l;
} winograd_job;

typedef struct {
    const winograd_job *job;
    fsl_range panels;
    transformed data, results, weights;
    const tile_block *block;
    lookahead ahead;
} winograd_worker;

/* The slice of the data that starts with source channel `first`. */
static transformed data_from(const winograd_worker *self, int64_t first)
{
    return slice_of(self->data, &self->job->s.grid, first / self->job->s.depth);
}

/* `then` is the weights that the next call starts with. */
static void multiply_positions(winograd_worker *self, transformed weights, const float *then,
                               fsl_range sources, int panel)
{
    transformed data = data_from(self, sources.first);
    gemm_args p = {.columns = panel_width(self->job->s.targets, panel),
                   .inner = (int)sources.count,
                   .a_row = data.row,
                   .a_step = 1,
                   .c_row = PANEL,
                   .accumulate = sources.first > 0,
                   .later = &self->ahead};
    const position_list *positions = &self->job->positions;
    for (const struct position *at = positions->items; at < positions->items + positions->count; at++) {
        p.rows = rows_at(self->block, at);
        p.a = values_at(data, at->own);
        p.b = values_at(weights, at->filter);
        p.c = values_at(self->results, at->own);
        bool last = at[1].own == at->own;
        p.next = span_of(last ? then : p.b + weights.position,
                         last || at[1].filter != at->filter ? sources.count * PANEL : 0);
        if (self->job->s.sources > NEAR_CHANNELS)
            p.next_a = span_of(values_at(data, at[1].own), p.rows * data.row);
        gemm(&p);
    }
}

static void multiply_panel(winograd_worker *self, int panel)
{
    const winograd_job *job = self->job;
    if (!job->task->lean) {
        int64_t next = panel + 1 < fsl_range_end(self->panels) ? panel + 1 : self->panels.first;
        multiply_positions(self, packed_panel(&job->s, job->args->weights, panel),
                           packed_panel(&job->s, job->args->weights, next).data,
                           (fsl_range){0, job->s.sources}, panel);
        return;
    }
    for (int first = 0; first < job->s.sources; first += LEAN_DEPTH) {
        fsl_range sources = {first, FSL_MIN(LEAN_DEPTH, job->s.sources - first)};
        transform_weights(self->weights, &job->task->problem, job->args->weights, sources, panel);
        multiply_positions(self, self->weights, self->weights.data, sources, panel);
    }
}

static void look_ahead(winograd_worker *self, const tile_block *next)
{
    const winograd_job *job = self->job;
    self->ahead.count = self->ahead.done = 0;
    if (job->parts.panels == 1) {
        look_ahead_to_tiles(&self->ahead, self->block, &job->target, job->target.map.images);
        look_ahead_to_tiles(&self->ahead, self->block, &job->target, job->target.map.residual);
    }
    look_ahead_to_tiles(&self->ahead, next, &job->source, job->source.map.images);
}

static void convolve_cell(const void *context, int worker)
{
    const winograd_job *job = context;
    split cell = cell_of(job->parts, worker);
    fsl_range tiles = fsl_share(job->s.tiles, job->parts.rows, cell.rows);
    float *workspace = (float *)job->args->workspace + worker * job->l.size;
    winograd_worker self = {.job = job,
                            .panels = fsl_share(panel_count(job->s.targets), job->parts.panels, cell.panels),
                            .data = transformed_at(job->l.data, workspace),
                            .results = transformed_at(job->l.results, workspace + job->l.results_at),
                            .weights = transformed_at(job->s.weights, workspace + job->l.weights_at)};
    int64_t count = FSL_CEIL_DIV(tiles.count, job->s.block);
    tile_block blocks[2];
    list_tiles(&blocks[0], &job->s.grid, fsl_part_of(tiles, count, 0));
    for (int64_t b = 0; b < count; b++) {
        self.block = &blocks[b % 2];
        tile_block *next = &blocks[1 - b % 2];
        list_tiles(next, &job->s.grid, b + 1 < count ? fsl_part_of(tiles, count, b + 1) : (fsl_range){0});
        for (int first = 0; first < job->s.sources; first += job->s.depth)
            read_tiles(data_from(&self, first), self.block, &job->source,
                       (fsl_range){first, FSL_MIN(job->s.depth, job->s.sources - first)});
        look_ahead(&self, next);
        for (int panel = (int)self.panels.first; panel < fsl_range_end(self.panels); panel++) {
            multiply_panel(&self, panel);
            write_tiles(self.results, self.block, &job->target, panel, worker);
        }
    }
}

static void set_forms(winograd_job *job)
{
    const fsl_window *w = &job->task->problem.window;
    bool forward = job->task->problem.direction == FSL_CONV_FORWARD;
    if (w->stride == 1) {
        job->source.form = TILE_DATA;
        job->source.padding = forward ? w->padding : TAPS - 1 - w->padding;
        job->target.form = TILE_OUTPUTS;
    } else {
        job->source.form = forward ? TILE_STRIDED_DATA : TILE_STRIDED_DY;
        job->source.padding = forward ? w->padding : 0;
        job->target.form = forward ? TILE_STRIDED_OUTPUTS : TILE_STRIDED_DX;
    }
}

static void winograd_run(const fsl_backend *be, const conv_task *task, const fsl_conv_args *args)
{
    winograd_job job = {.task = task,
                        .args = args,
                        .source.map = source_of(args),
                        .target.map = target_of(args),
                        .s = shape_of(task)};
    set_forms(&job);
    list_positions(&job.positions, &job.s.grid);
    job.parts = split_of(task, &job.s);
    job.l = layout_of(task, &job.s, job.parts);
    fsl_parallel(be, worker_count(job.parts), convolve_cell, &job);
}

const conv_method winograd_method = {winograd_cost, winograd_run, winograd_pack};
