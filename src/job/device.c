#include "job/device.h"

#include "backend/open.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/units.h"
#include "ranks/group.h"

fsl_rank fsl_site_process(const fsl_site *site)
{
    return site->group ? fsl_group_process(site->group) : (fsl_rank){0, FSL_MAX(site->described_ranks, 1)};
}

int fsl_site_processes_on_machine(const fsl_site *site)
{
    if (site->group) return site->group->on_machine.ranks;
    int ranks = fsl_site_process(site).ranks, cores = ranks > 1 ? fsl_cores_available() : 1;
    return FSL_MIN(ranks, cores);
}

static bool join_other_devices(fsl_backend *backend, fsl_group *group, fsl_error *err)
{
    if (!group) return true;
    if (!fsl_group_require_same(group, backend->host_memory ? "a CPU" : "a GPU",
                                "give every process a GPU, or set device=cpu", err))
        return false;
    return backend->join(backend, group, err);
}

/* Each process has a card of its own, but they share the host's memory, and each needs its headroom. */
static void divide_memory(fsl_device *device, const fsl_site *site)
{
    fsl_device_memory *memory = &device->memory;
    size_t sharers = device->host_memory.is_private ? 1 : (size_t)fsl_site_processes_on_machine(site),
           outside = 0;
    device->host_memory.free /= sharers;
    if (device->backend->host_memory && sharers > 1) {
        memory->free = (memory->free + memory->headroom) / sharers;
        outside = memory->headroom;
    }
    if (site->described_ranks > 1) outside += device->backend->costs.joining_bytes;
    memory->free -= FSL_MIN(memory->free, outside);
}

static bool measure_memory(fsl_device *device, const fsl_site *site, fsl_error *err)
{
    device->host_memory = fsl_host_memory_read("");
    if (!device->backend->memory(device->backend, &device->memory, err)) return false;
    divide_memory(device, site);
    if (!fsl_group_least(site->group, &device->memory.free, err)) return false;
    return fsl_group_least(site->group, &device->host_memory.free, err);
}

bool fsl_device_open(fsl_device *device, const fsl_config *config, const fsl_site *site, fsl_error *err)
{
    size_t budget = config->memory.budget;
    *device = (fsl_device){.process = fsl_site_process(site), .budget = budget};
    fsl_backend_options options = {.device = config->device,
                                   .described_card = site->described_card,
                                   .threads = fsl_config_kernel_threads(config),
                                   .tf32 = config->tf32,
                                   .deterministic = config->deterministic,
                                   .cuda_graphs = config->cuda_graphs,
                                   .place = site->group ? site->group->on_machine.rank : 0};
    if (!fsl_backend_open(&device->backend, &options, err)) return false;
    if (!join_other_devices(device->backend, site->group, err)) return false;
    if (!measure_memory(device, site, err)) return false;

    size_t held = fsl_device_hold_budget(device, budget);
    if (held < budget)
        fsl_note("%s is %s, more than the card has free, so it is held to %s",
                 fsl_config_where(config, &config->memory.budget).text,
                 fsl_bytes_text_beside(budget, held).text, fsl_bytes_text_beside(held, budget).text);
    return true;
}

void fsl_device_close(fsl_device *device)
{
    fsl_backend_close(device->backend);
    *device = (fsl_device){0};
}

size_t fsl_device_hold_budget(const fsl_device *device, size_t budget)
{
    return device->backend->host_memory ? budget : FSL_MIN(budget, device->memory.free);
}

bool fsl_device_host_has_room(const fsl_device *device, size_t host_bytes)
{
    /* A described card stands in some other machine. */
    return device->backend->host_memory || device->backend->predicted ||
           host_bytes <= device->host_memory.free;
}

size_t fsl_device_room(const fsl_device *device, size_t host_bytes)
{
    size_t room =
        device->memory.free - (device->backend->host_memory ? FSL_MIN(host_bytes, device->memory.free) : 0);
    return device->budget ? FSL_MIN(room, device->budget) : room;
}

fsl_memory_limits fsl_device_limits(const fsl_device *device, size_t host_bytes)
{
    size_t room = fsl_device_room(device, host_bytes), budget = device->budget;
    return (fsl_memory_limits){.room_bytes = room,
                               .is_budget = budget && room == budget,
                               .card_bytes = device->backend->host_memory ? 0 : device->memory.total};
}

bool fsl_device_has_room(const fsl_device *device, size_t peak_bytes, size_t host_bytes)
{
    return peak_bytes <= fsl_device_room(device, host_bytes) && fsl_device_host_has_room(device, host_bytes);
}
