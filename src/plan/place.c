#include "plan/place.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { PROMOTIONS = 12 }; /* halving its place that often brings any of 4,096 buffers to the front */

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
    double length = buffer->last - buffer->first + 1;
    switch (order) {
    case BY_SIZE: return (double)buffer->bytes;
    case BY_LIFETIME: return length;
    case BY_AREA: return length * (double)buffer->bytes;
    default: return buffer->last;
    }
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->priority != b->priority) return a->priority > b->priority ? -1 : 1;
    return a->id - b->id;
}

/* The bytes of a placed buffer that another must keep out of. If there are none, the other may still not
 * straddle `begin`. */
typedef struct {
    size_t begin, end;
} obstacle;

typedef struct {
    int first, last;
} lifetime;

/* What a buffer may do with one that dies just before it is born. */
typedef enum { REPLACE, TRAIL, AVOID } succession;

typedef struct {
    entry *entries;
    const fsl_span **by_offset; /* those placed so far */
    lifetime *lifetimes; /* theirs again, side by side, since most are only looked at to be passed over */
    obstacle *obstacles;
    int count;
    succession rule;
} placement;

/* How much lower than `dying` the value `born` must start, if it is to end no higher. */
static size_t lead_of(const fsl_span *born, const fsl_span *dying)
{
    size_t more = born->bytes - born->padding, less = dying->bytes - dying->padding;
    return more > less ? fsl_round_up(more - less, FSL_ALIGNMENT) : 0;
}

static bool is_obstacle(obstacle *out, const placement *p, const fsl_span *buffer, const fsl_span *placed)
{
    *out = (obstacle){placed->offset, placed->offset + placed->bytes};
    bool follows = buffer->first == placed->last + 1, precedes = placed->first == buffer->last + 1;
    if (!follows && !precedes) return placed->first <= buffer->last && buffer->first <= placed->last;
    if (p->rule == TRAIL && follows)
        out->begin = FSL_MIN(out->end, placed->offset + buffer->bytes - lead_of(buffer, placed));
    if (p->rule == TRAIL && precedes) out->end = FSL_MIN(out->end, placed->offset + lead_of(placed, buffer));
    return p->rule != REPLACE;
}

/* From the lowest up. They come nearly sorted. */
static int list_obstacles(const placement *p, const fsl_span *buffer, int placed)
{
    int count = 0, before = buffer->first - 1, after = buffer->last + 1;
    for (int i = 0; i < placed; i++) {
        if (((p->lifetimes[i].last - before) | (after - p->lifetimes[i].first)) < 0) continue;
        obstacle found;
        if (p->by_offset[i] == buffer || !is_obstacle(&found, p, buffer, p->by_offset[i])) continue;
        int at = count++;
        for (; at > 0 && p->obstacles[at - 1].begin > found.begin; at--)
            p->obstacles[at] = p->obstacles[at - 1];
        p->obstacles[at] = found;
    }
    return count;
}

/* The tightest gap between the obstacles, or else the place above them. */
static size_t find_gap(const obstacle *obstacles, int count, size_t bytes)
{
    size_t end = 0, best = 0, best_gap = SIZE_MAX;
    for (const obstacle *next = obstacles; next < obstacles + count; next++) {
        if (next->begin >= end + bytes && next->begin - end < best_gap) {
            best = end;
            best_gap = next->begin - end;
        }
        end = FSL_MAX(end, next->end);
    }
    return best_gap == SIZE_MAX ? end : best;
}

static size_t end_of(const entry *placed)
{
    return placed->buffer.offset + placed->buffer.bytes;
}

static void add_placed(const placement *p, const fsl_span *buffer, int placed)
{
    int at = 0;
    for (int end = placed; at < end;) {
        int middle = at + (end - at) / 2;
        if (p->by_offset[middle]->offset > buffer->offset)
            end = middle;
        else
            at = middle + 1;
    }
    size_t above = (size_t)(placed - at);
    memmove((void *)&p->by_offset[at + 1], (const void *)&p->by_offset[at], above * sizeof(const fsl_span *));
    memmove(&p->lifetimes[at + 1], &p->lifetimes[at], above * sizeof *p->lifetimes);
    p->by_offset[at] = buffer;
    p->lifetimes[at] = (lifetime){buffer->first, buffer->last};
}

/* Returns the entry that ends highest. The first `unmoved` have their places from the last attempt. */
static int place_in_order(const placement *p, int unmoved)
{
    int top = 0;
    for (int i = 0; i < p->count; i++) {
        fsl_span *buffer = &p->entries[i].buffer;
        if (i >= unmoved)
            buffer->offset = find_gap(p->obstacles, list_obstacles(p, buffer, i), buffer->bytes);
        add_placed(p, buffer, i);
        if (end_of(&p->entries[i]) > end_of(&p->entries[top])) top = i;
    }
    return top;
}

/* Tries one order, then again with the buffer that stuck out moved halfway to the front. */
static void try_order(fsl_span *buffers, const placement *p, size_t lower_bound, size_t *bytes)
{
    entry *entries = p->entries;
    qsort(entries, (size_t)p->count, sizeof *entries, compare_entries);
    for (int attempt = 0, unmoved = 0; attempt <= PROMOTIONS && *bytes > lower_bound; attempt++) {
        int top = place_in_order(p, unmoved);
        entry highest = entries[top];
        if (end_of(&highest) < *bytes) {
            *bytes = end_of(&highest);
            for (int i = 0; i < p->count; i++)
                buffers[entries[i].id].offset = entries[i].buffer.offset;
        }
        memmove(&entries[top / 2 + 1], &entries[top / 2], (size_t)(top - top / 2) * sizeof *entries);
        entries[top / 2] = highest;
        if (top == 0) return; /* the order is the same */
        unmoved = top / 2;
    }
}

/* A value whose place is still being read has to wait in scratch and be copied. So each moves clear of the
 * values that it succeeds or precedes, if there is room for that below `bytes`. */
static void spread_out(fsl_span *values, placement p, size_t bytes)
{
    p.rule = AVOID;
    for (int i = 0; i < p.count; i++)
        add_placed(&p, &values[i], i);
    for (fsl_span *value = values; value < values + p.count; value++) {
        size_t offset = find_gap(p.obstacles, list_obstacles(&p, value, p.count), value->bytes);
        if (offset + value->bytes <= bytes) value->offset = offset;
    }
}

static bool place(fsl_span *buffers, placement p, size_t lower_bound, size_t *bytes, fsl_error *err)
{
    *bytes = p.count ? SIZE_MAX : 0;
    p.entries = fsl_calloc((size_t)p.count, sizeof *p.entries, err);
    p.obstacles = p.entries ? fsl_calloc((size_t)p.count, sizeof *p.obstacles, err) : NULL;
    p.by_offset = p.obstacles ? fsl_calloc((size_t)p.count, sizeof(const fsl_span *), err) : NULL;
    p.lifetimes = p.by_offset ? fsl_calloc((size_t)p.count, sizeof *p.lifetimes, err) : NULL;
    bool ok = p.lifetimes != NULL;
    for (order_kind order = 0; ok && order != ORDER_COUNT && *bytes > lower_bound; order++) {
        for (int i = 0; i < p.count; i++)
            p.entries[i] = (entry){priority(&buffers[i], order), buffers[i], i};
        try_order(buffers, &p, lower_bound, bytes);
    }
    if (ok && p.rule == TRAIL) spread_out(buffers, p, *bytes);
    free(p.entries);
    free(p.obstacles);
    free(p.by_offset);
    free(p.lifetimes);
    return ok;
}

bool fsl_place(fsl_span *buffers, int count, size_t lower_bound, size_t *bytes, fsl_error *err)
{
    return place(buffers, (placement){.count = count, .rule = REPLACE}, lower_bound, bytes, err);
}

bool fsl_place_stored(fsl_span *values, int count, size_t lower_bound, size_t *bytes, fsl_error *err)
{
    return place(values, (placement){.count = count, .rule = TRAIL}, lower_bound, bytes, err);
}
