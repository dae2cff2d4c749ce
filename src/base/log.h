/* Notes and warnings, one line each, on standard error. Control characters are shown escaped. */
#ifndef FSL_BASE_LOG_H
#define FSL_BASE_LOG_H

#include "base/error.h"

/* Quiet drops notes and progress; warnings still show. */
void fsl_log_set_quiet(bool quiet);
bool fsl_log_is_quiet(void);

void fsl_note(const char *format, ...) FSL_PRINTF(1);
void fsl_warn(const char *format, ...) FSL_PRINTF(1);

/* For main: the message, line by line. An empty one prints nothing. */
void fsl_log_error(const fsl_error *err);

#endif
