#include "data/image/resample.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* Weights are fixed point, with room for 8 bits of pixel in an int32. */
enum { FRACTION_BITS = 22, HALF = 1 << (FRACTION_BITS - 1) };

/* One axis of the upright image. */
typedef struct {
    int source, target;
    int64_t scaled, offset;
    ptrdiff_t stride; /* of the target */
    bool reversed;    /* in the stored image */
} axis;

static double triangle(double x)
{
    return fabs(x) < 1 ? 1 - fabs(x) : 0;
}

static int64_t first_shown(const axis *a)
{
    return FSL_MAX(a->offset, 0);
}

static fsl_filter size_filter(const axis *a)
{
    int outputs = (int)(FSL_MIN(a->scaled, a->offset + a->target) - first_shown(a));
    int64_t first = first_shown(a) - a->offset + (a->reversed ? outputs - 1 : 0);
    return (fsl_filter){.outputs = outputs,
                        .taps = 2 * (int)FSL_CEIL_DIV(a->source, a->scaled) + 1,
                        .first_byte = first * a->stride,
                        .step = a->reversed ? -a->stride : a->stride};
}

static size_t filter_values(const fsl_filter *filter)
{
    return (size_t)filter->outputs * (filter->taps + 2);
}

/* The order of these operations decides the rounding, and is Pillow's. */
static void fill_output(fsl_filter *filter, const axis *a, int output)
{
    double scale = a->source / (double)a->scaled;
    double reach = FSL_MAX(scale, 1);
    double per_pixel = 1 / reach;
    int64_t scaled_at = first_shown(a) + (a->reversed ? filter->outputs - 1 - output : output);
    double centre = ((double)scaled_at + 0.5) * scale;
    int low = FSL_MAX((int)(centre - reach + 0.5), 0);
    int high = FSL_MIN((int)(centre + reach + 0.5), a->source);
    double total = 0;
    for (int x = low; x < high; x++)
        total += triangle((x - centre + 0.5) * per_pixel);
    int32_t *weights = filter->weights + (size_t)output * filter->taps;
    for (int x = low; x < high; x++) {
        double weight = triangle((x - centre + 0.5) * per_pixel) / total;
        weights[a->reversed ? high - 1 - x : x - low] = (int32_t)floor(0.5 + weight * (1 << FRACTION_BITS));
    }
    filter->starts[output] = a->reversed ? a->source - high : low;
    filter->counts[output] = high - low;
}

/* Returns the end of the memory that it took. */
static int32_t *fill_filter(fsl_filter *filter, const axis *a, int32_t *memory)
{
    filter->starts = memory;
    filter->counts = filter->starts + filter->outputs;
    filter->weights = filter->counts + filter->outputs;
    for (int output = 0; output < filter->outputs; output++)
        fill_output(filter, a, output);
    return memory + filter_values(filter);
}

size_t fsl_resample_usual_bytes(fsl_picture_shape target)
{
    return 512 * FSL_KIB + 256 * (size_t)(target.height + target.width);
}

bool fsl_resample_begin(fsl_resampler *resampler, fsl_picture target, fsl_picture_shape stored,
                        fsl_orientation orientation, fsl_framing framing, fsl_scratch *scratch,
                        fsl_error *err)
{
    fsl_picture_shape upright = fsl_picture_upright(stored, orientation);
    fsl_picture_shape shape = target.shape;
    axis x = {upright.width, shape.width, framing.width, framing.left, shape.channels, false};
    axis y = {upright.height, shape.height, framing.height, framing.top, x.stride * shape.width, false};
    axis along = orientation.transpose ? y : x;
    axis across = orientation.transpose ? x : y;
    along.reversed = orientation.reverse_columns;
    across.reversed = orientation.reverse_rows;

    /* Pillow scales the upright image's width first, and rounds between the two passes. */
    fsl_resampler r = {.along = size_filter(&along),
                       .across = size_filter(&across),
                       .across_first = orientation.transpose,
                       .channels = shape.channels};
    r.line_values = (size_t)(r.across_first ? stored.width : r.along.outputs) * shape.channels;
    r.open_lines = (int)FSL_MIN(r.across.outputs, 2 * FSL_CEIL_DIV(across.scaled, across.source) + 1);
    size_t sum_values = r.open_lines * r.line_values;
    size_t values = filter_values(&r.along) + filter_values(&r.across) + sum_values;
    int32_t *memory = fsl_scratch_take(scratch, values * sizeof *memory + r.line_values, err);
    if (!memory) return false;
    r.sums = fill_filter(&r.across, &across, fill_filter(&r.along, &along, memory));
    r.line = (uint8_t *)(r.sums + sum_values);
    r.target = target.pixels + r.along.first_byte + r.across.first_byte;
    memset(r.sums, 0, sum_values * sizeof *r.sums);
    memset(target.pixels, 0, fsl_picture_bytes(shape));
    *resampler = r;
    return true;
}

static uint8_t rounded(int32_t sum)
{
    return (uint8_t)FSL_MIN((sum + HALF) >> FRACTION_BITS, 255);
}

static inline void filter_pixels(uint8_t *out, ptrdiff_t step, const uint8_t *row, fsl_filter filter,
                                 int channels)
{
    for (ptrdiff_t i = 0; i < filter.outputs; i++) {
        const int32_t *weights = filter.weights + i * filter.taps;
        const uint8_t *pixel = row + (size_t)filter.starts[i] * channels;
        int32_t sums[3] = {0};
        for (int tap = 0; tap < filter.counts[i]; tap++, pixel += channels)
            for (int c = 0; c < channels; c++)
                sums[c] += weights[tap] * pixel[c];
        for (int c = 0; c < channels; c++)
            out[i * step + c] = rounded(sums[c]);
    }
}

/* With a constant number of channels, the compiler keeps the sums in registers. */
static void filter_along(const fsl_resampler *r, uint8_t *out, ptrdiff_t step, const uint8_t *row)
{
    if (r->channels == 1)
        filter_pixels(out, step, row, r->along, 1);
    else
        filter_pixels(out, step, row, r->along, 3);
}

static int32_t *sums_of(const fsl_resampler *r, int output)
{
    return r->sums + (size_t)(output % r->open_lines) * r->line_values;
}

static void add_line(int32_t *restrict sums, const uint8_t *restrict line, size_t count, int32_t weight)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * line[i];
}

static void take_line(uint8_t *restrict line, int32_t *restrict sums, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        line[i] = rounded(sums[i]);
        sums[i] = 0;
    }
}

static void finish_output(fsl_resampler *r)
{
    uint8_t *out = r->target + r->outputs_done * r->across.step;
    bool straight = !r->across_first && r->along.step > 0;
    take_line(straight ? out : r->line, sums_of(r, r->outputs_done), r->line_values);
    if (r->across_first)
        filter_along(r, out, r->along.step, r->line);
    else if (!straight)
        for (ptrdiff_t i = 0; i < r->along.outputs; i++)
            memcpy(out + i * r->along.step, r->line + i * r->channels, r->channels);
    r->outputs_done++;
}

void fsl_resample_row(fsl_resampler *resampler, const uint8_t *row)
{
    fsl_resampler *r = resampler;
    const fsl_filter *across = &r->across;
    int y = r->rows_done++;
    if (r->outputs_done == across->outputs || y < across->starts[r->outputs_done]) return;
    if (!r->across_first) {
        filter_along(r, r->line, r->channels, row);
        row = r->line;
    }
    for (int i = r->outputs_done; i < across->outputs && across->starts[i] <= y; i++)
        add_line(sums_of(r, i), row, r->line_values,
                 across->weights[(size_t)i * across->taps + y - across->starts[i]]);
    while (r->outputs_done < across->outputs &&
           across->starts[r->outputs_done] + across->counts[r->outputs_done] <= y + 1)
        finish_output(r);
}
