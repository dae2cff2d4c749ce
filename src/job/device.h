/* The device that a config asks for, and how much of its memory and the host's this process may take. */
#ifndef FSL_JOB_DEVICE_H
#define FSL_JOB_DEVICE_H

#include "backend/backend.h"
#include "base/system.h"
#include "config/config.h"
#include "report/memory_limits.h"

/* Where the work runs, or would run. Zeroed, it is this process alone on the config's device. */
typedef struct {
    fsl_group *group;           /* the processes that share each batch; borrowed */
    const char *described_card; /* a card that is not here, in place of the config's device */
    int described_ranks;        /* processes that are not here, of which this stands for the first */
} fsl_site;

fsl_rank fsl_site_process(const fsl_site *site);

/* Of described processes, as many as have a core are taken to be on this machine. */
int fsl_site_processes_on_machine(const fsl_site *site);

/* What is free is the least share that any process has, so that all come to the same decisions. */
typedef struct {
    fsl_backend *backend;
    fsl_rank process;
    fsl_device_memory memory;
    fsl_host_memory host_memory; /* beside a GPU */
    size_t budget;               /* memory.budget */
} fsl_device;

/* Close *device whether or not this succeeds. */
bool fsl_device_open(fsl_device *device, const fsl_config *config, const fsl_site *site, fsl_error *err);

/* Accepts a zeroed or closed one. */
void fsl_device_close(fsl_device *device);

/* A budget cannot give more than a card has free. */
size_t fsl_device_hold_budget(const fsl_device *device, size_t budget);

/* Below, `host_bytes` is what the work holds outside the arena. On the CPU that comes out of the arena's
 * room. */

/* The most that the arena may take, by the budget and the free memory. */
size_t fsl_device_room(const fsl_device *device, size_t host_bytes);
fsl_memory_limits fsl_device_limits(const fsl_device *device, size_t host_bytes);
bool fsl_device_host_has_room(const fsl_device *device, size_t host_bytes);
bool fsl_device_has_room(const fsl_device *device, size_t peak_bytes, size_t host_bytes);

#endif
