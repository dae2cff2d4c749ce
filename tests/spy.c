#include "spy.h"

static fsl_tally tally;
static fsl_backend real;

#define FSL_KERNEL(name, args_type)                                                                          \
    static bool spy_##name(fsl_backend *be, const args_type *args, fsl_error *err)                           \
    {                                                                                                        \
        return tally.backend.kernels->name(&tally.backend, args, err) && real.kernels->name(be, args, err);  \
    }
#include "backend/kernels.def"

static const fsl_kernels spied = {
#define FSL_KERNEL(name, args_type) .name = spy_##name,
#include "backend/kernels.def"
};

static bool fill(fsl_backend *be, void *to, uint8_t byte, size_t bytes, fsl_error *err)
{
    tally.calls += byte == 0; /* guards fill with NaN, and are no part of the plan */
    return real.fill(be, to, byte, bytes, err);
}

void spy_on(fsl_backend *be)
{
    fsl_tally_init(&tally);
    real = *be;
    be->kernels = &spied;
    be->fill = fill;
}

fsl_tally spy_tally(void)
{
    return tally;
}
