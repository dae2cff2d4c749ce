/* Dense float32 matrices on the host, the memory that they lie in, and the arithmetic that the few-shot
 * methods share. */
#ifndef FSL_FEWSHOT_MATRIX_H
#define FSL_FEWSHOT_MATRIX_H

#include <assert.h>
#include <string.h>

#include "backend/backend.h"
#include "base/numbers.h"

enum { FSL_WORKSPACE_ALIGNMENT = 64 };

/* One block of memory that a method takes its arrays from. Taking from a workspace with no memory only
 * counts, so the code that lays arrays out also says how much to check for and to allocate. */
typedef struct {
    char *memory;
    size_t used, capacity;
} fsl_workspace;

/* Zeroed; NULL while counting. */
void *fsl_workspace_take(fsl_workspace *workspace, size_t count, size_t size);

/* Queries are worked on this many at a time, so that most methods never hold queries x classes numbers. */
enum { FSL_BLOCK_ROWS = 1024 };

/* As in PyTorch's `normalize`, a shorter row is divided by this. */
#define FSL_SHORTEST_LENGTH 1e-12

/* Row-major. It does not own its values. */
typedef struct {
    float *values;
    size_t rows, columns;
} fsl_matrix;

static inline float *fsl_row(fsl_matrix matrix, size_t row)
{
    return matrix.values + row * matrix.columns;
}

/* `most` rows from `first` on, or as many as there are. */
static inline fsl_matrix fsl_rows(fsl_matrix matrix, size_t first, size_t most)
{
    return (fsl_matrix){fsl_row(matrix, first), FSL_MIN(most, matrix.rows - first), matrix.columns};
}

static inline size_t fsl_matrix_count(fsl_matrix matrix)
{
    return matrix.rows * matrix.columns;
}

fsl_matrix fsl_matrix_take(fsl_workspace *workspace, size_t rows, size_t columns);

/* `to` has room for the rows of `from`. Gives them in their new place. */
fsl_matrix fsl_matrix_copy(fsl_matrix to, fsl_matrix from);

/* a b, a b' and a' b by the kernels of `cpu`, where ' transposes. `out` has room for the product. */
fsl_matrix fsl_product(fsl_backend *cpu, float *out, fsl_matrix a, fsl_matrix b);
fsl_matrix fsl_product_of_rows(fsl_backend *cpu, float *out, fsl_matrix a, fsl_matrix b);
fsl_matrix fsl_product_of_columns(fsl_backend *cpu, float *out, fsl_matrix a, fsl_matrix b);

double fsl_dot(const float *a, const float *b, size_t count);
double fsl_squared_distance(const float *a, const float *b, size_t count);

/* At least FSL_SHORTEST_LENGTH. */
double fsl_length(const float *values, size_t count);

void fsl_scale(float *values, float factor, size_t count);
void fsl_add_scaled(float *restrict to, const float *restrict from, float factor, size_t count);

/* Adds `factor` times the sum of the rows to `to`. */
void fsl_add_rows(float *to, fsl_matrix matrix, float factor);

void fsl_make_rows_unit(fsl_matrix matrix);

/* Each row of `out` becomes softmax(scale x that row of `in`). The two may be the same. */
fsl_matrix fsl_softmax_rows(float *out, fsl_matrix in, float scale);

#endif
