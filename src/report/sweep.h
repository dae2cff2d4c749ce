/* Peak memory and predicted time against batch size, for some plans and precisions of a model, and perhaps of
 * a reference. */
#ifndef FSL_REPORT_SWEEP_H
#define FSL_REPORT_SWEEP_H

#include "graph/graph.h"
#include "plan/request.h"
#include "report/json.h"
#include "report/memory_limits.h"

typedef enum { FSL_SWEEP_MODEL, FSL_SWEEP_REFERENCE, FSL_SWEEP_SIDES } fsl_sweep_side;

enum { FSL_SWEEP_MAX_SERIES = FSL_SWEEP_SIDES * FSL_PRECISION_COUNT * FSL_PLAN_KIND_COUNT };

/* A real that is not known is NaN. */
typedef struct {
    fsl_batch_shape batch;
    size_t peak_bytes, host_bytes, exchanged_bytes;
    double arithmetic_ratio, modelled_seconds;
    bool fits;
    double reference_ratio; /* of its peak to that of the reference's row */
    double measured_peak_bytes, step_seconds;
    json_t *plan_fields; /* those that it shares with `plan`; only in a series' `rows` */
} fsl_sweep_row;

typedef struct {
    fsl_sweep_side side;
    fsl_precision precision;
    fsl_plan_request request;
    fsl_sweep_row *rows; /* NULL for a plan of which only the largest batch is shown */

    /* The largest that fit, with no images if none does. Of an episode, the first has the most ways. */
    fsl_sweep_row largest, most_queries;
} fsl_sweep_series;

typedef struct {
    fsl_graph *graphs[FSL_SWEEP_SIDES];            /* the reference's may be NULL */
    fsl_sweep_series series[FSL_SWEEP_MAX_SERIES]; /* the model's, then the reference's in the same order */
    size_t series_count, row_count;
    int ranks;
    bool episodic, compares_precisions, measured;
    fsl_memory_limits limits;
    char title[256];
} fsl_sweep;

static inline const char *fsl_sweep_model_name(const fsl_sweep *sweep, const fsl_sweep_series *series)
{
    return sweep->graphs[series->side]->name;
}

#endif
