/* Matrix products on cuBLAS. A head's are always in full float32, as in PyTorch. */
#include <cublas_v2.h>

#include "backend/cuda/gpu.h"

static bool check(cublasStatus_t status, const char *call, fsl_error *err)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           fsl_fail(err, "%s failed: %s", call, cublasGetStatusString(status));
}
#define CUBLAS(err, function, ...) check(function(__VA_ARGS__), #function, err)

bool fsl_cublas_start(fsl_gpu *gpu, fsl_error *err)
{
    /* Setting the stream discards the workspace, so it is done once, here. */
    return CUBLAS(err, cublasCreate, &gpu->cublas) &&
           CUBLAS(err, cublasSetStream, gpu->cublas, gpu->compute) &&
           CUBLAS(err, cublasSetMathMode, gpu->cublas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

bool fsl_cublas_use_workspace(fsl_gpu *gpu, void *workspace, size_t bytes, fsl_error *err)
{
    return CUBLAS(err, cublasSetWorkspace, gpu->cublas, workspace, bytes);
}

void fsl_cublas_stop(fsl_gpu *gpu)
{
    if (gpu->cublas) (void)cublasDestroy(gpu->cublas);
}

bool fsl_cublas_version(int version[3], fsl_error *err)
{
    return CUBLAS(err, cublasGetProperty, MAJOR_VERSION, &version[0]) &&
           CUBLAS(err, cublasGetProperty, MINOR_VERSION, &version[1]) &&
           CUBLAS(err, cublasGetProperty, PATCH_LEVEL, &version[2]);
}

/* cuBLAS is column-major and so sees each matrix transposed. It is asked for out' = b' a'. */
bool fsl_cuda_matmul(fsl_backend *be, const fsl_matmul_args *args, fsl_error *err)
{
    const float one = 1;
    const float zero = 0;
    int a_leading = args->a_transposed ? args->rows : args->inner;
    int b_leading = args->b_transposed ? args->inner : args->columns;
    fsl_gpu *gpu = fsl_gpu_of(be);
    bool ok = CUBLAS(err, cublasSgemm, gpu->cublas, args->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                     args->a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, args->columns, args->rows, args->inner,
                     &one, args->b, b_leading, args->a, a_leading, &zero, args->out, args->columns);
    return fsl_gpu_queued(gpu, ok);
}

bool fsl_cublas_multiply(fsl_gpu *gpu, const fsl_cuda_products *p, fsl_error *err)
{
    static const cudaDataType types[FSL_PRECISION_COUNT] = {
        [FSL_FLOAT32] = CUDA_R_32F, [FSL_BFLOAT16] = CUDA_R_16BF, [FSL_FLOAT16] = CUDA_R_16F};
    const float zero = 0;
    int a_leading = p->a_transposed ? p->rows : p->inner;
    int b_leading = p->b_transposed ? p->inner : p->columns;
    long long a_size = (long long)p->rows * p->inner;
    long long b_size = (long long)p->inner * p->columns;
    long long out_size = (long long)p->rows * p->columns;
    cublasComputeType_t arithmetic = p->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    bool ok = CUBLAS(err, cublasGemmStridedBatchedEx, gpu->cublas,
                     p->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, p->a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                     p->columns, p->rows, p->inner, &p->factor, p->b, types[p->precision], b_leading, b_size,
                     p->a, types[p->precision], a_leading, a_size, &zero, p->out, types[p->out_precision],
                     p->columns, out_size, p->count, arithmetic, CUBLAS_GEMM_DEFAULT);
    return fsl_gpu_queued(gpu, ok);
}
