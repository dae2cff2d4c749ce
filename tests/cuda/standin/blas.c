/* cuBLAS, by the rules of column-major BLAS. */
#include <cublas_v2.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/precision.h"
#include "cuda/standin/internal.h"
#include "cuda/standin/product.h"

struct cublasContext {
    cudaStream_t stream;
    void *workspace;
    size_t workspace_bytes;
    cublasMath_t math;
};

/* One matrix for each product of a batch, `stride` elements apart. */
typedef struct {
    const void *values;
    cudaDataType type;
    int64_t leading, stride;
    bool transposed;
} matrix;

typedef struct {
    const char *call;
    struct cublasContext context;
    int64_t m, n, k, count;
    float alpha, beta;
    matrix a, b, c;
    bool tf32;
} product;

static cublasStatus_t status_of(bool ok)
{
    return ok ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    (void)status;
    return cudaGetErrorString(cudaErrorUnknown);
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    *value = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : 0;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (!standin_enter("cublasCreate")) return status_of(false);
    *handle = standin_alloc(sizeof **handle);
    standin.live_objects++;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    free(handle);
    standin.live_objects--;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId)
{
    *handle =
        (struct cublasContext){.stream = streamId, .math = handle->math}; /* cuBLAS forgets the workspace */
    return status_of(standin_enter("cublasSetStream"));
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes)
{
    handle->workspace = workspace;
    handle->workspace_bytes = workspaceSizeInBytes;
    return status_of(standin_enter("cublasSetWorkspace"));
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    handle->math = mode;
    return status_of(standin_enter("cublasSetMathMode"));
}

static fsl_precision precision_of(const matrix *of)
{
    return of->type == CUDA_R_16BF ? FSL_BFLOAT16 : of->type == CUDA_R_16F ? FSL_FLOAT16 : FSL_FLOAT32;
}

static int64_t index_of(const matrix *in, int64_t batch, int64_t row, int64_t column)
{
    return batch * in->stride + (in->transposed ? row * in->leading + column : column * in->leading + row);
}

/* The rows of a and the columns of b, each as its `k` values. The caller frees them. */
static float *gather(const product *p, int64_t batch, bool of_a)
{
    const matrix *from = of_a ? &p->a : &p->b;
    int64_t lines = of_a ? p->m : p->n;
    float *dense = standin_alloc(sizeof(float) * lines * p->k);
    for (int64_t line = 0; line < lines; line++)
        for (int64_t i = 0; i < p->k; i++) {
            int64_t at = of_a ? index_of(from, batch, line, i) : index_of(from, batch, i, line);
            float value = fsl_precision_load(precision_of(from), from->values, at);
            dense[line * p->k + i] = p->tf32 ? standin_round_to_tf32(value) : value;
        }
    return dense;
}

static void multiply(const product *p, int64_t batch)
{
    float *rows = gather(p, batch, true);
    float *columns = gather(p, batch, false);
    fsl_precision precision = precision_of(&p->c);
    for (int64_t column = 0; column < p->n; column++)
        for (int64_t row = 0; row < p->m; row++) {
            double sum = 0;
            for (int64_t i = 0; i < p->k; i++)
                sum += (double)rows[row * p->k + i] * columns[column * p->k + i];
            int64_t at = index_of(&p->c, batch, row, column);
            float kept = p->beta == 0 ? 0 : p->beta * fsl_precision_load(precision, p->c.values, at);
            fsl_precision_store(precision, (void *)p->c.values, at, p->alpha * (float)sum + kept);
        }
    free(rows);
    free(columns);
}

static void run_products(void *job)
{
    const product *p = job;
    memset(p->context.workspace, 0xff, p->context.workspace_bytes);
    for (int64_t batch = 0; batch < p->count; batch++)
        multiply(p, batch);
    standin.tensor_core_executions += p->tf32 || p->a.type != CUDA_R_32F;
}

/* `rows` and `columns` are those of the matrix as it is used, after any transposition. The matrices of a
 * batch may not even interleave, which is more than cuBLAS asks. */
static bool describe(standin_operand *out, const product *p, const char *name, const matrix *from,
                     int64_t rows, int64_t columns)
{
    int64_t stored_rows = from->transposed ? columns : rows;
    int64_t size = index_of(from, 0, rows - 1, columns - 1) + 1;
    size_t element_bytes = fsl_precision_bytes(precision_of(from));
    size_t bytes = element_bytes * ((p->count - 1) * from->stride + size);
    *out = (standin_operand){name, from->values, bytes, element_bytes, from == &p->c};
    return STANDIN_RULE(from->leading >= stored_rows,
                        "%s: the leading dimension of %s is %lld, less than its %lld rows", p->call, name,
                        (long long)from->leading, (long long)stored_rows) &&
           STANDIN_RULE(p->count == 1 || from->stride >= size, "%s: the matrices of %s overlap", p->call,
                        name);
}

static bool queue_products(const product *p)
{
    standin_operand operands[4] = {
        {"the workspace", p->context.workspace, p->context.workspace_bytes, 256, true}};
    return STANDIN_RULE(p->m > 0 && p->n > 0 && p->k > 0 && p->count > 0, "%s: a size is not positive",
                        p->call) &&
           describe(&operands[1], p, "A", &p->a, p->m, p->k) &&
           describe(&operands[2], p, "B", &p->b, p->k, p->n) &&
           describe(&operands[3], p, "C", &p->c, p->m, p->n) &&
           STANDIN_RULE(p->context.workspace_bytes >= 16 * FSL_KIB, "cuBLAS has no workspace in the arena") &&
           standin_check_operands(p->call, operands, FSL_COUNT(operands)) &&
           standin_enqueue(p->context.stream, run_products, p, sizeof *p);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const float *alpha, const float *A, int lda, const float *B, int ldb,
                           const float *beta, float *C, int ldc)
{
    product job = {"cublasSgemm", *handle, m, n, k, 1, *alpha, *beta, .tf32 = false};
    job.a = (matrix){A, CUDA_R_32F, lda, 0, transa != CUBLAS_OP_N};
    job.b = (matrix){B, CUDA_R_32F, ldb, 0, transb != CUBLAS_OP_N};
    job.c = (matrix){C, CUDA_R_32F, ldc, 0, false};
    return status_of(standin_enter(job.call) && queue_products(&job));
}

/* The rows of cuBLAS's table of types that sum in float32. */
static bool check_types(const product *p, cublasComputeType_t arithmetic)
{
    cudaDataType type = p->a.type;
    bool listed = p->tf32 ? type == CUDA_R_32F
                          : arithmetic == CUBLAS_COMPUTE_32F &&
                                (type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF);
    return STANDIN_RULE(listed && p->b.type == type && (p->c.type == type || p->c.type == CUDA_R_32F),
                        "%s: these types are not supported", p->call) &&
           STANDIN_RULE(standin_has_tf32_and_bfloat16() || (!p->tf32 && type != CUDA_R_16BF),
                        "%s: this card has neither TF32 nor bfloat16", p->call) &&
           STANDIN_RULE(p->c.type == CUDA_R_32F ||
                            p->context.math & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
                        "%s: cuBLAS is left free to add partial sums in 16 bits", p->call);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k, const void *alpha,
                                          const void *A, cudaDataType Atype, int lda, long long strideA,
                                          const void *B, cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount, cublasComputeType_t computeType,
                                          cublasGemmAlgo_t algo)
{
    const product job = {
        .call = "cublasGemmStridedBatchedEx",
        .context = *handle,
        .m = m,
        .n = n,
        .k = k,
        .count = batchCount,
        .alpha = *(const float *)alpha,
        .beta = *(const float *)beta,
        .a = {A, Atype, lda, strideA, transa != CUBLAS_OP_N},
        .b = {B, Btype, ldb, strideB, transb != CUBLAS_OP_N},
        .c = {C, Ctype, ldc, strideC, false},
        .tf32 = computeType == CUBLAS_COMPUTE_32F_FAST_TF32,
    };
    return status_of(standin_enter(job.call) &&
                     STANDIN_RULE(algo == CUBLAS_GEMM_DEFAULT, "%s: no such algorithm", job.call) &&
                     check_types(&job, computeType) && queue_products(&job));
}
