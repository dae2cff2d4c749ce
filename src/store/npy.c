#include "store/npy.h"

#include <assert.h>
#include <string.h>

/* Version 1.0 of the format: magic, version, the dictionary's length, then the dictionary, padded so that
 * the data starts at a multiple of 64 bytes. */
enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10 };

bool fsl_npy_open(fsl_npy_writer *writer, const char *path, size_t rows, size_t columns, fsl_error *err)
{
    *writer = (fsl_npy_writer){.rows_left = rows, .columns = columns};
    char header[HEADER_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - PREAMBLE_BYTES, 0};
    int end = PREAMBLE_BYTES + snprintf(header + PREAMBLE_BYTES, HEADER_BYTES - PREAMBLE_BYTES,
                                        "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }",
                                        rows, columns);
    memset(header + end, ' ', HEADER_BYTES - end);
    header[HEADER_BYTES - 1] = '\n';
    return fsl_output_open(&writer->file, path, err) &&
           fsl_output_write(&writer->file, header, sizeof header, err);
}

bool fsl_npy_write(fsl_npy_writer *writer, const float *values, size_t rows, fsl_error *err)
{
    assert(rows <= writer->rows_left);
    writer->rows_left -= rows;
    return fsl_output_write(&writer->file, values, rows * writer->columns * sizeof *values, err);
}

bool fsl_npy_commit(fsl_npy_writer *writer, fsl_error *err)
{
    assert(writer->rows_left == 0);
    return fsl_output_commit(&writer->file, err);
}

void fsl_npy_discard(fsl_npy_writer *writer)
{
    fsl_output_discard(&writer->file);
}
