#include "backend/open.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cuda/module.h"
#include "base/log.h"
#include "base/module.h"
#include "base/option.h"
#include "base/units.h"
#include "fingerprint_cuda.h"

static const fsl_module cuda = {
    .name = "CUDA",
    .file = FSL_CUDA_MODULE_FILE,
    .variable = "FSLTRAIN_CUDA_MODULE",
    .symbol = FSL_CUDA_MODULE_SYMBOL,
    .fingerprint = FSL_CUDA_FINGERPRINT,
    .advice = "build it where the CUDA toolkit and cuDNN 9 are installed (see docs/gpu.md)"};

static bool load_module(const fsl_cuda_module **out, fsl_error *err)
{
    const void *table = NULL;
    bool ok = fsl_module_load(&table, &cuda, err);
    *out = table;
    return ok;
}

/* Asks the driver alone, since the module's libraries take over 200 MiB just to load. A driver that fails
 * counts as a GPU, so that opening it reports the failure. */
static bool machine_has_gpu(void)
{
    enum { SUCCESS = 0, STUB_LIBRARY = 34, NO_DEVICE = 100 }; /* CUresult */
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!driver) return false;
    int (*init)(unsigned flags);
    int (*get_count)(int *count);
    *(void **)&init = dlsym(driver, "cuInit");
    *(void **)&get_count = dlsym(driver, "cuDeviceGetCount");
    if (!init || !get_count) return false;
    int count = 0;
    int status = init(0);
    if (status == SUCCESS) status = get_count(&count);
    return status == SUCCESS ? count > 0 : status != STUB_LIBRARY && status != NO_DEVICE;
}

void *fsl_backend_swap_gpu_context(void *context)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), *before = NULL;
    if (!driver) return NULL;
    int (*get)(void **context);
    int (*set)(void *context);
    *(void **)&get = dlsym(driver, "cuCtxGetCurrent");
    *(void **)&set = dlsym(driver, "cuCtxSetCurrent");
    if (get && set && get(&before) == 0) set(context);
    dlclose(driver);
    return before;
}

static void warn(const char *message)
{
    fsl_warn("%s", message);
}

static fsl_cuda_options module_options(const fsl_backend_options *options)
{
    return (fsl_cuda_options){options->tf32, options->deterministic, options->cuda_graphs, options->place,
                              warn};
}

static bool open_gpu(fsl_backend **out, int index, const fsl_backend_options *options, fsl_error *err)
{
    const fsl_cuda_module *module;
    const fsl_cuda_options settings = module_options(options);
    if (load_module(&module, err) && module->open(out, index, &settings, err)) return true;
    fsl_error_append(err, ". To run without a GPU, use %s device=cpu", FSL_OPTION("settings"));
    return false;
}

static bool open_best(fsl_backend **out, const fsl_backend_options *options, fsl_error *err)
{
    bool has_gpu = machine_has_gpu();
    if (has_gpu && fsl_module_exists(&cuda)) {
        if (!open_gpu(out, FSL_CARD_BY_PLACE, options, err)) return false;
        fsl_note("device auto: using %s (%s)", (*out)->name, (*out)->description);
        return true;
    }
    if (!fsl_cpu_open(out, options->threads, err)) return false;
    if (has_gpu)
        fsl_warn("device auto: using the CPU; there is a GPU, but this fsltrain was built without its CUDA "
                 "module (see docs/gpu.md)");
    else
        fsl_note("device auto: no GPU was found, so using the CPU");
    return true;
}

static bool parse_gpu_index(int *out, const char *device)
{
    int64_t index = FSL_CARD_BY_PLACE;
    bool valid = strcmp(device, "cuda") == 0 ||
                 (strncmp(device, "cuda:", strlen("cuda:")) == 0 &&
                  fsl_parse_integer(&index, device + strlen("cuda:")) && index >= 0 && index <= INT_MAX);
    *out = (int)index;
    return valid;
}

bool fsl_backend_open(fsl_backend **out, const fsl_backend_options *options, fsl_error *err)
{
    *out = NULL;
    if (options->described_card) {
        const fsl_cuda_module *module;
        const fsl_cuda_options settings = module_options(options);
        return load_module(&module, err) &&
               module->open_described(out, options->described_card, &settings, err);
    }
    if (strcmp(options->device, "auto") == 0) return open_best(out, options, err);
    if (strcmp(options->device, "cpu") == 0) return fsl_cpu_open(out, options->threads, err);
    int index;
    if (!parse_gpu_index(&index, options->device))
        return fsl_reject(err, "'%s' is not a device; use auto, cpu, cuda or cuda:N", options->device);
    return open_gpu(out, index, options, err);
}

bool fsl_backend_describe_card(char **out, fsl_backend *be, fsl_error *err)
{
    if (be->host_memory) return fsl_reject(err, "only a GPU has a description; the device is %s", be->name);
    const fsl_cuda_module *module;
    return load_module(&module, err) && module->describe(out, be, err);
}

bool fsl_backend_cuda_versions(char *text, size_t size, fsl_error *err)
{
    const fsl_cuda_module *module;
    return load_module(&module, err) && module->versions(text, size, err);
}

void fsl_backend_close(fsl_backend *be)
{
    if (be) be->close(be);
}
