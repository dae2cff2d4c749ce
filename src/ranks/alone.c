#include "ranks/alone.h"

static bool reduce(fsl_transport *self, void *values, size_t count, fsl_reduction reduction, fsl_error *err)
{
    (void)self, (void)values, (void)count, (void)reduction, (void)err;
    return true;
}

static bool broadcast(fsl_transport *self, void *bytes, size_t size, int from_rank, fsl_error *err)
{
    (void)self, (void)bytes, (void)size, (void)from_rank, (void)err;
    return true;
}

static bool gather(fsl_transport *self, void *records, size_t size, fsl_error *err)
{
    (void)self, (void)records, (void)size, (void)err;
    return true;
}

static bool check(fsl_transport *self, fsl_error *err)
{
    (void)self, (void)err;
    return true;
}

static void close_transport(fsl_transport *self)
{
    (void)self;
}

fsl_transport *fsl_transport_alone(void)
{
    static fsl_transport alone = {.process = {0, 1},
                                  .reduce = reduce,
                                  .broadcast = broadcast,
                                  .gather = gather,
                                  .check = check,
                                  .close = close_transport};
    return &alone;
}
