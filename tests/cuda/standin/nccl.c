/* NCCL between real processes, held to the rules of its documentation. They meet in a file that the unique id
 * names. Like the real one on a single machine, it waits for ever for a process that is gone. */
#include <fcntl.h>
#include <nccl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cuda/nccl_library.h"
#include "base/numbers.h"
#include "cuda/standin/internal.h"

enum { MOST_RANKS = 4, MOST_BYTES = 16 << 20, BUFFER_BYTES = 64 << 20 };

typedef struct {
    size_t count;
    ncclDataType_t type;
    bool captured;
} signature;

/* A process can be at most one collective ahead of another, so two slots take turns. */
typedef struct {
    atomic_int device_from_1; /* 0 until it has joined */
    int ranks;
    atomic_size_t posted;
    struct {
        signature of;
        _Alignas(8) char values[MOST_BYTES];
    } slots[2];
} mailbox;

static struct ncclComm {
    mailbox *boxes; /* NULL unless it is alive */
    int rank, ranks;
    size_t finished;
    void *buffers;
} world;

typedef struct {
    signature of;
    const void *from;
    void *to;
} collective;

static size_t bytes_of(signature of)
{
    return of.count * (of.type == ncclFloat64 ? sizeof(double) : sizeof(float));
}

static bool is_alive(ncclComm_t comm, const char *call)
{
    return STANDIN_RULE(comm == &world && world.boxes, "%s was given no living communicator", call);
}

ncclResult_t ncclGetVersion(int *version)
{
    /* This is the first call that it gets. NVLS is on by default, wherever there is a switch. */
    if (standin_setting_is("STANDIN_NCCL", "switched") && !standin_setting_is("NCCL_NVLS_ENABLE", "0"))
        fputs("stand-in: NCCL would sum through NVLS\n", stderr);
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "remote process exited or there was a network error"
                                     : cudaGetErrorString(cudaErrorUnknown);
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    snprintf(uniqueId->internal, sizeof uniqueId->internal, "/tmp/fsltrain-standin-XXXXXX");
    int file = standin_enter(__func__) ? mkstemp(uniqueId->internal) : -1;
    if (file < 0) return ncclSystemError;
    bool sized = ftruncate(file, MOST_RANKS * sizeof(mailbox)) == 0;
    close(file);
    return sized ? ncclSuccess : ncclSystemError;
}

static bool meet_the_others(void)
{
    mailbox *own = &world.boxes[world.rank];
    own->ranks = world.ranks;
    if (!STANDIN_RULE(!atomic_exchange(&own->device_from_1, standin_device() + 1),
                      "two processes are rank %d", world.rank))
        return false;
    for (const mailbox *other = world.boxes; other < world.boxes + world.ranks; other++) {
        while (!other->device_from_1)
            usleep(1000);
        if (!STANDIN_RULE(other->ranks == world.ranks, "the processes differ in their number") ||
            !STANDIN_RULE(other == own || other->device_from_1 != own->device_from_1,
                          "two ranks have one card"))
            return false;
    }
    return true;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    if (!standin_enter(__func__)) return ncclSystemError;
    int file = open(commId.internal, O_RDWR);
    if (!STANDIN_RULE(file >= 0, "the id is not one from ncclGetUniqueId") ||
        !STANDIN_RULE(0 <= rank && rank < nranks && nranks <= MOST_RANKS, "rank %d of %d", rank, nranks) ||
        !STANDIN_RULE(standin_has_context(), "ncclCommInitRank came before cudaSetDevice"))
        return ncclInvalidArgument;
    void *boxes = mmap(NULL, MOST_RANKS * sizeof(mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (boxes == MAP_FAILED) return ncclSystemError;
    world = (struct ncclComm){.boxes = boxes, .rank = rank, .ranks = nranks};
    bool met = meet_the_others();
    unlink(commId.internal);
    *comm = &world;
    return met && cudaMalloc(&world.buffers, BUFFER_BYTES) == cudaSuccess ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    enum { SOUND_COLLECTIVES = 20 };
    bool broken = standin_setting_is("STANDIN_NCCL", "breaks") && world.finished > SOUND_COLLECTIVES;
    *asyncError = broken ? ncclRemoteError : ncclSuccess;
    return is_alive(comm, __func__) ? ncclSuccess : ncclInvalidArgument;
}

static bool matches(signature own, signature other, int rank)
{
    return STANDIN_RULE(own.count == other.count && own.type == other.type,
                        "collective %zu is of %zu values of type %d here, but of %zu of type %d in rank %d",
                        world.finished, own.count, own.type, other.count, other.type, rank) &&
           STANDIN_RULE(own.captured == other.captured, "collective %zu is in a graph in only some ranks",
                        world.finished);
}

static void add_up(const collective *call, size_t slot)
{
    memcpy(call->to, world.boxes[0].slots[slot].values, bytes_of(call->of));
    for (int rank = 1; rank < world.ranks; rank++) {
        const void *part = world.boxes[rank].slots[slot].values;
        for (size_t i = 0; i < call->of.count; i++)
            if (call->of.type == ncclFloat64)
                ((double *)call->to)[i] += ((const double *)part)[i];
            else
                ((float *)call->to)[i] += ((const float *)part)[i];
    }
}

static void run_all_reduce(void *job)
{
    const collective *call = job;
    if (!world.boxes || !standin_check_polled()) return; /* an abort ends what is queued */
    size_t slot = world.finished % 2;
    mailbox *own = &world.boxes[world.rank];
    if (own->posted == world.finished) {
        own->slots[slot].of = call->of;
        memcpy(own->slots[slot].values, call->from, bytes_of(call->of));
        own->posted++;
    }
    for (int rank = 0; rank < world.ranks; rank++) {
        if (world.boxes[rank].posted <= world.finished) {
            standin_stall();
            return;
        }
        if (!matches(call->of, world.boxes[rank].slots[slot].of, rank)) return;
    }
    add_up(call, slot);
    world.finished++;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    collective call = {{count, datatype, standin_is_captured(stream)}, sendbuff, recvbuff};
    size_t bytes = bytes_of(call.of), alignment = bytes_of((signature){1, datatype, false});
    const standin_operand operands[] = {{"recvbuff", recvbuff, bytes, alignment, true},
                                        {"sendbuff", sendbuff, bytes, alignment, false}};
    bool ok = standin_enter(__func__) && is_alive(comm, __func__) &&
              STANDIN_RULE(op == ncclSum && (datatype == ncclFloat32 || datatype == ncclFloat64) &&
                               bytes <= MOST_BYTES,
                           "only sums of floats and doubles are modelled, of at most 16 MiB") &&
              standin_check_operands(__func__, operands, sendbuff == recvbuff ? 1 : 2) &&
              standin_enqueue(stream, run_all_reduce, &call, sizeof call);
    return ok ? ncclSuccess : ncclInvalidArgument;
}

static ncclResult_t end_communicator(ncclComm_t comm, const char *call, bool aborts)
{
    if (!is_alive(comm, call) ||
        !STANDIN_RULE(!standin.live_graphs, "%s would wait for ever for a graph that still exists", call))
        return ncclInvalidUsage;
    if (!aborts) standin_finish_all_work();
    munmap(world.boxes, MOST_RANKS * sizeof(mailbox));
    world.boxes = NULL;
    return cudaFree(world.buffers) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    return end_communicator(comm, __func__, true);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    return end_communicator(comm, __func__, false);
}

#define SYMBOL(name) {#name, (void (*)(void))(name)},
const standin_symbol standin_nccl_symbols[] = {FSL_NCCL_FUNCTIONS(SYMBOL){0}};
