#include "plan/searches.h"

#include "base/alloc.h"
#include "base/threads.h"
#include "plan/work.h"

/* The search does not know the batch, so it takes each node's time from calls of a middling size. */
enum { SEARCH_CALL_SIZE = 32 };

/* It does nothing for one that is begun or done. */
static bool set_up(fsl_searches *searches, fsl_search_kind kind, const fsl_step *step, fsl_conv_costs *convs,
                   fsl_error *err)
{
    if (searches->tasks[kind].node_seconds || searches->schedules[kind].count) return true;
    const fsl_costs *costs = convs->device;
    const fsl_conv_table *table;
    if (!fsl_conv_costs_table(convs, &table, SEARCH_CALL_SIZE, err)) return false;
    double *seconds = fsl_calloc((size_t)step->node_count, sizeof *seconds, err);
    if (!seconds) return false;
    for (int node = 0; node < step->node_count; node++)
        seconds[node] = fsl_node_seconds(step, node, table, costs);
    searches->tasks[kind] =
        (fsl_search_task){.found = &searches->schedules[kind],
                          .step = step,
                          .node_seconds = seconds,
                          .kind = kind,
                          .layout = costs->dense_operands ? FSL_SHELF_BY_VALUE : FSL_SHELF_BY_IMAGE};
    return true;
}

static void *run(void *argument)
{
    fsl_search_task *task = argument;
    task->ok = fsl_search(task->found, task->step, task->node_seconds, task->kind, task->layout, &task->err);
    if (!task->ok) fsl_schedules_release(task->found);
    return NULL;
}

bool fsl_searches_start(fsl_searches *searches, fsl_search_kind last, const fsl_step *step,
                        fsl_conv_costs *convs, fsl_error *err)
{
    for (fsl_search_kind kind = 0; kind <= last; kind++) {
        fsl_search_task *task = &searches->tasks[kind];
        if (task->has_thread) continue;
        if (!set_up(searches, kind, step, convs, err)) return false;
        fsl_error ignored; /* without a thread it runs when it is needed */
        if (task->node_seconds) task->has_thread = fsl_thread_start(&task->thread, run, task, &ignored);
    }
    return true;
}

static void end_task(fsl_search_task *task)
{
    if (task->has_thread) pthread_join(task->thread, NULL);
    task->has_thread = false;
    free(task->node_seconds);
    task->node_seconds = NULL;
}

bool fsl_searches_finish(fsl_searches *searches, fsl_search_kind last, const fsl_step *step,
                         fsl_conv_costs *convs, fsl_error *err)
{
    for (fsl_search_kind kind = 0; kind <= last; kind++) {
        fsl_search_task *task = &searches->tasks[kind];
        if (!set_up(searches, kind, step, convs, err)) return false;
        if (!task->node_seconds) continue;
        if (!task->has_thread) run(task);
        end_task(task);
        if (task->ok) continue;
        *err = task->err;
        return false;
    }
    return true;
}

void fsl_searches_release(fsl_searches *searches)
{
    for (fsl_search_kind kind = 0; kind < FSL_SEARCH_KIND_COUNT; kind++) {
        end_task(&searches->tasks[kind]);
        fsl_schedules_release(&searches->schedules[kind]);
    }
}
