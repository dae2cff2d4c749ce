/* What the signals that end a process do here: Ctrl-C, SIGTERM, a closed terminal, and a scheduler's
 * warnings. One that the process was started to ignore, as under nohup, stays ignored. */
#ifndef FSL_CLI_SIGNALS_H
#define FSL_CLI_SIGNALS_H

#include "base/error.h"

/* From now on such a signal removes the unfinished outputs, and then ends the process as usual. */
void fsl_signals_install(void);

/* Does that now, on any thread. */
void fsl_signals_end_now(int number);

/* Until the release, they only ask to stop, so that a step can finish and be saved. A second Ctrl-C, a second
 * or more after the first, still ends the process at once. */
void fsl_signals_catch(void);

/* A request that has come is not forgotten. */
void fsl_signals_release(void);

/* False once a request has come, with the status 128 + its signal. */
bool fsl_signals_check(fsl_error *err);

#endif
