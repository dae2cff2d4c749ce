/* Notes and warnings, one line each. The program decides where they go. */
#ifndef FSL_BASE_LOG_H
#define FSL_BASE_LOG_H

#include "base/error.h"

void fsl_note(const char *format, ...) FSL_PRINTF(1);
void fsl_warn(const char *format, ...) FSL_PRINTF(1);

typedef enum { FSL_LOG_NOTE, FSL_LOG_WARNING } fsl_log_level;

/* May be called on any thread. The line may hold control characters, since file names do. */
typedef void (*fsl_log_sink)(fsl_log_level level, const char *line);

/* Without a sink, lines are dropped. */
void fsl_log_set_sink(fsl_log_sink sink);

/* Takes one thread's lines in place of the sink, and those of the threads that it starts meanwhile. */
typedef struct {
    void (*take)(void *context, fsl_log_level level, const char *line);
    void *context;
} fsl_log_route;

/* Of the calling thread. A zeroed route leads to the sink. */
fsl_log_route fsl_log_get_route(void);
void fsl_log_set_route(fsl_log_route route);

#endif
