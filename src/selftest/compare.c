#include "selftest/compare.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

typedef struct {
    const fsl_trial *trial;
    const fsl_trial_buffer *buffer;
} side;

static const void *image_of(side of, int image)
{
    return of.trial->copy + fsl_trial_image_offset(of.buffer, image);
}

static size_t image_bytes(const fsl_trial_buffer *buffer)
{
    return fsl_precision_bytes(buffer->precision) * buffer->elements;
}

static void fail(fsl_check_result *result, side got, const char *how)
{
    if (result->passed)
        snprintf(result->failure, sizeof result->failure, "%s: '%s' %s", got.trial->label, got.buffer->name,
                 how);
    result->passed = false;
}

static bool is_guard(const fsl_trial *trial, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (trial->copy[i] != FSL_TRIAL_NAN_BYTE) return false;
    return true;
}

static bool guards_hold(side got)
{
    size_t end = got.buffer->offset - FSL_TRIAL_GUARD_BYTES;
    for (int n = 0; n < got.buffer->images; n++) {
        size_t start = fsl_trial_image_offset(got.buffer, n);
        if (!is_guard(got.trial, end, start)) return false;
        end = start + image_bytes(got.buffer);
    }
    return is_guard(got.trial, end, fsl_round_up(end, FSL_ALIGNMENT) + FSL_TRIAL_GUARD_BYTES);
}

static bool same_bytes(side got, side wanted)
{
    for (int n = 0; n < got.buffer->images; n++)
        if (memcmp(image_of(got, n), image_of(wanted, n), image_bytes(got.buffer)) != 0) return false;
    return true;
}

static bool are_neighbours(const uint16_t *a, const uint16_t *b, int64_t i)
{
    return abs(a[i] - b[i]) == 1;
}

static double relative_error(side got, side wanted, int first_image, int images, bool neighbours_are_equal)
{
    fsl_precision precision = got.buffer->precision;
    double difference = 0;
    double scale = 0;
    for (int n = first_image; n < first_image + images; n++)
        for (int64_t i = 0; i < got.buffer->elements; i++) {
            double a = fsl_precision_load(precision, image_of(got, n), i);
            double b = fsl_precision_load(precision, image_of(wanted, n), i);
            if (got.trial->expects_nan && (isnan(b) ? isnan(a) : isinf(b) && a == b)) continue;
            if (!isfinite(a) || !isfinite(b)) return INFINITY;
            scale = fmax(scale, fabs(b));
            if (neighbours_are_equal && are_neighbours(image_of(got, n), image_of(wanted, n), i)) continue;
            difference = fmax(difference, fabs(a - b));
        }
    return difference == 0 ? 0 : scale == 0 ? INFINITY : difference / scale;
}

/* Cutting bits off leaves half of the values smaller than the nearest, and none larger. Fair rounding leaves
 * as many of one as of the other, within the square root of the count; 256 values put the limit 4 times that
 * far away. */
static bool leans_to_one_side(side got, side wanted)
{
    fsl_precision precision = got.buffer->precision;
    int64_t count = got.buffer->images * got.buffer->elements;
    int64_t lean = 0;
    for (int n = 0; n < got.buffer->images; n++)
        for (int64_t i = 0; i < got.buffer->elements; i++) {
            float a = fabsf(fsl_precision_load(precision, image_of(got, n), i));
            float b = fabsf(fsl_precision_load(precision, image_of(wanted, n), i));
            if (a == 0 && b < 0x1p-50F) continue; /* a negligible weight of a softmax may be flushed */
            if (a < b) lean++;
            if (a > b) lean--;
        }
    return count >= 256 && llabs(lean) > count / 4;
}

static void compare_result(fsl_check_result *result, side got, side wanted)
{
    const fsl_trial_buffer *buffer = got.buffer;
    bool rounded = buffer->precision != FSL_FLOAT32 && result->tolerance > 0;
    int together = buffer->role == FSL_ROLE_ROWS ? 1 : buffer->images;
    for (int n = 0; n < buffer->images; n += together) {
        double error = relative_error(got, wanted, n, together, rounded);
        result->worst_error = fmax(result->worst_error, error);
        if (error <= result->tolerance) continue;
        char how[64];
        snprintf(how, sizeof how, "differs from the reference by %.2g", error);
        fail(result, got, isinf(error) ? "is not finite, is unwritten, or should be 0" : how);
    }
    if (rounded && leans_to_one_side(got, wanted)) fail(result, got, "is not rounded to the nearest value");
}

static void compare_twins(fsl_check_result *result, side got)
{
    const fsl_trial_buffer *buffer = got.buffer;
    int together = buffer->role == FSL_ROLE_ROWS ? 1 : buffer->images;
    side twin = {got.trial, &got.trial->buffers[buffer->twin]};
    for (int n = 0; n < buffer->images; n += together)
        if (relative_error(got, twin, n, together, false) > buffer->twin_tolerance)
            fail(result, got, "is rounded differently when computed another way");
}

void fsl_trial_compare(fsl_check_result *result, const fsl_trial *tested, const fsl_trial *reference)
{
    assert(tested->buffer_count == reference->buffer_count);
    result->cases++;
    for (int i = 0; i < tested->buffer_count; i++) {
        side got = {tested, &tested->buffers[i]};
        side wanted = {reference, &reference->buffers[i]};
        if (!guards_hold(got)) fail(result, got, "was written outside its bounds");
        if (got.buffer->role == FSL_ROLE_INPUT) {
            if (!same_bytes(got, wanted)) fail(result, got, "is an input, but was changed");
        } else if (got.buffer->role != FSL_ROLE_OPAQUE) {
            compare_result(result, got, wanted);
        }
        if (got.buffer->twin >= 0) compare_twins(result, got);
    }
}
