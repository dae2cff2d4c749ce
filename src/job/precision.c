#include "job/precision.h"

#include "base/option.h"

static fsl_precision resolved(int stated, const fsl_backend *backend)
{
    if (stated < FSL_PRECISION_COUNT) return (fsl_precision)stated;
    return stated == FSL_PRECISION_FASTEST && backend->multiplies_bfloat16 ? FSL_BFLOAT16
                                                                           : backend->auto_precision;
}

bool fsl_precision_choose(fsl_precision *out, const fsl_config *config, const fsl_backend *backend,
                          fsl_error *err)
{
    *out = resolved(config->precision, backend);
    if (fsl_precision_require(backend, *out, err)) return true;
    return fsl_context(err, "%s", fsl_config_where(config, &config->precision).text);
}

/* bfloat16 comes first in the table, and needs no loss scaling. */
fsl_precision fsl_precision_half(const fsl_backend *backend)
{
    for (fsl_precision precision = 0; precision < FSL_PRECISION_COUNT; precision++)
        if (fsl_precision_bytes(precision) == 2 && backend->costs.runs_precision[precision]) return precision;
    return FSL_FLOAT32;
}

bool fsl_precision_require(const fsl_backend *backend, fsl_precision wanted, fsl_error *err)
{
    if (backend->costs.runs_precision[wanted]) return true;
    fsl_precision half = fsl_precision_half(backend);
    return fsl_reject(err, "this device (%s) cannot run %s; use %s%s. precision=auto suits every device",
                      backend->description, fsl_precision_name(wanted), fsl_precision_name(half),
                      half == FSL_FLOAT32 ? "" : ", which takes as little memory");
}

static bool has_narrow_range(fsl_precision precision)
{
    return fsl_precision_definition(precision)->scales_loss;
}

bool fsl_precision_explain_divergence(const fsl_backend *backend, fsl_precision used, fsl_error *err)
{
    if (!err->diverged || !has_narrow_range(used)) return false;
    fsl_precision half = fsl_precision_half(backend);
    fsl_error_append(err, "\nThe cause may be %s, whose largest number is 65504. Try %s precision=%s.",
                     fsl_precision_name(used), FSL_OPTION("settings"),
                     fsl_precision_name(has_narrow_range(half) ? FSL_FLOAT32 : half));
    return true;
}
