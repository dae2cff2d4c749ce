#include "backend/host.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/system.h"
#include "base/units.h"

/* For code, libraries, thread stacks and the heap. */
static const size_t headroom = 96 * FSL_MIB;

static bool memory(fsl_backend *be, fsl_device_memory *out, fsl_error *err)
{
    (void)be, (void)err;
    fsl_host_memory host = fsl_host_memory_read("");
    *out = (fsl_device_memory){.total = host.total,
                               .free = host.free - FSL_MIN(host.free, headroom),
                               .headroom = headroom,
                               .held_by_others = host.held_by_others,
                               .limit = host.limit};
    return true;
}

static bool measured_peak(fsl_backend *be, size_t *bytes)
{
    (void)be;
    return fsl_resident_peak(bytes);
}

static bool arena_alloc(fsl_backend *be, void **arena, size_t bytes, size_t staging_bytes, fsl_error *err)
{
    (void)staging_bytes;
    fsl_host_backend *host = (fsl_host_backend *)be;
    assert(host->arena_bytes == 0);
    *arena = NULL;
    bytes = FSL_MAX(bytes, 1);
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return fsl_no_fit(err,
                          "the system refused %s of memory (%s); set memory.budget or use a smaller batch",
                          fsl_bytes_text(bytes).text, strerror(errno));
    /* Only a hint. Huge pages lie wholly inside the mapping, so the resident size stays within it. */
    madvise(mapped, bytes, MADV_HUGEPAGE);
    host->arena_bytes = bytes;
    *arena = mapped;
    return true;
}

static void arena_free(fsl_backend *be, void *arena)
{
    fsl_host_backend *host = (fsl_host_backend *)be;
    if (!arena) return;
    munmap(arena, host->arena_bytes);
    host->arena_bytes = 0;
}

static bool fill(fsl_backend *be, void *to, uint8_t byte, size_t bytes, fsl_error *err)
{
    (void)be, (void)err;
    if (bytes) memset(to, byte, bytes);
    return true;
}

static bool transfer(fsl_backend *be, void *to, const void *from, size_t bytes, fsl_error *err)
{
    (void)be, (void)err;
    if (bytes) memcpy(to, from, bytes);
    return true;
}

static bool stage(fsl_backend *be, void *to, const void *head, size_t head_bytes, const void *tail,
                  size_t tail_bytes, fsl_error *err)
{
    return transfer(be, to, head, head_bytes, err) &&
           transfer(be, (char *)to + head_bytes, tail, tail_bytes, err);
}

static bool await_staged(fsl_backend *be, fsl_error *err)
{
    (void)be, (void)err;
    return true;
}

static bool join(fsl_backend *be, fsl_group *group, fsl_error *err)
{
    (void)err;
    be->group = group;
    return true;
}

static bool sum_floats(fsl_backend *be, float *values, size_t count, fsl_error *err)
{
    fsl_transport *transport = be->group->transport;
    return transport->reduce(transport, values, count, FSL_SUM_FLOATS, err);
}

static bool sum_accumulators(fsl_backend *be, void *sums, int channels, fsl_error *err)
{
    fsl_sum_rows total = fsl_sum_rows_of(sums, channels, 0);
    for (int thread = 1; thread < fsl_sum_parts(be, channels); thread++) {
        fsl_sum_rows part = fsl_sum_rows_of(sums, channels, thread);
        for (int c = 0; c < channels; c++) {
            total.first[c] += part.first[c];
            total.second[c] += part.second[c];
            part.first[c] = part.second[c] = 0;
        }
    }
    /* The rows travel as one, without the padding between them. */
    fsl_transport *transport = be->group->transport;
    size_t count = (size_t)channels;
    memmove(total.first + count, total.second, count * sizeof(double));
    bool ok = transport->reduce(transport, total.first, 2 * count, FSL_SUM_DOUBLES, err);
    memmove(total.second, total.first + count, count * sizeof(double));
    return ok;
}

static void close_backend(fsl_backend *be)
{
    free(be);
}

static size_t sums_bytes(const fsl_costs *self, int channels)
{
    int parts = fsl_sum_parts((const fsl_backend *)self, channels);
    return 2 * fsl_sum_row_length(channels) * sizeof(double) * parts;
}

void fsl_host_backend_init(fsl_host_backend *host, int threads)
{
    *host = (fsl_host_backend){.threads = threads,
                               .backend = {.costs = {.runs_precision = {[FSL_FLOAT32] = true},
                                                     .input_slots = 1,
                                                     .devices_per_machine = fsl_cores_available(),
                                                     .within_machine = {2e-6, 2e9},   /* shared memory */
                                                     .between_machines = {5e-5, 1e9}, /* TCP on 10 Gbit/s */
                                                     .sums_bytes = sums_bytes},
                                           .host_memory = true,
                                           .memory = memory,
                                           .measured_peak = measured_peak,
                                           .arena_alloc = arena_alloc,
                                           .arena_free = arena_free,
                                           .fill = fill,
                                           .upload = transfer,
                                           .download = transfer,
                                           .stage = stage,
                                           .await_staged = await_staged,
                                           .join = join,
                                           .sum_floats = sum_floats,
                                           .sum_accumulators = sum_accumulators,
                                           .close = close_backend}};
}
