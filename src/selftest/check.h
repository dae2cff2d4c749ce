/* Holds every kernel of a back end to the reference: odd sizes, image strides, in-place forms, fusions, each
 * convolution algorithm, accumulation over chunks, and guard values around every buffer.
 *
 * The error is the largest difference over the largest value. A kernel that computes nothing is allowed none.
 * Most compute in float32 in every precision, and are allowed 2e-6 to 5e-5. Statistics whose mean is 1,000
 * deviations from 0 get 1e-3, as the mean takes three of float32's digits. Convolutions get 1e-4, as
 * Winograd's and FFT's transforms lose digits, and more where operands are rounded (conv_tolerance).
 * Attention gets the same allowance for that rounding.
 *
 * Two float32 results that agree can round to neighbouring 16-bit values, so neighbours count as equal. Three
 * checks close the gaps that this leaves: values may not lean to one side of the reference's, a fused
 * convolution must give the bits of the separate kernels, on which recomputation relies, and many tiny weight
 * gradients must survive being added to a large one. */
#ifndef FSL_SELFTEST_CHECK_H
#define FSL_SELFTEST_CHECK_H

#include "backend/backend.h"

/* What became of one kernel, or of one algorithm in one direction of a convolution. */
typedef struct {
    char name[80];      /* "normalize", "conv forward, winograd, bfloat16" */
    int cases;          /* at least 1 */
    double worst_error; /* the largest difference over the largest reference value; infinite for a NaN */
    double tolerance;
    bool passed;
    char failure[256]; /* the first case that failed, and how */
} fsl_check_result;

typedef struct {
    fsl_precision precision; /* of the activations; the back end must run it */
    bool tf32;               /* float32 convolutions may round their operands to 10 bits */
    bool small;              /* leave out the larger cases, for an emulated device */
    bool large;              /* add cases the size of ResNet-18's layers, where other engines and grids run */
    const char *only;        /* or NULL: run only the checks whose names start with this */
    void (*report)(void *context, const fsl_check_result *result); /* or NULL: called as each one ends */
    void *context;
} fsl_check_options;

typedef struct {
    int checks, failures;
    fsl_check_result first_failure;
} fsl_check_summary;

/* Takes and frees an arena, so `be` must hold none. False means that the checks could not run, such as
 * after a device error; wrong results are counted in `out->failures`. */
bool fsl_check_backend(fsl_check_summary *out, fsl_backend *be, const fsl_check_options *options,
                       fsl_error *err);

/* The largest relative error of one rounding. TF32 keeps 10 bits, and a card may cut the others off. */
double fsl_check_roundoff(const fsl_check_options *options);

/* What rounding alone can do to a tensor in a step, where no ReLU flips. */
double fsl_check_step_tolerance(const fsl_check_options *options);

/* For further checks that join the same summary. A name ends with the precision, unless that is float32. */
void fsl_check_name(fsl_check_result *result, const fsl_check_options *options, const char *format, ...)
    FSL_PRINTF(3);
bool fsl_check_is_wanted(const fsl_check_options *options, const char *name);
bool fsl_check_may_be_wanted(const fsl_check_options *options, const char *start_of_name);
void fsl_check_record(fsl_check_summary *summary, const fsl_check_options *options,
                      const fsl_check_result *result);

#endif
