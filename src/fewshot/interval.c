#include "fewshot/interval.h"

#include <math.h>

fsl_estimate fsl_estimate_mean(const double *values, const double *baseline, size_t count)
{
    double mean = 0, squares = 0; /* of the deviations from the mean, by Welford's method */
    for (size_t i = 0; i < count; i++) {
        double value = values[i] - (baseline ? baseline[i] : 0), deviation = value - mean;
        mean += deviation / (double)(i + 1);
        squares += deviation * (value - mean);
    }
    return (fsl_estimate){mean,
                          count > 1 ? FSL_Z_95 * sqrt(squares / (double)(count - 1) / (double)count) : NAN};
}

fsl_estimate fsl_estimate_share(double share, double images)
{
    double weight = FSL_Z_95 * FSL_Z_95 / images;
    double half_width = sqrt(weight * (share * (1 - share) + weight / 4));
    return (fsl_estimate){share, (half_width + weight * fabs(share - 0.5)) / (1 + weight)};
}
