/* The cases, by the part of the back end that they try. */
#ifndef FSL_SELFTEST_CASES_H
#define FSL_SELFTEST_CASES_H

#include "base/numbers.h"
#include "selftest/trial.h"

/* A check plays each of its shapes in each of its forms. */
typedef struct {
    int shape, form;
    const fsl_conv_problem *problem; /* for a convolution, with all but `images` set */
    fsl_costs *tested;               /* so that the reference plays the case as the other back end can */
} fsl_case;

typedef struct {
    const char *name;
    void (*play)(fsl_trial *trial, const void *a_case);
    int shapes, forms;
    double tolerance; /* for the float32 arithmetic, which is the same in every precision */
    int large_shapes; /* numbered after `shapes`: those of a real network, each played in one form */
} fsl_check;

/* Each ends with a zeroed row. The last of a check's `shapes` is the largest of them. */
extern const fsl_check fsl_layer_checks[], fsl_norm_checks[], fsl_token_checks[], fsl_branch_checks[];
extern const fsl_check
    fsl_attention_checks[];               /* whose products may round their operands, as convolutions do */
extern const fsl_check fsl_head_checks[]; /* of kernels that see only float32 */
extern const fsl_check fsl_loss_scale_checks[]; /* of kernels that only float16 needs */

/* It is run for each algorithm. */
typedef struct {
    fsl_check check;
    fsl_conv_direction direction;
    const fsl_window *windows; /* for each shape, without the output's size */
} fsl_conv_check;

extern const fsl_conv_check fsl_conv_checks[];

enum { FSL_CASE_EXTENTS = 7 }; /* and one large one */

/* Labels the trial, and gives every other form strided images. */
fsl_extent fsl_case_extent(fsl_trial *trial, const fsl_case *a_case);

static inline int64_t fsl_image_elements(fsl_extent extent)
{
    return (int64_t)extent.pixels * extent.channels;
}

/* Takes turns among the activations. */
static inline fsl_activation fsl_case_activation(int turn)
{
    static const fsl_activation all[] = {FSL_SILU, FSL_HARDSWISH, FSL_RELU, FSL_SIGMOID, FSL_HARD_SIGMOID};
    return all[turn % (int)FSL_COUNT(all)];
}

enum { FSL_CASE_ACTIVATIONS = 5 };

/* Has x stored as the back end would have an input image, which this convolution may read `alone`. */
static inline void fsl_case_store_as_image(fsl_conv_problem *problem, const fsl_costs *costs, bool alone)
{
    int multiple = costs->input_channel_multiple;
    if (!multiple || problem->precision == FSL_FLOAT32 || problem->window.groups > 1) return;
    const fsl_window *w = &problem->window;
    if (alone && w->stride > 1 && w->stride <= w->kernel) problem->block = w->stride;
    int channels = fsl_conv_stored_window(problem).in_channels;
    problem->zero_channels = FSL_CEIL_DIV(channels, multiple) * multiple - channels;
}

/* With the output's size worked out from the rest. */
static inline fsl_window fsl_case_window(fsl_window w)
{
    w.out_height = (w.in_height + 2 * w.padding - w.kernel) / w.stride + 1;
    w.out_width = (w.in_width + 2 * w.padding - w.kernel) / w.stride + 1;
    return w;
}

/* Calls finish_moments on `sums`, which may be NULL, with all its outputs as results. Returns the
 * coefficients. */
float *fsl_case_finish_moments(fsl_trial *trial, const void *sums, fsl_extent extent);

#endif
