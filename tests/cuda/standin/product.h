/* The product of two matrices, quickly enough to train a small network. */
#ifndef FSL_TESTS_CUDA_STANDIN_PRODUCT_H
#define FSL_TESTS_CUDA_STANDIN_PRODUCT_H

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    float *values;
    int64_t row_stride, column_stride;
} standin_matrix;

/* Tensor cores keep 10 of a float's 23 bits. */
static inline float standin_round_to_tf32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0x1000) & ~UINT32_C(0x1fff);
    float rounded;
    memcpy(&rounded, &bits, sizeof rounded);
    return isnan(value) ? value : rounded;
}

/* out[rows][columns] += a[rows][depth] b[depth][columns] */
void standin_add_product(standin_matrix out, standin_matrix a, standin_matrix b, int64_t rows,
                         int64_t columns, int64_t depth);

#endif
