#include "job/fit.h"

#include "base/numbers.h"
#include "job/memory.h"
#include "job/sharing.h"

typedef struct {
    int units;          /* images, ways or queries, by the growth */
    double spare_bytes; /* negative if it does not fit */
} trial;

static fsl_batch_shape grown(fsl_batch_growth growth, int units)
{
    fsl_batch_shape from = growth.from;
    if (!growth.by_queries) return fsl_batch_resized(from, units);
    return (fsl_batch_shape){from.ways * (from.shots + units), from.ways, from.shots};
}

/* That a config can ask for. */
static int most_units(fsl_batch_growth growth)
{
    fsl_batch_shape from = growth.from;
    if (!from.ways) return FSL_MAX_BATCH;
    int most = growth.by_queries ? FSL_MAX_BATCH / from.ways - from.shots
                                 : FSL_MAX_BATCH / (from.images / from.ways);
    return FSL_MIN(most, FSL_MAX_PER_EPISODE);
}

/* That give each process an image. */
static int least_units(fsl_batch_growth growth, int ranks)
{
    fsl_batch_shape from = growth.from;
    if (!from.ways) return ranks;
    return growth.by_queries ? FSL_MAX(1, FSL_CEIL_DIV(ranks, from.ways) - from.shots)
                             : FSL_MAX(2, FSL_CEIL_DIV(ranks, from.images / from.ways));
}

static bool try_batch(double *spare_bytes, const fsl_job *job, fsl_batch_shape batch, fsl_plan_kind kind,
                      fsl_error *err)
{
    fsl_plan *plan;
    if (!fsl_planner_plan(job->planner, &plan, batch, (fsl_plan_request){.kind = kind}, err)) return false;
    size_t host_bytes = fsl_job_host_bytes(job, batch);
    *spare_bytes = fsl_job_host_has_room(job, host_bytes)
                       ? (double)fsl_job_room(job, host_bytes) - (double)plan->peak_bytes
                       : (double)job->host_memory.free - (double)host_bytes;
    fsl_plan_free(plan);
    return true;
}

/* Memory is nearly linear in the batch, so a line through two trials lands close. */
static int next_guess(trial a, trial b, int least, int most)
{
    double slope = (a.spare_bytes - b.spare_bytes) / (b.units - a.units);
    double guess = slope > 0 ? floor(a.units + a.spare_bytes / slope) : 2.0 * least;
    return (int)fmin(fmax(guess, least), most);
}

static int first_guess(fsl_batch_growth growth, int least)
{
    fsl_batch_shape from = growth.from;
    int units = growth.likely_images;
    if (from.ways)
        units = growth.by_queries ? units / from.ways - from.shots
                                  : (int)((int64_t)units * from.ways / from.images);
    return FSL_MIN(FSL_MAX(units, least), most_units(growth));
}

/* It gives the line its slope. A likely first guess is only nudged, which often ends the search. */
static int second_guess(fsl_batch_growth growth, trial first)
{
    enum { BLIND_GUESS = 16 };
    int nudge = 1 + first.units / 100;
    if (!growth.likely_images) return BLIND_GUESS;
    return first.spare_bytes >= 0 ? first.units + nudge : first.units - nudge;
}

bool fsl_job_largest_batch(fsl_batch_shape *out, const fsl_job *job, fsl_batch_growth growth,
                           fsl_plan_kind kind, fsl_error *err)
{
    enum { TRIALS_BEFORE_HALVING = 8 };
    if (kind == FSL_PLAN_BUDGET) kind = FSL_PLAN_MIN;
    int least = least_units(growth, fsl_job_process(job).ranks);
    int fits = 0, too_many = most_units(growth) + 1;
    trial previous = {0}, latest = {.units = first_guess(growth, least)};
    for (int trials = 1; too_many > FSL_MAX(least, fits + 1 + fits / 100); trials++) {
        if (!try_batch(&latest.spare_bytes, job, grown(growth, latest.units), kind, err)) return false;
        *(latest.spare_bytes >= 0 ? &fits : &too_many) = latest.units;
        int margin = 1 + fits / 100;
        int guess = trials == 1 ? second_guess(growth, latest)
                    : trials <= TRIALS_BEFORE_HALVING
                        ? next_guess(previous, latest, fits + margin, too_many - margin)
                        : FSL_MIN(2 * fits, (fits + too_many) / 2);
        previous = latest;
        latest = (trial){.units = FSL_MAX(least, FSL_MIN(guess, too_many - 1))};
    }
    *out = fits ? grown(growth, fits) : (fsl_batch_shape){0};
    return true;
}
