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

/* Left to itself, Open MPI binds each of one or two processes to a single core, and more to a socket each.
 * This takes the launcher's own cores instead. A binding that the user asked for stays. Call it before any
 * thread starts. */
void fsl_launcher_undo_default_binding(void);

#endif
