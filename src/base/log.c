#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static bool quiet_log;

void fsl_log_set_quiet(bool quiet)
{
    quiet_log = quiet;
}

bool fsl_log_is_quiet(void)
{
    return quiet_log;
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *label, const char *format,
                                                             va_list args)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, args);
    flockfile(stderr);
    if (isatty(STDERR_FILENO)) fputs("\r\033[K", stderr); /* a progress bar may hold the line */
    fputs(label, stderr);
    fsl_text_print(stderr, line);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void fsl_note(const char *format, ...)
{
    if (quiet_log) return;
    va_list args;
    va_start(args, format);
    write_line("", format, args);
    va_end(args);
}

void fsl_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line("warning: ", format, args);
    va_end(args);
}

FSL_PRINTF(2) static void write_labelled(const char *label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(label, format, args);
    va_end(args);
}

void fsl_log_error(const fsl_error *err)
{
    const char *label = err->status > FSL_SIGNALLED ? "" : "error: ";
    for (const char *line = err->message; *line; label = "") {
        size_t length = strcspn(line, "\n");
        write_labelled(label, "%.*s", (int)length, line);
        line += length + (line[length] != '\0');
    }
}
