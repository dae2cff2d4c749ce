/* The ways to run each pass of a schedule that are worth having: chunk sizes, algorithms and held weights,
 * kept where no other way is both smaller and faster. */
#ifndef FSL_PLAN_WAYS_H
#define FSL_PLAN_WAYS_H

#include "plan/builder.h"

enum { FSL_MAX_CHUNK = 256, FSL_MAX_CHUNK_SIZES = 10, FSL_ALLOWANCES = 4 };

typedef struct {
    double seconds;
    size_t live_bytes;
    size_t placed_bytes;      /* 0 until it is needed */
    uint8_t chunk, allowance; /* indexes */
    bool holds_weights;
} fsl_way;

typedef struct {
    size_t first, count; /* by rising bytes and falling time */
} fsl_way_range;

/* A schedule with one choice of algorithms for its pinned convolutions. */
typedef struct {
    const fsl_schedule *schedule;
    const fsl_conv_sheet *pinned_sheet;
    size_t pinned_allowance;
    size_t first_range; /* one for each pass */
} fsl_variant;

typedef struct {
    fsl_builder builder;
    fsl_pass_terms chunks[FSL_MAX_CHUNK_SIZES]; /* rising */
    int chunk_count;
    const fsl_conv_sheet *typical;
    size_t allowances[FSL_ALLOWANCES]; /* falling */

    fsl_way *items;
    fsl_way_range *ranges;
    fsl_variant *variants;
    size_t count, capacity, range_count, range_capacity, variant_count, variant_capacity;
} fsl_ways;

/* Release *ways whether or not this succeeds. */
bool fsl_ways_init(fsl_ways *ways, const fsl_step *step, fsl_conv_costs *convs, fsl_batch_shape batch,
                   fsl_error *err);
void fsl_ways_release(fsl_ways *ways);

/* Appends the schedule's variants. */
bool fsl_ways_add(fsl_ways *ways, const fsl_schedule *schedule, fsl_error *err);

fsl_pass_terms fsl_way_terms(const fsl_ways *ways, const fsl_variant *variant, const fsl_way *way);

#endif
