#include "plan/candidates.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/work.h"

/* Where one choice must serve calls of every size, it is made for a size in the middle of the range. */
enum { TYPICAL_CHUNK = 16 };

/* Powers of two, each lowered as far as it can be without adding a chunk. */
static bool list_chunks(fsl_candidates *candidates, fsl_error *err)
{
    int images = candidates->builder.share.images;
    for (int most = 1; most <= FSL_MAX_CHUNK && most / 2 < images; most *= 2) {
        int chunk = FSL_CEIL_DIV(images, FSL_CEIL_DIV(images, most));
        fsl_pass_settings *settings = &candidates->chunks[candidates->chunk_count++];
        if (!fsl_builder_set_chunk(&candidates->builder, settings, chunk, err)) return false;
        if (most <= TYPICAL_CHUNK) candidates->typical = settings->chunk;
    }
    return true;
}

/* From no limit down to none at all, by way of two that exclude only the hungriest layers' fastest
 * algorithms. */
static void list_allowances(fsl_candidates *candidates)
{
    const fsl_step *step = candidates->builder.step;
    size_t most = 0;
    for (int i = 0; i < step->node_count; i++) {
        if (!fsl_node_convolves(&step->nodes[i])) continue;
        const fsl_conv_algorithms *algorithms = fsl_conv_algorithms_of(candidates->typical, &step->nodes[i]);
        int fastest = fsl_conv_choose(algorithms, (fsl_conv_criteria){.allowance = SIZE_MAX});
        most = FSL_MAX(most, fsl_conv_need(&algorithms->by_number[fastest]));
    }
    const size_t allowances[FSL_ALLOWANCES] = {SIZE_MAX, most / 2, most / 6, 0};
    memcpy(candidates->allowances, allowances, sizeof allowances);
}

bool fsl_candidates_init(fsl_candidates *candidates, const fsl_step *step, fsl_conv_costs *convs,
                         fsl_batch_share share, fsl_error *err)
{
    *candidates = (fsl_candidates){0};
    if (!fsl_builder_init(&candidates->builder, step, convs, share, FSL_SHARE_BY_LIFETIME, err) ||
        !list_chunks(candidates, err))
        return false;
    list_allowances(candidates);
    return true;
}

void fsl_candidates_release(fsl_candidates *candidates)
{
    fsl_builder_release(&candidates->builder);
    free(candidates->items);
    free(candidates->ranges);
    free(candidates->variants);
    *candidates = (fsl_candidates){0};
}

static bool ties_passes(const fsl_candidates *candidates)
{
    return candidates->builder.convs->device->bits_depend_on_call_size;
}

fsl_pass_settings fsl_candidate_settings(const fsl_candidates *candidates, const fsl_variant *variant,
                                         const fsl_candidate *candidate)
{
    fsl_pass_settings settings = candidates->chunks[candidate->chunk];
    settings.allowance = candidates->allowances[candidate->allowance];
    settings.holds_weights = candidate->holds_weights;
    settings.repeated_table = ties_passes(candidates) ? settings.chunk : candidates->typical;
    settings.repeated_allowance = ties_passes(candidates) ? settings.allowance : variant->repeated_allowance;
    return settings;
}

/* `list` has room for one more. */
static void keep_if_worthwhile(fsl_candidate *list, size_t *count, fsl_candidate candidate)
{
    size_t at = 0;
    for (; at < *count && list[at].live_bytes <= candidate.live_bytes; at++)
        if (list[at].seconds <= candidate.seconds) return;
    if (at > 0 && list[at - 1].live_bytes == candidate.live_bytes) at--;
    size_t beaten = at;
    while (beaten < *count && list[beaten].seconds >= candidate.seconds)
        beaten++;
    memmove(&list[at + 1], &list[beaten], (*count - beaten) * sizeof *list);
    *count += at + 1 - beaten;
    list[at] = candidate;
}

/* What other settings could change about a pass. */
typedef struct {
    size_t most_need;
    bool prepares;
} leeway;

/* Emits the leader and the passes that are tied to it with one candidate's settings. */
static leeway weigh(fsl_candidates *candidates, const fsl_variant *variant, int leader,
                    fsl_candidate candidate)
{
    fsl_builder *builder = &candidates->builder;
    fsl_candidate_range *ranges = &candidates->ranges[variant->first_range];
    fsl_pass_settings settings = fsl_candidate_settings(candidates, variant, &candidate);
    leeway left = {0};
    for (int pass = leader; pass < variant->schedule->pass_count; pass++) {
        if (ranges[pass].leader != leader) continue;
        fsl_emitted emitted = fsl_builder_emit(builder, variant->schedule, pass, &settings);
        candidate.live_bytes = FSL_MAX(candidate.live_bytes, emitted.pass.live_bytes);
        candidate.seconds +=
            fsl_pass_work(builder->step, &emitted.pass, &settings, builder->convs->device).seconds;
        left.most_need = FSL_MAX(left.most_need, emitted.most_need);
        left.prepares |= emitted.prepares;
    }
    keep_if_worthwhile(&candidates->items[ranges[leader].first], &ranges[leader].count, candidate);
    return left;
}

static void weigh_chunk(fsl_candidates *candidates, const fsl_variant *variant, int leader, int chunk)
{
    bool several_chunks = candidates->chunks[chunk].chunk->images < candidates->builder.share.images;
    size_t need = SIZE_MAX;
    for (int allowance = 0; allowance < FSL_ALLOWANCES; allowance++) {
        if (allowance > 0 && need <= candidates->allowances[allowance])
            continue; /* it would change nothing */
        fsl_candidate candidate = {
            .chunk = (uint8_t)chunk, .allowance = (uint8_t)allowance, .holds_weights = true};
        leeway left = weigh(candidates, variant, leader, candidate);
        need = left.most_need;
        candidate.holds_weights = false;
        if (several_chunks && left.prepares) weigh(candidates, variant, leader, candidate);
    }
}

static bool weigh_pass(fsl_candidates *candidates, const fsl_variant *variant, int leader, fsl_error *err)
{
    size_t most_candidates = (size_t)FSL_MAX_CHUNK_SIZES * FSL_ALLOWANCES * 2;
    if (!FSL_RESERVE(candidates->items, candidates->capacity, candidates->count + most_candidates, err))
        return false;
    fsl_candidate_range *range = &candidates->ranges[variant->first_range + (size_t)leader];
    range->first = candidates->count;
    for (int chunk = 0; chunk < candidates->chunk_count; chunk++)
        weigh_chunk(candidates, variant, leader, chunk);
    candidates->count += range->count;
    return true;
}

/* The two passes, and all that are tied to either, get the first of them as their leader. */
static void tie(fsl_candidate_range *ranges, int pass_count, int a, int b)
{
    int kept = FSL_MIN(ranges[a].leader, ranges[b].leader),
        dropped = FSL_MAX(ranges[a].leader, ranges[b].leader);
    for (int pass = dropped; kept != dropped && pass < pass_count; pass++)
        if (ranges[pass].leader == dropped) ranges[pass].leader = kept;
}

static void choose_leaders(const fsl_candidates *candidates, const fsl_schedule *schedule,
                           fsl_candidate_range *ranges)
{
    for (int pass = 0; pass < schedule->pass_count; pass++)
        ranges[pass] = (fsl_candidate_range){.leader = pass};
    for (int node = 0; ties_passes(candidates) && node < schedule->step->node_count; node++) {
        if (!fsl_schedule_repeats_bits(schedule, node)) continue;
        for (int pass = 0, previous = FSL_NONE; pass < schedule->pass_count; pass++) {
            if (!fsl_pass_has(schedule->computed, node, pass)) continue;
            if (previous != FSL_NONE) tie(ranges, schedule->pass_count, previous, pass);
            previous = pass;
        }
    }
}

static int repeated_algorithm(const fsl_candidates *candidates, const fsl_variant *variant, int node)
{
    fsl_pass_settings settings = fsl_candidate_settings(candidates, variant, &(fsl_candidate){0});
    return fsl_repeated_algorithm(candidates->builder.step, node, &settings,
                                  candidates->builder.convs->device);
}

static bool pass_differs(fsl_candidates *candidates, const fsl_variant *a, const fsl_variant *b, int pass)
{
    const fsl_outline *outline = fsl_builder_outline(&candidates->builder, a->schedule, pass);
    for (const int *node = outline->order; node < outline->order + outline->order_count; node++)
        if (outline->nodes[*node].repeated && fsl_node_convolves(&a->schedule->step->nodes[*node]) &&
            repeated_algorithm(candidates, a, *node) != repeated_algorithm(candidates, b, *node))
            return true;
    return false;
}

/* It shares the passes that are the same with the schedule's previous variant, and is dropped if all are. */
static bool add_variant(fsl_candidates *candidates, fsl_variant variant, fsl_error *err)
{
    size_t passes = (size_t)variant.schedule->pass_count, known = candidates->count;
    if (!FSL_RESERVE(candidates->ranges, candidates->range_capacity, candidates->range_count + passes, err) ||
        !FSL_RESERVE(candidates->variants, candidates->variant_capacity, candidates->variant_count + 1, err))
        return false;
    const fsl_variant *previous = NULL;
    if (candidates->variant_count &&
        candidates->variants[candidates->variant_count - 1].schedule == variant.schedule)
        previous = &candidates->variants[candidates->variant_count - 1];
    variant.first_range = candidates->range_count;
    fsl_candidate_range *ranges = &candidates->ranges[variant.first_range];
    choose_leaders(candidates, variant.schedule, ranges);
    for (int pass = 0; pass < variant.schedule->pass_count; pass++) {
        if (ranges[pass].leader != pass)
            ranges[pass] = ranges[ranges[pass].leader];
        else if (previous && !pass_differs(candidates, previous, &variant, pass))
            ranges[pass] = candidates->ranges[previous->first_range + (size_t)pass];
        else if (!weigh_pass(candidates, &variant, pass, err))
            return false;
    }
    if (candidates->count > known) {
        candidates->range_count += passes;
        candidates->variants[candidates->variant_count++] = variant;
    }
    return true;
}

bool fsl_candidates_add(fsl_candidates *candidates, const fsl_schedule *schedule, fsl_error *err)
{
    for (int i = 0; i < (ties_passes(candidates) ? 1 : FSL_ALLOWANCES); i++)
        if (!add_variant(candidates, (fsl_variant){schedule, candidates->allowances[i], 0}, err))
            return false;
    return true;
}
