/* Turns a device's name into a back end. */
#ifndef FSL_BACKEND_OPEN_H
#define FSL_BACKEND_OPEN_H

#include "backend/backend.h"

typedef struct {
    const char *device;         /* "auto", "cpu", "cuda" or "cuda:N" */
    const char *described_card; /* or NULL: plan for "h100" or an exported description, not for `device` */
    int threads;                /* at least 1 */
    bool tf32;
    bool deterministic; /* only engines whose bits repeat */
    bool cuda_graphs;
    int place; /* among the job's processes on this machine; it chooses the card unless `device` does */
} fsl_backend_options;

/* The caller closes *out. `auto` notes which device it took. */
bool fsl_backend_open(fsl_backend **out, const fsl_backend_options *options, fsl_error *err);

/* The text that `described_card` can name, for a back end that is a GPU. The caller frees *out. */
bool fsl_backend_describe_card(char **out, fsl_backend *be, fsl_error *err);

/* The CUDA module's libraries and their versions, or an error that says why there is no module. */
bool fsl_backend_cuda_versions(char *text, size_t size, fsl_error *err);

/* Makes this CUDA context, or none, the calling thread's, and gives the one that it had. Opening a GPU sets
 * it too. Until NVIDIA's driver is loaded there is nothing to set. */
void *fsl_backend_swap_gpu_context(void *context);

/* Accepts NULL. */
void fsl_backend_close(fsl_backend *be);

#endif
