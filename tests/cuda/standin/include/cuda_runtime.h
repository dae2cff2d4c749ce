/* Takes the place of NVIDIA's header of this name, so that a C++ compiler builds the kernels for the host. */
#ifndef FSL_TESTS_CUDA_STANDIN_CUDA_RUNTIME_H
#define FSL_TESTS_CUDA_STANDIN_CUDA_RUNTIME_H

#include <cuda_runtime_api.h>
#include <math.h>

#ifdef __cplusplus /* nccl.h brings this header into C files too */
#include <type_traits>

#include "cuda/standin/internal.h"

#undef __shared__
#define __shared__ static /* blocks run one after another */
#define __syncthreads() standin_barrier(__LINE__)
#undef __launch_bounds__
#define __launch_bounds__(threads, blocks)
#define __builtin_assume(condition) ((void)(condition))

/* Stricter than a card: every thread of the block must come to it, and not only of the warp. */
inline float __shfl_xor_sync(unsigned mask, float value, int distance)
{
    static float offered[1024];
    (void)STANDIN_RULE(mask == 0xffffffff && distance < 32, "a shuffle is not within a whole warp");
    offered[threadIdx.x] = value;
    standin_barrier(-2);
    float taken = offered[threadIdx.x ^ distance];
    standin_barrier(-3);
    return taken;
}

inline float __fdividef(float a, float b)
{
    return a / b;
}

inline float __fmul_rn(float a, float b)
{
    volatile float product = a * b;
    return product;
}

/* The kernels' loads and stores say this of their addresses. A store's is not const. */
template <typename Vector> bool __isGlobal(Vector *address)
{
    if (standin.counts_traffic) standin_note_access(address, sizeof *address, !std::is_const_v<Vector>);
    return true;
}

template <typename Argument> void standin_inspect(Argument argument)
{
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&argument); /* padding may hold half of an old address */
    standin_check_argument(&argument, sizeof argument);
#else
    (void)argument;
#endif
}

template <typename... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Parameters... arguments)
{
    if (!standin_enter("cudaLaunchKernelEx")) return cudaErrorLaunchFailure;
    (standin_inspect(arguments), ...);
    auto call = [=] { kernel(arguments...); };
    struct job {
        cudaLaunchConfig_t config;
        decltype(call) thread;
    } queued = {*config, call};
    auto run = [](void *context) {
        auto thread = [](void *same) { static_cast<job *>(same)->thread(); };
        standin_run_grid(&static_cast<job *>(context)->config, thread, context);
    };
    return standin_enqueue(config->stream, run, &queued, sizeof queued) ? cudaSuccess
                                                                        : cudaErrorLaunchFailure;
}

#endif
#endif
