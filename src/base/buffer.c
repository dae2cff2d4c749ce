#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

void fsl_buffer_add(fsl_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    fsl_error unused;
    if (length < 0 || !FSL_RESERVE(buffer->text, buffer->capacity, buffer->length + length + 1, &unused)) {
        buffer->out_of_memory = true;
        return;
    }
    va_start(args, format);
    buffer->length += vsnprintf(buffer->text + buffer->length, length + 1U, format, args);
    va_end(args);
}

char *fsl_buffer_finish(fsl_buffer *buffer, fsl_error *err)
{
    fsl_buffer finished = *buffer;
    *buffer = (fsl_buffer){0};
    if (!finished.out_of_memory) return finished.text ? finished.text : fsl_strdup("", err);
    free(finished.text);
    fsl_error_set(err, FSL_FAILED, "out of memory while building a text");
    return NULL;
}
