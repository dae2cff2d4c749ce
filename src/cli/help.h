/* The help texts, made from the tables of commands and settings. */
#ifndef FSL_CLI_HELP_H
#define FSL_CLI_HELP_H

#include "cli/command.h"

/* Of one command, or of the program if `command` is NULL. */
bool fsl_help_print(FILE *stream, const fsl_command *command, fsl_error *err);

bool fsl_help_print_keys(FILE *stream, fsl_error *err);

#endif
