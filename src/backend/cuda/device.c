/* Finds a card and sets up its context, streams and library handles. */
#include <stdio.h>

#include "backend/cuda/gpu.h"
#include "backend/cuda/module.h"

static bool explain_driver(fsl_error *err)
{
    int driver = 0;
    if (!FSL_CUDA(err, cudaDriverGetVersion, &driver)) return false;
    if (driver == 0) return fsl_fail(err, "no NVIDIA driver was found; see whether nvidia-smi works");
    return fsl_fail(err,
                    "the NVIDIA driver supports CUDA %d.%d, but fsltrain was built with CUDA %d.%d; update "
                    "the driver, or build with an older toolkit",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

static bool find_device(fsl_gpu *gpu, int index, int place, fsl_error *err)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver) return explain_driver(err);
    if (status == cudaErrorNoDevice)
        return fsl_fail(err, "the NVIDIA driver shows no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    if (!fsl_cuda_check(status, "cudaGetDeviceCount", err)) return false;
    gpu->index = index == FSL_CARD_BY_PLACE ? place % FSL_MAX(count, 1) : index;
    snprintf(gpu->base.name, sizeof gpu->base.name, "cuda:%d", gpu->index);
    return gpu->index < count ||
           fsl_fail(err, "there is no cuda:%d; the last GPU that this process can see is cuda:%d", gpu->index,
                    count - 1);
}

static bool read_card(fsl_card *card, int index, fsl_error *err)
{
    struct cudaDeviceProp properties;
    if (!FSL_CUDA(err, cudaGetDeviceProperties, &properties, index) ||
        !FSL_CUDA(err, cudaDeviceGetAttribute, &card->clock_khz, cudaDevAttrClockRate, index) ||
        !FSL_CUDA(err, cudaDeviceGetAttribute, &card->memory_clock_khz, cudaDevAttrMemoryClockRate, index))
        return false;
    snprintf(card->name, sizeof card->name, "%.*s", (int)sizeof card->name - 1, properties.name);
    card->version = properties.major * 100 + properties.minor * 10;
    card->multiprocessors = properties.multiProcessorCount;
    card->memory_bus_bits = properties.memoryBusWidth;
    card->memory_bytes = properties.totalGlobalMem;
    return card->version >= FSL_OLDEST_CARD_VERSION ||
           fsl_fail(err, "cuda:%d (%s) has compute capability %d.%d, and fsltrain needs 7.5 or later", index,
                    card->name, properties.major, properties.minor);
}

static bool make_context(fsl_gpu *gpu, fsl_error *err)
{
    if (!FSL_CUDA(err, cudaDeviceGetPCIBusId, gpu->bus_id, (int)sizeof gpu->bus_id, gpu->index)) return false;
    fsl_nvml_open(&gpu->nvml, gpu->bus_id);
    /* Since CUDA 12, this also makes the context. */
    cudaError_t status = cudaSetDevice(gpu->index);
    if (status == cudaErrorMemoryAllocation)
        return fsl_no_fit(
            err, "other processes leave no room on cuda:%d even to start; nvidia-smi lists them", gpu->index);
    if (!fsl_cuda_check(status, "cudaSetDevice", err)) return false;
    fsl_nvml_identify(&gpu->nvml);
    return true;
}

static bool make_streams(fsl_gpu *gpu, fsl_error *err)
{
    for (int slot = 0; slot < FSL_STAGING_SLOTS; slot++)
        if (!FSL_CUDA(err, cudaEventCreateWithFlags, &gpu->staging[slot].copied, cudaEventDisableTiming))
            return false;
    return FSL_CUDA(err, cudaStreamCreateWithFlags, &gpu->compute, cudaStreamNonBlocking) &&
           FSL_CUDA(err, cudaStreamCreateWithFlags, &gpu->copies, cudaStreamNonBlocking);
}

static bool make_handles(fsl_gpu *gpu, fsl_error *err)
{
    return FSL_CUDNN(err, cudnnCreate, &gpu->cudnn.handle) &&
           FSL_CUDNN(err, cudnnSetStream, gpu->cudnn.handle, gpu->compute) && fsl_cublas_start(gpu, err);
}

bool fsl_gpu_start(fsl_gpu *gpu, int index, int place, fsl_error *err)
{
    return find_device(gpu, index, place, err) && read_card(&gpu->card, gpu->index, err) &&
           fsl_cudnn_load(err) && make_context(gpu, err) && make_streams(gpu, err) &&
           (make_handles(gpu, err) || fsl_gpu_explain_failed_start(gpu, err));
}

/* A failure here could only repeat one that has been reported, so the statuses are dropped. */
void fsl_gpu_stop(fsl_gpu *gpu)
{
    fsl_cublas_stop(gpu);
    if (gpu->cudnn.handle) (void)cudnnDestroy(gpu->cudnn.handle);
    if (gpu->copies) (void)cudaStreamDestroy(gpu->copies);
    if (gpu->compute) (void)cudaStreamDestroy(gpu->compute);
    for (int slot = 0; slot < FSL_STAGING_SLOTS; slot++)
        if (gpu->staging[slot].copied) (void)cudaEventDestroy(gpu->staging[slot].copied);
    fsl_nvml_close(&gpu->nvml);
}
