/* Sums over the cards of several processes. All go through one communicator on the compute stream, so they
 * are in order with the kernels and with each other, and a recorded step holds them too. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/gpu.h"
#include "backend/cuda/nccl_library.h"
#include "base/alloc.h"
#include "base/system.h"

struct fsl_nccl {
    fsl_nccl_library library;
    ncclComm_t communicator; /* NULL once it is aborted */
};

static bool all_reduce(fsl_gpu *gpu, void *values, size_t count, ncclDataType_t type, fsl_error *err)
{
    struct fsl_nccl *nccl = gpu->nccl;
    if (!nccl->communicator) return fsl_fail(err, "an earlier exchange failed");
    return fsl_gpu_queued(gpu, FSL_NCCL(err, &nccl->library, ncclAllReduce, values, values, count, type,
                                        ncclSum, nccl->communicator, gpu->compute));
}

static bool sum_floats(fsl_backend *be, float *values, size_t count, fsl_error *err)
{
    return all_reduce(fsl_gpu_of(be), values, count, ncclFloat32, err);
}

static bool sum_accumulators(fsl_backend *be, void *sums, int channels, fsl_error *err)
{
    return fsl_cuda_collapse_sums(be, sums, channels, err) &&
           all_reduce(fsl_gpu_of(be), sums, 2 * (size_t)channels, ncclFloat64, err);
}

/* This ends the collectives that are stuck. It waits for the graphs that hold any, so those go first. */
static void abort_communicator(fsl_gpu *gpu)
{
    fsl_gpu_free_recordings(gpu);
    (void)gpu->nccl->library.ncclCommAbort(gpu->nccl->communicator);
    gpu->nccl->communicator = NULL;
}

/* NCCL notices a broken connection between machines, but not a peer that has died on this one. */
static bool peers_are_there(const fsl_gpu *gpu, fsl_error *err)
{
    const struct fsl_nccl *nccl = gpu->nccl;
    fsl_transport *transport = gpu->base.group->transport;
    ncclResult_t status;
    return transport->check(transport, err) &&
           FSL_NCCL(err, &nccl->library, ncclCommGetAsyncError, nccl->communicator, &status) &&
           fsl_nccl_check(&nccl->library, status, "an exchange with another process", err);
}

/* Once the group has stopped, what is queued is either our own work, as before a save, or a step that some
 * process never completed. Nobody needs that step, so a stream that stays busy is freed of its collectives.
 */
static void settle(fsl_gpu *gpu)
{
    const double patience_seconds = 2, started = fsl_now();
    while (cudaStreamQuery(gpu->compute) == cudaErrorNotReady) {
        if (fsl_now() - started > patience_seconds) {
            abort_communicator(gpu);
            return;
        }
        sched_yield();
    }
}

bool fsl_gpu_await_exchanges(fsl_gpu *gpu, fsl_error *err)
{
    if (!gpu->nccl || !gpu->nccl->communicator) return true;
    if (gpu->base.group->stopped) {
        settle(gpu);
        return true;
    }
    cudaError_t status;
    while ((status = cudaStreamQuery(gpu->compute)) == cudaErrorNotReady && peers_are_there(gpu, err))
        sched_yield();
    /* After a broken connection, a collective may end without its sum. */
    if (status == cudaSuccess && peers_are_there(gpu, err)) return true;
    if (status != cudaErrorNotReady) (void)fsl_cuda_check(status, "cudaStreamQuery", err);
    abort_communicator(gpu);
    return false;
}

typedef struct {
    int machine;
    char bus_id[sizeof((fsl_gpu *)NULL)->bus_id];
} card_place;

static bool require_own_card(const fsl_gpu *gpu, fsl_group *group, fsl_error *err)
{
    fsl_rank process = fsl_group_process(group);
    card_place *places = fsl_calloc((size_t)process.ranks, sizeof *places, err);
    if (!places) return false;
    card_place *own = &places[process.rank];
    own->machine = group->transport->machine;
    snprintf(own->bus_id, sizeof own->bus_id, "%s", gpu->bus_id);
    bool ok = fsl_group_gather(group, places, sizeof *places, err);
    for (int rank = 0; ok && rank < process.rank; rank++)
        ok = memcmp(&places[rank], own, sizeof *own) != 0 ||
             fsl_reject(
                 err,
                 "its card, %s, is process %d's too, and NCCL needs one for each; start no more "
                 "processes on a machine than it has cards and leave `device` at auto, or set device=cpu",
                 gpu->base.name, rank);
    free(places);
    return ok;
}

/* NCCL connects at an algorithm's first use, and takes its buffers then. A small and a large sum bring that
 * forward, to before the free memory is read. */
static bool warm_up(fsl_gpu *gpu, fsl_error *err)
{
    const size_t counts[] = {1, 2 * FSL_MIB};
    void *values = NULL;
    bool ok = FSL_CUDA(err, cudaMalloc, &values, counts[1] * sizeof(float)) &&
              FSL_CUDA(err, cudaMemsetAsync, values, 0, counts[1] * sizeof(float), gpu->compute);
    for (size_t i = 0; ok && i < FSL_COUNT(counts); i++)
        ok = all_reduce(gpu, values, counts[i], ncclFloat32, err) && fsl_gpu_await_exchanges(gpu, err);
    if (values) (void)cudaFree(values);
    return ok;
}

/* With NVLS the switch between the cards does the adding, in an order that varies from call to call. NCCL
 * reads the variable once, so this comes before its first call. A value that the user has set stays. */
static bool keep_sums_repeatable(fsl_error *err)
{
    return setenv("NCCL_NVLS_ENABLE", "0", 0) == 0 || fsl_fail(err, "out of memory for the environment");
}

static bool join(fsl_backend *be, fsl_group *group, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    if (gpu->cudnn.deterministic && !keep_sums_repeatable(err)) return false;
    fsl_rank process = fsl_group_process(group);
    struct fsl_nccl *nccl = gpu->nccl = fsl_calloc(1, sizeof *nccl, err);
    ncclUniqueId id = {0};
    if (!nccl || !require_own_card(gpu, group, err) || !fsl_nccl_open(&nccl->library, err) ||
        (fsl_group_leads(group) && !FSL_NCCL(err, &nccl->library, ncclGetUniqueId, &id)) ||
        !fsl_group_broadcast(group, &id, sizeof id, err))
        return false;
    be->group = group;
    ncclComm_t communicator;
    if (!FSL_NCCL(err, &nccl->library, ncclCommInitRank, &communicator, process.ranks, id, process.rank))
        return fsl_group_break_off(group, err);
    nccl->communicator = communicator;
    return warm_up(gpu, err) || fsl_group_break_off(group, err);
}

void fsl_gpu_bind_exchange(fsl_backend *be)
{
    be->join = join;
    be->sum_floats = sum_floats;
    be->sum_accumulators = sum_accumulators;
}

/* Destroying may wait for the machine's other processes, which after a failure need not come. */
void fsl_gpu_leave(fsl_gpu *gpu)
{
    struct fsl_nccl *nccl = gpu->nccl;
    if (nccl && nccl->communicator && gpu->base.group->stopped) abort_communicator(gpu);
    if (nccl && nccl->communicator) (void)nccl->library.ncclCommDestroy(nccl->communicator);
    free(nccl);
    gpu->nccl = NULL;
}
