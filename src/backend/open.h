/* Turns a device's name into a back end. */
#ifndef FSL_BACKEND_OPEN_H
#define FSL_BACKEND_OPEN_H

#include "backend/backend.h"

typedef struct {
    const char *device;         /* "auto", "cpu", "cuda" or "cuda:N" */
    const char *described_card; /* or NULL: plan for "h100" or an exported description, not for `device` */
    int threads;                /* at least 1 */
    bool tf32;
} fsl_backend_options;

/* The caller closes *out. `auto` notes which device it took. */
bool fsl_backend_open(fsl_backend **out, const fsl_backend_options *options, fsl_error *err);

/* Accepts NULL. */
void fsl_backend_close(fsl_backend *be);

#endif
