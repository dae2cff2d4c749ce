/* This process's share of a card's memory, from the driver's management library if that is installed. */
#ifndef FSL_BACKEND_CUDA_NVML_H
#define FSL_BACKEND_CUDA_NVML_H

#include <stdbool.h>
#include <stddef.h>

enum { FSL_NVML_MAX_PROCESSES = 128 };

/* nvmlProcessInfo_v2_t. The toolkit's header is not everywhere, so the little that is used is declared here.
 */
typedef struct {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
} fsl_nvml_process;

typedef struct {
    unsigned count;
    fsl_nvml_process items[FSL_NVML_MAX_PROCESSES];
} fsl_nvml_processes;

typedef struct {
    int (*list)(void *device, unsigned *count, fsl_nvml_process *processes); /* NULL without NVML */
    int (*shutdown)(void);
    void *device;
    fsl_nvml_processes earlier;
    unsigned pid; /* ours, as the driver knows it; 0 if that is unknown */
} fsl_nvml;

/* Open comes before this process's CUDA context is made, and identify right after. Neither can fail: the
 * share is then unknown. */
void fsl_nvml_open(fsl_nvml *nvml, const char *pci_bus_id);
void fsl_nvml_identify(fsl_nvml *nvml);
void fsl_nvml_close(fsl_nvml *nvml);

bool fsl_nvml_own_bytes(const fsl_nvml *nvml, size_t *bytes);

#endif
