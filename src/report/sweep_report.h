/* Peak memory against batch size, for some plans of a model and perhaps of a reference. */
#ifndef FSL_REPORT_SWEEP_REPORT_H
#define FSL_REPORT_SWEEP_REPORT_H

#include <stdio.h>

#include "base/error.h"
#include "plan/request.h"

enum { FSL_SWEEP_MAX_BATCHES = 256 };

/* A real that is not known is NaN. */
typedef struct {
    fsl_batch_shape batch;
    size_t peak_bytes, host_bytes;
    double arithmetic_ratio;
    bool fits;
    double reference_ratio; /* of its peak to that of the reference's row */
    double measured_peak_bytes, step_seconds;
} fsl_sweep_row;

typedef struct {
    const char *model;
    bool is_reference;
    fsl_plan_request request;
    fsl_batch_shape largest; /* that fits; no images if none does */
    fsl_sweep_row rows[FSL_SWEEP_MAX_BATCHES];
} fsl_sweep_series;

typedef struct {
    fsl_sweep_series *series; /* the model's, then the reference's in the same order */
    size_t series_count, row_count;
    bool has_reference, measured;
    size_t limit_bytes; /* the free memory, or a budget below it */
    char title[256];
} fsl_sweep;

bool fsl_sweep_print(FILE *stream, const fsl_sweep *sweep, fsl_error *err);
void fsl_sweep_write_csv(FILE *stream, const fsl_sweep *sweep);
bool fsl_sweep_plot(FILE *svg, const fsl_sweep *sweep, fsl_error *err);

#endif
