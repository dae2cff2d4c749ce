#include "plan/place.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { PROMOTIONS = 12 };

typedef enum { BY_SIZE, BY_LIFETIME, BY_AREA, BY_DEATH, ORDER_COUNT } order_kind;

typedef struct {
    double priority;
    fsl_span buffer;
    int id;
} entry;

size_t fsl_most_live(const fsl_span *buffers, int count, size_t *changes, int duration, int *when)
{
    memset(changes, 0, ((size_t)duration + 1) * sizeof *changes);
    for (int i = 0; i < count; i++) {
        changes[buffers[i].first] += buffers[i].bytes;
        changes[buffers[i].last + 1] -= buffers[i].bytes; /* wraps, and the running sum wraps back */
    }
    size_t live = 0, most = 0;
    *when = 0;
    for (int time = 0; time < duration; time++) {
        live += changes[time];
        if (live > most) {
            most = live;
            *when = time;
        }
    }
    return most;
}

static double priority(const fsl_span *buffer, order_kind order)
{
    double lifetime = buffer->last - buffer->first + 1;
    switch (order) {
    case BY_SIZE: return (double)buffer->bytes;
    case BY_LIFETIME: return lifetime;
    case BY_AREA: return lifetime * (double)buffer->bytes;
    default: return buffer->last;
    }
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->priority != b->priority) return a->priority > b->priority ? -1 : 1;
    return a->id - b->id;
}

/* The tightest gap among the placed buffers that live with this one, or else the place above them. */
static size_t find_gap(const fsl_span *buffer, const fsl_span *const *by_offset, int placed)
{
    size_t end = 0, best = 0, best_gap = SIZE_MAX;
    for (int i = 0; i < placed; i++) {
        const fsl_span *other = by_offset[i];
        if (other->first > buffer->last || buffer->first > other->last) continue;
        if (other->offset >= end + buffer->bytes && other->offset - end < best_gap) {
            best = end;
            best_gap = other->offset - end;
        }
        end = FSL_MAX(end, other->offset + other->bytes);
    }
    return best_gap == SIZE_MAX ? end : best;
}

/* Returns the entry that ends highest. */
static int place_in_order(entry *entries, int count, const fsl_span **by_offset)
{
    int top = 0;
    for (int i = 0; i < count; i++) {
        fsl_span *buffer = &entries[i].buffer;
        buffer->offset = find_gap(buffer, by_offset, i);
        int at = i;
        for (; at > 0 && by_offset[at - 1]->offset > buffer->offset; at--)
            by_offset[at] = by_offset[at - 1];
        by_offset[at] = buffer;
        if (buffer->offset + buffer->bytes > entries[top].buffer.offset + entries[top].buffer.bytes) top = i;
    }
    return top;
}

/* Tries one order, then again with the buffer that stuck out moved halfway to the front. */
static void try_order(fsl_span *buffers, entry *entries, const fsl_span **by_offset, int count,
                      size_t lower_bound, size_t *bytes)
{
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    for (int attempt = 0; attempt <= PROMOTIONS && *bytes > lower_bound; attempt++) {
        int top = place_in_order(entries, count, by_offset);
        entry highest = entries[top];
        if (highest.buffer.offset + highest.buffer.bytes < *bytes) {
            *bytes = highest.buffer.offset + highest.buffer.bytes;
            for (int i = 0; i < count; i++)
                buffers[entries[i].id].offset = entries[i].buffer.offset;
        }
        memmove(&entries[top / 2 + 1], &entries[top / 2], (size_t)(top - top / 2) * sizeof *entries);
        entries[top / 2] = highest;
    }
}

bool fsl_place(fsl_span *buffers, int count, size_t lower_bound, size_t *bytes, fsl_error *err)
{
    *bytes = count ? SIZE_MAX : 0;
    entry *entries = fsl_calloc((size_t)count, sizeof *entries, err);
    const fsl_span **by_offset = entries ? fsl_calloc((size_t)count, sizeof(const fsl_span *), err) : NULL;
    bool ok = by_offset != NULL;
    for (order_kind order = 0; ok && order<ORDER_COUNT && * bytes> lower_bound; order++) {
        for (int i = 0; i < count; i++)
            entries[i] = (entry){priority(&buffers[i], order), buffers[i], i};
        try_order(buffers, entries, by_offset, count, lower_bound, bytes);
    }
    free(entries);
    free(by_offset);
    return ok;
}
