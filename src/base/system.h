/* What the operating system says about this machine and this process. */
#ifndef FSL_BASE_SYSTEM_H
#define FSL_BASE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

/* Seconds on a clock that never goes back. */
double fsl_now(void);

/* The cores that this process may use, by its affinity and its cgroup's quota. */
int fsl_cores_available(void);

/* The quota alone, which holds for all the cgroup's processes together. INT_MAX without one. */
int fsl_core_quota(void);

enum { FSL_MOST_THREADS = 1024 };

/* As in PyTorch: OMP_NUM_THREADS, or else `cores`, and no more than OMP_THREAD_LIMIT. */
int fsl_default_kernel_threads(int cores);

typedef struct {
    size_t total;
    size_t free;           /* what this process can still take without swapping or being killed */
    size_t held_by_others; /* of `total` */
    const char *limit;     /* what sets those: "the machine", "the cgroup" or "ulimit -v" */
    bool is_private;       /* the limit is this process's alone */
} fsl_host_memory;

/* `root` stands before /proc and /sys: "" for this machine, or a test's folder. */
fsl_host_memory fsl_host_memory_read(const char *root);

/* This process's resident high-water mark; false where the kernel does not give it. */
bool fsl_resident_peak(size_t *bytes);

#endif
