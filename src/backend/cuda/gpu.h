/* The CUDA back end's state, and the functions that fill its tables. Both C and CUDA files include it. */
#ifndef FSL_BACKEND_CUDA_GPU_H
#define FSL_BACKEND_CUDA_GPU_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "backend/backend.h"
#include "backend/cuda/card.h"
#include "backend/cuda/engines.h"
#include "backend/cuda/nvml.h"
#include "backend/cuda/status.h"

enum { FSL_STAGING_SLOTS = 2, FSL_CONV_BUCKETS = 1024 };

/* A described card has only `base`, `card`, `cudnn` and `convolutions`. */
typedef struct {
    fsl_backend base;
    fsl_card card;
    fsl_cudnn cudnn;
    struct fsl_convolution *convolutions[FSL_CONV_BUCKETS];

    void (*warn)(const char *message);
    int index;
    char bus_id[32];
    struct fsl_nccl *nccl; /* NULL until it joins other processes */
    struct cublasContext *cublas;
    cudaStream_t compute, copies;
    size_t arena_bytes;

    /* Pinned memory, used in turn: the host fills one slot while the other is still being read. */
    struct {
        char *buffer;
        cudaEvent_t copied;
    } staging[FSL_STAGING_SLOTS];
    size_t staging_bytes;
    size_t batches_staged; /* into this arena */

    cudaGraphExec_t recordings[FSL_STAGING_SLOTS];
    bool lost_a_call; /* since the recording began */

    size_t engine_change_capacity;
    fsl_nvml nvml;
    size_t measured_peak;
} fsl_gpu;

static inline fsl_gpu *fsl_gpu_of(fsl_backend *be)
{
    return (fsl_gpu *)be;
}

/* Passes on whether a call was queued. CUDA would go on recording a step that lacks one that was not. */
static inline bool fsl_gpu_queued(fsl_gpu *gpu, bool ok)
{
    gpu->lost_a_call |= !ok;
    return ok;
}

/* device.c: fills in the card, its handles and its streams. Stop accepts one that is half started. */
bool fsl_gpu_start(fsl_gpu *gpu, int index, int place, fsl_error *err);
void fsl_gpu_stop(fsl_gpu *gpu);

/* memory.c: sets the back end's functions for memory and transfers. */
void fsl_gpu_bind_memory(fsl_backend *be);

/* Makes a library's failure to start FSL_NO_FIT if the card is all but full, and is false. */
bool fsl_gpu_explain_failed_start(fsl_gpu *gpu, fsl_error *err);

/* recording.c */
void fsl_gpu_bind_recording(fsl_backend *be);
void fsl_gpu_free_recordings(fsl_gpu *gpu);

/* nccl_exchange.c, or nccl_absent.c: sets the back end's functions for several processes. */
void fsl_gpu_bind_exchange(fsl_backend *be);
void fsl_gpu_leave(fsl_gpu *gpu);

/* Comes before any call that waits for the compute stream. With other processes, such a call would wait for
 * ever for one that is lost, so this polls until the stream is idle. */
bool fsl_gpu_await_exchanges(fsl_gpu *gpu, fsl_error *err);

/* matmul.c */
bool fsl_cublas_start(fsl_gpu *gpu, fsl_error *err);
bool fsl_cublas_use_workspace(fsl_gpu *gpu, void *workspace, size_t bytes, fsl_error *err);
void fsl_cublas_stop(fsl_gpu *gpu);
bool fsl_cublas_version(int version[3], fsl_error *err);

/* out[i] = factor * a[i] b[i] for `count` dense matrices, each as in fsl_matmul_args. Sums are in float32. */
typedef struct {
    int count, rows, columns, inner;
    bool a_transposed, b_transposed;
    const void *a, *b;
    void *out;
    float factor;
    fsl_precision precision, out_precision; /* the latter is the former or float32 */
    bool tf32;
} fsl_cuda_products;

bool fsl_cublas_multiply(fsl_gpu *gpu, const fsl_cuda_products *products, fsl_error *err);

/* attention.cu */
fsl_call_cost fsl_cuda_attention_cost(const fsl_costs *self, const fsl_attention_problem *problem);

/* convolution.c */
bool fsl_cuda_conv_cost(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err);
void fsl_cuda_free_convolutions(fsl_gpu *gpu);

/* weights.cu: sets `plain` to the gradient in `packed` if `first`, or else adds that to it. */
bool fsl_cuda_add_weight_gradient(fsl_backend *be, const fsl_conv_pack_args *args, bool first,
                                  fsl_error *err);

/* statistics.cu */
size_t fsl_cuda_sums_bytes(const fsl_costs *self, int channels);

/* Leaves the totals in an accumulator's first 2 * channels doubles, and 0 in the rest. */
bool fsl_cuda_collapse_sums(fsl_backend *be, void *sums, int channels, fsl_error *err);

#define FSL_KERNEL(name, args_type)                                                                          \
    bool fsl_cuda_##name(fsl_backend *be, const args_type *args, fsl_error *err);
#include "backend/kernels.def"

#ifdef __cplusplus
}
#endif

#endif
