/* What the program says of itself: the help, from the tables of commands and settings, and its version. */
#ifndef FSL_CLI_HELP_H
#define FSL_CLI_HELP_H

#include "cli/command.h"

/* Of one command, or of the program if `command` is NULL. */
bool fsl_help_print(FILE *stream, const fsl_command *command, fsl_error *err);

bool fsl_help_print_keys(FILE *stream, fsl_error *err);

/* Our version, then those of the libraries that this process has loaded. */
bool fsl_help_print_version(FILE *stream, fsl_error *err);

#endif
