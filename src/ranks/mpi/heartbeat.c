#include "ranks/mpi/heartbeat.h"

#include <time.h>

#include "base/threads.h"

/* Time is counted in naps, so a job that was suspended as a whole does not wake up to find itself lost. */
enum {
    NAPS_A_SECOND = 20,
    SILENT_SECONDS = 30,
    GRACE_SECONDS = 15, /* for the main thread to notice, save and close */
};

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000000 / NAPS_A_SECOND}, NULL);
}

/* The buffers are static because an unfinished request keeps them. */
static bool meet(fsl_mpi_world *world, bool *all_leaving)
{
    static int leaving, least_leaving;
    static MPI_Request request;
    leaving = world->leaving;
    pthread_mutex_lock(&world->lock);
    int status = MPI_Iallreduce(&leaving, &least_leaving, 1, MPI_INT, MPI_MIN, world->beats, &request);
    pthread_mutex_unlock(&world->lock);
    int done = false;
    for (int naps = 0; naps < SILENT_SECONDS * NAPS_A_SECOND; naps++) {
        if (status != MPI_SUCCESS || done || world->abandoned) break;
        nap();
        pthread_mutex_lock(&world->lock);
        status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        pthread_mutex_unlock(&world->lock);
    }
    *all_leaving = done && least_leaving;
    return status == MPI_SUCCESS && done;
}

static void await_main_thread(const fsl_mpi_world *world)
{
    for (int naps = 0; naps < GRACE_SECONDS * NAPS_A_SECOND && !world->leaving; naps++)
        nap();
    fsl_error why;
    if (!world->leaving && !fsl_heartbeat_check(world, &why)) world->last_resort(&why);
}

static void *beat(void *argument)
{
    fsl_mpi_world *world = argument;
    for (bool all_leaving; meet(world, &all_leaving);) {
        if (all_leaving) return NULL;
        for (int naps = 0; naps < NAPS_A_SECOND && !world->leaving; naps++)
            nap();
    }
    world->lost = true;
    await_main_thread(world);
    return NULL;
}

bool fsl_heartbeat_start(fsl_mpi_world *world, fsl_error *err)
{
    return fsl_thread_start(&world->heart, beat, world, err);
}

bool fsl_heartbeat_check(const fsl_mpi_world *world, fsl_error *err)
{
    return !world->lost ||
           fsl_fail(err,
                    "process %d has lost touch with another, which may have been killed or cut "
                    "off; check the machines' logs, memory and network",
                    world->base.process.rank);
}

void fsl_heartbeat_stop(fsl_mpi_world *world)
{
    world->abandoned = world->failed;
    world->leaving = true;
    pthread_join(world->heart, NULL);
}
