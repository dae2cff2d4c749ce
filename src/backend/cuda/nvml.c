#include "backend/cuda/nvml.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

static bool list_processes(const fsl_nvml *nvml, fsl_nvml_processes *out)
{
    out->count = FSL_NVML_MAX_PROCESSES;
    return nvml->list && nvml->list(nvml->device, &out->count, out->items) == 0;
}

static const fsl_nvml_process *find_process(const fsl_nvml_processes *processes, unsigned pid)
{
    for (unsigned i = 0; i < processes->count; i++)
        if (processes->items[i].pid == pid) return &processes->items[i];
    return NULL;
}

void fsl_nvml_open(fsl_nvml *nvml, const char *pci_bus_id)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library) return;
    int (*init)(void);
    int (*find_device)(const char *pci_bus_id, void **device);
    *(void **)&init = dlsym(library, "nvmlInit_v2");
    *(void **)&find_device = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
    if (!init || !find_device || init() != 0) return;
    *(void **)&nvml->shutdown = dlsym(library, "nvmlShutdown");
    /* By its address on the bus, since CUDA_VISIBLE_DEVICES renumbers the cards for CUDA alone. */
    if (find_device(pci_bus_id, &nvml->device) != 0) return;
    *(void **)&nvml->list = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3");
    if (!list_processes(nvml, &nvml->earlier)) nvml->list = NULL;
}

/* In a container the driver lists the host's process numbers. Ours is then the one that came with our
 * context, provided that no other came at the same moment. */
void fsl_nvml_identify(fsl_nvml *nvml)
{
    fsl_nvml_processes now;
    if (!list_processes(nvml, &now)) return;
    nvml->pid = (unsigned)getpid();
    if (find_process(&now, nvml->pid)) return;
    unsigned newcomers = 0;
    for (unsigned i = 0; i < now.count; i++)
        if (!find_process(&nvml->earlier, now.items[i].pid)) {
            nvml->pid = now.items[i].pid;
            newcomers++;
        }
    if (newcomers != 1) nvml->pid = 0;
}

void fsl_nvml_close(fsl_nvml *nvml)
{
    if (nvml->shutdown) (void)nvml->shutdown();
}

bool fsl_nvml_own_bytes(const fsl_nvml *nvml, size_t *bytes)
{
    fsl_nvml_processes now;
    const fsl_nvml_process *own =
        nvml->pid && list_processes(nvml, &now) ? find_process(&now, nvml->pid) : NULL;
    if (!own || own->bytes == ULLONG_MAX) return false; /* NVML's "not available" */
    *bytes = own->bytes;
    return true;
}
