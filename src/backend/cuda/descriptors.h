/* cuDNN's descriptors, with every status checked. */
#ifndef FSL_BACKEND_CUDA_DESCRIPTORS_H
#define FSL_BACKEND_CUDA_DESCRIPTORS_H

#include <cudnn.h>

#include "base/error.h"

typedef cudnnBackendDescriptor_t fsl_descriptor;

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count; /* 0 leaves the attribute unset */
    const void *values;
} fsl_attribute;

bool fsl_cudnn_check(cudnnStatus_t status, const char *call, fsl_error *err);
#define FSL_CUDNN(err, function, ...) fsl_cudnn_check(function(__VA_ARGS__), #function, err)

/* Comes before any other use of cuDNN, which aborts when a library that it loads late is missing. */
bool fsl_cudnn_load(fsl_error *err);

/* Creates, sets and finalises. The caller frees *out, even on failure. */
bool fsl_descriptor_make(fsl_descriptor *out, cudnnBackendDescriptorType_t type,
                         const fsl_attribute *attributes, size_t count, fsl_error *err);

/* The same, leaving it to the caller to finalise. */
bool fsl_descriptor_fill(fsl_descriptor *out, cudnnBackendDescriptorType_t type,
                         const fsl_attribute *attributes, size_t count, fsl_error *err);

/* Accepts NULL, and leaves NULL. */
void fsl_descriptor_free(fsl_descriptor *descriptor);

#endif
