/* A schedule that the search changes one decision at a time. Its time and its shelf are kept up to date,
 * and a change can be taken back.
 *
 * A pass *has* a value that it reads: it either computes it or loads it. The first pass that has a value
 * computes it, and a loaded value is stored since the previous pass that had it. */
#ifndef FSL_PLAN_DRAFT_H
#define FSL_PLAN_DRAFT_H

#include "plan/schedule.h"

typedef enum { FSL_ABSENT, FSL_COMPUTED, FSL_LOADED } fsl_holding;

/* One value in one pass. */
typedef struct {
    uint32_t change;  /* the last one that journalled this cell */
    uint16_t readers; /* the nodes of this pass that read the value */
    uint8_t holding;
} fsl_draft_cell;

/* A cell as it was before the change. */
typedef struct {
    int node, pass;
    fsl_draft_cell cell;
} fsl_draft_entry;

/* Some values' bytes and their count, in one number so that one addition keeps both. */
typedef int64_t fsl_value_total;
enum { FSL_COUNT_BITS = 14 };

static inline int64_t fsl_total_bytes(fsl_value_total total)
{
    return total >> FSL_COUNT_BITS;
}

static inline int64_t fsl_total_count(fsl_value_total total)
{
    return total & ((1 << FSL_COUNT_BITS) - 1);
}

/* How one pass changes the shelf. */
typedef struct {
    fsl_value_total born;  /* computed here and loaded later */
    fsl_value_total dying; /* loaded here for the last time */
} fsl_turnover;

typedef struct {
    const fsl_step *step;
    const double *node_seconds;
    fsl_pass_sets had, computed; /* the cells again, for quick scans */
    fsl_draft_cell *cells;       /* [node][pass] */
    int64_t *node_bytes;
    fsl_turnover *turnover; /* of each pass */
    double seconds;

    uint32_t change;
    fsl_draft_entry *journal;
    size_t journal_count;
    fsl_turnover *saved_turnover;
    double saved_seconds, most_seconds;
    bool abandoned; /* the change went over `most_seconds` and was left half-made; it must be undone */
} fsl_draft;

/* Starts with nothing computed twice. Release *draft whether or not this succeeds. */
bool fsl_draft_init(fsl_draft *draft, const fsl_step *step, const double *node_seconds, fsl_error *err);
void fsl_draft_release(fsl_draft *draft);

/* The nearest pass before or after `pass` that has the value, or FSL_NONE. */
int fsl_draft_previous(const fsl_draft *draft, int node, int pass);
int fsl_draft_next(const fsl_draft *draft, int node, int pass);

/* Becomes the schedule that computes these. */
void fsl_draft_restore(fsl_draft *draft, fsl_pass_sets computed);

/* Starts a change, which is kept unless it is undone before the next one starts. */
void fsl_draft_begin(fsl_draft *draft, double most_seconds);
void fsl_draft_undo(fsl_draft *draft);

/* Each does nothing where it does not apply. A recomputed value's inputs that are not at hand are themselves
 * recomputed, down to `depth` levels, and below that are stored for longer. */
void fsl_draft_recompute(fsl_draft *draft, int node, int pass, int depth);
void fsl_draft_load(fsl_draft *draft, int node, int pass);

#endif
