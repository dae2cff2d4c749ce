/* Writes a float32 matrix as a NumPy .npy file, some rows at a time. */
#ifndef FSL_STORE_NPY_H
#define FSL_STORE_NPY_H

#include <stddef.h>

#include "base/files.h"

typedef struct {
    fsl_output_file file;
    size_t rows_left, columns;
} fsl_npy_writer;

/* Nothing appears at `path` before the commit. */
bool fsl_npy_open(fsl_npy_writer *writer, const char *path, size_t rows, size_t columns, fsl_error *err);

/* Adds `rows` dense rows. A full disk shows here, not only at the end. */
bool fsl_npy_write(fsl_npy_writer *writer, const float *values, size_t rows, fsl_error *err);

/* After the last row. The writer is closed either way. */
bool fsl_npy_commit(fsl_npy_writer *writer, fsl_error *err);

/* Accepts a zeroed or committed writer, so it can stand on every way out. */
void fsl_npy_discard(fsl_npy_writer *writer);

#endif
