/* The module's entry points, which put a back end together for a card that is here or is described. */
#include "backend/cuda/module.h"

#include <stdio.h>
#include <string.h>

#include "backend/cuda/algorithms.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/timing.h"
#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "fingerprint_cuda.h"

bool fsl_cuda_conv_finish(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    (void)be, (void)args;
    return fsl_fail(err, "a GPU sums weight gradients in their plain layout and has nothing to finish");
}

static const fsl_kernels kernels = {
#define FSL_KERNEL(name, args_type) .name = fsl_cuda_##name,
#include "backend/kernels.def"
};

static double stream_seconds(const fsl_costs *self, size_t bytes)
{
    return fsl_card_stream_seconds(&((const fsl_gpu *)self)->card, bytes);
}

static void close_gpu(fsl_backend *be)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    fsl_cuda_free_convolutions(gpu);
    fsl_descriptor_free(&gpu->cudnn.properties);
    fsl_gpu_leave(gpu);
    fsl_gpu_stop(gpu);
    free(gpu);
}

static fsl_gpu *create_gpu(bool predicted, const fsl_cuda_options *options, fsl_error *err)
{
    fsl_gpu *gpu = fsl_calloc(1, sizeof *gpu, err);
    if (!gpu) return NULL;
    gpu->base.costs = (fsl_costs){
        .conv_algorithms = FSL_CUDA_CONV_ALGORITHMS,
        .bits_depend_on_call_size = true,
        .dense_operands = true,
        .fast_keeps_pace = true,
        .input_slots = FSL_STAGING_SLOTS,
        .input_channel_multiple = 8, /* with fewer, cuDNN pads a copy of the images in its workspace */
        .host_call_seconds = FSL_HOST_LAUNCH_SECONDS,
        .replays = options->cuda_graphs,
        .reserved_bytes = 4 * FSL_MIB, /* cuBLAS's workspace */
        .conv = fsl_cuda_conv_cost,
        .attention = fsl_cuda_attention_cost,
        .sums_bytes = fsl_cuda_sums_bytes,
        .stream_seconds = stream_seconds,
    };
    gpu->base.kernels = predicted ? NULL : &kernels;
    gpu->base.predicted = predicted;
    gpu->base.close = close_gpu;
    gpu->cudnn.tf32 = options->tf32;
    gpu->cudnn.deterministic = options->deterministic;
    gpu->cudnn.most_values = INT32_MAX;
    gpu->warn = options->warn;
    fsl_gpu_bind_memory(&gpu->base);
    if (predicted) return gpu;
    fsl_gpu_bind_recording(&gpu->base);
    fsl_gpu_bind_exchange(&gpu->base);
    return gpu;
}

static bool finish_opening(fsl_backend **out, fsl_gpu *gpu, bool ok)
{
    if (!ok) {
        close_gpu(&gpu->base);
        return false;
    }
    const fsl_card *card = &gpu->card;
    bool after_turing = fsl_card_has_tf32_and_bfloat16(card);
    gpu->base.costs.runs_precision[FSL_FLOAT32] = true;
    gpu->base.costs.runs_precision[FSL_FLOAT16] = true;
    gpu->base.costs.runs_precision[FSL_BFLOAT16] = after_turing;
    gpu->base.tf32 = gpu->cudnn.tf32 && after_turing;
    fsl_card_describe_links(&gpu->base.costs, card);
    gpu->base.auto_precision = after_turing ? FSL_BFLOAT16 : FSL_FLOAT16;
    snprintf(gpu->base.description, sizeof gpu->base.description, "%s, %s, TF32 %s", card->name,
             fsl_bytes_text(card->memory_bytes).text, gpu->base.tf32 ? "on" : "off");
    *out = &gpu->base;
    return true;
}

static bool open_card(fsl_backend **out, int index, const fsl_cuda_options *options, fsl_error *err)
{
    fsl_gpu *gpu = create_gpu(false, options, err);
    if (!gpu) return false;
    return finish_opening(out, gpu, fsl_gpu_start(gpu, index, options->place, err));
}

static bool load_description(fsl_gpu *gpu, const char *name, const char *json, fsl_error *err)
{
    const fsl_attribute text = {CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                (int64_t)strlen(json), json};
    if (fsl_descriptor_make(&gpu->cudnn.properties, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &text, 1, err))
        return true;
    return fsl_reject(err,
                      "%s: cuDNN does not accept this description (%s); export one with this version of "
                      "cuDNN, by fsltrain selftest --export-card FILE",
                      name, err->message);
}

static bool open_described(fsl_backend **out, const char *name, const fsl_cuda_options *options,
                           fsl_error *err)
{
    fsl_gpu *gpu = create_gpu(true, options, err);
    if (!gpu) return false;
    char *json = NULL;
    bool ok = fsl_card_load(&gpu->card, &json, name, err) && fsl_cudnn_load(err) &&
              load_description(gpu, name, json, err);
    free(json);
    snprintf(gpu->base.name, sizeof gpu->base.name, "%.*s", (int)sizeof gpu->base.name - 1, gpu->card.name);
    return finish_opening(out, gpu, ok);
}

static bool export_properties(char **out, const fsl_card *card, fsl_descriptor properties, fsl_error *err)
{
    const cudnnBackendAttributeName_t name = CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION;
    int64_t length = 0;
    if (!FSL_CUDNN(err, cudnnBackendGetAttribute, properties, name, CUDNN_TYPE_CHAR, 0, &length, NULL))
        return false;
    char *json = fsl_calloc((size_t)length + 1, 1, err);
    bool ok =
        json &&
        FSL_CUDNN(err, cudnnBackendGetAttribute, properties, name, CUDNN_TYPE_CHAR, length, &length, json) &&
        fsl_card_export(out, card, json, err);
    free(json);
    return ok;
}

static bool describe(char **out, fsl_backend *be, fsl_error *err)
{
    const fsl_gpu *gpu = fsl_gpu_of(be);
    if (be->predicted) return export_properties(out, &gpu->card, gpu->cudnn.properties, err);
    const int32_t index = gpu->index;
    const fsl_attribute device = {CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, 1, &index};
    fsl_descriptor properties;
    bool ok = fsl_descriptor_make(&properties, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device, 1, err) &&
              export_properties(out, &gpu->card, properties, err);
    fsl_descriptor_free(&properties);
    return ok;
}

static bool versions(char *text, size_t size, fsl_error *err)
{
    int cublas[3];
    if (!fsl_cudnn_load(err) || !fsl_cublas_version(cublas, err)) return false;
    size_t cudnn = cudnnGetVersion();
    snprintf(text, size, "CUDA %d.%d, cuDNN %zu.%zu.%zu, cuBLAS %d.%d.%d", CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10, cudnn / 10000, cudnn / 100 % 100, cudnn % 100, cublas[0], cublas[1],
             cublas[2]);
    return true;
}

const fsl_cuda_module fsl_cuda_module_table = {
    .fingerprint = FSL_CUDA_FINGERPRINT,
    .open = open_card,
    .open_described = open_described,
    .describe = describe,
    .versions = versions,
};
