/* In place of nccl_exchange.c, where NCCL's header was not found. */
#include "backend/cuda/gpu.h"

static bool join(fsl_backend *be, fsl_group *group, fsl_error *err)
{
    (void)be, (void)group;
    return fsl_fail(err, "a distributed job on GPUs needs NCCL, and this CUDA module was built without it; "
                         "install NCCL and build it again (see docs/distributed.md)");
}

void fsl_gpu_bind_exchange(fsl_backend *be)
{
    be->join = join;
}

void fsl_gpu_leave(fsl_gpu *gpu)
{
    (void)gpu;
}

bool fsl_gpu_await_exchanges(fsl_gpu *gpu, fsl_error *err)
{
    (void)gpu, (void)err;
    return true;
}
