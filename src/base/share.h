/* One process's part of some things that several share out. */
#ifndef FSL_BASE_SHARE_H
#define FSL_BASE_SHARE_H

#include <stddef.h>

#include "base/numbers.h"

enum { FSL_MAX_RANKS = 1 << 16 };

/* Which of how many processes. A zeroed one is a process on its own. */
typedef struct {
    int rank, ranks;
} fsl_rank;

static inline int fsl_rank_count(fsl_rank process)
{
    return FSL_MAX(process.ranks, 1);
}

typedef struct {
    size_t first, count;
} fsl_share_range;

/* The shares follow each other in the order of the ranks, and the first ones are larger by one if they must
 * be. So rank 0 has the largest, and no share grows when the total shrinks. */
static inline fsl_share_range fsl_share_of(size_t total, fsl_rank process)
{
    size_t ranks = (size_t)fsl_rank_count(process), rank = (size_t)process.rank;
    size_t least = total / ranks, larger = total % ranks;
    return (fsl_share_range){rank * least + FSL_MIN(rank, larger), least + (rank < larger)};
}

#endif
