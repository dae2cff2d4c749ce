/* A run's history: metrics.csv, with one row for each step, the same as TensorBoard's events, and curves.svg.
 * Its memory does not grow. */
#ifndef FSL_TRAIN_METRICS_H
#define FSL_TRAIN_METRICS_H

#include "base/error.h"

typedef struct {
    int step;
    double loss, accuracy, lr;
    double val_accuracy; /* NaN unless this step was validated */
} fsl_metrics_row;

typedef struct fsl_metrics fsl_metrics;

/* Keeps the file's rows before `first_step` and drops the rest. The caller closes *out. */
bool fsl_metrics_open(fsl_metrics **out, const char *path, const char *events_path, int first_step, int steps,
                      fsl_error *err);

/* The file also gets the seconds that the run has taken so far. This allocates nothing. */
bool fsl_metrics_add(fsl_metrics *metrics, const fsl_metrics_row *row, fsl_error *err);

/* Puts the rows so far on the disk. */
bool fsl_metrics_sync(fsl_metrics *metrics, fsl_error *err);

bool fsl_metrics_plot(const fsl_metrics *metrics, const char *path, fsl_error *err);

/* Accepts NULL. */
void fsl_metrics_close(fsl_metrics *metrics);

#endif
