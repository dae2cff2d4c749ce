/* Finds schedules that trade shelf space for time. The same step and times give the same schedules. */
#ifndef FSL_PLAN_SEARCH_H
#define FSL_PLAN_SEARCH_H

#include "plan/schedule.h"

typedef struct {
    fsl_schedule *items;
    size_t count, capacity;
} fsl_schedules;

typedef enum {
    FSL_SEARCH_NO_REPEATS, /* nothing with multiply-adds is computed twice */
    FSL_SEARCH_MODEST,     /* as far as `balanced` may go */
    FSL_SEARCH_ALL,        /* from there down to an empty shelf */
    FSL_SEARCH_KIND_COUNT,
} fsl_search_kind;

/* Appends schedules, each slower than any that it found with a larger shelf. `node_seconds` is the time of
 * each node for one image. */
bool fsl_search(fsl_schedules *found, const fsl_step *step, const double *node_seconds, fsl_search_kind kind,
                fsl_shelf_layout layout, fsl_error *err);

void fsl_schedules_release(fsl_schedules *schedules);

#endif
