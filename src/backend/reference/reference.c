#include "backend/reference/reference.h"

#include <stdio.h>

#include "backend/reference/loops.h"
#include "base/alloc.h"

/* The model is of an ordinary fast processor, not of these loops, so that plans made for the reference
 * look like those that people run. */
static const double call_seconds = 2e-6, multiply_adds_per_second = 1e11, bytes_per_second = 2e10;

static double stream_seconds(const fsl_costs *self, size_t bytes)
{
    (void)self;
    return call_seconds + (double)bytes / bytes_per_second;
}

static bool conv_cost(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err)
{
    (void)err;
    const fsl_window *w = &problem->window;
    int64_t weights = fsl_conv_weight_count(w);
    double multiply_adds = (double)weights * w->out_height * w->out_width * problem->images;
    *out = (fsl_conv_cost){.supported = true,
                           .name = "loops",
                           .fuses = true,
                           .fuses_curves = true,
                           .seconds = multiply_adds / multiply_adds_per_second +
                                      stream_seconds(self, (size_t)weights * sizeof(float))};
    return true;
}

static fsl_call_cost attention_cost(const fsl_costs *self, const fsl_attention_problem *p)
{
    double elements = (double)p->images * p->tokens * p->heads * p->head_width;
    double multiply_adds = (p->backward ? 5 : 2) * elements * p->tokens;
    double bytes = (p->backward ? 7 : 4) * elements * (double)fsl_precision_bytes(p->precision);
    return (fsl_call_cost){fsl_reference_attention_bytes(p),
                           multiply_adds / multiply_adds_per_second + stream_seconds(self, (size_t)bytes)};
}

bool fsl_reference_conv_build(fsl_backend *be, const fsl_conv_problem *problem, fsl_error *err)
{
    (void)be, (void)problem, (void)err;
    return true;
}

bool fsl_reference_conv_prepare(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    (void)be, (void)args;
    return fsl_fail(err, "the reference reads plain weights and has nothing to pack");
}

bool fsl_reference_conv_finish(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    return fsl_reference_conv_prepare(be, args, err);
}

static const fsl_kernels kernels = {
#define FSL_KERNEL(name, args_type) .name = fsl_reference_##name,
#include "backend/kernels.def"
};

bool fsl_reference_open(fsl_backend **out, fsl_error *err)
{
    *out = NULL;
    fsl_host_backend *host = fsl_calloc(1, sizeof *host, err);
    if (!host) return false;
    fsl_host_backend_init(host, 1);
    fsl_backend *be = &host->backend;
    be->kernels = &kernels;
    for (int precision = 0; precision < FSL_PRECISION_COUNT; precision++)
        be->costs.runs_precision[precision] = true;
    be->costs.conv_algorithms = 1;
    be->costs.conv = conv_cost;
    be->costs.attention = attention_cost;
    be->costs.stream_seconds = stream_seconds;
    snprintf(be->name, sizeof be->name, "reference");
    snprintf(be->description, sizeof be->description, "reference loops, 1 thread");
    *out = be;
    return true;
}
