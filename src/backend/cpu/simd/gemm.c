/* A core often shares its decoder with another hardware thread, and then the count of instructions decides
 * the speed. So the kernels are compiled for each way that `a` can lie, which makes most offsets constants.
 */
#include "backend/cpu/simd/gemm.h"

#include <assert.h>

#include "backend/cpu/simd/pairs.h"
#include "base/numbers.h"

/* A beat is the steps along the inner dimension between prefetches: about 24 cycles of work. */
enum { BEAT = 64 / PANEL < 4 ? 64 / PANEL : 4 };

typedef enum { ROW_MAJOR, COLUMN_MAJOR, ORDERS } order;

/* Constants wherever they are used, so the sums stay in registers. */
typedef struct {
    int rows, vectors;
    order a_order;
    bool paired;
} group_shape;

/* Addresses to prefetch, one for each beat. */
typedef struct {
    uintptr_t at, step;
} stream;

/* What is left of a product. */
typedef struct {
    const gemm_args *p;
    const float *a;
    float *c;
    unsigned beats; /* of a group of rows */
    stream next;
    span next_a;
} progress;

/* Where the next steps read. Three of a's rows or steps are within an address's reach of one pointer. */
typedef struct {
    const float *a, *lower_rows, *b;
    ptrdiff_t a_stride;
} cursor;

/* This and `factor_at` hide how an address came about, or GCC would keep an offset for each row of each
 * unrolled step, on the stack. */
INLINE const float *advanced(const float *pointer, ptrdiff_t floats)
{
    pointer += floats;
    __asm__("" : "+r"(pointer));
    return pointer;
}

INLINE const float *factor_at(cursor *at, order a_order, int row, int step)
{
    __asm__ volatile("" : "+r"(at->a_stride));
    if (a_order == COLUMN_MAJOR) return at->a + step % 2 * at->a_stride + row;
    return (row < 3 ? at->a : at->lower_rows) + row % 3 * at->a_stride + step;
}

INLINE void add_steps(vec sums[GEMM_ROWS][PANEL_VECTORS], group_shape shape, cursor *at, int steps)
{
    UNROLLED
    for (int step = 0; step < steps; step++) {
        vec columns[PANEL_VECTORS];
        UNROLLED
        for (ptrdiff_t v = 0; v < shape.vectors; v++)
            columns[v] = vec_load(at->b + (ptrdiff_t)step * PANEL + v * LANES);
        UNROLLED
        for (int r = 0; r < shape.rows; r++) {
            const float *from = factor_at(at, shape.a_order, r, step);
            vec factor = shape.paired ? vec_all_pairs(from) : vec_all(*from);
            UNROLLED
            for (int v = 0; v < shape.vectors; v++)
                sums[r][v] = shape.paired ? vec_dot_pairs(factor, columns[v], sums[r][v])
                                          : vec_fma_in_place(factor, columns[v], sums[r][v]);
        }
        if (shape.a_order == COLUMN_MAJOR && (step % 2 || step + 1 == steps))
            at->a = advanced(at->a, (step % 2 + 1) * at->a_stride);
    }
    at->b = advanced(at->b, (ptrdiff_t)steps * PANEL);
    if (shape.a_order == COLUMN_MAJOR) return;
    at->a = advanced(at->a, steps);
    if (shape.rows > 3) at->lower_rows = advanced(at->lower_rows, steps);
}

/* `last` is the count of the last vector's lanes. */
INLINE void store_sums(vec sums[GEMM_ROWS][PANEL_VECTORS], group_shape shape, int last, bool accumulate,
                       float *c, ptrdiff_t c_row)
{
    UNROLLED
    for (int r = 0; r < shape.rows; r++, c = (float *)advanced(c, c_row)) {
        UNROLLED
        for (ptrdiff_t v = 0; v < shape.vectors; v++) {
            int count = v + 1 < shape.vectors ? LANES : last;
            vec sum = accumulate ? sums[r][v] + vec_load_some(c + v * LANES, count) : sums[r][v];
            vec_store_some(c + v * LANES, sum, count);
        }
    }
}

/* Takes from the front of `from` what `beats` prefetches will cover. They never pass its end, where they
 * might pull away lines that another thread is writing. */
INLINE stream take(span *from, unsigned beats)
{
    stream taken = {from->next, LINE_BYTES};
    if (from->end - from->next >= (uintptr_t)LINE_BYTES * beats) {
        from->next += (uintptr_t)LINE_BYTES * beats;
    } else {
        taken.step = (unsigned)(from->end - from->next) / beats;
        from->next = from->end;
    }
    return taken;
}

INLINE stream take_later(progress *left)
{
    lookahead *later = left->p->later;
    if (left->next_a.next < left->next_a.end) return take(&left->next_a, left->beats);
    if (!later || later->done == later->count) return (stream){(uintptr_t)left, 0};
    span *front = &later->spans[later->done];
    stream taken = take(front, left->beats);
    if (front->next >= front->end) later->done++;
    return taken;
}

INLINE void fetch_one(stream *from)
{
    prefetch(from->at);
    from->at += from->step;
}

/* For a c whose rows lie too far apart for the processor to foresee them. */
INLINE void fetch_rows(const float *c, ptrdiff_t c_row, group_shape shape)
{
    UNROLLED
    for (int r = 0; r < shape.rows; r++, c = advanced(c, c_row)) {
        UNROLLED
        for (int i = 0; i < shape.vectors * LANES; i += LINE_FLOATS)
            prefetch_past(c, i);
    }
}

INLINE void multiply_group(progress *left, group_shape shape)
{
    const gemm_args *p = left->p;
    stream next = left->next;
    stream later = take_later(left);
    if (p->c_row != PANEL) fetch_rows(left->c, p->c_row, shape);
    vec sums[GEMM_ROWS][PANEL_VECTORS];
    UNROLLED
    for (int r = 0; r < shape.rows; r++) {
        UNROLLED
        for (int v = 0; v < shape.vectors; v++)
            sums[r][v] = vec_all(0);
    }
    cursor at = {.a = left->a, .b = p->b, .a_stride = shape.a_order == ROW_MAJOR ? p->a_row : p->a_step};
    if (shape.a_order == ROW_MAJOR && shape.rows > 3) at.lower_rows = at.a + 3 * at.a_stride;
    for (int more = shape.a_order == ROW_MAJOR ? p->more_pieces : 0;; more--) {
        for (const float *end = at.b + (size_t)((unsigned)p->inner / BEAT) * BEAT * PANEL; at.b != end;) {
            fetch_one(&next);
            fetch_one(&later);
            add_steps(sums, shape, &at, BEAT);
        }
        for (unsigned steps = (unsigned)p->inner % BEAT; steps > 0; steps--)
            add_steps(sums, shape, &at, 1);
        if (more == 0) break;
        at.a += p->a_piece - p->inner;
        if (shape.rows > 3) at.lower_rows += p->a_piece - p->inner;
    }
    int last = p->columns - (shape.vectors - 1) * LANES;
    if (last < LANES)
        store_sums(sums, shape, last, p->accumulate, left->c, p->c_row);
    else if (p->accumulate)
        store_sums(sums, shape, LANES, true, left->c, p->c_row);
    else
        store_sums(sums, shape, LANES, false, left->c, p->c_row);
    left->next.at = next.at;
    left->a += shape.rows * (shape.a_order == ROW_MAJOR ? p->a_row : 1);
    left->c += shape.rows * p->c_row;
}

#define GROUP_KERNEL(paired, a_order, vectors, rows)                                                         \
    static void multiply_##paired##_##a_order##_##rows##_##vectors(progress *left, int groups)               \
    {                                                                                                        \
        for (; groups > 0; groups--)                                                                         \
            multiply_group(left, (group_shape){rows, vectors, a_order, paired});                             \
    }
#define GROUP_ENTRY(paired, a_order, vectors, rows)                                                          \
    [paired][a_order][(vectors)-1][(rows)-1] = multiply_##paired##_##a_order##_##rows##_##vectors,
#define EACH_HEIGHT(X, ...)                                                                                  \
    X(__VA_ARGS__, 1)                                                                                        \
    X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4) X(__VA_ARGS__, 5) X(__VA_ARGS__, 6)
#define EACH_ORDER(X, paired, vectors)                                                                       \
    EACH_HEIGHT(X, paired, ROW_MAJOR, vectors) EACH_HEIGHT(X, paired, COLUMN_MAJOR, vectors)
#define EACH_FORM(X, vectors) EACH_ORDER(X, 0, vectors) EACH_ORDER(X, 1, vectors)
#if PANEL_VECTORS == 4
#define EACH_SHAPE(X) EACH_FORM(X, 1) EACH_FORM(X, 2) EACH_FORM(X, 3) EACH_FORM(X, 4)
#else
#define EACH_SHAPE(X) EACH_FORM(X, 1) EACH_FORM(X, 2)
#endif

EACH_SHAPE(GROUP_KERNEL)

typedef void (*group_kernel)(progress *left, int groups);

static const group_kernel group_kernels[2][ORDERS][PANEL_VECTORS][GEMM_ROWS] = {EACH_SHAPE(GROUP_ENTRY)};

void lookahead_add(lookahead *ahead, span added)
{
    if (added.end <= added.next) return;
    span *last = ahead->count > ahead->done ? &ahead->spans[ahead->count - 1] : NULL;
    if (last && added.next >= last->next && added.next <= last->end)
        last->end = FSL_MAX(last->end, added.end);
    else if (ahead->count < (int)FSL_COUNT(ahead->spans))
        ahead->spans[ahead->count++] = added;
}

void gemm(const gemm_args *p)
{
    assert(p->a_step == 1 || p->a_row == 1);
    int groups = FSL_CEIL_DIV(p->rows, GEMM_ROWS);
    if (!groups) return;
    progress left = {
        p, p->a, p->c, FSL_MAX(p->inner / BEAT * (1 + p->more_pieces), 1), {(uintptr_t)p, 0}, p->next_a};
    span next = p->next;
    if (next.next < next.end) left.next = take(&next, left.beats * groups);
    const group_kernel *by_height = group_kernels[p->paired][p->a_step == 1 ? ROW_MAJOR : COLUMN_MAJOR]
                                                 [FSL_CEIL_DIV(p->columns, LANES) - 1];
    /* Groups of equal height: a last one of a row or two would wait on its loads. */
    int height = p->rows / groups;
    int taller = p->rows % groups;
    if (taller) by_height[height](&left, taller);
    by_height[height - 1](&left, groups - taller);
}
