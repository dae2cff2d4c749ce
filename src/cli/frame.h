/* From main's arguments to a finished command. */
#ifndef FSL_CLI_FRAME_H
#define FSL_CLI_FRAME_H

#include "cli/command.h"

/* Each ends with NULL, or with a flag that has no name. */
extern const fsl_command *const fsl_commands[];
extern const fsl_flag fsl_common_flags[];  /* of every command */
extern const fsl_flag fsl_program_flags[]; /* each stands alone, in place of a command */

/* Everything but printing the error. */
bool fsl_frame_run(int argc, char *const *argv, fsl_error *err);

#endif
