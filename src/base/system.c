#include "base/system.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"

double fsl_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* Reads up to two numbers after `key` on the first line that starts with it. "max" and -1 are no number. */
static bool read_numbers(size_t numbers[2], const char *folder, const char *name, const char *key)
{
    FILE *file = open_in(folder, name);
    if (!file) return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found) return false;
    const char *start = line + strlen(key);
    char *end;
    long long first = strtoll(start, &end, 10);
    if (end == start || first < 0) return false;
    numbers[0] = (size_t)first;
    numbers[1] = strtoull(end, NULL, 10);
    return true;
}

static size_t read_number(const char *folder, const char *name, const char *key, size_t otherwise)
{
    size_t numbers[2];
    return read_numbers(numbers, folder, name, key) ? numbers[0] : otherwise;
}

/* This process's cgroup, then each one above it: a limit on any of them holds. */
typedef struct {
    char folder[PATH_MAX];
    size_t mount_length;
} cgroup_walk;

/* `controller` is a version 1 controller's name, or "" for version 2. */
static bool cgroup_first(cgroup_walk *walk, const char *root, const char *controller)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) return false;
    char line[PATH_MAX / 2];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *names = strsep(&rest, ":");
        while (rest && names && !found)
            found = strcmp(strsep(&names, ","), controller) == 0;
        if (!found) continue;
        rest[strcspn(rest, "\n")] = '\0';
        int length =
            snprintf(walk->folder, sizeof walk->folder, "%s/sys/fs/cgroup/%s%s", root, controller, rest);
        found = length < (int)sizeof walk->folder;
        walk->mount_length = (size_t)length - strlen(rest);
    }
    fclose(file);
    return found;
}

static bool cgroup_next(cgroup_walk *walk)
{
    char *slash = strrchr(walk->folder + walk->mount_length, '/');
    if (slash) *slash = '\0';
    return slash != NULL;
}

static size_t within_quota(size_t cores, size_t quota, size_t period)
{
    return quota && period ? FSL_MIN(cores, FSL_CEIL_DIV(quota, period)) : cores;
}

int fsl_core_quota(void)
{
    size_t cores = INT_MAX;
    cgroup_walk walk;
    size_t quota[2];
    for (bool more = cgroup_first(&walk, "", ""); more; more = cgroup_next(&walk))
        if (read_numbers(quota, walk.folder, "cpu.max", "")) cores = within_quota(cores, quota[0], quota[1]);
    for (bool more = cgroup_first(&walk, "", "cpu"); more; more = cgroup_next(&walk))
        cores = within_quota(cores, read_number(walk.folder, "cpu.cfs_quota_us", "", 0),
                             read_number(walk.folder, "cpu.cfs_period_us", "", 0));
    return (int)cores;
}

int fsl_cores_available(void)
{
    cpu_set_t allowed;
    long online = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                      : sysconf(_SC_NPROCESSORS_ONLN);
    int quota = fsl_core_quota();
    return (int)FSL_MIN(FSL_MAX(online, 1), quota);
}

/* OMP_NUM_THREADS may be a list, whose first item is for the outermost threads. As OpenMP does, this ignores
 * a value that is not a positive number. */
static int count_from_environment(const char *name, int otherwise)
{
    const char *text = getenv(name);
    if (!text) return otherwise;
    char *end;
    long count = strtol(text, &end, 10);
    end += strspn(end, " \t");
    return count >= 1 && (!*end || *end == ',') ? (int)FSL_MIN(count, FSL_MOST_THREADS) : otherwise;
}

int fsl_default_kernel_threads(int cores)
{
    int wanted = count_from_environment("OMP_NUM_THREADS", cores);
    int limit = count_from_environment("OMP_THREAD_LIMIT", wanted);
    return FSL_MIN(wanted, limit);
}

static void apply_limit(fsl_host_memory *memory, size_t limit, size_t used, const char *name)
{
    size_t left = limit - FSL_MIN(limit, used);
    if (left < memory->free) *memory = (fsl_host_memory){.total = limit, .free = left, .limit = name};
}

/* The names of a version's files, and of its keys in memory.stat. A list ends at its first NULL. */
typedef struct {
    const char *controller, *usage;
    const char *limits[3];
    const char *reclaimable[4]; /* the kernel drops these caches before it kills */
} cgroup_version;

static void apply_cgroup(fsl_host_memory *memory, const char *folder, const cgroup_version *version)
{
    size_t used = read_number(folder, version->usage, "", 0);
    for (const char *const *key = version->reclaimable; *key; key++) {
        size_t cached = read_number(folder, "memory.stat", *key, 0);
        used -= FSL_MIN(used, cached);
    }
    for (const char *const *limit = version->limits; *limit; limit++)
        apply_limit(memory, read_number(folder, *limit, "", SIZE_MAX), used, "the cgroup");
}

static void apply_cgroup_limits(fsl_host_memory *memory, const char *root)
{
    /* Above memory.high a process is not killed, but slowed to a crawl. */
    static const cgroup_version versions[] = {
        {"",
         "memory.current",
         {"memory.max", "memory.high"},
         {"inactive_file ", "active_file ", "slab_reclaimable "}},
        {"memory",
         "memory.usage_in_bytes",
         {"memory.limit_in_bytes"},
         {"total_inactive_file ", "total_active_file "}},
    };
    for (size_t v = 0; v < FSL_COUNT(versions); v++) {
        cgroup_walk walk;
        for (bool more = cgroup_first(&walk, root, versions[v].controller); more; more = cgroup_next(&walk))
            apply_cgroup(memory, walk.folder, &versions[v]);
    }
}

fsl_host_memory fsl_host_memory_read(const char *root)
{
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / FSL_KIB;
    size_t total = read_number(root, "proc/meminfo", "MemTotal:", installed);
    fsl_host_memory memory = {.total = total * FSL_KIB,
                              .free = read_number(root, "proc/meminfo", "MemAvailable:", total) * FSL_KIB,
                              .limit = "the machine"};
    apply_cgroup_limits(&memory, root);
    size_t own = read_number(root, "proc/self/status", "RssAnon:", 0) * FSL_KIB;
    memory.held_by_others = memory.total - FSL_MIN(memory.total, memory.free + own);
    /* This limit is the process's alone, so where it is the tightest, others hold none of it. */
    struct rlimit address_space;
    size_t common = memory.free;
    if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur != RLIM_INFINITY)
        apply_limit(&memory, address_space.rlim_cur,
                    read_number(root, "proc/self/status", "VmSize:", 0) * FSL_KIB, "ulimit -v");
    memory.is_private = memory.free < common;
    return memory;
}

bool fsl_resident_peak(size_t *bytes)
{
    /* Not getrusage: its figure carries over from the parent through fork and exec. */
    *bytes = read_number("", "proc/self/status", "VmHWM:", 0) * FSL_KIB;
    return *bytes > 0;
}
