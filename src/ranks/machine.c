#include "ranks/machine.h"

#include "base/alloc.h"
#include "base/system.h"
#include "ranks/launcher.h"

fsl_rank fsl_place_on_machine(const fsl_seat *seats, fsl_rank process)
{
    fsl_rank place = {0, 1};
    for (int rank = 0; rank < process.ranks; rank++) {
        if (rank == process.rank || seats[rank].machine != seats[process.rank].machine) continue;
        place.rank += rank < process.rank;
        place.ranks++;
    }
    return place;
}

int fsl_fair_cores(const fsl_seat *seats, fsl_rank process)
{
    const fsl_seat *own = &seats[process.rank];
    double cores = 1e-6; /* so that three thirds make a whole */
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, &own->cores)) continue;
        int users = 0;
        for (const fsl_seat *seat = seats; seat < seats + process.ranks; seat++)
            users += seat->machine == own->machine && CPU_ISSET(core, &seat->cores);
        cores += 1.0 / users;
    }
    return FSL_MAX((int)cores, 1);
}

static fsl_seat own_seat(const fsl_group *group)
{
    fsl_seat seat = {.machine = group->transport->machine};
    if (sched_getaffinity(0, sizeof seat.cores, &seat.cores) != 0)
        for (int core = 0, cores = fsl_cores_available(); core < FSL_MIN(cores, CPU_SETSIZE); core++)
            CPU_SET(core, &seat.cores);
    return seat;
}

bool fsl_group_share_machine(fsl_group *group, int *cores, fsl_error *err)
{
    fsl_rank process = fsl_group_process(group);
    fsl_seat *seats = fsl_calloc((size_t)process.ranks, sizeof *seats, err);
    if (!seats) return false;
    seats[process.rank] = own_seat(group);
    bool ok = fsl_group_gather(group, seats, sizeof *seats, err);
    size_t share = 1;
    if (ok) {
        group->on_machine = fsl_place_on_machine(seats, process);
        fsl_launcher_note_idle_cores(group->on_machine.ranks);
        int fair = fsl_fair_cores(seats, process), paid_for = fsl_core_quota() / group->on_machine.ranks;
        share = (size_t)FSL_MAX(FSL_MIN(fair, paid_for), 1);
    }
    free(seats);
    ok = ok && fsl_group_least(group, &share, err);
    *cores = (int)share;
    return ok;
}
