/* A step's schedules, by the kind of search that finds them. Each search runs once: when it is first needed,
 * or ahead of that in a thread of its own, since it asks the device nothing. */
#ifndef FSL_PLAN_SEARCHES_H
#define FSL_PLAN_SEARCHES_H

#include <pthread.h>

#include "plan/conv_costs.h"
#include "plan/search.h"

typedef struct {
    fsl_schedules *found;
    const fsl_step *step;
    double *node_seconds; /* NULL unless it has been set up and not yet collected */
    fsl_search_kind kind;
    fsl_shelf_layout layout;
    pthread_t thread;
    bool has_thread, ok;
    fsl_error err;
} fsl_search_task;

/* Starts zeroed, and must not move. */
typedef struct {
    fsl_schedules schedules[FSL_SEARCH_KIND_COUNT];
    fsl_search_task tasks[FSL_SEARCH_KIND_COUNT];
} fsl_searches;

/* Both take every kind up to `last`, and always the same step. After the second, its schedules may be read.
 */
bool fsl_searches_start(fsl_searches *searches, fsl_search_kind last, const fsl_step *step,
                        fsl_conv_costs *convs, fsl_error *err);
bool fsl_searches_finish(fsl_searches *searches, fsl_search_kind last, const fsl_step *step,
                         fsl_conv_costs *convs, fsl_error *err);

/* Waits for any that are running. */
void fsl_searches_release(fsl_searches *searches);

#endif
