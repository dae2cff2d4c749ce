/* Under a launcher such as mpirun: whether this process is a job of its own or part of one, and whether it
 * is the one that prints. */
#ifndef FSL_CLI_PROCESSES_H
#define FSL_CLI_PROCESSES_H

#include "cli/command.h"

/* Comes after the call's config is read, or has failed to be, as `is_read` and *err say. With `distributed`
 * it joins the others even then, so that the error is printed once. */
bool fsl_processes_join(fsl_call *call, bool is_read, fsl_error *err);

/* Whether this process prints for the job, and whether it prints its error. One that is cut off from the
 * leader does the second alone. */
bool fsl_processes_leads(void);
bool fsl_processes_prints_error(void);

/* Comes after all printing, and gives the exit status. */
int fsl_processes_leave(int status);

#endif
