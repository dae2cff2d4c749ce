/* A device: memory, transfers and one table of kernels. It knows nothing of graphs or schedules.
 *
 * Kernels run in the order of their calls, perhaps later; `download` waits for all before it. The same
 * calls on the same device and thread count give the same bits. Once every convolution has been built, no
 * kernel allocates device memory. */
#ifndef FSL_BACKEND_BACKEND_H
#define FSL_BACKEND_BACKEND_H

#include "backend/costs.h"
#include "backend/kernels.h"
#include "base/error.h"
#include "ranks/group.h"

typedef struct {
    size_t total;
    size_t free;           /* what an arena may take now, after the headroom */
    size_t headroom;       /* kept back for code, libraries and lazily loaded kernels */
    size_t held_by_others; /* by other processes */
    const char *limit;     /* static text naming what sets the total: "the card", "the cgroup" */
} fsl_device_memory;

/* A convolution whose planned engine the device's library turned down, and the engine that runs instead. */
typedef struct {
    char convolution[128];      /* in words */
    int planned_engine, engine; /* the library's own numbers */
    bool tensor_cores;
} fsl_engine_change;

typedef struct fsl_backend fsl_backend;

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): both arguments are parts of a declaration */
#define FSL_KERNEL(name, args_type) bool (*name)(fsl_backend * be, const args_type *args, fsl_error *err);
#include "backend/kernels.def"
} fsl_kernels;

/* An implementation puts this first in its own struct. */
struct fsl_backend {
    fsl_costs costs; /* first, so that a query can cast `self` back */
    const fsl_kernels *kernels;

    char name[32];                /* for JSON: "cpu", "cuda:0", or a described card's name */
    char description[160];        /* for people: "CPU, AVX2, 2 threads" */
    fsl_precision auto_precision; /* what `precision: auto` means here */
    bool multiplies_bfloat16;     /* a CPU, for which `fastest` then means that */
    bool tf32;                    /* float32 convolutions may round their operands to 10 bits */
    bool host_memory;             /* the arena is ordinary memory of this process */
    bool predicted; /* a described card that is not here: only `costs`, `memory` and `close` work */

    fsl_engine_change *engine_changes; /* so far */
    size_t engine_change_count;

    bool (*memory)(fsl_backend *be, fsl_device_memory *out, fsl_error *err);

    /* The most that this process has held, from the kernel or the driver. False if it cannot be known. */
    bool (*measured_peak)(fsl_backend *be, size_t *bytes);

    /* The one allocation; there is one arena at a time. Its first costs.reserved_bytes are the back end's.
     * `staging_bytes` is the largest `stage` to come. Lack of memory is FSL_NO_FIT. */
    bool (*arena_alloc)(fsl_backend *be, void **arena, size_t bytes, size_t staging_bytes, fsl_error *err);
    void (*arena_free)(fsl_backend *be, void *arena);

    /* In order with the kernels. `upload` is done with `from`, and `download` with `to`, on return. */
    bool (*fill)(fsl_backend *be, void *to, uint8_t byte, size_t bytes, fsl_error *err);
    bool (*upload)(fsl_backend *be, void *to, const void *from, size_t bytes, fsl_error *err);
    bool (*download)(fsl_backend *be, void *to, const void *from, size_t bytes, fsl_error *err);

    /* Uploads a batch beside the kernels already called, none of which may still use `to`: `head`, then
     * `tail` right after it. Both are free on return. Kernels called after `await_staged` see the bytes.
     * The two calls alternate, with a `download` between one `stage` and the next but one. An arena's
     * first `stage` comes after all that was called before it. */
    bool (*stage)(fsl_backend *be, void *to, const void *head, size_t head_bytes, const void *tail,
                  size_t tail_bytes, fsl_error *err);
    bool (*await_staged)(fsl_backend *be, fsl_error *err);

    /* Only where costs.replays. Between the first two, kernels and `fill` are recorded with their arguments
     * as they are then, and do not run; nothing else may be called. Each convolution must have run once
     * before. `end_recording` follows every `begin_recording` that succeeds. If it or a recorded call fails,
     * the device is still usable and there is no recording. There is one for each input slot, until
     * arena_free. */
    bool (*begin_recording)(fsl_backend *be, fsl_error *err);
    bool (*end_recording)(fsl_backend *be, int slot, fsl_error *err);
    bool (*replay)(fsl_backend *be, int slot, fsl_error *err);

    /* Connects the device to those of the group's other processes, which do the same. It comes before the
     * arena, since it may take memory. The group must outlast the back end. */
    bool (*join)(fsl_backend *be, fsl_group *group, fsl_error *err);
    fsl_group *group; /* NULL until then */

    /* After `join`, and like kernels: each leaves the sum over all processes in place of this one's part.
     * Every process makes the same calls in the same order, after a roll call. An accumulator is one of
     * add_moments or add_norm_sums; it is collapsed first, so only two doubles a channel travel. */
    bool (*sum_floats)(fsl_backend *be, float *values, size_t count, fsl_error *err);
    bool (*sum_accumulators)(fsl_backend *be, void *sums, int channels, fsl_error *err);

    void (*close)(fsl_backend *be);
};

#endif
