/* The transport on MPI. It uses nothing newer than MPI 3. */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/system.h"
#include "fingerprint_mpi.h"
#include "ranks/mpi/heartbeat.h"

/* A wait polls hard for this long, since MPI moves bytes only when it is called. Then it sleeps in between,
 * and leaves its core to a process that still has work. */
static const double EAGER_SECONDS = 0.02;
static const struct timespec PAUSE = {.tv_nsec = 200000};

/* MPI can start only once in a process, and an unfinished request may hold `piece` until the end. */
static fsl_mpi_world world = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool succeeded(int status, const char *call, fsl_error *err)
{
    if (status == MPI_SUCCESS) return true;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(status, text, &length);
    world.failed = true;
    return fsl_fail(err, "%s failed in process %d (%s); check the other processes and the network", call,
                    world.base.process.rank, text);
}

#define MPI(err, call, ...) succeeded(call(__VA_ARGS__), #call, err)

static bool unlock_after(bool ok)
{
    pthread_mutex_unlock(&world.lock);
    return ok;
}

#define LOCKED_MPI(err, call, ...)                                                                           \
    (pthread_mutex_lock(&world.lock), unlock_after(MPI(err, call, __VA_ARGS__)))

static bool check(fsl_transport *self, fsl_error *err)
{
    (void)self;
    world.failed |= !fsl_heartbeat_check(&world, err);
    return !world.lost;
}

static bool await(MPI_Request *request, fsl_error *err)
{
    double started = fsl_now(), patience = world.base.patience;
    for (int done = false;;) {
        if (!LOCKED_MPI(err, MPI_Test, request, &done, MPI_STATUS_IGNORE)) return false;
        if (done) return true;
        if (!check(&world.base, err)) return false;
        double waited = fsl_now() - started;
        if (patience > 0 && waited > patience) {
            world.failed = true;
            return fsl_fail(err, "the other processes did not answer");
        }
        if (waited < EAGER_SECONDS)
            sched_yield();
        else
            nanosleep(&PAUSE, NULL);
    }
}

static bool usable(fsl_error *err)
{
    return check(&world.base, err) && (!world.failed || fsl_fail(err, "an earlier exchange failed"));
}

static bool reduce(fsl_transport *self, void *values, size_t count, fsl_reduction reduction, fsl_error *err)
{
    (void)self;
    MPI_Datatype type = reduction == FSL_SUM_FLOATS    ? MPI_FLOAT
                        : reduction == FSL_SUM_DOUBLES ? MPI_DOUBLE
                                                       : MPI_INT64_T;
    MPI_Op operation = reduction == FSL_LEAST_INT64S ? MPI_MIN : MPI_SUM;
    MPI_Comm processes = reduction == FSL_LEAST_INT64S ? MPI_COMM_WORLD : world.sums;
    size_t each = fsl_reduction_bytes(reduction), most = FSL_MPI_PIECE_BYTES / each;
    if (!usable(err)) return false;
    /* Not in place, which would rule out Open MPI's ring, its one algorithm that scales. */
    for (size_t first = 0; first < count; first += most) {
        size_t some = FSL_MIN(most, count - first);
        char *part = (char *)values + first * each;
        MPI_Request request;
        if (!LOCKED_MPI(err, MPI_Iallreduce, part, world.piece, (int)some, type, operation, processes,
                        &request) ||
            !await(&request, err))
            return false;
        memcpy(part, world.piece, some * each);
    }
    return true;
}

static bool broadcast(fsl_transport *self, void *bytes, size_t size, int from_rank, fsl_error *err)
{
    (void)self;
    if (!usable(err)) return false;
    for (size_t first = 0; first < size; first += FSL_MPI_PIECE_BYTES) {
        int some = (int)FSL_MIN(FSL_MPI_PIECE_BYTES, size - first);
        MPI_Request request;
        if (!LOCKED_MPI(err, MPI_Ibcast, (char *)bytes + first, some, MPI_BYTE, from_rank, MPI_COMM_WORLD,
                        &request) ||
            !await(&request, err))
            return false;
    }
    return true;
}

static bool gather(fsl_transport *self, void *records, size_t size, fsl_error *err)
{
    (void)self;
    MPI_Request request;
    return usable(err) &&
           LOCKED_MPI(err, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE, records, (int)size, MPI_BYTE,
                      MPI_COMM_WORLD, &request) &&
           await(&request, err);
}

/* Without MPI_Finalize the launcher takes the end for a crash, and ends the rest. */
static void close_world(fsl_transport *self)
{
    (void)self;
    fsl_heartbeat_stop(&world);
    if (world.failed || world.lost) return;
    MPI_Comm_free(&world.sums);
    MPI_Comm_free(&world.beats);
    MPI_Finalize();
}

static bool find_machine(fsl_error *err)
{
    MPI_Comm machine;
    int *rank = &world.base.process.rank;
    return MPI(err, MPI_Comm_split_type, MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine) &&
           MPI(err, MPI_Allreduce, rank, &world.base.machine, 1, MPI_INT, MPI_MIN, machine) &&
           MPI(err, MPI_Comm_free, &machine);
}

static bool open_world(fsl_transport **out, fsl_last_resort last_resort, fsl_error *err)
{
    world.base = (fsl_transport){
        .reduce = reduce, .broadcast = broadcast, .gather = gather, .check = check, .close = close_world};
    world.last_resort = last_resort;
    *out = &world.base;
    int threading = MPI_THREAD_SINGLE;
    return MPI(err, MPI_Init_thread, NULL, NULL, MPI_THREAD_SERIALIZED, &threading) &&
           (threading >= MPI_THREAD_SERIALIZED ||
            fsl_fail(err, "this MPI was built without threads; use one with MPI_THREAD_SERIALIZED")) &&
           MPI(err, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN) &&
           MPI(err, MPI_Comm_rank, MPI_COMM_WORLD, &world.base.process.rank) &&
           MPI(err, MPI_Comm_size, MPI_COMM_WORLD, &world.base.process.ranks) && find_machine(err) &&
           MPI(err, MPI_Comm_dup, MPI_COMM_WORLD, &world.sums) &&
           MPI(err, MPI_Comm_dup, MPI_COMM_WORLD, &world.beats) && fsl_heartbeat_start(&world, err);
}

static void version(char *text, size_t size)
{
    static char whole[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(whole, &length);
    snprintf(text, size, "%.*s", (int)strcspn(whole, ",\n"), whole);
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
}

const fsl_mpi_module fsl_mpi_module_table = {
    .fingerprint = FSL_MPI_FINGERPRINT, .open = open_world, .version = version};
