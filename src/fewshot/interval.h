/* Estimates with their 95% intervals. */
#ifndef FSL_FEWSHOT_INTERVAL_H
#define FSL_FEWSHOT_INTERVAL_H

#include <stddef.h>

#define FSL_Z_95 1.96

typedef struct {
    double value, ci95; /* the interval is value ± ci95 */
} fsl_estimate;

/* The mean of `values`, each less its `baseline` unless that is NULL, ± 1.96 standard errors. One value has
 * no interval, which is NaN. */
fsl_estimate fsl_estimate_mean(const double *values, const double *baseline, size_t count);

/* A share of `images`, ± the way to the farther end of Wilson's interval. The plain standard error would
 * claim certainty at 100%. */
fsl_estimate fsl_estimate_share(double share, double images);

#endif
