#include "plan/draft.h"

#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

_Static_assert((FSL_MAX_LAYERS + 1) * FSL_MAX_NODES_PER_LAYER < 1 << FSL_COUNT_BITS,
               "a total counts every node");

static inline int previous_pass(const fsl_draft *draft, int node, int pass)
{
    const uint64_t *row = fsl_pass_row(draft->had, node);
    int word = pass >> 6;
    uint64_t bits = row[word] & (((uint64_t)1 << (pass & 63)) - 1);
    while (!bits && word > 0)
        bits = row[--word];
    return bits ? word * 64 + 63 - __builtin_clzll(bits) : FSL_NONE;
}

int fsl_draft_previous(const fsl_draft *draft, int node, int pass)
{
    return previous_pass(draft, node, pass);
}

/* The later passes that have the value, in the first word of its row that holds any. */
static inline uint64_t later_passes(const fsl_draft *draft, int node, int pass, int *word)
{
    const uint64_t *row = fsl_pass_row(draft->had, node);
    *word = pass >> 6;
    uint64_t bits = row[*word] & (~(uint64_t)1 << (pass & 63));
    while (!bits && *word + 1 < draft->had.words)
        bits = row[++*word];
    return bits;
}

int fsl_draft_next(const fsl_draft *draft, int node, int pass)
{
    int word;
    uint64_t bits = later_passes(draft, node, pass, &word);
    return bits ? word * 64 + __builtin_ctzll(bits) : FSL_NONE;
}

static inline fsl_draft_cell *cell_at(const fsl_draft *draft, int node, int pass)
{
    return &draft->cells[(size_t)node * (size_t)draft->step->pass_count + (size_t)pass];
}

static inline fsl_holding holding_of(const fsl_draft *draft, int node, int pass)
{
    return pass == FSL_NONE ? FSL_ABSENT : (fsl_holding)cell_at(draft, node, pass)->holding;
}

static inline bool is_loaded_next(const fsl_draft *draft, int node, int pass)
{
    int word;
    uint64_t bits = later_passes(draft, node, pass, &word);
    return bits & -bits & ~fsl_pass_row(draft->computed, node)[word];
}

/* The input and the features' gradient are resident, so storing them would gain nothing. */
static inline bool can_load(const fsl_draft *draft, int node, int pass)
{
    return draft->step->nodes[node].inputs[0] != FSL_NONE && previous_pass(draft, node, pass) != FSL_NONE;
}

static inline fsl_draft_cell *cell_to_change(fsl_draft *draft, int node, int pass)
{
    fsl_draft_cell *cell = cell_at(draft, node, pass);
    draft->journal[draft->journal_count] = (fsl_draft_entry){node, pass, *cell};
    draft->journal_count += cell->change != draft->change;
    cell->change = draft->change;
    return cell;
}

static inline void put_in_sets(fsl_draft *draft, int node, int pass, fsl_holding held)
{
    fsl_pass_put(draft->had, node, pass, held != FSL_ABSENT);
    fsl_pass_put(draft->computed, node, pass, held == FSL_COMPUTED);
}

/* Whether the value lies on the shelf when a pass starts: it loads it, or leaves it for one that does. */
static inline int is_stored_before(fsl_holding held, bool loaded_next)
{
    return (held == FSL_LOADED) | ((held == FSL_ABSENT) & loaded_next);
}

/* Only this pass's turnover can change, and that of the previous pass that has the value. The search spends
 * most of its time here, and its choices are random, so this computes where it could branch. */
static inline void set_holding(fsl_draft *draft, int node, int pass, fsl_holding now)
{
    fsl_draft_cell *cell = cell_to_change(draft, node, pass);
    fsl_holding before = (fsl_holding)cell->holding;
    bool loaded_next = is_loaded_next(draft, node, pass);
    fsl_value_total own = (draft->node_bytes[node] << FSL_COUNT_BITS) + 1;
    int computes = (now == FSL_COMPUTED) - (before == FSL_COMPUTED),
        loads = (now == FSL_LOADED) - (before == FSL_LOADED);
    draft->turnover[pass].born += own * computes * loaded_next;
    draft->turnover[pass].dying += own * loads * !loaded_next;

    int stores = is_stored_before(now, loaded_next) - is_stored_before(before, loaded_next);
    int previous = stores ? previous_pass(draft, node, pass) : FSL_NONE;
    if (previous != FSL_NONE) {
        bool born_there = fsl_pass_has(draft->computed, node, previous);
        draft->turnover[previous].born += own * stores * born_there;
        draft->turnover[previous].dying -= own * stores * !born_there;
    }
    draft->seconds += computes * draft->node_seconds[node];
    cell->holding = (uint8_t)now;
    put_in_sets(draft, node, pass, now);
}

static void compute(fsl_draft *draft, int node, int pass, int depth)
{
    assert(pass >= 0);
    set_holding(draft, node, pass, FSL_COMPUTED);
    draft->abandoned |= draft->seconds > draft->most_seconds;
    const int *inputs = draft->step->nodes[node].inputs;
    for (int i = 0; !draft->abandoned && i < FSL_NODE_INPUTS && inputs[i] != FSL_NONE; i++) {
        int input = inputs[i];
        if (cell_to_change(draft, input, pass)->readers++ > 0) continue;
        if (can_load(draft, input, pass) && (depth <= 0 || is_loaded_next(draft, input, pass)))
            set_holding(draft, input, pass, FSL_LOADED);
        else
            compute(draft, input, pass, depth - 1);
    }
}

static void release_inputs(fsl_draft *draft, int node, int pass)
{
    const int *inputs = draft->step->nodes[node].inputs;
    for (int i = 0; !draft->abandoned && i < FSL_NODE_INPUTS && inputs[i] != FSL_NONE; i++) {
        int input = inputs[i];
        if (--cell_to_change(draft, input, pass)->readers > 0) continue;
        /* If this pass was to store it, the next one that has it must now compute it. */
        if (previous_pass(draft, input, pass) == FSL_NONE && is_loaded_next(draft, input, pass))
            compute(draft, input, fsl_draft_next(draft, input, pass), 0);
        bool was_computed = holding_of(draft, input, pass) == FSL_COMPUTED;
        set_holding(draft, input, pass, FSL_ABSENT);
        if (was_computed) release_inputs(draft, input, pass);
    }
}

void fsl_draft_recompute(fsl_draft *draft, int node, int pass, int depth)
{
    if (!draft->abandoned && holding_of(draft, node, pass) == FSL_LOADED) compute(draft, node, pass, depth);
}

void fsl_draft_load(fsl_draft *draft, int node, int pass)
{
    if (draft->abandoned || holding_of(draft, node, pass) != FSL_COMPUTED || !can_load(draft, node, pass))
        return;
    set_holding(draft, node, pass, FSL_LOADED);
    release_inputs(draft, node, pass);
}

void fsl_draft_begin(fsl_draft *draft, double most_seconds)
{
    draft->most_seconds = most_seconds;
    draft->abandoned = false;
    draft->change++;
    draft->journal_count = 0;
    draft->saved_seconds = draft->seconds;
    memcpy(draft->saved_turnover, draft->turnover, (size_t)draft->step->pass_count * sizeof *draft->turnover);
}

void fsl_draft_undo(fsl_draft *draft)
{
    for (size_t i = 0; i < draft->journal_count; i++) {
        const fsl_draft_entry *entry = &draft->journal[i];
        *cell_at(draft, entry->node, entry->pass) = entry->cell;
        put_in_sets(draft, entry->node, entry->pass, (fsl_holding)entry->cell.holding);
    }
    draft->seconds = draft->saved_seconds;
    memcpy(draft->turnover, draft->saved_turnover, (size_t)draft->step->pass_count * sizeof *draft->turnover);
}

static void restore_node(fsl_draft *draft, fsl_pass_sets computed, int node, int pass)
{
    set_holding(draft, node, pass, FSL_COMPUTED);
    const int *inputs = draft->step->nodes[node].inputs;
    for (int i = 0; i < FSL_NODE_INPUTS && inputs[i] != FSL_NONE; i++) {
        if (cell_to_change(draft, inputs[i], pass)->readers++ > 0) continue;
        if (fsl_pass_has(computed, inputs[i], pass))
            restore_node(draft, computed, inputs[i], pass);
        else
            set_holding(draft, inputs[i], pass, FSL_LOADED);
    }
}

void fsl_draft_restore(fsl_draft *draft, fsl_pass_sets computed)
{
    const fsl_step *step = draft->step;
    size_t nodes = (size_t)step->node_count, passes = (size_t)step->pass_count;
    memset(draft->cells, 0, nodes * passes * sizeof *draft->cells);
    memset(draft->had.bits, 0, nodes * (size_t)draft->had.words * sizeof(uint64_t));
    memset(draft->computed.bits, 0, nodes * (size_t)draft->computed.words * sizeof(uint64_t));
    memset(draft->turnover, 0, passes * sizeof *draft->turnover);
    draft->seconds = 0;
    fsl_draft_begin(draft, INFINITY);
    for (int pass = 0; pass < step->pass_count; pass++)
        for (int node = 0; node < step->node_count; node++)
            if (fsl_node_reduces(&step->nodes[node]) && step->nodes[node].pass == pass)
                restore_node(draft, computed, node, pass);
}

bool fsl_draft_init(fsl_draft *draft, const fsl_step *step, const double *node_seconds, fsl_error *err)
{
    *draft = (fsl_draft){.step = step, .node_seconds = node_seconds, .most_seconds = INFINITY};
    size_t nodes = (size_t)step->node_count, passes = (size_t)step->pass_count;
    if (!fsl_pass_sets_create(&draft->had, step, err) || !fsl_pass_sets_create(&draft->computed, step, err))
        return false;
    draft->cells = fsl_calloc(nodes * passes, sizeof *draft->cells, err);
    draft->journal = fsl_calloc(nodes * passes + 1, sizeof *draft->journal, err);
    draft->node_bytes = fsl_calloc(nodes, sizeof *draft->node_bytes, err);
    draft->turnover = fsl_calloc(passes, sizeof *draft->turnover, err);
    draft->saved_turnover = fsl_calloc(passes, sizeof *draft->turnover, err);
    if (!draft->cells || !draft->journal || !draft->node_bytes || !draft->turnover || !draft->saved_turnover)
        return false;

    for (int node = 0; node < step->node_count; node++)
        draft->node_bytes[node] = (int64_t)fsl_round_up(fsl_node_bytes(&step->nodes[node]), FSL_ALIGNMENT);
    for (int pass = 0; pass < step->pass_count; pass++)
        for (int node = 0; node < step->node_count; node++)
            if (fsl_node_reduces(&step->nodes[node]) && step->nodes[node].pass == pass)
                compute(draft, node, pass, 0);
    return true;
}

void fsl_draft_release(fsl_draft *draft)
{
    free(draft->had.bits);
    free(draft->computed.bits);
    free(draft->cells);
    free(draft->journal);
    free(draft->node_bytes);
    free(draft->turnover);
    free(draft->saved_turnover);
    *draft = (fsl_draft){0};
}
