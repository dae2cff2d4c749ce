/* What the CUDA module exports. The program loads it only when it needs a GPU or plans for one, so this
 * header includes none of NVIDIA's. */
#ifndef FSL_BACKEND_CUDA_MODULE_H
#define FSL_BACKEND_CUDA_MODULE_H

#include "backend/backend.h"

#define FSL_CUDA_MODULE_FILE "libfsltrain-cuda.so"
#define FSL_CUDA_MODULE_SYMBOL "fsl_cuda_module_table"

/* For `open`. A launcher may show each process only its own card, so the places wrap around. */
enum { FSL_CARD_BY_PLACE = -1 };

typedef struct {
    bool tf32, deterministic, cuda_graphs; /* as in fsl_backend_options */
    int place;

    /* The module has its own copy of base/, which knows nothing of the program's log, so it never prints. */
    void (*warn)(const char *message);
} fsl_cuda_options;

typedef struct {
    /* FSL_CUDA_FINGERPRINT, which the build makes from this header and all that it includes. It stays first.
     */
    uint64_t fingerprint;

    bool (*open)(fsl_backend **out, int index, const fsl_cuda_options *options, fsl_error *err);

    /* `card` is a known card's name or the path of an exported description. */
    bool (*open_described)(fsl_backend **out, const char *card, const fsl_cuda_options *options,
                           fsl_error *err);

    /* The description of an open back end's card, as `open_described` reads it. The caller frees *out. */
    bool (*describe)(char **out, fsl_backend *be, fsl_error *err);

    /* "CUDA 13.0, cuDNN 9.19.0, cuBLAS 13.1.0" */
    bool (*versions)(char *text, size_t size, fsl_error *err);
} fsl_cuda_module;

extern const fsl_cuda_module fsl_cuda_module_table;

#endif
