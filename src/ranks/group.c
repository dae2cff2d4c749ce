#include "ranks/group.h"

#include <string.h>

#include "base/alloc.h"

/* Long enough for processes that all fail alike to find that out, so that only one says so. */
static const double BREAK_OFF_SECONDS = 5;

/* Passes on the outcome of a transport's call. */
static bool reached(fsl_group *group, bool ok, const fsl_error *err)
{
    if (ok) return true;
    group->stopped = group->cut_off = true;
    group->reason = *err;
    return false;
}

static void call_roll(fsl_group *group, bool ok, const fsl_error *own)
{
    fsl_transport *transport = group->transport;
    int64_t first_failed = ok ? INT64_MAX : transport->process.rank;
    fsl_error lost;
    if (!ok) group->reason = *own;
    bool heard =
        transport->reduce(transport, &first_failed, 1, FSL_LEAST_INT64S, &lost) &&
        (first_failed == INT64_MAX ||
         transport->broadcast(transport, &group->reason, sizeof group->reason, (int)first_failed, &lost));
    if (!reached(group, heard, ok ? &lost : own) || first_failed == INT64_MAX) return;
    group->stopped = true;
    if (first_failed > 0) fsl_error_prefix(&group->reason, "process %d", (int)first_failed);
}

bool fsl_group_agree(fsl_group *group, bool ok, fsl_error *err)
{
    if (!group) return ok;
    if (group->stopped && !ok) return false;
    if (!group->stopped) call_roll(group, ok, err);
    if (group->stopped) *err = group->reason;
    return !group->stopped;
}

bool fsl_group_break_off(fsl_group *group, fsl_error *err)
{
    if (!group) return false;
    group->transport->patience = BREAK_OFF_SECONDS;
    fsl_group_agree(group, false, err);
    group->transport->patience = 0;
    return false;
}

bool fsl_group_reduce(fsl_group *group, void *values, size_t count, fsl_reduction reduction, fsl_error *err)
{
    return !group ||
           (fsl_group_agree(group, true, err) &&
            reached(group, group->transport->reduce(group->transport, values, count, reduction, err), err));
}

bool fsl_group_broadcast(fsl_group *group, void *bytes, size_t size, fsl_error *err)
{
    return !group ||
           (fsl_group_agree(group, true, err) &&
            reached(group, group->transport->broadcast(group->transport, bytes, size, 0, err), err));
}

bool fsl_group_gather(fsl_group *group, void *records, size_t size, fsl_error *err)
{
    return !group || (fsl_group_agree(group, true, err) &&
                      reached(group, group->transport->gather(group->transport, records, size, err), err));
}

bool fsl_group_least(fsl_group *group, size_t *value, fsl_error *err)
{
    int64_t least = (int64_t)FSL_MIN(*value, (size_t)INT64_MAX);
    if (!fsl_group_reduce(group, &least, 1, FSL_LEAST_INT64S, err)) return false;
    if (least < INT64_MAX) *value = (size_t)least;
    return true;
}

bool fsl_group_all(fsl_group *group, bool *holds, fsl_error *err)
{
    size_t least = *holds;
    if (!fsl_group_least(group, &least, err)) return false;
    *holds = least != 0;
    return true;
}

static bool compare_lines(const char *own, const char *leaders, const char *advice, fsl_error *err)
{
    size_t at = 0, line = 0;
    for (; own[at] && own[at] == leaders[at]; at++)
        if (own[at] == '\n') line = at + 1;
    return own[at] == leaders[at] ||
           fsl_reject(err, "it has %.*s, but process 0 has %.*s; %s", (int)strcspn(own + line, "\n"),
                      own + line, (int)strcspn(leaders + line, "\n"), leaders + line, advice);
}

bool fsl_group_require_same(fsl_group *group, const char *text, const char *advice, fsl_error *err)
{
    if (!group) return true;
    size_t length = strlen(text);
    if (!fsl_group_broadcast(group, &length, sizeof length, err)) return false;
    char *leaders = fsl_calloc(length + 1, 1, err);
    if (leaders && fsl_group_leads(group)) memcpy(leaders, text, length + 1);
    bool ok = leaders && fsl_group_broadcast(group, leaders, length, err) &&
              compare_lines(text, leaders, advice, err);
    free(leaders);
    return fsl_group_agree(group, ok, err);
}
