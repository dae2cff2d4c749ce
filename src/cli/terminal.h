/* Everything that goes to standard error: notes, warnings, the error, and progress, which is a bar on a
 * terminal and a plain line now and then in a log. Control characters are shown escaped. */
#ifndef FSL_CLI_TERMINAL_H
#define FSL_CLI_TERMINAL_H

#include "base/monitor.h"

/* Starts to show notes and warnings, and gives the monitor that shows progress and obeys signals.h. Quiet
 * drops all but the warnings. Lines are held back until the release. */
const fsl_monitor *fsl_terminal_open(bool quiet);

/* Once the config has told whether this process `prints`. If not, it shows nothing but an error. */
void fsl_terminal_release(bool prints);

/* Wipes the bar, as is due before printing to standard output while work goes on. */
void fsl_terminal_make_way(void);

/* The message, line by line. An empty one prints nothing. */
void fsl_terminal_print_error(const fsl_error *err);

#endif
