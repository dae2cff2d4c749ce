/* The part of NCCL that we use. It is opened on first use, so that a job on one GPU runs without it. */
#ifndef FSL_BACKEND_CUDA_NCCL_LIBRARY_H
#define FSL_BACKEND_CUDA_NCCL_LIBRARY_H

#include <nccl.h>

#include "base/error.h"

#define FSL_NCCL_FUNCTIONS(X)                                                                                \
    X(ncclGetVersion)                                                                                        \
    X(ncclGetErrorString)                                                                                    \
    X(ncclGetUniqueId)                                                                                       \
    X(ncclCommInitRank)                                                                                      \
    X(ncclCommGetAsyncError)                                                                                 \
    X(ncclCommAbort)                                                                                         \
    X(ncclCommDestroy)                                                                                       \
    X(ncclAllReduce)

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define FSL_NCCL_MEMBER(name) __typeof__(name) *name;
    FSL_NCCL_FUNCTIONS(FSL_NCCL_MEMBER)
#undef FSL_NCCL_MEMBER
} fsl_nccl_library;

bool fsl_nccl_open(fsl_nccl_library *library, fsl_error *err);

bool fsl_nccl_check(const fsl_nccl_library *library, ncclResult_t status, const char *call, fsl_error *err);

#define FSL_NCCL(err, library, call, ...) fsl_nccl_check(library, (library)->call(__VA_ARGS__), #call, err)

#endif
