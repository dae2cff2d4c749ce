/* What the environment says of the launcher that started this process. MPI itself is not needed. */
#ifndef FSL_RANKS_LAUNCHER_H
#define FSL_RANKS_LAUNCHER_H

#include <stdbool.h>

typedef struct {
    const char *name; /* NULL without a launcher */
    bool starts_mpi;
    int rank;
    int ranks; /* 0 if it does not say */
} fsl_launcher;

fsl_launcher fsl_launcher_find(void);

/* Left to itself, Open MPI 4 binds each of one or two processes to a single core, and more to a socket each.
 * This takes the launcher's own cores instead. A binding that the user asked for stays. Call it before any
 * thread starts. */
void fsl_launcher_undo_default_binding(void);

/* Open MPI 5 binds too, but does not say whether the user asked for it. So this only says if that leaves
 * cores idle, with so many processes on this machine. */
void fsl_launcher_note_idle_cores(int processes);

#endif
