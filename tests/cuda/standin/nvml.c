/* NVML, which the back end reaches through dlopen and dlsym; the linker's --wrap sends those here. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/cuda/nvml.h"
#include "base/numbers.h"
#include "cuda/standin/internal.h"

enum { OTHER_PID = 5000001, PID_ON_THE_HOST = 5000002, NVML_INSUFFICIENT_SIZE = 7 };

static char library;

static bool nvml_is(const char *state)
{
    const char *setting = getenv("STANDIN_NVML");
    return setting && strcmp(setting, state) == 0;
}

static int succeed(void)
{
    return 0;
}

static int find_device(const char *pci_bus_id, void **device)
{
    (void)pci_bus_id;
    *device = &library;
    return 0;
}

static int list_processes(void *device, unsigned *count, fsl_nvml_process *processes)
{
    if (device != &library || *count < 2) return NVML_INSUFFICIENT_SIZE;
    *count = 0;
    if (standin_held_by_others())
        processes[(*count)++] = (fsl_nvml_process){.pid = OTHER_PID, .bytes = standin_held_by_others()};
    if (standin_has_context())
        processes[(*count)++] = (fsl_nvml_process){
            .pid = nvml_is("container") ? PID_ON_THE_HOST : (unsigned)getpid(),
            .bytes = standin_allocated_bytes(),
        };
    return 0;
}

__typeof__(dlopen) __wrap_dlopen, __real_dlopen;
__typeof__(dlsym) __wrap_dlsym, __real_dlsym;

void *__wrap_dlopen(const char *name, int flags)
{
    if (strcmp(name, "libnvidia-ml.so.1") != 0) return __real_dlopen(name, flags);
    return nvml_is("missing") ? NULL : &library;
}

void *__wrap_dlsym(void *restrict handle, const char *restrict name)
{
    typedef void (*function)(void);
    static const struct {
        const char *name;
        function address;
    } symbols[] = {
        {"nvmlInit_v2", (function)succeed},
        {"nvmlShutdown", (function)succeed},
        {"nvmlDeviceGetHandleByPciBusId_v2", (function)find_device},
        {"nvmlDeviceGetComputeRunningProcesses_v3", (function)list_processes},
    };
    if (handle != &library) return __real_dlsym(handle, name);
    for (size_t i = 0; i < FSL_COUNT(symbols); i++)
        if (strcmp(name, symbols[i].name) == 0) return *(void *const *)&symbols[i].address;
    return NULL;
}
