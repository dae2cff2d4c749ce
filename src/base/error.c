#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fsl_error_set(fsl_error *err, int status, const char *format, ...)
{
    /* Formatted aside, because an argument may be the old message. */
    char message[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(err->message, message, strlen(message) + 1);
    err->status = status;
    err->diverged = false;
}

void fsl_error_prefix(fsl_error *err, const char *format, ...)
{
    char context[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    bool diverged = err->diverged;
    fsl_error_set(err, err->status, "%s: %s", context, err->message);
    err->diverged = diverged;
}

void fsl_error_append(fsl_error *err, const char *format, ...)
{
    size_t used = strlen(err->message);
    va_list args;
    va_start(args, format);
    vsnprintf(err->message + used, sizeof err->message - used, format, args);
    va_end(args);
}
