/* The processes of one job. NULL is the group of a job that is not distributed, and every function takes it.
 *
 * A process that fails must not leave the others waiting in an exchange. So every exchange starts with a roll
 * call, fsl_group_agree. A process that fails skips ahead to its next roll call, wherever that is, and
 * answers with its error. From then on the group has *stopped*: every call fails at once, with that error, in
 * every process. */
#ifndef FSL_RANKS_GROUP_H
#define FSL_RANKS_GROUP_H

#include "ranks/transport.h"

typedef struct {
    fsl_transport *transport;
    fsl_rank on_machine; /* among the processes of its machine */
    bool stopped;
    bool cut_off; /* it stopped without hearing from the others, so its error is its own to print */
    fsl_error reason;
} fsl_group;

static inline fsl_rank fsl_group_process(const fsl_group *group)
{
    return group ? group->transport->process : (fsl_rank){0, 1};
}

/* The leader is rank 0. It alone prints and writes. */
static inline bool fsl_group_leads(const fsl_group *group)
{
    return fsl_group_process(group).rank == 0;
}

/* True if `ok` is true in every process. Otherwise *err is the error of the lowest rank that has one, unless
 * this process came with its own after the group had stopped. */
bool fsl_group_agree(fsl_group *group, bool ok, fsl_error *err);

/* For a process that fails where the others may be past their roll call, as in the middle of a step. It stops
 * the group, but waits only briefly for them. Returns false. */
bool fsl_group_break_off(fsl_group *group, fsl_error *err);

/* Each of these is a roll call and then the transport's call of that name. */
bool fsl_group_reduce(fsl_group *group, void *values, size_t count, fsl_reduction reduction, fsl_error *err);
bool fsl_group_broadcast(fsl_group *group, void *bytes, size_t size, fsl_error *err); /* from the leader */
bool fsl_group_gather(fsl_group *group, void *records, size_t size, fsl_error *err);

/* Lowers *value to the least that any process has. */
bool fsl_group_least(fsl_group *group, size_t *value, fsl_error *err);

/* Clears *holds unless it is set in every process. */
bool fsl_group_all(fsl_group *group, bool *holds, fsl_error *err);

/* Refuses a `text` that is not the leader's, and quotes the first line that differs. Each line should read
 * well after "it has". `advice` is the way out. */
bool fsl_group_require_same(fsl_group *group, const char *text, const char *advice, fsl_error *err);

#endif
