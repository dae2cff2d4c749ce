/* Streams that do nothing until they are waited for, and then only what the wait depends on. So work that
 * lacks a wait runs in the wrong order every time, not now and then. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cuda/standin/internal.h"

typedef struct work {
    struct work *next;
    void (*run)(void *job);
    max_align_t job[];
} work;

struct CUstream_st {
    bool exists;
    work *first, *last;
    size_t queued, done;
};

/* A point in a stream: all that was queued when it was recorded. */
struct CUevent_st {
    cudaStream_t stream;
    size_t position;
};

static struct CUstream_st streams[8];
static bool polling, stalled;

static cudaError_t status_of(bool ok)
{
    return ok && !*standin.violation ? cudaSuccess : cudaErrorLaunchFailure;
}

bool standin_check_stream(cudaStream_t stream)
{
    return STANDIN_RULE(stream && stream->exists, "work went to the default stream, or to a destroyed one");
}

/* Events and copies from the host cannot be part of a graph here. A card lets some be, and would then freeze
 * a host address or tie two streams into the graph. */
static bool outside_graph(cudaStream_t stream, const char *call)
{
    return !standin_is_captured(stream) || standin_outside_capture(call);
}

static void run_until(void *job)
{
    const struct CUevent_st *point = job;
    cudaStream_t stream = point->stream;
    while (stream && stream->done < point->position) {
        work *next = stream->first;
        if (!*standin.violation) next->run(next->job);
        if (stalled) return;
        stream->first = next->next;
        free(next);
        stream->done++;
    }
}

/* False if that point had been reached already. */
static bool reach(struct CUevent_st point)
{
    if (!point.stream || point.stream->done >= point.position) return false;
    standin_expose_memory(true);
    run_until(&point);
    standin_expose_memory(false);
    return true;
}

static struct CUevent_st end_of(cudaStream_t stream)
{
    return (struct CUevent_st){stream, stream->queued};
}

void standin_finish_all_work(void)
{
    for (size_t i = 0; i < FSL_COUNT(streams); i++)
        reach(end_of(&streams[i]));
}

bool standin_enqueue(cudaStream_t stream, void (*run)(void *job), const void *job, size_t job_bytes)
{
    if (!standin_check_stream(stream) || *standin.violation) return false;
    if (standin_is_captured(stream)) return standin_capture(run, job, job_bytes);
    work *added = standin_alloc(sizeof *added + job_bytes);
    added->run = run;
    memcpy(added->job, job, job_bytes);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->queued++;
    return true;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    if (!standin_enter(__func__) || flags != cudaStreamNonBlocking) return cudaErrorUnknown;
    for (size_t i = 0; i < FSL_COUNT(streams); i++) {
        if (streams[i].exists) continue;
        streams[i].exists = true;
        *pStream = &streams[i];
        standin.live_objects++;
        return cudaSuccess;
    }
    return cudaErrorMemoryAllocation;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    if (!standin_check_stream(stream) ||
        !STANDIN_RULE(!standin_is_captured(stream), "a stream was destroyed while it was captured"))
        return cudaErrorInvalidResourceHandle;
    reach(end_of(stream));
    stream->exists = false;
    standin.live_objects--;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    /* The work is done even if the call is to fail, since it may read memory that the caller then frees. */
    if (standin_check_stream(stream)) reach(end_of(stream));
    standin.host_waits++;
    return status_of(standin_enter(__func__));
}

bool standin_check_polled(void)
{
    return STANDIN_RULE(polling, "a call waits behind a collective, and would hang if a process were lost");
}

void standin_stall(void)
{
    stalled = true;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    polling = true;
    if (standin_check_stream(stream)) reach(end_of(stream));
    bool is_ready = !stalled;
    polling = stalled = false;
    return is_ready ? status_of(standin_enter(__func__)) : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize(void)
{
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    standin_finish_all_work();
    standin.host_waits++;
    return status_of(true);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    if (!standin_enter(__func__) || flags != cudaEventDisableTiming) return cudaErrorUnknown;
    *event = standin_alloc(sizeof **event);
    standin.live_objects++;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    free(event);
    standin.live_objects--;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    if (!outside_graph(stream, __func__)) return cudaErrorCapturedEvent;
    bool ok = standin_enter(__func__) && standin_check_stream(stream);
    if (ok) *event = end_of(stream);
    return status_of(ok);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    standin.host_waits += reach(*event);
    return status_of(standin_enter(__func__));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    if (!outside_graph(stream, __func__)) return cudaErrorStreamCaptureIsolation;
    return status_of(standin_enter(__func__) && flags == 0 &&
                     standin_enqueue(stream, run_until, event, sizeof *event));
}

typedef struct {
    void *to;
    const void *from; /* or NULL, to fill with `byte` */
    int byte;
    size_t bytes;
} transfer;

static void run_transfer(void *job)
{
    const transfer *move = job;
    if (move->from)
        memcpy(move->to, move->from, move->bytes);
    else
        memset(move->to, move->byte, move->bytes);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    const transfer fill = {.to = devPtr, .byte = value, .bytes = count};
    const standin_operand target = {"the target", devPtr, count, 1, true};
    return status_of(standin_enter(__func__) && standin_check_operands(__func__, &target, 1) &&
                     standin_enqueue(stream, run_transfer, &fill, sizeof fill));
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    if (!outside_graph(stream, __func__)) return cudaErrorStreamCaptureUnsupported;
    const transfer copy = {.to = dst, .from = src, .bytes = count};
    bool uploads = kind == cudaMemcpyHostToDevice;
    const standin_operand device_side = {"the device's side", uploads ? dst : src, count, 1, uploads};
    bool ok =
        standin_enter(__func__) &&
        STANDIN_RULE(uploads || kind == cudaMemcpyDeviceToHost, "a copy of kind %d", (int)kind) &&
        STANDIN_RULE(!standin_on_device(uploads ? src : dst, 1), "a copy's host side is on the device") &&
        standin_check_operands(__func__, &device_side, 1) &&
        standin_enqueue(stream, run_transfer, &copy, sizeof copy);
    if (ok && standin_is_pinned(src, count)) {
        standin.pinned_copies++;
        /* Ahead of all other streams, which shows a copy that overwrites what they have still to read. */
        if (standin_reversed()) reach(end_of(stream));
    }
    return status_of(ok);
}
