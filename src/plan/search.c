/* Simulated annealing under a cap on the shelf. The cap is lowered rung by rung and then raised again, and
 * every state that is visited is offered to the archive, so no good schedule is lost.
 *
 * The constants trade planning time for quality. tests/plan/test_search.c holds the result to the best
 * schedule of a small network and to known ones of ResNet-18, and is the place to try other values. */
#include "plan/search.h"

#include "base/alloc.h"
#include "plan/archive.h"
#include "plan/checkpoints.h"
#include "plan/moves.h"

enum {
    /* On each rung. A value has a few passes, each with 64 kinds of flip, so this tries most of them. */
    MOST_MOVES_PER_VALUE = 200,

    /* Moves times passes, on each rung. Weighing a move takes a look at every pass, so this bounds the time.
     */
    MOST_RUNG_WORK = 2000000,

    /* Without repeats the shelf soon stops shrinking. It has, once it is this many buckets (a sixth) over. */
    HOPELESS_BUCKETS = 6,
};

/* Energy is time, in units of the time that recomputation already costs. So a move that adds 3% to that cost
 * is often accepted at the start of a rung and hardly ever at its end, on every rung alike. A tenth of the
 * step is added to the unit, or it would be 0 on the first rung. */
static const double hottest = 0.03, coldest = 0.0015, unit_at_the_start = 0.1;

/* The energy of a shelf that is twice the cap. Halving a shelf costs roughly one unit, so at three it always
 * pays to get under the cap, while a small excess can still be crossed. */
static const double excess_price = 3;

/* The peak alone would not reward lowering one of several equal peaks. So the mean excess over all passes
 * counts too, with a weight that makes it as telling as the peak when a quarter of the passes are over. */
static const double mean_excess_weight = 4;

/* A rise of this many temperatures has a chance of 2e-9, so no random number is spent on it. */
static const double hopeless_rise = 20;

/* A move that has come to cost this many temperatures more than it can gain (a chance under 1%) is given up
 * half-way. Its second flip may yet take work away, so it has in hand a few convolutions and a share of what
 * is being recomputed. */
static const double abandoned_rise = 5, convolutions_in_hand = 4, recomputation_in_hand = 0.25;

/* `balanced` takes at most 1.3 times the time. Chunks may win a little of that back. */
static const double modest_slowdown = 1.35;

typedef struct {
    const fsl_step *step;
    fsl_search_kind kind;
    fsl_shelf_layout layout;
    fsl_draft draft;
    fsl_moves moves;
    fsl_archive archive;
    double least_seconds; /* of the schedule that repeats nothing */
    double slowest_node_seconds;
    int moves_per_rung;
} search;

typedef struct {
    int64_t peak, excess; /* the excess over the cap is summed over the passes */
} shelf_use;

/* By value, a new value can take the place of only one that dies with it (fsl_place_stored). So they pair
 * off, and each pair shares the smaller one's bytes. This reckons with their mean sizes. */
static int64_t bytes_shared_by_value(const fsl_turnover *turnover)
{
    int64_t born = fsl_total_count(turnover->born), dying = fsl_total_count(turnover->dying);
    if (born == 0 || dying == 0) return 0;
    return FSL_MIN(born, dying) *
           FSL_MIN(fsl_total_bytes(turnover->born) / born, fsl_total_bytes(turnover->dying) / dying);
}

static inline shelf_use measure_in(const search *s, int64_t cap, fsl_shelf_layout layout)
{
    shelf_use use = {0};
    int64_t stored = 0;
    const fsl_turnover *turnover = s->draft.turnover, *end = turnover + s->step->pass_count;
    for (; turnover < end; turnover++) {
        int64_t dying = fsl_total_bytes(turnover->dying);
        stored += fsl_total_bytes(turnover->born) - dying;
        int64_t bytes =
            layout == FSL_SHELF_BY_VALUE ? stored + dying - bytes_shared_by_value(turnover) : stored;
        use.peak = FSL_MAX(use.peak, bytes);
        use.excess += FSL_MAX(bytes - cap, 0);
    }
    return use;
}

static shelf_use measure_shelf(const search *s, int64_t cap)
{
    return s->layout == FSL_SHELF_BY_VALUE ? measure_in(s, cap, FSL_SHELF_BY_VALUE)
                                           : measure_in(s, cap, FSL_SHELF_BY_IMAGE);
}

static void offer_draft(search *s)
{
    fsl_archive_offer(&s->archive, &s->draft, measure_shelf(s, 0).peak);
}

static bool repeats_arithmetic(const search *s)
{
    const fsl_draft *draft = &s->draft;
    for (size_t i = 0; i < draft->journal_count; i++) {
        const fsl_draft_entry *entry = &draft->journal[i];
        if (fsl_node_row(&s->step->nodes[entry->node])->multiply_adds &&
            fsl_pass_has(draft->computed, entry->node, entry->pass) &&
            (fsl_draft_previous(draft, entry->node, entry->pass) != FSL_NONE ||
             entry->cell.holding == FSL_ABSENT))
            return true;
    }
    return false;
}

static double energy(const search *s, shelf_use use, int64_t cap, double unit)
{
    double over =
        (double)FSL_MAX(use.peak - cap, 0) + (double)use.excess * mean_excess_weight / s->step->pass_count;
    return s->draft.seconds / unit + excess_price * over / (double)cap;
}

static bool accepts(search *s, double rise)
{
    return rise <= 0 || (rise < hopeless_rise && fsl_random_uniform(&s->moves.random, 0, 1) < exp(-rise));
}

static double seconds_in_hand(const search *s)
{
    return convolutions_in_hand * s->slowest_node_seconds +
           recomputation_in_hand * (s->draft.seconds - s->least_seconds);
}

static void anneal(search *s, int bucket)
{
    int64_t cap = fsl_archive_cap(&s->archive, bucket);
    double unit = s->draft.seconds - (1 - unit_at_the_start) * s->least_seconds;
    double temperature = hottest, cooling = pow(coldest / hottest, 1.0 / s->moves_per_rung);
    double current = energy(s, measure_shelf(s, cap), cap, unit);
    for (int move = 0; move < s->moves_per_rung; move++) {
        temperature *= cooling;
        double hopeless_seconds = (current + abandoned_rise * temperature) * unit;
        if (!fsl_move(&s->moves, &s->draft, hopeless_seconds + seconds_in_hand(s))) continue;
        if (s->draft.abandoned || (s->kind == FSL_SEARCH_NO_REPEATS && repeats_arithmetic(s))) {
            fsl_draft_undo(&s->draft);
            continue;
        }
        shelf_use use = measure_shelf(s, cap);
        fsl_archive_offer(&s->archive, &s->draft, use.peak);
        double proposed = energy(s, use, cap, unit);
        if (accepts(s, (proposed - current) / temperature))
            current = proposed;
        else
            fsl_draft_undo(&s->draft);
    }
}

/* A rung goes on from where the last one ended, unless the archive has a faster schedule within its cap. */
static void climb_to(search *s, int bucket)
{
    int fastest = fsl_archive_fastest_from(&s->archive, bucket);
    if (s->archive.seconds[fastest] < s->draft.seconds)
        fsl_draft_restore(&s->draft, fsl_archive_sets(&s->archive, fastest));
    anneal(s, bucket);
}

/* In buckets. Rungs lie close where this kind of search is to supply plans, and far apart where another
 * does, or where plans are so slow that hardly anyone will take them. */
static int rung_spacing(const search *s)
{
    double slowdown = s->draft.seconds / s->least_seconds;
    if (s->kind == FSL_SEARCH_NO_REPEATS) return 3;
    if (slowdown < (s->kind == FSL_SEARCH_MODEST ? 1.05 : 1.25)) return 6;
    return slowdown < 2.6 ? 2 : slowdown < 4.5 ? 4 : 16;
}

static bool is_last_rung(const search *s, int bucket, int reached)
{
    if (s->kind == FSL_SEARCH_NO_REPEATS && reached + HOPELESS_BUCKETS < bucket) return true;
    if (s->kind == FSL_SEARCH_MODEST && s->draft.seconds > modest_slowdown * s->least_seconds) return true;
    return reached == FSL_EMPTY_BUCKET;
}

/* The way back up takes the buckets between the rungs of the way down. */
static void climb_ladder(search *s)
{
    int rungs[FSL_BUCKET_COUNT], count = 0;
    for (int bucket = 1; bucket < FSL_TINY_BUCKET; bucket += rung_spacing(s)) {
        rungs[count++] = bucket;
        climb_to(s, bucket);
        int reached = fsl_archive_bucket(&s->archive, measure_shelf(s, 0).peak);
        if (is_last_rung(s, bucket, reached)) break;
        bucket = FSL_MAX(bucket, reached); /* the rungs between are met already */
    }
    while (--count > 0)
        climb_to(s, rungs[count - 1] + 1);
}

/* Segments of every size down to a 256th of the network, by steps of a sixth. */
static void offer_checkpoints(search *s)
{
    for (int bucket = 0; bucket <= 8 * FSL_BUCKETS_PER_HALVING; bucket += FSL_BUCKETS_PER_HALVING / 4) {
        fsl_checkpoint_evenly(&s->draft, fsl_archive_cap(&s->archive, bucket));
        offer_draft(s);
        fsl_draft_undo(&s->draft);
    }
}

static void offer_empty_shelf(search *s)
{
    fsl_draft_begin(&s->draft, INFINITY);
    for (int pass = 0; pass < s->step->pass_count; pass++)
        for (int node = s->step->node_count - 1; node >= 0; node--)
            fsl_draft_recompute(&s->draft, node, pass, 0);
    offer_draft(s);
}

/* Every schedule that is kept must be weighed for each batch. So one with a larger shelf has to be faster
 * by 0.1%, and by a hundredth of what recomputation costs it. */
static bool is_worth_keeping(const search *s, double seconds, double seconds_of_smaller)
{
    double slowdown = seconds / s->least_seconds;
    if (s->kind == FSL_SEARCH_MODEST && slowdown > modest_slowdown) return false;
    return seconds * (1 + 0.001 + 0.01 * (slowdown - 1)) < seconds_of_smaller;
}

static bool collect(const search *s, fsl_schedules *found, fsl_error *err)
{
    double fastest = INFINITY;
    for (int bucket = FSL_EMPTY_BUCKET; bucket >= 0; bucket--) {
        if (!is_worth_keeping(s, s->archive.seconds[bucket], fastest)) continue;
        fastest = s->archive.seconds[bucket];
        if (!FSL_RESERVE(found->items, found->capacity, found->count + 1, err) ||
            !fsl_schedule_create(&found->items[found->count++], s->step,
                                 fsl_archive_sets(&s->archive, bucket), s->layout, err))
            return false;
    }
    return true;
}

static bool prepare(search *s, const double *node_seconds, fsl_error *err)
{
    const fsl_step *step = s->step;
    if (!fsl_draft_init(&s->draft, step, node_seconds, err) ||
        !fsl_archive_init(&s->archive, &s->draft, measure_shelf(s, 0).peak, err) ||
        !fsl_moves_init(&s->moves, step, fsl_random_for(0, "schedule search", s->kind), err))
        return false;
    s->least_seconds = s->draft.seconds;
    for (int node = 0; node < step->node_count; node++)
        s->slowest_node_seconds = fmax(s->slowest_node_seconds, node_seconds[node]);
    int values = s->moves.value_count;
    int moves_per_value = FSL_MIN(2 * values, MOST_MOVES_PER_VALUE); /* a small network has few states */
    int moves = moves_per_value * values, most = MOST_RUNG_WORK / step->pass_count;
    /* Few moves are accepted on a tight shelf, or where values must also pair off, so those get more. */
    s->moves_per_rung = FSL_MIN(s->kind == FSL_SEARCH_ALL ? 2 * moves : moves, most);
    if (s->kind == FSL_SEARCH_MODEST && s->layout == FSL_SHELF_BY_VALUE) s->moves_per_rung *= 2;
    return true;
}

bool fsl_search(fsl_schedules *found, const fsl_step *step, const double *node_seconds, fsl_search_kind kind,
                fsl_shelf_layout layout, fsl_error *err)
{
    search s = {.step = step, .kind = kind, .layout = layout};
    bool ok = prepare(&s, node_seconds, err);
    if (ok) {
        offer_draft(&s);
        if (s.archive.most_bytes > 0) {
            if (kind != FSL_SEARCH_NO_REPEATS) offer_checkpoints(&s);
            climb_ladder(&s);
        }
        if (kind == FSL_SEARCH_ALL) offer_empty_shelf(&s);
        ok = collect(&s, found, err);
    }
    fsl_draft_release(&s.draft);
    fsl_archive_release(&s.archive);
    free(s.moves.values);
    return ok;
}

void fsl_schedules_release(fsl_schedules *schedules)
{
    for (size_t i = 0; i < schedules->count; i++)
        fsl_schedule_release(&schedules->items[i]);
    free(schedules->items);
    *schedules = (fsl_schedules){0};
}
