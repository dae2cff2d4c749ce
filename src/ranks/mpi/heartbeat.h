/* MPI waits for ever for a process that has died, and not every launcher ends the rest. A limit on each wait
 * would not do, since a sound process may be busy for minutes. So a thread of each process meets the others
 * every second, and sets `lost` if they fail to come for half a minute. */
#ifndef FSL_RANKS_MPI_HEARTBEAT_H
#define FSL_RANKS_MPI_HEARTBEAT_H

#include "ranks/mpi/world.h"

bool fsl_heartbeat_start(fsl_mpi_world *world, fsl_error *err);

/* False once a process is lost. */
bool fsl_heartbeat_check(const fsl_mpi_world *world, fsl_error *err);

/* Waits until all the processes have called this or one is lost; after a failure, for nobody. */
void fsl_heartbeat_stop(fsl_mpi_world *world);

#endif
