/* The plot of a training run. */
#ifndef FSL_REPORT_CURVES_H
#define FSL_REPORT_CURVES_H

#include "base/error.h"
#include "report/chart.h"

/* Of each series, only the points are read. Accuracies are percentages. */
typedef struct {
    int steps;
    fsl_series loss, accuracy, val_accuracy, lr;
} fsl_curves;

bool fsl_curves_save(const fsl_curves *curves, const char *path, fsl_error *err);

#endif
