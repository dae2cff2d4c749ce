/* How the processes of one machine share its cores. */
#ifndef FSL_RANKS_MACHINE_H
#define FSL_RANKS_MACHINE_H

#include <sched.h>

#include "ranks/group.h"

typedef struct {
    int machine;
    cpu_set_t cores; /* that the process may run on */
} fsl_seat;

/* `seats` has one for each process. */
fsl_rank fsl_place_on_machine(const fsl_seat *seats, fsl_rank process);

/* A core counts in equal parts for the processes that may run on it. At least 1. */
int fsl_fair_cores(const fsl_seat *seats, fsl_rank process);

/* Sets the group's `on_machine`. *cores is the least fair share of any process: the shares of the batch are
 * equal, so more would only wait, and the CPU's plans follow the number of threads. */
bool fsl_group_share_machine(fsl_group *group, int *cores, fsl_error *err);

#endif
