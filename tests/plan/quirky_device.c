#include "quirky_device.h"

#include <string.h>

#include "backend/reference/reference.h"
#include "base/random.h"
#include "spy.h"
#include "testing.h"

enum { FUSES = 1, PACKS = 2, ALGORITHMS = 4 };

static uint64_t device_seed;
static fsl_backend plain;
static fsl_kernels kernels;

static size_t weight_count(const fsl_window *w)
{
    return (size_t)fsl_conv_weight_count(w);
}

static bool conv_cost(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err)
{
    fsl_conv_problem simple = *problem;
    simple.algorithm = 0;
    if (!plain.costs.conv(self, out, &simple, err)) return false;
    uint64_t kind = ((weight_count(&problem->window) * 3 + problem->direction) * ALGORITHMS +
                     (uint64_t)problem->algorithm) *
                        FSL_PRECISION_COUNT +
                    problem->precision;
    fsl_random fixed = fsl_random_for(device_seed, "algorithm", kind);
    fsl_random varying = fsl_random_for(device_seed, "call", kind * 1000 + (uint64_t)problem->images);
    out->supported = (uint64_t)problem->algorithm == device_seed % ALGORITHMS || fsl_random_below(&fixed, 2);
    out->fuses = problem->algorithm & FUSES;
    out->fuses_curves = out->fuses && problem->window.groups > 1;
    out->packed_bytes = problem->algorithm & PACKS ? 2 * weight_count(&problem->window) * sizeof(float) : 0;
    out->pack_seconds =
        out->packed_bytes ? out->seconds / problem->images * fsl_random_uniform(&fixed, 0, 2) : 0;
    out->workspace_bytes = fsl_random_below(&varying, 2) * fsl_random_below(&varying, 8000);
    out->seconds *= fsl_random_uniform(&varying, 0.5, 2);
    return true;
}

/* The packed form is the second half of its buffer, so that plain weights in its place are noticed. */
static float *packed_values(const fsl_conv_problem *problem, void *buffer)
{
    return (float *)buffer + (problem->algorithm & PACKS ? weight_count(&problem->window) : 0);
}

static bool conv_prepare(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    (void)be, (void)err;
    memcpy(packed_values(&args->problem, args->packed), args->plain,
           weight_count(&args->problem.window) * sizeof(float));
    return true;
}

static bool conv_finish(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    (void)be, (void)err;
    memcpy(args->plain, packed_values(&args->problem, args->packed),
           weight_count(&args->problem.window) * sizeof(float));
    return true;
}

static bool is_dense(fsl_images images, int height, int width, int channels)
{
    return images.stride == (int64_t)height * width * channels && (uintptr_t)images.data % 16 == 0;
}

static bool does_nothing(fsl_channel_map map)
{
    return !map.scale && !map.shift && map.activation == FSL_IDENTITY;
}

static bool conv_run(fsl_backend *be, const fsl_conv_args *args, fsl_error *err)
{
    const fsl_window stored = fsl_conv_stored_window(&args->problem), *w = &stored;
    fsl_conv_cost cost;
    if (!conv_cost(&be->costs, &cost, &args->problem, err)) return false;
    REQUIRE(cost.supported && args->workspace_bytes >= cost.workspace_bytes,
            "unsupported, or a short workspace");
    REQUIRE(cost.fuses || (is_dense(args->x, w->in_height, w->in_width, w->in_channels) &&
                           is_dense(args->y, w->out_height, w->out_width, w->out_channels) &&
                           does_nothing(args->x_map) && does_nothing(args->y_map) && !args->residual.data &&
                           !args->y_sums),
            "an algorithm that does not fuse was asked to");
    REQUIRE(cost.fuses_curves ||
                !(fsl_is_curve(args->x_map.activation) || fsl_is_curve(args->y_map.activation)),
            "an algorithm that fuses no curve was asked to");
    if (cost.workspace_bytes) memset(args->workspace, 0xff, cost.workspace_bytes);
    fsl_conv_args simple = *args;
    simple.problem.algorithm = 0;
    simple.weights = packed_values(&args->problem, args->weights);
    return plain.kernels->conv_run(be, &simple, err);
}

fsl_backend *quirky_device_open(uint64_t seed)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_reference_open(&be, &err));
    device_seed = seed;
    plain = *be;
    kernels = *be->kernels;
    kernels.conv_prepare = conv_prepare;
    kernels.conv_run = conv_run;
    kernels.conv_finish = conv_finish;
    be->kernels = &kernels;
    spy_on(be);
    be->costs.conv = conv_cost;
    be->costs.conv_algorithms = ALGORITHMS;
    be->costs.bits_depend_on_call_size = seed % 3 == 0;
    be->costs.dense_operands = be->costs.fast_keeps_pace = seed % 7 < 4;
    be->costs.input_channel_multiple = seed % 7 < 3 ? 8 : 0;
    be->costs.input_slots = 1 + (seed % 5 == 0);
    return be;
}
