#include "fewshot/matrix.h"

#include <math.h>

void *fsl_workspace_take(fsl_workspace *workspace, size_t count, size_t size)
{
    size_t start = workspace->used, bytes = fsl_size_mul(count, size);
    workspace->used = fsl_size_add(start, fsl_round_up(bytes, FSL_WORKSPACE_ALIGNMENT));
    if (!workspace->memory) return NULL;
    assert(workspace->used <= workspace->capacity);
    return memset(workspace->memory + start, 0, bytes);
}

fsl_matrix fsl_matrix_take(fsl_workspace *workspace, size_t rows, size_t columns)
{
    return (fsl_matrix){fsl_workspace_take(workspace, fsl_size_mul(rows, columns), sizeof(float)), rows,
                        columns};
}

fsl_matrix fsl_matrix_copy(fsl_matrix to, fsl_matrix from)
{
    assert(fsl_matrix_count(from) <= fsl_matrix_count(to));
    memcpy(to.values, from.values, fsl_matrix_count(from) * sizeof(float));
    return (fsl_matrix){to.values, from.rows, from.columns};
}

static fsl_matrix multiply(fsl_backend *cpu, float *out, fsl_matrix a, bool a_transposed, fsl_matrix b,
                           bool b_transposed)
{
    fsl_matmul_args args = {.rows = (int)(a_transposed ? a.columns : a.rows),
                            .columns = (int)(b_transposed ? b.rows : b.columns),
                            .inner = (int)(a_transposed ? a.rows : a.columns),
                            .a_transposed = a_transposed,
                            .b_transposed = b_transposed,
                            .a = a.values,
                            .b = b.values,
                            .out = out};
    assert(args.inner > 0 && (size_t)args.inner == (b_transposed ? b.columns : b.rows));
    fsl_error unused;
    bool done = cpu->kernels->matmul(cpu, &args, &unused);
    assert(done); /* only a GPU's kernels can fail */
    (void)done;
    return (fsl_matrix){out, args.rows, args.columns};
}

fsl_matrix fsl_product(fsl_backend *cpu, float *out, fsl_matrix a, fsl_matrix b)
{
    return multiply(cpu, out, a, false, b, false);
}

fsl_matrix fsl_product_of_rows(fsl_backend *cpu, float *out, fsl_matrix a, fsl_matrix b)
{
    return multiply(cpu, out, a, false, b, true);
}

fsl_matrix fsl_product_of_columns(fsl_backend *cpu, float *out, fsl_matrix a, fsl_matrix b)
{
    return multiply(cpu, out, a, true, b, false);
}

/* Sums are kept in lanes, in a fixed order, so that the compiler may use vectors. */
enum { LANES = 8 };

static inline float term(float a, float b, bool of_difference)
{
    return of_difference ? (a - b) * (a - b) : a * b;
}

static inline double sum_of_terms(const float *a, const float *b, size_t count, bool of_difference)
{
    float lanes[LANES] = {0};
    size_t whole = count - count % LANES;
    for (size_t i = 0; i < whole; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += term(a[i + lane], b[i + lane], of_difference);
    double sum = 0;
    for (size_t i = whole; i < count; i++)
        sum += term(a[i], b[i], of_difference);
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

double fsl_dot(const float *a, const float *b, size_t count)
{
    return sum_of_terms(a, b, count, false);
}

double fsl_squared_distance(const float *a, const float *b, size_t count)
{
    return sum_of_terms(a, b, count, true);
}

double fsl_length(const float *values, size_t count)
{
    return fmax(sqrt(fsl_dot(values, values, count)), FSL_SHORTEST_LENGTH);
}

void fsl_scale(float *values, float factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
}

void fsl_add_scaled(float *restrict to, const float *restrict from, float factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

void fsl_add_rows(float *to, fsl_matrix matrix, float factor)
{
    for (size_t row = 0; row < matrix.rows; row++)
        fsl_add_scaled(to, fsl_row(matrix, row), factor, matrix.columns);
}

void fsl_make_rows_unit(fsl_matrix matrix)
{
    for (size_t row = 0; row < matrix.rows; row++) {
        float *values = fsl_row(matrix, row);
        fsl_scale(values, (float)(1 / fsl_length(values, matrix.columns)), matrix.columns);
    }
}

fsl_matrix fsl_softmax_rows(float *out, fsl_matrix in, float scale)
{
    fsl_matrix result = {out, in.rows, in.columns};
    for (size_t row = 0; row < in.rows; row++) {
        const float *from = fsl_row(in, row);
        float *to = fsl_row(result, row);
        float largest = -INFINITY;
        for (size_t i = 0; i < in.columns; i++)
            largest = FSL_MAX(largest, scale * from[i]);
        double sum = 0;
        for (size_t i = 0; i < in.columns; i++)
            sum += to[i] = expf(scale * from[i] - largest);
        fsl_scale(to, (float)(1 / sum), in.columns);
    }
    return result;
}
