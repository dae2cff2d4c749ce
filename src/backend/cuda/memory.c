/* The card's memory: what is free, the arena, and transfers to and from it. */
#include <assert.h>
#include <string.h>

#include "backend/cuda/gpu.h"
#include "base/numbers.h"
#include "base/units.h"

/* Both are estimates. The first stands in where the driver cannot say what the context and the handles take.
 * The second is for kernels, which are loaded when they are first launched. */
static const size_t context_bytes = 512 * FSL_MIB;
static const size_t headroom_bytes = 384 * FSL_MIB;

static size_t left_after(size_t bytes, size_t taken)
{
    return bytes - FSL_MIN(bytes, taken);
}

static bool read_memory(fsl_backend *be, fsl_device_memory *out, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    size_t total = gpu->card.memory_bytes;
    size_t own = context_bytes + gpu->arena_bytes;
    size_t unused = left_after(total, own);
    if (!be->predicted) {
        if (!FSL_CUDA(err, cudaMemGetInfo, &unused, &total)) return false;
        (void)fsl_nvml_own_bytes(&gpu->nvml, &own);
    }
    *out = (fsl_device_memory){
        .total = total,
        .free = left_after(unused, headroom_bytes),
        .headroom = headroom_bytes + left_after(own, gpu->arena_bytes),
        .held_by_others = left_after(total - unused, own),
        .limit = "the card",
    };
    return true;
}

/* The driver gives the present share, not a peak. That share only grows while an arena is held, so it is
 * enough to look now and before each arena goes. */
static bool measured_peak(fsl_backend *be, size_t *bytes)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    size_t now;
    if (fsl_nvml_own_bytes(&gpu->nvml, &now)) gpu->measured_peak = FSL_MAX(gpu->measured_peak, now);
    *bytes = gpu->measured_peak;
    return *bytes > 0;
}

static void arena_free(fsl_backend *be, void *arena)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    if (!arena) return;
    size_t peak;
    (void)measured_peak(be, &peak);
    fsl_error reported;
    (void)fsl_gpu_await_exchanges(gpu, &reported);
    (void)cudaDeviceSynchronize();
    fsl_gpu_free_recordings(gpu);
    for (int slot = 0; slot < FSL_STAGING_SLOTS; slot++) {
        if (gpu->staging[slot].buffer) (void)cudaFreeHost(gpu->staging[slot].buffer);
        gpu->staging[slot].buffer = NULL;
    }
    (void)cudaFree(arena);
    gpu->arena_bytes = 0;
    gpu->staging_bytes = 0;
    gpu->batches_staged = 0;
}

static bool report_no_room(fsl_backend *be, size_t bytes, fsl_error *err)
{
    /* The libraries read the runtime's last error, and must not take this one for their own. */
    (void)cudaGetLastError();
    fsl_device_memory memory;
    if (!read_memory(be, &memory, err)) return false;
    return fsl_no_fit(err, "%s cannot give %s: %s of its %s are free, and other processes hold %s", be->name,
                      fsl_bytes_text(bytes).text, fsl_bytes_text(memory.free).text,
                      fsl_bytes_text(memory.total).text, fsl_bytes_text(memory.held_by_others).text);
}

bool fsl_gpu_explain_failed_start(fsl_gpu *gpu, fsl_error *err)
{
    fsl_device_memory memory;
    fsl_error unread;
    if (!read_memory(&gpu->base, &memory, &unread) || memory.free > 0) return false;
    fsl_error cause = *err;
    return fsl_no_fit(
        err, "%s has no room even to start (%s): other processes hold %s of its %s; nvidia-smi lists them",
        gpu->base.name, cause.message, fsl_bytes_text(memory.held_by_others).text,
        fsl_bytes_text(memory.total).text);
}

static bool pin_staging(char **buffer, size_t bytes, fsl_error *err)
{
    cudaError_t status = cudaMallocHost((void **)buffer, bytes);
    if (status != cudaErrorMemoryAllocation) return fsl_cuda_check(status, "cudaMallocHost", err);
    (void)cudaGetLastError();
    return fsl_no_fit(
        err, "the system refused %s of pinned memory for a batch; free some memory or use a smaller batch",
        fsl_bytes_text(bytes).text);
}

static bool arena_alloc(fsl_backend *be, void **arena, size_t bytes, size_t staging_bytes, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    assert(gpu->arena_bytes == 0 && bytes >= be->costs.reserved_bytes);
    *arena = NULL;
    void *block;
    cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) return report_no_room(be, bytes, err);
    if (!fsl_cuda_check(status, "cudaMalloc", err)) return false;
    gpu->arena_bytes = bytes;
    gpu->staging_bytes = staging_bytes;

    bool ok = fsl_cublas_use_workspace(gpu, block, be->costs.reserved_bytes, err);
    for (int slot = 0; ok && staging_bytes && slot < FSL_STAGING_SLOTS; slot++)
        ok = pin_staging(&gpu->staging[slot].buffer, staging_bytes, err);
    if (ok)
        *arena = block;
    else
        arena_free(be, block);
    return ok;
}

static bool fill(fsl_backend *be, void *to, uint8_t byte, size_t bytes, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    return fsl_gpu_queued(gpu, FSL_CUDA(err, cudaMemsetAsync, to, byte, bytes, gpu->compute));
}

static bool copy_and_wait(fsl_gpu *gpu, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                          fsl_error *err)
{
    return fsl_gpu_await_exchanges(gpu, err) &&
           FSL_CUDA(err, cudaMemcpyAsync, to, from, bytes, kind, gpu->compute) &&
           FSL_CUDA(err, cudaStreamSynchronize, gpu->compute);
}

static bool upload(fsl_backend *be, void *to, const void *from, size_t bytes, fsl_error *err)
{
    return copy_and_wait(fsl_gpu_of(be), to, from, bytes, cudaMemcpyHostToDevice, err);
}

static bool download(fsl_backend *be, void *to, const void *from, size_t bytes, fsl_error *err)
{
    return copy_and_wait(fsl_gpu_of(be), to, from, bytes, cudaMemcpyDeviceToHost, err);
}

static bool stage(fsl_backend *be, void *to, const void *head, size_t head_bytes, const void *tail,
                  size_t tail_bytes, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    size_t bytes = head_bytes + tail_bytes;
    assert(bytes <= gpu->staging_bytes);
    size_t slot = ++gpu->batches_staged % FSL_STAGING_SLOTS;
    char *buffer = gpu->staging[slot].buffer;
    cudaEvent_t copied = gpu->staging[slot].copied;
    /* The slot's last copy ended before the last download did, so this does not wait. */
    if (!FSL_CUDA(err, cudaEventSynchronize, copied)) return false;
    /* The new arena may still be being cleared, which would wipe out the first batch. */
    if (gpu->batches_staged == 1 && !(FSL_CUDA(err, cudaEventRecord, copied, gpu->compute) &&
                                      FSL_CUDA(err, cudaStreamWaitEvent, gpu->copies, copied, 0)))
        return false;
    memcpy(buffer, head, head_bytes);
    if (tail_bytes) memcpy(buffer + head_bytes, tail, tail_bytes);
    return FSL_CUDA(err, cudaMemcpyAsync, to, buffer, bytes, cudaMemcpyHostToDevice, gpu->copies) &&
           FSL_CUDA(err, cudaEventRecord, copied, gpu->copies);
}

static bool await_staged(fsl_backend *be, fsl_error *err)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    cudaEvent_t copied = gpu->staging[gpu->batches_staged % FSL_STAGING_SLOTS].copied;
    return FSL_CUDA(err, cudaStreamWaitEvent, gpu->compute, copied, 0);
}

void fsl_gpu_bind_memory(fsl_backend *be)
{
    be->memory = read_memory;
    be->measured_peak = measured_peak;
    if (be->predicted) return;
    be->arena_alloc = arena_alloc;
    be->arena_free = arena_free;
    be->fill = fill;
    be->upload = upload;
    be->download = download;
    be->stage = stage;
    be->await_staged = await_staged;
}
