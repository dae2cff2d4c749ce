/* Finds the program's optional modules, which keep it free of the large libraries that they link. */
#ifndef FSL_BASE_MODULE_H
#define FSL_BASE_MODULE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    const char *name;     /* "CUDA" */
    const char *file;     /* beside the program, or in its installed library folder */
    const char *variable; /* of the environment, which may name another file */
    const char *symbol;   /* of its table, which starts with the fingerprint */
    uint64_t fingerprint; /* of the headers that it shares with the program */
    const char *advice;   /* on how to get it */
} fsl_module;

bool fsl_module_exists(const fsl_module *module);

/* The module stays loaded, because its libraries leave threads and exit handlers behind. */
bool fsl_module_load(const void **table, const fsl_module *module, fsl_error *err);

#endif
