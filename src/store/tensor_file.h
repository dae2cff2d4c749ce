/* Reads a file of named tensors: safetensors, or either format of torch.save. The content
 * decides which. Only the list of tensors is held in memory. Every error starts with the path. */
#ifndef FSL_STORE_TENSOR_FILE_H
#define FSL_STORE_TENSOR_FILE_H

#include "store/tensor.h"

/* In the metadata of a file from elsewhere: a JSON object that gives each class its row of the head. */
#define FSL_CLASS_ROWS_KEY "class_to_idx"

typedef struct {
    char *path;
    fsl_stored_tensors tensors; /* in byte order of their names */
    struct json_t *metadata;    /* an object of strings, or NULL */
    bool ours;                  /* fsltrain wrote it, in a format that this version reads */
    bool checksum_verified;
    fsl_byte_source *source;
} fsl_tensor_file;

/* The caller closes *out. A checksum in the file is verified, and a newer format is refused. */
bool fsl_tensor_file_open(fsl_tensor_file **out, const char *path, fsl_error *err);

/* Accepts NULL. */
void fsl_tensor_file_close(fsl_tensor_file *file);

/* The tensor whose name is `prefix` followed by `name`, or NULL. */
const fsl_stored_tensor *fsl_tensor_file_find(const fsl_tensor_file *file, const char *prefix,
                                              const char *name);

/* NULL if the file has no such key. */
const char *fsl_tensor_file_metadata(const fsl_tensor_file *file, const char *key);

/* All its values, in row-major order. It is of a float type and has a dimension. */
bool fsl_tensor_file_read(fsl_tensor_file *file, float *to, const fsl_stored_tensor *tensor, fsl_error *err);

#endif
