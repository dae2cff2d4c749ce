/* Convolutions with groups, down to depthwise. Their groups are too narrow for a matrix product, so each lane
 * of a vector makes one channel of the target, with weights of its own.
 *
 * A piece of work is one vector of channels in a band of rows. The source under it is first staged: mapped,
 * padded and laid out densely, with a plane for each channel of a group. In plane j, a lane holds channel j
 * of its own group. A depthwise convolution has one plane. Packed weights are [vector][plane][tap][lane]. */
#include "backend/cpu/simd/conv.h"
#include "backend/cpu/simd/curves.h"

enum {
    RUN = 7,             /* pixels that are summed at once; it divides the usual widths, from 112 down */
    TAPS_AT_ONCE = 9,    /* of a weight gradient */
    BAND_VECTORS = 1536, /* that are staged, if one row of the target needs no more */
    MOMENTS_RUN = 128,
};

/* Down or across: a place in the target takes `count` neighbours of the source, from `first` on, through the
 * taps from `tap` on. */
typedef struct {
    int first, count, tap, tap_step;
} reach;

static reach reach_of(const fsl_conv_problem *problem, int place)
{
    const fsl_window *w = &problem->window;
    if (problem->direction != FSL_CONV_DATA_GRAD)
        return (reach){place * w->stride - w->padding, w->kernel, 0, 1};
    int last = (place + w->padding) / w->stride, phase = (place + w->padding) % w->stride;
    int count = (w->kernel - phase + w->stride - 1) / w->stride;
    return (reach){last - count + 1, count, phase + (count - 1) * w->stride, -w->stride};
}

/* The places of the source under some of the target. It may start in the padding. */
static fsl_range source_under(const fsl_conv_problem *problem, fsl_range places)
{
    int first = reach_of(problem, (int)places.first).first;
    reach last = reach_of(problem, (int)fsl_range_end(places) - 1);
    return (fsl_range){first, last.first + last.count - first};
}

/* The weight gradient stages x as the forward pass does, so its target is dy. */
typedef struct {
    int sources, targets;                 /* channels of one group */
    int channels, vectors, height, width; /* of the target */
    int taps;
    int step, phases;  /* every `phases` pixels across the target, the same taps lie `step` further on */
    int band, bands;   /* rows at a time, and how many such an image has */
    fsl_range columns; /* of the source that are staged */
    int64_t plane;     /* vectors */
    int64_t packed;
} shape;

static shape shape_of(const fsl_conv_problem *problem)
{
    const fsl_window *w = &problem->window;
    bool back = problem->direction == FSL_CONV_DATA_GRAD;
    shape s = {.sources = (back ? w->out_channels : w->in_channels) / w->groups,
               .channels = back ? w->in_channels : w->out_channels,
               .height = back ? w->in_height : w->out_height,
               .width = back ? w->in_width : w->out_width,
               .taps = w->kernel * w->kernel,
               .step = back ? 1 : w->stride,
               .phases = back ? w->stride : 1};
    s.targets = s.channels / w->groups;
    s.vectors = FSL_CEIL_DIV(s.channels, LANES);
    s.columns = source_under(problem, (fsl_range){0, s.width});
    int64_t fitting = BAND_VECTORS / FSL_MAX(s.columns.count * s.sources, 1) - w->kernel / s.phases;
    s.bands = (int)FSL_CEIL_DIV(s.height, FSL_MAX(fitting * s.phases / s.step + 1, 1));
    s.band = FSL_CEIL_DIV(s.height, s.bands);
    s.plane = (((s.band - 1) * s.step + w->kernel) / s.phases + 1) * s.columns.count;
    s.packed = (int64_t)s.vectors * s.sources * s.taps;
    return s;
}

/* The workspace, in vectors. Each worker has its planes, with room for a run to read past their end; a row
 * of results, or a band of dy; and the channels of one pixel that a vector's groups cover. Workers that share
 * out the bands of a weight gradient then have a spare gradient for all parts but the first. */
typedef struct {
    int64_t results, pixel, worker_size, spares, size;
} layout;

static layout layout_of(const fsl_conv_problem *problem, const shape *s, split parts)
{
    bool sums_weights = problem->direction == FSL_CONV_WEIGHT_GRAD;
    layout l = {.results = s->sources * s->plane + (int64_t)RUN * s->step};
    l.pixel = l.results + (sums_weights ? (int64_t)s->band * s->width : s->width + (int64_t)RUN * s->phases);
    l.worker_size = l.pixel + s->sources + WORKER_GAP / LANES;
    l.spares = l.worker_size * worker_count(parts);
    l.size = l.spares + (sums_weights ? (parts.rows - 1) * s->packed : 0);
    return l;
}

static double worker_seconds(const conv_task *task, split parts)
{
    const fsl_conv_problem *problem = &task->problem;
    shape s = shape_of(problem);
    int64_t bands = FSL_CEIL_DIV((int64_t)problem->images * s.bands, parts.rows);
    int64_t lanes = (int64_t)FSL_CEIL_DIV(s.vectors, parts.panels) * LANES;
    double written = (double)(bands * lanes) * s.band * s.width, read = (double)(bands * lanes * s.plane);
    double bytes = (written + read) * (double)fsl_precision_bytes(problem->precision);
    double seconds = lines_seconds(written * s.sources * s.taps / (s.phases * s.phases), 2) +
                     lines_seconds(read * s.sources + written, 10) +
                     fsl_memory_seconds(bytes, bytes * worker_count(parts), worker_count(parts));
    /* Workers that have the same pixels fetch each other's channels too. */
    if (parts.panels > 1) seconds *= 1 + (double)LINE_FLOATS / (double)lanes;
    if (problem->direction == FSL_CONV_WEIGHT_GRAD && parts.rows > 1)
        seconds += lines_seconds((double)lanes * s.sources * s.taps, 20) + fsl_call_seconds(task->threads);
    return seconds;
}

static split split_of(const conv_task *task, const shape *s)
{
    split most = {(int)FSL_MIN((int64_t)task->problem.images * s->bands, task->threads), s->vectors, 1};
    return fastest_split(task, most, worker_seconds);
}

static void grouped_cost(fsl_conv_cost *out, const conv_task *task)
{
    shape s = shape_of(&task->problem);
    split parts = split_of(task, &s);
    out->fuses_curves = true;
    out->workspace_bytes = fsl_size_mul(layout_of(&task->problem, &s, parts).size, sizeof(vec));
    out->seconds = worker_seconds(task, parts);
    out->packed_bytes = fsl_size_mul(s.packed, sizeof(vec));
    out->pack_seconds = fsl_call_seconds(1) + 2 * FSL_CYCLE_SECONDS * (double)s.packed * LANES;
}

/* For a weight gradient it unpacks. */
static void grouped_pack(const fsl_backend *be, const conv_task *task, const fsl_conv_pack_args *args)
{
    (void)be;
    fsl_conv_direction direction = task->problem.direction;
    const shape s = shape_of(&task->problem);
    bool back = direction == FSL_CONV_DATA_GRAD;
    ptrdiff_t ins = back ? s.targets : s.sources;
    if (direction != FSL_CONV_WEIGHT_GRAD) memset(args->packed, 0, sizeof(vec) * s.packed);
    for (int64_t c = 0; c < s.channels; c++)
        for (int64_t j = 0; j < s.sources; j++) {
            int64_t out = back ? c / s.targets * s.sources + j : c, in = back ? c % s.targets : j;
            float *plain = args->plain + out * s.taps * ins + in;
            float *packed = (float *)args->packed + (c / LANES * s.sources + j) * s.taps * LANES + c % LANES;
            for (ptrdiff_t tap = 0; tap < s.taps; tap++)
                if (direction == FSL_CONV_WEIGHT_GRAD)
                    plain[tap * ins] = packed[tap * LANES];
                else
                    packed[tap * LANES] = plain[tap * ins];
        }
}

typedef struct {
    const fsl_conv_args *args;
    feature_map source, target;
    shape s;
    split parts;
    layout l;
} grouped_job;

typedef struct {
    const grouped_job *job;
    int worker, image;
    int channel, lanes;      /* of the target */
    fsl_range rows, sources; /* of the target, and of the source under them */
    vec *planes, *results, *weights;
} piece;

/* Neighbouring pixels of one row, and the piece's channels in them. */
typedef struct {
    const feature_map *map;
    int64_t at;
    int pixels;
} line;

static line line_of(const piece *p, const feature_map *map, int64_t row, fsl_range columns)
{
    return (line){map, offset_in(map, map->images, p->image, (int)row, (int)columns.first),
                  (int)columns.count};
}

INLINE vec read_mapped(fsl_images images, int64_t at, int lanes, const lane_map *map,
                       fsl_activation activation)
{
    vec x = load_activations(images, at, lanes);
    return map ? as_stored(images.precision, lane_map_activate(map, activation, x, NO_IMAGES, 0, 0)) : x;
}

INLINE void read_line_as(vec *to, line from, int channel, int lanes, bool mapped, fsl_precision precision)
{
    const feature_map source = *from.map;
    fsl_images images = known_as(precision, source.images);
    lane_map map = lane_map_of(&source.map, channel, lanes);
    int64_t at = from.at + channel;
    for (int i = 0; i < from.pixels; i++, at += source.channels) {
        /* The processor foresees the next pixels, but not the next pieces. */
        prefetch(address_in(images, at) + LINE_BYTES);
        to[i] = read_mapped(images, at, lanes, mapped ? &map : NULL, source.map.activation);
    }
}

/* Each lane reads the channel that it makes. */
static void read_line(vec *to, const piece *p, line from)
{
    fsl_precision precision = from.map->images.precision;
    bool mapped = !map_is_identity(&from.map->map);
    if (p->lanes < LANES || precision != FSL_FLOAT32)
        read_line_as(to, from, p->channel, p->lanes, mapped, precision);
    else if (mapped)
        read_line_as(to, from, p->channel, LANES, true, FSL_FLOAT32);
    else
        read_line_as(to, from, p->channel, LANES, false, FSL_FLOAT32);
}

/* Each lane reads its whole group, into all the planes. */
static void spread_line(vec *to, const piece *p, line from)
{
    const shape s = p->job->s;
    const feature_map source = *from.map;
    float *pixel = (float *)(p->planes + p->job->l.pixel);
    int first_group = p->channel / s.targets, group_starts[LANES];
    for (int lane = 0; lane < LANES; lane++)
        group_starts[lane] =
            ((p->channel + FSL_MIN(lane, p->lanes - 1)) / s.targets - first_group) * s.sources;
    int first = first_group * s.sources, count = group_starts[LANES - 1] + s.sources;
    bool mapped = !map_is_identity(&source.map);
    for (int64_t i = 0, at = from.at + first; i < from.pixels; i++, at += source.channels) {
        prefetch(address_in(source.images, at + count) + LINE_BYTES / 2);
        for (int c = 0; c < count; c += LANES) {
            lane_map map = lane_map_of(&source.map, first + c, count - c);
            vec_store(pixel + c, read_mapped(source.images, at + c, count - c, mapped ? &map : NULL,
                                             source.map.activation));
        }
        for (int j = 0; j < s.sources; j++) {
            vec spread = vec_all(pixel[j]);
            if (count > s.sources) {
                UNROLLED
                for (int lane = 1; lane < LANES; lane++)
                    spread[lane] = pixel[group_starts[lane] + j];
            }
            to[j * s.plane + i] = spread;
        }
    }
}

/* The padding on either side is zeroed once, and never written. */
static void stage(const piece *p)
{
    const shape *s = &p->job->s;
    const feature_map *source = &p->job->source;
    fsl_range inside = {.first = FSL_MAX(s->columns.first, 0)};
    inside.count = FSL_MIN(fsl_range_end(s->columns), source->width) - inside.first;
    vec *to = p->planes + (inside.first - s->columns.first);
    for (int64_t row = p->sources.first; row < fsl_range_end(p->sources); row++, to += s->columns.count)
        if (row < 0 || row >= source->height)
            for (int j = 0; j < s->sources; j++)
                memset(to + j * s->plane, 0, sizeof *to * FSL_MAX(inside.count, 0));
        else if (s->sources == 1 && s->targets == 1)
            read_line(to, p, line_of(p, source, row, inside));
        else
            spread_line(to, p, line_of(p, source, row, inside));
}

/* The results of one row in every `phases`-th column from `first` on, and up to a run more. */
INLINE void convolve_phase(const piece *p, reach down, int first, ptrdiff_t step)
{
    const shape s = p->job->s;
    const ptrdiff_t kernel = p->job->args->problem.window.kernel;
    const reach across = reach_of(&p->job->args->problem, first);
    const vec *corner =
        p->planes + (down.first - p->sources.first) * s.columns.count + across.first - s.columns.first;
    const vec *first_weight = p->weights + down.tap * kernel + across.tap;
    vec *results = p->results;
    for (ptrdiff_t column = first; column < s.width;
         column += (ptrdiff_t)RUN * s.phases, corner += RUN * step) {
        vec sums[RUN] = {0};
        for (ptrdiff_t j = 0; j < s.sources; j++) {
            const vec *x = corner + j * s.plane, *weights = first_weight + j * s.taps;
            for (int row = 0; row < down.count;
                 row++, x += s.columns.count, weights += down.tap_step * kernel)
                for (ptrdiff_t tap = 0; tap < across.count; tap++) {
                    vec weight = weights[tap * across.tap_step];
                    UNROLLED
                    for (int i = 0; i < RUN; i++)
                        sums[i] = vec_fma(x[tap + i * step], weight, sums[i]);
                }
        }
        UNROLLED
        for (ptrdiff_t i = 0; i < RUN; i++)
            results[column + i * s.phases] = sums[i];
    }
}

INLINE void write_line_as(const piece *p, int row, lane_moments *moments, int lanes, bool mapped,
                          fsl_precision precision)
{
    const feature_map target = p->job->target;
    fsl_images out = known_as(precision, target.images), residual = known_as(precision, target.residual);
    lane_map map = lane_map_of(&target.map, p->channel, lanes);
    lane_moments own = *moments;
    const vec *results = p->results;
    int64_t at = offset_in(&target, out, p->image, row, 0) + p->channel;
    int64_t residual_at = offset_in(&target, residual, p->image, row, 0) + p->channel;
    for (int i = 0; i < target.width; i++, at += target.channels, residual_at += target.channels) {
        vec y = results[i];
        if (mapped)
            y = lane_map_activate(&map, target.map.activation, as_stored(precision, y), residual, residual_at,
                                  lanes);
        if (target.sums) lane_moments_add(&own, as_stored(precision, y));
        prefetch(address_in(out, at) + LINE_BYTES);
        store_activations(out, at, y, lanes);
    }
    *moments = own;
}

static void write_line(const piece *p, int row, lane_moments *moments)
{
    const feature_map *target = &p->job->target;
    if (p->lanes == LANES && target->images.precision == FSL_FLOAT32 && writes_plainly(target))
        write_line_as(p, row, moments, LANES, false, FSL_FLOAT32);
    else
        write_line_as(p, row, moments, p->lanes, !writes_plainly(target), target->images.precision);
}

static void convolve_piece(const piece *p)
{
    const shape *s = &p->job->s;
    const feature_map *target = &p->job->target;
    lane_moments moments = {0};
    for (int row = (int)p->rows.first, end = (int)fsl_range_end(p->rows); row < end; row++) {
        reach down = reach_of(&p->job->args->problem, row);
        for (int phase = 0; phase < s->phases; phase++)
            if (s->step == 1)
                convolve_phase(p, down, phase, 1);
            else if (s->step == 2)
                convolve_phase(p, down, phase, 2);
            else
                convolve_phase(p, down, phase, s->step);
        write_line(p, row, &moments);
        if (!target->sums || (moments.count < MOMENTS_RUN && row + 1 < end)) continue;
        lane_moments_flush(&moments, fsl_sum_rows_of(target->sums, target->channels, p->worker), p->channel);
        moments = (lane_moments){0};
    }
}

/* Adds the band's part to the gradients of some taps, from `first` on, of one plane. */
static void sum_taps(const piece *p, int64_t plane, int first)
{
    const shape s = p->job->s;
    int kernel = p->job->args->problem.window.kernel;
    const vec *under[TAPS_AT_ONCE];
    for (int i = 0, row = first / kernel, column = first % kernel; i < TAPS_AT_ONCE; i++) {
        under[i] = p->planes + plane * s.plane + (first + i < s.taps ? row * s.columns.count + column : 0);
        column = column + 1 < kernel ? column + 1 : 0;
        row += column == 0;
    }
    vec sums[TAPS_AT_ONCE] = {0};
    const vec *dy = p->results;
    for (int64_t row = 0; row < p->rows.count; row++) {
        int64_t at = row * s.step * s.columns.count;
        for (const vec *end = dy + s.width; dy < end; dy++, at += s.step) {
            UNROLLED
            for (int i = 0; i < TAPS_AT_ONCE; i++)
                sums[i] = vec_fma_in_place(under[i][at], *dy, sums[i]);
        }
    }
    UNROLLED
    for (int i = 0; i < TAPS_AT_ONCE; i++)
        if (first + i < s.taps) p->weights[plane * s.taps + first + i] += sums[i];
}

static void sum_piece(const piece *p)
{
    const shape *s = &p->job->s;
    for (int64_t i = 0; i < p->rows.count; i++)
        read_line(p->results + i * s->width, p,
                  line_of(p, &p->job->target, p->rows.first + i, (fsl_range){0, s->width}));
    for (int plane = 0; plane < s->sources; plane++)
        for (int tap = 0; tap < s->taps; tap += TAPS_AT_ONCE)
            sum_taps(p, plane, tap);
}

static vec *gradient_of(const grouped_job *job, int row_part)
{
    return row_part ? (vec *)job->args->workspace + job->l.spares + (row_part - 1) * job->s.packed
                    : job->args->weights;
}

static void work_on_cell(const void *context, int worker)
{
    const grouped_job *job = context;
    const fsl_conv_problem *problem = &job->args->problem;
    const shape *s = &job->s;
    bool sums_weights = problem->direction == FSL_CONV_WEIGHT_GRAD;
    split cell = cell_of(job->parts, worker);
    fsl_range bands = fsl_share((int64_t)problem->images * s->bands, job->parts.rows, cell.rows);
    fsl_range vectors = fsl_share(s->vectors, job->parts.panels, cell.panels);
    vec *weights = sums_weights ? gradient_of(job, cell.rows) : job->args->weights;
    int64_t filter = (int64_t)s->sources * s->taps;
    if (sums_weights && (cell.rows > 0 || job->args->first))
        memset(weights + vectors.first * filter, 0, sizeof *weights * vectors.count * filter);

    piece p = {job, worker, .planes = (vec *)job->args->workspace + worker * job->l.worker_size};
    p.results = p.planes + job->l.results;
    memset(p.planes, 0, sizeof *p.planes * job->l.results);
    for (int64_t band = bands.first; band < fsl_range_end(bands); band++) {
        p.image = (int)(band / s->bands);
        p.rows = fsl_share(s->height, s->bands, band % s->bands);
        p.sources = source_under(problem, p.rows);
        for (int v = (int)vectors.first; v < fsl_range_end(vectors); v++) {
            p.channel = v * LANES;
            p.lanes = FSL_MIN(LANES, s->channels - p.channel);
            p.weights = weights + v * filter;
            stage(&p);
            if (sums_weights)
                sum_piece(&p);
            else
                convolve_piece(&p);
        }
    }
}

static void add_spares(const void *context, int worker)
{
    const grouped_job *job = context;
    fsl_range own = fsl_share(job->s.packed, worker_count(job->parts), worker);
    vec *total = gradient_of(job, 0);
    for (int part = 1; part < job->parts.rows; part++) {
        const vec *spare = gradient_of(job, part);
        for (int64_t i = own.first; i < fsl_range_end(own); i++)
            total[i] += spare[i];
    }
}

static void grouped_run(const fsl_backend *be, const conv_task *task, const fsl_conv_args *args)
{
    fsl_conv_direction direction = task->problem.direction;
    grouped_job job = {.args = args,
                       .source = direction == FSL_CONV_DATA_GRAD ? y_of(args) : x_of(args),
                       .target = direction == FSL_CONV_DATA_GRAD ? x_of(args) : y_of(args),
                       .s = shape_of(&task->problem)};
    job.parts = split_of(task, &job.s);
    job.l = layout_of(&task->problem, &job.s, job.parts);
    fsl_parallel(be, worker_count(job.parts), work_on_cell, &job);
    if (direction == FSL_CONV_WEIGHT_GRAD && job.parts.rows > 1)
        fsl_parallel(be, worker_count(job.parts), add_spares, &job);
}

const conv_method grouped_method = {grouped_cost, grouped_run, grouped_pack};
