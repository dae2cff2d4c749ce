/* Makes one group of the processes that a launcher started, and ends it. */
#ifndef FSL_RANKS_JOIN_H
#define FSL_RANKS_JOIN_H

#include "ranks/group.h"

/* Without a launcher this process is a group of one, which needs no MPI. The caller leaves *out. */
bool fsl_group_join(fsl_group **out, fsl_last_resort last_resort, fsl_error *err);

/* After the last roll call, and after all printing, since a launcher kills the rest when one process ends
 * badly. Gives the leader's `status`. Accepts NULL. */
int fsl_group_leave(fsl_group *group, int status);

/* The MPI library and its version, or an error that says why there is no module. */
bool fsl_mpi_version(char *text, size_t size, fsl_error *err);

#endif
