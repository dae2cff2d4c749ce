#include "plan/schedule.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/place.h"

bool fsl_pass_sets_create(fsl_pass_sets *out, const fsl_step *step, fsl_error *err)
{
    out->words = FSL_CEIL_DIV(step->pass_count, 64);
    out->bits = fsl_calloc((size_t)step->node_count, (size_t)out->words * sizeof *out->bits, err);
    return out->bits != NULL;
}

int fsl_schedule_times_computed(const fsl_schedule *schedule, int node)
{
    int times = 0;
    for (int i = 0; i < schedule->computed.words; i++)
        times += __builtin_popcountll(fsl_pass_row(schedule->computed, node)[i]);
    return times;
}

/* Forward values decide masks and pool winners, on which all passes must agree. A data gradient decides
 * nothing, but in 16 bits two roundings of it would differ enough to matter to BatchNorm's sums. */
bool fsl_schedule_repeats_bits(const fsl_schedule *schedule, int node)
{
    const fsl_node *own = &schedule->step->nodes[node];
    bool bits_matter = fsl_node_row(own)->multiply_adds && (!own->backward || own->precision != FSL_FLOAT32);
    return bits_matter && fsl_schedule_times_computed(schedule, node) > 1;
}

static bool store_until(fsl_schedule *schedule, size_t *capacity, int node, int pass, fsl_error *err)
{
    int born = pass - 1;
    while (!fsl_pass_has(schedule->computed, node, born))
        born--;
    fsl_span *last = schedule->shelf_count ? &schedule->shelf[schedule->shelf_count - 1] : NULL;
    if (last && last->node == node && last->first == born) {
        last->last = pass - 1;
        return true;
    }
    if (!FSL_RESERVE(schedule->shelf, *capacity, (size_t)schedule->shelf_count + 1, err)) return false;
    size_t own = fsl_node_bytes(&schedule->step->nodes[node]), bytes = fsl_round_up(own, FSL_ALIGNMENT);
    schedule->shelf[schedule->shelf_count++] = (fsl_span){.bytes = bytes,
                                                          .padding = bytes - own,
                                                          .first = born,
                                                          .last = pass - 1,
                                                          .node = node,
                                                          .use = FSL_USE_STORED};
    return true;
}

static bool fill_shelf(fsl_schedule *schedule, fsl_error *err)
{
    const fsl_step *step = schedule->step;
    fsl_pass_sets read;
    if (!fsl_pass_sets_create(&read, step, err)) return false;
    for (int node = 0; node < step->node_count; node++)
        for (int i = 0; i < FSL_NODE_INPUTS; i++)
            for (int word = 0; step->nodes[node].inputs[i] != FSL_NONE && word < read.words; word++)
                fsl_pass_row(read, step->nodes[node].inputs[i])[word] |=
                    fsl_pass_row(schedule->computed, node)[word];

    bool ok = true;
    size_t capacity = 0;
    for (int node = 0; node < step->node_count; node++)
        for (int pass = 1; ok && pass < schedule->pass_count; pass++)
            if (fsl_pass_has(read, node, pass) && !fsl_pass_has(schedule->computed, node, pass))
                ok = store_until(schedule, &capacity, node, pass, err);
    free(read.bits);
    return ok;
}

static bool complete(fsl_schedule *schedule, fsl_error *err)
{
    const fsl_step *step = schedule->step;
    for (int node = 0; node < step->node_count; node++)
        schedule->multiply_adds +=
            fsl_schedule_times_computed(schedule, node) * fsl_node_multiply_adds(step, &step->nodes[node]);

    size_t *changes = fsl_calloc((size_t)schedule->pass_count + 1, sizeof *changes, err);
    bool ok = changes && fill_shelf(schedule, err);
    int when;
    if (ok)
        schedule->shelf_live_bytes =
            fsl_most_live(schedule->shelf, schedule->shelf_count, changes, schedule->pass_count, &when);
    free(changes);
    return ok && (schedule->layout == FSL_SHELF_BY_VALUE ? fsl_place_stored : fsl_place)(
                     schedule->shelf, schedule->shelf_count, schedule->shelf_live_bytes,
                     &schedule->shelf_bytes, err);
}

bool fsl_schedule_create(fsl_schedule *out, const fsl_step *step, fsl_pass_sets computed,
                         fsl_shelf_layout layout, fsl_error *err)
{
    *out = (fsl_schedule){.step = step, .pass_count = step->pass_count, .layout = layout};
    if (!fsl_pass_sets_create(&out->computed, step, err)) return false;
    memcpy(out->computed.bits, computed.bits,
           (size_t)step->node_count * (size_t)computed.words * sizeof(uint64_t));
    return complete(out, err);
}

bool fsl_schedule_single_pass(fsl_schedule *out, const fsl_step *step, fsl_error *err)
{
    *out = (fsl_schedule){.step = step, .pass_count = 1};
    if (!fsl_pass_sets_create(&out->computed, step, err)) return false;
    for (int node = 0; node < step->node_count; node++)
        fsl_pass_put(out->computed, node, 0, true);
    return complete(out, err);
}

void fsl_schedule_release(fsl_schedule *schedule)
{
    free(schedule->computed.bits);
    free(schedule->shelf);
    *schedule = (fsl_schedule){0};
}
