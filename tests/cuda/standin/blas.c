/* cuBLAS, by the rules of column-major BLAS. */
#include <cublas_v2.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cuda/standin/internal.h"

struct cublasContext {
    cudaStream_t stream;
    void *workspace;
    size_t workspace_bytes;
};

typedef struct {
    const float *values;
    size_t leading;
    bool transposed;
} matrix;

typedef struct {
    struct cublasContext context;
    size_t m, n, k;
    float alpha, beta;
    matrix a, b;
    float *c;
    size_t c_leading;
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
    *handle = (struct cublasContext){.stream = streamId}; /* it forgets the workspace, as cuBLAS does */
    return status_of(standin_enter("cublasSetStream"));
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes)
{
    handle->workspace = workspace;
    handle->workspace_bytes = workspaceSizeInBytes;
    return status_of(standin_enter("cublasSetWorkspace"));
}

static float element(const matrix *from, size_t row, size_t column)
{
    return from->values[from->transposed ? row * from->leading + column : column * from->leading + row];
}

static void run_product(void *job)
{
    const product *p = job;
    memset(p->context.workspace, 0xff, p->context.workspace_bytes);
    for (size_t column = 0; column < p->n; column++)
        for (size_t row = 0; row < p->m; row++) {
            double sum = 0;
            for (size_t i = 0; i < p->k; i++)
                sum += (double)element(&p->a, row, i) * element(&p->b, i, column);
            float *out = &p->c[column * p->c_leading + row];
            *out = p->alpha * (float)sum + (p->beta == 0 ? 0 : p->beta * *out);
        }
}

/* `rows` and `columns` are those of the matrix as it is used, after any transposition. */
static bool describe(standin_operand *out, const char *name, const matrix *from, size_t rows, size_t columns)
{
    size_t stored_rows = from->transposed ? columns : rows;
    size_t stored_columns = from->transposed ? rows : columns;
    size_t floats = (stored_columns - 1) * from->leading + stored_rows;
    *out = (standin_operand){name, from->values, floats * sizeof(float), sizeof(float), false};
    return STANDIN_RULE(from->leading >= stored_rows,
                        "cublasSgemm: the leading dimension of %s is %zu, less than its %zu rows", name,
                        from->leading, stored_rows);
}

static bool check_product(const product *p)
{
    standin_operand operands[4] = {
        {"the workspace", p->context.workspace, p->context.workspace_bytes, 256, true}};
    const matrix c = {p->c, p->c_leading, false};
    if (!describe(&operands[1], "A", &p->a, p->m, p->k) || !describe(&operands[2], "B", &p->b, p->k, p->n) ||
        !describe(&operands[3], "C", &c, p->m, p->n))
        return false;
    operands[3].written = true;
    return STANDIN_RULE(p->context.workspace_bytes >= 16 * FSL_KIB, "cuBLAS has no workspace in the arena") &&
           standin_check_operands("cublasSgemm", operands, FSL_COUNT(operands));
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const float *alpha, const float *A, int lda, const float *B, int ldb,
                           const float *beta, float *C, int ldc)
{
    const product job = {
        .context = *handle,
        .m = m,
        .n = n,
        .k = k,
        .alpha = *alpha,
        .beta = *beta,
        .a = {A, lda, transa != CUBLAS_OP_N},
        .b = {B, ldb, transb != CUBLAS_OP_N},
        .c = C,
        .c_leading = ldc,
    };
    return status_of(standin_enter("cublasSgemm") &&
                     STANDIN_RULE(m > 0 && n > 0 && k > 0 && lda > 0 && ldb > 0 && ldc > 0,
                                  "cublasSgemm: a size is not positive") &&
                     check_product(&job) && standin_enqueue(handle->stream, run_product, &job, sizeof job));
}
