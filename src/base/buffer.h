/* Text that grows. Add to a zeroed buffer without checking; the finish reports any failure. */
#ifndef FSL_BASE_BUFFER_H
#define FSL_BASE_BUFFER_H

#include <stddef.h>

#include "base/error.h"

typedef struct {
    char *text;
    size_t length, capacity;
    bool out_of_memory;
} fsl_buffer;

void fsl_buffer_add(fsl_buffer *buffer, const char *format, ...) FSL_PRINTF(2);

/* The text, for the caller to free, or NULL. The buffer is empty again either way. */
char *fsl_buffer_finish(fsl_buffer *buffer, fsl_error *err);

#endif
