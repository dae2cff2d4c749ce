/* For each pass of a schedule, the settings that are worth having: those that no other beats in both scratch
 * and time.
 *
 * A repeated convolution must give the same bits in every pass, which limits the choice in one of two ways.
 * If the device's bits depend on the algorithm alone, the schedule has a *variant* for each allowance from
 * which those algorithms are chosen, and within a variant every pass is free. If they depend on the call size
 * too, passes that share a convolution are *tied*: they take their settings together, as one. */
#ifndef FSL_PLAN_CANDIDATES_H
#define FSL_PLAN_CANDIDATES_H

#include "plan/builder.h"

enum { FSL_MAX_CHUNK = 256, FSL_MAX_CHUNK_SIZES = 10, FSL_ALLOWANCES = 4 };

/* The settings of a pass, or of tied passes, and what they cost. */
typedef struct {
    double seconds;
    size_t live_bytes;
    size_t placed_bytes;      /* 0 until it is needed */
    uint8_t chunk, allowance; /* indexes */
    bool holds_weights;
} fsl_candidate;

/* Tied passes have the same range, and their leader answers for all. */
typedef struct {
    size_t first, count; /* by rising bytes and falling time */
    int leader;          /* the first pass that this one is tied to, or itself */
} fsl_candidate_range;

typedef struct {
    const fsl_schedule *schedule;
    size_t repeated_allowance;
    size_t first_range; /* one for each pass */
} fsl_variant;

typedef struct {
    fsl_builder builder;
    fsl_pass_settings chunks[FSL_MAX_CHUNK_SIZES]; /* rising */
    int chunk_count;
    const fsl_conv_table *typical;
    size_t allowances[FSL_ALLOWANCES]; /* falling */

    fsl_candidate *items;
    fsl_candidate_range *ranges;
    fsl_variant *variants;
    size_t count, capacity, range_count, range_capacity, variant_count, variant_capacity;
} fsl_candidates;

/* Release *candidates whether or not this succeeds. */
bool fsl_candidates_init(fsl_candidates *candidates, const fsl_step *step, fsl_conv_costs *convs,
                         fsl_batch_share share, fsl_error *err);
void fsl_candidates_release(fsl_candidates *candidates);

/* Appends the schedule's variants. */
bool fsl_candidates_add(fsl_candidates *candidates, const fsl_schedule *schedule, fsl_error *err);

fsl_pass_settings fsl_candidate_settings(const fsl_candidates *candidates, const fsl_variant *variant,
                                         const fsl_candidate *candidate);

#endif
