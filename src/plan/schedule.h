/* A schedule: which values each pass computes. What a pass reads and does not compute lies on the shelf
 * from the last pass that had it. It does not depend on the batch. */
#ifndef FSL_PLAN_SCHEDULE_H
#define FSL_PLAN_SCHEDULE_H

#include "plan/plan.h"

/* A set of passes for each node: bit p of the node's row. */
typedef struct {
    uint64_t *bits;
    int words; /* in a row */
} fsl_pass_sets;

static inline uint64_t *fsl_pass_row(fsl_pass_sets sets, int node)
{
    return sets.bits + (size_t)node * (size_t)sets.words;
}

static inline bool fsl_pass_has(fsl_pass_sets sets, int node, int pass)
{
    return (fsl_pass_row(sets, node)[(unsigned)pass / 64] >> ((unsigned)pass % 64)) & 1;
}

static inline void fsl_pass_put(fsl_pass_sets sets, int node, int pass, bool present)
{
    uint64_t *word = &fsl_pass_row(sets, node)[(unsigned)pass / 64];
    unsigned bit = (unsigned)pass % 64;
    *word = (*word & ~((uint64_t)1 << bit)) | ((uint64_t)present << bit);
}

/* Empty sets. The caller frees `bits`. */
bool fsl_pass_sets_create(fsl_pass_sets *out, const fsl_step *step, fsl_error *err);

typedef struct {
    const fsl_step *step;
    int pass_count;
    fsl_pass_sets computed; /* reductions included */
    fsl_shelf_layout layout;
    fsl_span *shelf;
    int shelf_count;
    size_t shelf_bytes, shelf_live_bytes;
    double multiply_adds; /* of one image */
} fsl_schedule;

/* Release *out whether or not these succeed. The first copies `computed`, and places the shelf. */
bool fsl_schedule_create(fsl_schedule *out, const fsl_step *step, fsl_pass_sets computed,
                         fsl_shelf_layout layout, fsl_error *err);

/* Every node once, in one pass. Unless the step has only one, that pass must take the batch as one chunk. */
bool fsl_schedule_single_pass(fsl_schedule *out, const fsl_step *step, fsl_error *err);

void fsl_schedule_release(fsl_schedule *schedule);

int fsl_schedule_times_computed(const fsl_schedule *schedule, int node);

/* Whether the node has products that several passes compute, and all must round in the same way. */
bool fsl_schedule_repeats_bits(const fsl_schedule *schedule, int node);

#endif
