/* Direct convolution, forward and for the data gradient: target[pixel] = patch[pixel] x weights. */
#include "backend/cpu/simd/direct_phases.h"

enum {
    DEPTH = 256,              /* rows of weights in one product */
    PATCH_FLOATS = 96 * 1024, /* of a block's patches, to stay in the second-level cache */
    LEAST_BLOCK = 48,
};

typedef struct {
    int sources, targets; /* channels */
    int64_t pixels;       /* of the largest phase */
    int depth;            /* of the deepest phase, in a product's steps */
    int64_t panel_floats; /* of packed weights, which are [panel][phase][step][PANEL] */
    int block;            /* the most pixels at a time */

    /* For a wide window over few channels, such as a stem's, copying each patch would take a ninth of the
     * time. The product then reads a line's patches where they overlap, in a band that has the room of
     * theirs. */
    bool reads_bands;
} shape;

static int target_channels(const fsl_conv_problem *problem)
{
    return problem->direction == FSL_CONV_FORWARD ? problem->window.out_channels
                                                  : problem->window.in_channels;
}

static shape shape_of(const conv_task *task)
{
    const fsl_conv_problem *problem = &task->problem;
    const fsl_window *w = &problem->window;
    bool forward = problem->direction == FSL_CONV_FORWARD;
    int side = forward ? w->kernel : FSL_CEIL_DIV(w->kernel, w->stride);
    phase first = phase_of(problem, 0);
    shape s = {.sources = forward ? w->in_channels : w->out_channels,
               .targets = target_channels(problem),
               .pixels = phase_pixels(problem, &first)};
    s.depth = (int)inner_steps(task, (int64_t)side * side * s.sources);
    int unpaired = task->paired && s.sources % 2 ? phase_count(problem) : 0; /* at most one in each phase */
    s.panel_floats = inner_steps(task, (int64_t)w->kernel * w->kernel * s.sources + unpaired) * PANEL;
    int fitting = PATCH_FLOATS / s.depth / GEMM_ROWS * GEMM_ROWS;
    s.block = task->lean ? 2 * LEAST_BLOCK : FSL_MAX(LEAST_BLOCK, FSL_MIN(fitting, 2 * LEAST_BLOCK));
    if (task->tiled)
        s.block = FSL_MAX(FSL_MIN(2 * PATCH_FLOATS / s.depth / TILE_PIXELS * TILE_PIXELS, 6 * TILE_PIXELS),
                          2 * TILE_PIXELS);
    s.reads_bands = forward && w->kernel >= 5 && w->stride < w->kernel && w->out_width >= 2 * GEMM_ROWS &&
                    s.depth <= DEPTH && !task->paired;
    if (s.reads_bands && w->out_width <= 4 * LEAST_BLOCK) /* whole lines, so that no product is short */
        s.block = FSL_MAX(s.block / w->out_width, 1) * w->out_width;
    return s;
}

/* A worker's workspace, in floats. */
typedef struct {
    int64_t patch_row;
    int64_t results, weights, size; /* the patches come first */
} layout;

static layout layout_of(const conv_task *task, const shape *s, split parts)
{
    int64_t block = FSL_MIN(s->block, FSL_CEIL_DIV(s->pixels, parts.rows));
    layout l = {.patch_row = spread_row(s->depth + LANES)};
    l.results = block * l.patch_row;
    l.weights = l.results + (int64_t)fsl_round_up(block * PANEL, LINE_FLOATS);
    l.size = l.weights + (task->lean ? DEPTH * PANEL : 0) + WORKER_GAP;
    return l;
}

static double worker_seconds(const conv_task *task, split parts)
{
    shape s = shape_of(task);
    int phases = phase_count(&task->problem);
    int64_t rows = FSL_CEIL_DIV(s.pixels, parts.rows);
    int64_t blocks = FSL_CEIL_DIV(rows, s.block);
    int64_t panels = FSL_CEIL_DIV(panel_count(s.targets), parts.panels);
    double columns = (double)FSL_MIN(panels * PANEL, (int64_t)fsl_round_up(s.targets, LANES));
    double depth = (double)s.panel_floats / PANEL;
    double weights = depth * columns;
    double written = (double)rows * phases * columns;
    double packing = !task->lean ? 2 : task->problem.direction == FSL_CONV_FORWARD ? 12 : 9;
    return task_product_seconds(task, (double)rows, columns, depth) +
           lines_seconds((double)rows * (depth + 180), 3.5) + lines_seconds(written, 9) +
           lines_seconds((double)blocks * weights, packing) +
           weights_seconds(weights, depth * s.targets, parts) / 4;
}

static split split_of(const conv_task *task, const shape *s)
{
    split most = {(int)FSL_MIN(FSL_CEIL_DIV(s->pixels, GEMM_ROWS), task->threads), panel_count(s->targets),
                  1};
    return fastest_split(task, most, worker_seconds);
}

static void direct_cost(fsl_conv_cost *out, const conv_task *task)
{
    shape s = shape_of(task);
    split parts = split_of(task, &s);
    out->workspace_bytes = fsl_size_mul(layout_of(task, &s, parts).size, sizeof(float) * worker_count(parts));
    out->seconds = worker_seconds(task, parts);
    if (task->lean) return;
    out->packed_bytes = fsl_size_mul(s.panel_floats, sizeof(float) * panel_count(s.targets));
    double plain_bytes = (task->paired ? 2 : 1) * (double)out->packed_bytes;
    out->pack_seconds = fsl_pass_seconds(plain_bytes + (double)out->packed_bytes, task->threads);
}

/* Packs the weights for some `elements` of a phase's patches. */
static void pack_elements(float *to, const fsl_conv_problem *problem, const float *plain, const phase *ph,
                          fsl_range elements, int panel)
{
    int across = ph->across.patches.taps;
    for (int64_t at = elements.first; at < fsl_range_end(elements);) {
        int channels = ph->depth / (ph->down.patches.taps * across);
        int tap = (int)(at / channels);
        int row = ph->down.first_tap + tap / across * ph->down.tap_step;
        int column = ph->across.first_tap + tap % across * ph->across.tap_step;
        fsl_range sources = {at % channels, FSL_MIN(channels - at % channels, fsl_range_end(elements) - at)};
        pack_tap(to + (at - elements.first) * PANEL, problem, plain, row * problem->window.kernel + column,
                 sources, panel);
        at += sources.count;
    }
}

/* As pack_elements, for some of a product's `steps`. */
static void pack_steps(float *to, const conv_task *task, const float *plain, const phase *ph, fsl_range steps,
                       int panel)
{
    enum { AT_ONCE = 64 };
    if (!task->paired) {
        pack_elements(to, &task->problem, plain, ph, steps, panel);
        return;
    }
    _Alignas(LINE_BYTES) float unpaired[AT_ONCE * PANEL];
    int64_t end = FSL_MIN(2 * fsl_range_end(steps), ph->depth);
    for (int64_t at = 2 * steps.first; at < end; at += AT_ONCE, to += (ptrdiff_t)AT_ONCE / 2 * PANEL) {
        fsl_range elements = {at, FSL_MIN(AT_ONCE, end - at)};
        pack_elements(unpaired, &task->problem, plain, ph, elements, panel);
        pair_rows(to, unpaired, PANEL, (int)elements.count,
                  panel_width(target_channels(&task->problem), panel));
    }
}

typedef struct {
    const conv_task *task;
    const fsl_conv_pack_args *args;
    shape s;
    int workers;
} pack_job;

static void pack_part(const void *context, int worker)
{
    const pack_job *job = context;
    const fsl_conv_problem *problem = &job->task->problem;
    for (int panel = 0; panel < panel_count(job->s.targets); panel++) {
        float *to = (float *)job->args->packed + panel * job->s.panel_floats;
        for (int index = 0; index < phase_count(problem); index++) {
            phase ph = phase_of(problem, index);
            int64_t steps = inner_steps(job->task, ph.depth);
            fsl_range own = fsl_share(steps, job->workers, worker);
            pack_steps(to + own.first * PANEL, job->task, job->args->plain, &ph, own, panel);
            to += steps * PANEL;
        }
    }
}

static void direct_pack(const fsl_backend *be, const conv_task *task, const fsl_conv_pack_args *args)
{
    pack_job job = {task, args, shape_of(task),
                    fsl_workers_for(be, fsl_conv_weight_count(&task->problem.window))};
    fsl_parallel(be, job.workers, pack_part, &job);
}

typedef struct {
    const conv_task *task;
    const fsl_conv_args *args;
    feature_map source, target;
    shape s;
    split parts;
    layout l;
} direct_job;

/* One worker's state while it is on one block of one phase. */
typedef struct {
    const direct_job *job;
    int worker;
    float *workspace;
    fsl_range panels;
    phase ph;
    int64_t packed_offset; /* of the phase, within a panel */
    patch_block block;
    lookahead ahead;

    /* Each is the block's first pixel if the product can work on the images themselves, or else NULL. */
    const float *source_pixels;
    float *target_pixels;
} direct_worker;

INLINE int64_t target_offset(const direct_worker *self, fsl_images images, patch at)
{
    return offset_in(&self->job->target, images, at.image, self->ph.down.first + at.row * self->ph.down.step,
                     self->ph.across.first + at.column * self->ph.across.step);
}

/* How many of the block's pixels, from `first` on, lie in one line. */
INLINE int left_in_line(const patch_block *block, int first)
{
    return FSL_MIN(block->count - first, block->across.count - block->patches[first].column);
}

/* Arguments that are constants wherever speed matters. */
typedef struct {
    int width;
    bool mapped, stored; /* results that are in their place and take no map need not be stored again */
    fsl_precision precision;
} writing;

INLINE void write_results_as(const direct_worker *self, const gemm_args *product, int first, writing how)
{
    const feature_map target = self->job->target;
    fsl_images out = known_as(how.precision, target.images);
    fsl_images residual = known_as(how.precision, target.residual);
    const float *results = product->c;
    const ptrdiff_t results_row = product->c_row, step = (ptrdiff_t)self->ph.across.step * target.channels;
    lane_map maps[PANEL_VECTORS] = {0};
    lane_moments moments[PANEL_VECTORS] = {0};
    FSL_EACH_VECTOR (v, how.mapped ? how.width : 0)
        maps[v] = lane_map_of(&target.map, first + v * LANES, how.width - v * LANES);
    for (int p = 0; p < self->block.count;) {
        int64_t out_at = target_offset(self, out, self->block.patches[p]) + first;
        int64_t residual_at = target_offset(self, residual, self->block.patches[p]) + first;
        for (int end = p + left_in_line(&self->block, p); p < end; p++) {
            FSL_EACH_VECTOR (v, how.width) {
                int c = v * LANES, count = how.width - c;
                vec y = vec_load_some(results + c, count);
                if (how.mapped)
                    y = lane_map_apply(&maps[v], as_stored(how.precision, y), residual, residual_at + c,
                                       count);
                if (target.sums) lane_moments_add(&moments[v], as_stored(how.precision, y));
                if (how.stored) store_activations(out, out_at + c, y, count);
            }
            results += results_row;
            out_at += step;
            residual_at += step;
        }
    }
    FSL_EACH_VECTOR (v, target.sums ? how.width : 0)
        lane_moments_flush(&moments[v], fsl_sum_rows_of(target.sums, target.channels, self->worker),
                           first + v * LANES);
}

static void write_results(const direct_worker *self, const gemm_args *product, int panel)
{
    const feature_map *target = &self->job->target;
    fsl_precision precision = target->images.precision;
    bool mapped = !writes_plainly(target), stored = mapped || !self->target_pixels;
    int first = panel * PANEL;
    if (!stored && !target->sums) return;
    if (product->columns < PANEL)
        write_results_as(self, product, first, (writing){product->columns, mapped, stored, precision});
    else if (precision != FSL_FLOAT32)
        write_results_as(self, product, first, (writing){PANEL, mapped, true, FSL_BFLOAT16});
    else if (mapped)
        write_results_as(self, product, first, (writing){PANEL, true, true, FSL_FLOAT32});
    else if (stored)
        write_results_as(self, product, first, (writing){PANEL, false, true, FSL_FLOAT32});
    else
        write_results_as(self, product, first, (writing){PANEL, false, false, FSL_FLOAT32});
}

static void gather_block(direct_worker *self)
{
    const patch_block *block = &self->block;
    ptrdiff_t patch_row = self->job->l.patch_row;
    if (self->job->task->paired) {
        gather_pairs(self->workspace, patch_row, block);
        return;
    }
    if (!self->job->s.reads_bands) {
        gather_patches(self->workspace, patch_row, block, (fsl_range){0, self->ph.depth});
        return;
    }
    for (int p = 0, count; p < block->count; p += count) {
        count = left_in_line(block, p);
        gather_band(self->workspace + p * patch_row, block, p, count);
    }
}

/* `whole` is the product as it would be on patches. */
static void multiply_bands(const direct_worker *self, const gemm_args *whole)
{
    const patch_block *block = &self->block;
    gemm_args line = *whole;
    line.inner = band_width(block, 1);
    line.more_pieces = block->down.taps - 1;
    line.a_row = (ptrdiff_t)block->across.stride * block->source->channels;
    for (int p = 0; p < block->count; p += line.rows) {
        line.rows = left_in_line(block, p);
        line.a = whole->a + p * whole->a_row;
        line.a_piece = band_width(block, line.rows);
        line.c = whole->c + p * whole->c_row;
        gemm(&line);
    }
}

static void convolve_panel(direct_worker *self, int panel)
{
    const direct_job *job = self->job;
    gemm_args p = {.rows = self->block.count,
                   .columns = panel_width(job->s.targets, panel),
                   .a_row = job->l.patch_row,
                   .a_step = 1,
                   .c = self->workspace + job->l.results,
                   .c_row = PANEL,
                   .paired = job->task->paired,
                   .later = &self->ahead};
    if (self->source_pixels) p.a_row = inner_steps(job->task, job->source.channels);
    if (self->target_pixels) {
        p.c = self->target_pixels + (ptrdiff_t)panel * PANEL;
        p.c_row = job->target.channels;
    }
    int64_t depth = inner_steps(job->task, self->ph.depth);
    for (int64_t first = 0; first < depth; first += DEPTH) {
        fsl_range steps = {first, FSL_MIN(DEPTH, depth - first)};
        p.a = (self->source_pixels ? self->source_pixels : self->workspace) + first;
        p.inner = (int)steps.count;
        p.accumulate = first > 0;
        if (job->task->lean) {
            float *packed = self->workspace + job->l.weights;
            pack_steps(packed, job->task, job->args->weights, &self->ph, steps, panel);
            p.b = packed;
        } else {
            p.b = (const float *)job->args->weights + panel * job->s.panel_floats + self->packed_offset +
                  first * PANEL;
            const float *next = p.b + steps.count * PANEL;
            const float *end =
                (const float *)job->args->weights + fsl_range_end(self->panels) * job->s.panel_floats;
            p.next = span_of(next, FSL_MIN(steps.count * PANEL, end - next));
        }
        if (job->s.reads_bands)
            multiply_bands(self, &p);
        else
            multiply_for(job->task, &p);
    }
    write_results(self, &p, panel);
}

static void look_ahead_to_target(direct_worker *self, fsl_images images)
{
    int channels = self->job->target.channels;
    const patch_block *block = &self->block;
    for (int p = 0, count; images.data && p < block->count; p += count) {
        count = left_in_line(block, p);
        lookahead_add(&self->ahead, span_in(images, target_offset(self, images, block->patches[p]),
                                            (int64_t)count * channels * self->ph.across.step));
    }
}

/* The first of the block's pixels in `map`, if they are whole floats or pairs and lie one after another. */
static float *pixels_in_place(const patch_block *block, const feature_map *map, bool paired)
{
    if (paired ? map->channels % 2 : map->images.precision != FSL_FLOAT32) return NULL;
    patch first = block->patches[0], last = block->patches[block->count - 1];
    int64_t start = offset_in(map, map->images, first.image, first.row, first.column);
    int64_t end = offset_in(map, map->images, last.image, last.row, last.column);
    bool adjoin = end - start == (int64_t)(block->count - 1) * map->channels;
    return adjoin && address_in(map->images, start) % sizeof(float) == 0
               ? fsl_images_from(map->images, start).data
               : NULL;
}

/* The gradient of the pixels that a stride skips. */
static void write_zeros(const direct_worker *self)
{
    const feature_map *target = &self->job->target;
    int64_t first = self->panels.first * PANEL;
    int64_t count = FSL_MIN(self->panels.count * PANEL, target->channels - first);
    for (int p = 0; p < self->block.count; p++) {
        int64_t at = target_offset(self, target->images, self->block.patches[p]) + first;
        memset(fsl_images_from(target->images, at).data, 0,
               fsl_precision_bytes(target->images.precision) * count);
    }
}

static void convolve_block(direct_worker *self, fsl_range pixels, fsl_range next_pixels)
{
    const direct_job *job = self->job;
    self->block.down = self->ph.down.patches;
    self->block.across = self->ph.across.patches;
    list_patches(&self->block, pixels);
    if (self->ph.depth == 0) {
        write_zeros(self);
        return;
    }
    const fsl_window *w = &job->task->problem.window;
    bool patches_are_pixels =
        w->kernel == 1 && w->padding == 0 && (w->stride == 1 || self->ph.across.step > 1);
    self->source_pixels = patches_are_pixels && map_is_identity(&job->source.map)
                              ? pixels_in_place(&self->block, &job->source, job->task->paired)
                              : NULL;
    self->target_pixels =
        self->ph.across.step == 1 ? pixels_in_place(&self->block, &job->target, false) : NULL;
    if (!self->source_pixels) gather_block(self);
    self->ahead.count = self->ahead.done = 0;
    if (job->parts.panels == 1) {
        look_ahead_to_target(self, job->target.images);
        look_ahead_to_target(self, job->target.residual);
    }
    look_ahead_to_patches(&self->ahead, &self->block, next_pixels);
    for (int panel = (int)self->panels.first; panel < fsl_range_end(self->panels); panel++)
        convolve_panel(self, panel);
}

static void convolve_cell(const void *context, int worker)
{
    const direct_job *job = context;
    const fsl_conv_problem *problem = &job->task->problem;
    split cell = cell_of(job->parts, worker);
    direct_worker self = {.job = job,
                          .worker = worker,
                          .workspace = (float *)job->args->workspace + worker * job->l.size,
                          .panels = fsl_share(panel_count(job->s.targets), job->parts.panels, cell.panels),
                          .block.source = &job->source};
    int64_t blocks = FSL_CEIL_DIV(FSL_CEIL_DIV(job->s.pixels, job->parts.rows), job->s.block);
    for (int64_t b = 0; b < blocks; b++) {
        self.packed_offset = 0;
        for (int index = 0; index < phase_count(problem); index++) {
            self.ph = phase_of(problem, index);
            fsl_range own = fsl_share(phase_pixels(problem, &self.ph), job->parts.rows, cell.rows);
            fsl_range pixels = pixel_block(job->task, own, blocks, b);
            if (pixels.count)
                convolve_block(&self, pixels,
                               b + 1 < blocks ? pixel_block(job->task, own, blocks, b + 1) : (fsl_range){0});
            self.packed_offset += inner_steps(job->task, self.ph.depth) * PANEL;
        }
    }
}

static void direct_run(const fsl_backend *be, const conv_task *task, const fsl_conv_args *args)
{
    direct_job job = {.task = task,
                      .args = args,
                      .source = source_of(args),
                      .target = target_of(args),
                      .s = shape_of(task)};
    job.parts = split_of(task, &job.s);
    job.l = layout_of(task, &job.s, job.parts);
    fsl_parallel(be, worker_count(job.parts), convolve_cell, &job);
}

const conv_method direct_method = {direct_cost, direct_run, direct_pack};
