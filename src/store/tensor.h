/* A tensor as it lies in a file, and reading it as dense float32 whatever its type and strides. */
#ifndef FSL_STORE_TENSOR_H
#define FSL_STORE_TENSOR_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weight files are little-endian");

enum {
    FSL_STORE_MAX_RANK = 8,
    FSL_STORE_MAX_TENSORS = 100000,
    FSL_STORE_MAX_NAME_BYTES = 512,        /* in a pickle, and before a backbone's own names */
    FSL_STORE_MAX_HEADER_BYTES = 16 << 20, /* safetensors' JSON, or a pickle */
};

#define FSL_DAMAGED_ADVICE "; the file is damaged, so restore it or download it again"

typedef enum {
    FSL_STORED_F32,
    FSL_STORED_F16,
    FSL_STORED_BF16,
    FSL_STORED_F64,
    FSL_STORED_OTHER, /* listed but not read, like the integer num_batches_tracked */
} fsl_stored_type;

typedef struct {
    int rank;
    size_t sizes[FSL_STORE_MAX_RANK];
} fsl_stored_shape;

typedef struct {
    char *name;
    size_t key_at; /* where its own key starts in `name`, after the keys of the dictionaries around it */
    fsl_stored_type type;
    fsl_stored_shape shape;
    size_t strides[FSL_STORE_MAX_RANK]; /* in elements */
    size_t storage;                     /* which of the file's runs of bytes holds it */
    size_t offset;                      /* of its first element there, in bytes */
} fsl_stored_tensor;

typedef struct {
    fsl_stored_tensor *items;
    size_t count, capacity;
} fsl_stored_tensors;

/* Appends `tensor` under a copy of `name`. */
bool fsl_stored_tensors_add(fsl_stored_tensors *list, const fsl_stored_tensor *tensor, const char *name,
                            size_t name_length, fsl_error *err);

/* Into byte order of their names, and refuses a name that is there twice. */
bool fsl_stored_tensors_sort(fsl_stored_tensors *tensors, fsl_error *err);
void fsl_stored_tensors_release(fsl_stored_tensors *list);

/* These two saturate at SIZE_MAX. */
size_t fsl_stored_count(const fsl_stored_shape *shape);
size_t fsl_stored_end(const fsl_stored_tensor *tensor); /* the byte after its last element */

void fsl_stored_dense_strides(size_t *strides, const fsl_stored_shape *shape);
bool fsl_stored_shapes_equal(const fsl_stored_shape *a, const fsl_stored_shape *b);

typedef struct {
    char text[FSL_STORE_MAX_RANK * 22 + 3];
} fsl_stored_shape_text;

fsl_stored_shape_text fsl_stored_shape_describe(const fsl_stored_shape *shape); /* [64, 3, 7, 7] */

/* 0 for FSL_STORED_OTHER. */
size_t fsl_stored_type_bytes(fsl_stored_type type);

/* Where a file's bytes come from. */
typedef struct fsl_byte_source fsl_byte_source;
struct fsl_byte_source {
    bool (*read)(fsl_byte_source *self, void *to, size_t storage, size_t offset, size_t bytes,
                 fsl_error *err);
    void (*close)(fsl_byte_source *self);
};

/* Reads all its values, in row-major order. */
bool fsl_stored_read(float *to, const fsl_stored_tensor *tensor, fsl_byte_source *source, fsl_error *err);

#endif
