#include "plan/frontier.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/candidates.h"
#include "plan/place.h"
#include "plan/work.h"

/* Between one point of a variant and the next. The model of time is far coarser than this. */
static const double worthwhile_gain = 0.002;

struct fsl_frontier {
    fsl_candidates candidates;
    fsl_frontier_point *points;   /* the fastest first */
    fsl_frontier_point **by_size; /* the smallest first */
    size_t count, capacity;
};

static const fsl_candidate_range *ranges_of(const fsl_frontier *frontier, size_t variant)
{
    return &frontier->candidates.ranges[frontier->candidates.variants[variant].first_range];
}

/* The fastest within the limit, or else the smallest. */
static fsl_candidate *candidate_within(const fsl_frontier *frontier, fsl_candidate_range range, size_t limit)
{
    fsl_candidate *candidates = &frontier->candidates.items[range.first];
    size_t at = 0;
    while (at + 1 < range.count && candidates[at + 1].live_bytes <= limit)
        at++;
    return &candidates[at];
}

static size_t with_shelves(const fsl_frontier *frontier, size_t variant, size_t scratch_bytes)
{
    size_t shelf = frontier->candidates.variants[variant].schedule->shelf_bytes;
    return fsl_size_add(fsl_size_mul(shelf, (size_t)frontier->candidates.builder.share.images),
                        scratch_bytes);
}

/* Raises the limit on scratch from the least that every pass can meet, one candidate at a time. */
static bool add_points(fsl_frontier *frontier, size_t variant, double fixed_seconds, fsl_error *err)
{
    const fsl_candidate_range *ranges = ranges_of(frontier, variant);
    int passes = frontier->candidates.variants[variant].schedule->pass_count;
    size_t limit = 0;
    for (int pass = 0; pass < passes; pass++)
        limit = FSL_MAX(limit, frontier->candidates.items[ranges[pass].first].live_bytes);

    for (double last_seconds = 0; limit != SIZE_MAX;) {
        fsl_frontier_point point = {fixed_seconds, with_shelves(frontier, variant, limit), 0, limit, variant};
        limit = SIZE_MAX;
        for (int pass = 0; pass < passes; pass++) {
            if (ranges[pass].leader != pass) continue;
            const fsl_candidate *candidate = candidate_within(frontier, ranges[pass], point.scratch_limit);
            point.seconds += candidate->seconds;
            if (candidate + 1 < &frontier->candidates.items[ranges[pass].first + ranges[pass].count])
                limit = FSL_MIN(limit, candidate[1].live_bytes);
        }
        if (last_seconds > 0 && point.seconds * (1 + worthwhile_gain) > last_seconds) continue;
        if (!FSL_RESERVE(frontier->points, frontier->capacity, frontier->count + 1, err)) return false;
        frontier->points[frontier->count++] = point;
        last_seconds = point.seconds;
    }
    return true;
}

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int compare_by_time(const void *left, const void *right)
{
    const fsl_frontier_point *a = left, *b = right;
    if (a->seconds != b->seconds) return a->seconds < b->seconds ? -1 : 1;
    return a->least_bytes != b->least_bytes ? compare_sizes(a->least_bytes, b->least_bytes)
                                            : compare_sizes(a->variant, b->variant);
}

static int compare_by_size(const void *left, const void *right)
{
    const fsl_frontier_point *a = *(fsl_frontier_point *const *)left,
                             *b = *(fsl_frontier_point *const *)right;
    return a->least_bytes != b->least_bytes ? compare_sizes(a->least_bytes, b->least_bytes)
                                            : compare_by_time(a, b);
}

static bool build(fsl_frontier *frontier, const fsl_schedules *lists, size_t list_count,
                  size_t most_shelf_bytes, fsl_error *err)
{
    for (const fsl_schedules *list = lists; list < lists + list_count; list++)
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].shelf_bytes <= most_shelf_bytes &&
                !fsl_candidates_add(&frontier->candidates, &list->items[i], err))
                return false;
    double fixed_seconds = fsl_step_fixed_work(lists->items->step, frontier->candidates.builder.share.whole,
                                               frontier->candidates.builder.convs->device)
                               .seconds;
    for (size_t variant = 0; variant < frontier->candidates.variant_count; variant++)
        if (!add_points(frontier, variant, fixed_seconds, err)) return false;

    frontier->by_size = fsl_calloc(frontier->count, sizeof(fsl_frontier_point *), err);
    if (!frontier->by_size) return false;
    qsort(frontier->points, frontier->count, sizeof *frontier->points, compare_by_time);
    for (size_t i = 0; i < frontier->count; i++)
        frontier->by_size[i] = &frontier->points[i];
    qsort(frontier->by_size, frontier->count, sizeof(fsl_frontier_point *), compare_by_size);
    return true;
}

bool fsl_frontier_create(fsl_frontier **out, const fsl_schedules *lists, size_t list_count,
                         size_t most_shelf_bytes, fsl_conv_costs *convs, fsl_batch_share share,
                         fsl_error *err)
{
    *out = fsl_calloc(1, sizeof **out, err);
    if (*out && fsl_candidates_init(&(*out)->candidates, lists->items->step, convs, share, err) &&
        build(*out, lists, list_count, most_shelf_bytes, err))
        return true;
    fsl_frontier_free(*out);
    *out = NULL;
    return false;
}

void fsl_frontier_free(fsl_frontier *frontier)
{
    if (!frontier) return;
    fsl_candidates_release(&frontier->candidates);
    free(frontier->points);
    free(frontier->by_size);
    free(frontier);
}

static bool place_candidate(fsl_frontier *frontier, fsl_candidate *candidate, size_t index, int leader,
                            fsl_error *err)
{
    const fsl_variant *variant = &frontier->candidates.variants[index];
    fsl_pass_settings settings = fsl_candidate_settings(&frontier->candidates, variant, candidate);
    size_t most = 0, bytes;
    for (int pass = leader; pass < variant->schedule->pass_count; pass++) {
        if (ranges_of(frontier, index)[pass].leader != leader) continue;
        fsl_pass emitted =
            fsl_builder_emit(&frontier->candidates.builder, variant->schedule, pass, &settings).pass;
        if (!fsl_place(emitted.buffers, emitted.buffer_count, emitted.live_bytes, &bytes, err)) return false;
        most = FSL_MAX(most, bytes);
    }
    candidate->placed_bytes = most;
    return true;
}

/* Placing is slow, so it waits until a point might be chosen. */
static bool place_point(fsl_frontier *frontier, fsl_frontier_point *point, fsl_error *err)
{
    if (point->bytes) return true;
    const fsl_candidate_range *ranges = ranges_of(frontier, point->variant);
    size_t scratch_bytes = 0;
    for (int pass = 0; pass < frontier->candidates.variants[point->variant].schedule->pass_count; pass++) {
        fsl_candidate *candidate = candidate_within(frontier, ranges[pass], point->scratch_limit);
        if (candidate->placed_bytes == 0 &&
            !place_candidate(frontier, candidate, point->variant, ranges[pass].leader, err))
            return false;
        scratch_bytes = FSL_MAX(scratch_bytes, candidate->placed_bytes);
    }
    point->bytes = with_shelves(frontier, point->variant, scratch_bytes);
    return true;
}

static double weight_of(fsl_trade trade, double seconds, size_t bytes)
{
    return seconds * pow((double)trade.fixed_bytes + (double)bytes, trade.exponent);
}

/* The least weight that the point can have once it is placed; infinite if it is beyond the trade's limits. */
static double least_weight(const fsl_frontier *frontier, const fsl_frontier_point *point, fsl_trade trade)
{
    bool is_allowed =
        point->seconds <= fmax(trade.most_seconds, frontier->points[0].seconds) &&
        frontier->candidates.variants[point->variant].schedule->multiply_adds <= trade.most_multiply_adds &&
        point->least_bytes <= trade.most_bytes;
    return is_allowed ? weight_of(trade, point->seconds, point->least_bytes) : INFINITY;
}

static bool weigh_point(fsl_frontier *frontier, double *weight, fsl_frontier_point *point, fsl_trade trade,
                        fsl_error *err)
{
    if (!place_point(frontier, point, err)) return false;
    *weight = point->bytes > trade.most_bytes ? INFINITY : weight_of(trade, point->seconds, point->bytes);
    return true;
}

/* The most promising point is placed first, which rules out nearly all others without placing them. */
bool fsl_frontier_best_trade(fsl_frontier *frontier, const fsl_frontier_point **out, fsl_trade trade,
                             fsl_error *err)
{
    *out = NULL;
    fsl_frontier_point *end = frontier->points + frontier->count, *promising = NULL;
    double enough = INFINITY, best = INFINITY;
    for (fsl_frontier_point *point = frontier->points; point < end; point++) {
        double least = least_weight(frontier, point, trade);
        if (least < enough) promising = point;
        enough = fmin(enough, least);
    }
    if (promising && !weigh_point(frontier, &enough, promising, trade, err)) return false;
    for (fsl_frontier_point *point = frontier->points; point < end; point++) {
        double weight = least_weight(frontier, point, trade);
        if (weight >= best || weight > enough) continue;
        if (!weigh_point(frontier, &weight, point, trade, err)) return false;
        if (weight < best) *out = point;
        best = fmin(best, weight);
    }
    return true;
}

static bool find_smallest(fsl_frontier *frontier, const fsl_frontier_point **out, fsl_error *err)
{
    for (size_t i = 0; i < frontier->count && (!*out || frontier->by_size[i]->least_bytes < (*out)->bytes);
         i++) {
        fsl_frontier_point *point = frontier->by_size[i];
        if (!place_point(frontier, point, err)) return false;
        if (!*out || point->bytes < (*out)->bytes) *out = point;
    }
    return true;
}

bool fsl_frontier_fastest(fsl_frontier *frontier, const fsl_frontier_point **out, size_t most_bytes,
                          fsl_error *err)
{
    *out = NULL;
    for (size_t i = 0; !*out && i < frontier->count; i++) {
        fsl_frontier_point *point = &frontier->points[i];
        if (point->least_bytes > most_bytes) continue;
        if (!place_point(frontier, point, err)) return false;
        if (point->bytes <= most_bytes) *out = point;
    }
    return *out || find_smallest(frontier, out, err);
}

bool fsl_frontier_program(fsl_frontier *frontier, fsl_program *out, const fsl_frontier_point *point,
                          fsl_error *err)
{
    const fsl_variant *variant = &frontier->candidates.variants[point->variant];
    fsl_pass_settings *settings = fsl_calloc((size_t)variant->schedule->pass_count, sizeof *settings, err);
    if (!settings) return false;
    for (int pass = 0; pass < variant->schedule->pass_count; pass++)
        settings[pass] = fsl_candidate_settings(
            &frontier->candidates, variant,
            candidate_within(frontier, ranges_of(frontier, point->variant)[pass], point->scratch_limit));
    bool ok = fsl_builder_program(&frontier->candidates.builder, out, variant->schedule, settings, err);
    free(settings);
    return ok;
}
