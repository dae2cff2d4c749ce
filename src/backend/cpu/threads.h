/* Work is cut into workers' shares by a fixed rule, and each share has sums of its own. So results repeat bit
 * for bit, whichever thread runs a share. */
#ifndef FSL_BACKEND_CPU_THREADS_H
#define FSL_BACKEND_CPU_THREADS_H

#include <stdint.h>

#include "backend/cpu/bfloat16_unit.h"
#include "backend/cpu/team.h"
#include "backend/host.h"

/* The CPU back end starts with this. */
typedef struct {
    fsl_host_backend host;
    fsl_team *team;
    fsl_bfloat16_unit unit;
} fsl_threaded_backend;

static inline fsl_bfloat16_unit fsl_unit_of(const fsl_backend *be)
{
    return ((const fsl_threaded_backend *)be)->unit;
}

/* Calls work(job, i) for each i below `workers`, which is at most the back end's threads, and waits. */
void fsl_parallel(const fsl_backend *be, int workers, void (*work)(const void *job, int worker),
                  const void *job);

/* How many workers it pays to wake for a pass over `floats`. */
int fsl_workers_for(const fsl_backend *be, int64_t floats);

typedef struct {
    int64_t first, count;
} fsl_range;

/* One of `parts` runs of nearly equal length that make up `whole`. */
static inline fsl_range fsl_part_of(fsl_range whole, int64_t parts, int64_t part)
{
    int64_t first = whole.count * part / parts;
    return (fsl_range){whole.first + first, whole.count * (part + 1) / parts - first};
}

static inline fsl_range fsl_share(int64_t count, int64_t parts, int64_t part)
{
    return fsl_part_of((fsl_range){0, count}, parts, part);
}

static inline int64_t fsl_range_end(fsl_range range)
{
    return range.first + range.count;
}

/* Consecutive pixels of one image. */
typedef struct {
    int worker, image;
    int first, count;
} fsl_pixel_run;

/* Deals out the pixels of `extent`, and calls `work` for each worker's run in each image. */
void fsl_parallel_pixels(const fsl_backend *be, fsl_extent extent,
                         void (*work)(const void *args, fsl_pixel_run run), const void *args);

#endif
