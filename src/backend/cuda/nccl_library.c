#include "backend/cuda/nccl_library.h"

#include <dlfcn.h>

/* The first whose collectives can be captured in a CUDA graph is 2.9; this one is the first for CUDA 12. */
enum { OLDEST_VERSION = NCCL_VERSION(2, 16, 0) };

static void *find_library(void)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
#ifdef FSL_NCCL_PATH /* beside the header that this was built with, as in a pip package */
    if (!library) library = dlopen(FSL_NCCL_PATH, RTLD_NOW | RTLD_LOCAL);
#endif
    return library;
}

bool fsl_nccl_open(fsl_nccl_library *library, fsl_error *err)
{
    void *handle = find_library();
    if (!handle)
        return fsl_fail(err,
                        "a distributed job on GPUs needs NCCL, and libnccl.so.2 does not load; install it, "
                        "or add its folder to LD_LIBRARY_PATH. One card needs no `distributed`");
    bool complete = true;
#define FIND(name) complete &= (*(void **)&library->name = dlsym(handle, #name)) != NULL;
    FSL_NCCL_FUNCTIONS(FIND)
#undef FIND
    int version = 0;
    if (complete && !FSL_NCCL(err, library, ncclGetVersion, &version)) return false;
    return version >= OLDEST_VERSION || fsl_fail(err, "libnccl.so.2 is too old; install NCCL 2.16 or later");
}

bool fsl_nccl_check(const fsl_nccl_library *library, ncclResult_t status, const char *call, fsl_error *err)
{
    return status == ncclSuccess ||
           fsl_fail(err, "%s failed (%s); run it again with NCCL_DEBUG=WARN to see why", call,
                    library->ncclGetErrorString(status));
}
