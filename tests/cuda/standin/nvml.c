/* NVML, as far as the back end uses it. */
#include <unistd.h>

#include "backend/cuda/nvml.h"
#include "cuda/standin/internal.h"

enum { OTHER_PID = 5000001, PID_ON_THE_HOST = 5000002, NVML_INSUFFICIENT_SIZE = 7 };

static char library;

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
            .pid = standin_setting_is("STANDIN_NVML", "container") ? PID_ON_THE_HOST : (unsigned)getpid(),
            .bytes = standin_allocated_bytes(),
        };
    return 0;
}

typedef void (*function)(void);
const standin_symbol standin_nvml_symbols[] = {
    {"nvmlInit_v2", (function)succeed},
    {"nvmlShutdown", (function)succeed},
    {"nvmlDeviceGetHandleByPciBusId_v2", (function)find_device},
    {"nvmlDeviceGetComputeRunningProcesses_v3", (function)list_processes},
    {0},
};
