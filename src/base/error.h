/* Errors carry their own message and exit status. Only main prints them. */
#ifndef FSL_BASE_ERROR_H
#define FSL_BASE_ERROR_H

#include <stdbool.h>

#define FSL_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The values are the program's exit statuses. */
typedef enum {
    FSL_OK = 0,
    FSL_FAILED = 1,      /* I/O, the device, a non-finite loss, no memory left */
    FSL_BAD_INPUT = 2,   /* usage, config, weights or data */
    FSL_NO_FIT = 3,      /* the job does not fit in memory */
    FSL_SIGNALLED = 128, /* plus the signal's number */
} fsl_status;

typedef struct {
    int status;
    bool diverged;      /* numbers are no longer finite, so trying again would not help */
    char message[2048]; /* inline, so that reporting never allocates */
} fsl_error;

void fsl_error_set(fsl_error *err, int status, const char *format, ...) FSL_PRINTF(3);

/* Puts "<context>: " before the message and keeps the status. */
void fsl_error_prefix(fsl_error *err, const char *format, ...) FSL_PRINTF(2);

/* Adds text after the message and keeps the status. */
void fsl_error_append(fsl_error *err, const char *format, ...) FSL_PRINTF(2);

/* Static analysers do not look into variadic functions, so the `false` comes from here. */
static inline bool fsl_false(void)
{
    return false;
}

/* Each records an error and is false: `return fsl_reject(err, "%s: ...", path);` */
#define fsl_fail(err, ...) (fsl_error_set(err, FSL_FAILED, __VA_ARGS__), fsl_false())
#define fsl_reject(err, ...) (fsl_error_set(err, FSL_BAD_INPUT, __VA_ARGS__), fsl_false())
#define fsl_no_fit(err, ...) (fsl_error_set(err, FSL_NO_FIT, __VA_ARGS__), fsl_false())
#define fsl_diverged(err, ...)                                                                               \
    (fsl_error_set(err, FSL_FAILED, __VA_ARGS__), (err)->diverged = true, fsl_false())
#define fsl_context(err, ...) (fsl_error_prefix(err, __VA_ARGS__), fsl_false())

#endif
