/* The safetensors format: the header's length in 8 bytes, a JSON header, then the tensors' bytes.
 * Files that we write add two keys to its metadata: our format's version, and a CRC-32 of the whole file
 * taken with the checksum's own digits as zeros. */
#ifndef FSL_STORE_SAFETENSORS_H
#define FSL_STORE_SAFETENSORS_H

#include "base/files.h"
#include "store/tensor_file.h"

enum { FSL_FORMAT_VERSION = 1, FSL_CHECKSUM_DIGITS = 8 };

#define FSL_FORMAT_KEY "fsltrain.format"
#define FSL_CHECKSUM_KEY "fsltrain.crc32"

/* Where the checksum's digits start in a header of `size` bytes, or NULL. */
char *fsl_safetensors_checksum_digits(char *header, size_t size);

/* For fsl_tensor_file_open. `descriptor` stays the caller's. */
bool fsl_safetensors_read(fsl_tensor_file *file, int descriptor, size_t file_bytes, fsl_error *err);

/* To write: create, declare the metadata and each float32 tensor, write the values of all the tensors in
 * that order in pieces of any size, and commit. Nothing appears at the path before the commit. */
typedef struct fsl_safetensors_writer fsl_safetensors_writer;

/* The caller frees *out. */
bool fsl_safetensors_create(fsl_safetensors_writer **out, const char *path, fsl_error *err);

/* `value` is UTF-8. */
bool fsl_safetensors_set(fsl_safetensors_writer *writer, const char *key, const char *value, fsl_error *err);

/* The tensor's name is `prefix` followed by `name`. */
bool fsl_safetensors_declare(fsl_safetensors_writer *writer, const char *prefix, const char *name,
                             const fsl_stored_shape *shape, fsl_error *err);
bool fsl_safetensors_write(fsl_safetensors_writer *writer, const float *values, size_t count, fsl_error *err);
bool fsl_safetensors_commit(fsl_safetensors_writer *writer, fsl_error *err);

/* Drops what was not committed. Accepts NULL. */
void fsl_safetensors_free(fsl_safetensors_writer *writer);

#endif
