/* Parses a command line. */
#ifndef FSL_CLI_ARGUMENTS_H
#define FSL_CLI_ARGUMENTS_H

#include "cli/command.h"

/* Whether a switch is there. It needs no parse, so it holds for a faulty command line too. */
bool fsl_arguments_have(char *const *argv, const char *name);

/* Likewise: the value, if argv[at] is the common flag of that name; or NULL. */
const char *fsl_arguments_value_at(char *const *argv, int at, const char *name);

/* Where the command's name stands: only common flags may come before it. 0 if there is none. */
int fsl_arguments_command_position(int argc, char *const *argv);

/* Fills the arguments and operands of a call that has its command and argv. Release them either way. */
bool fsl_arguments_parse(fsl_call *call, int argc, int position, fsl_error *err);
void fsl_arguments_release(fsl_call *call);

#endif
