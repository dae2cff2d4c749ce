#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static fsl_log_sink installed;
static _Thread_local fsl_log_route own_route;

void fsl_log_set_sink(fsl_log_sink sink)
{
    installed = sink;
}

fsl_log_route fsl_log_get_route(void)
{
    return own_route;
}

void fsl_log_set_route(fsl_log_route route)
{
    own_route = route;
}

__attribute__((format(printf, 2, 0))) static void send(fsl_log_level level, const char *format, va_list args)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, args);
    if (own_route.take)
        own_route.take(own_route.context, level, line);
    else if (installed)
        installed(level, line);
}

void fsl_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    send(FSL_LOG_NOTE, format, args);
    va_end(args);
}

void fsl_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    send(FSL_LOG_WARNING, format, args);
    va_end(args);
}
