#include "plan/emit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/place.h"

/* At most: a copy in and one out, a preparation or clearing, the run, and a finish. */
enum { INSTRUCTIONS_PER_NODE = 5, BUFFERS_PER_NODE = 5 };

/* Until the sections are joined, a time is an instruction of the body or one of these. */
enum { BEFORE_BODY = -1, END_OF_BODY = 1 << 28, AFTER_BODY };

typedef struct {
    fsl_operand at; /* a value's place, or a reduction's accumulator */
    int last_read;  /* a position in the outline's order */
    bool unshelved; /* it waits in scratch for its place on the shelf to come free */
} value_state;

typedef struct {
    fsl_instruction *items;
    int count;
} section;

struct fsl_emitter {
    const fsl_step *step;
    const fsl_costs *costs;
    fsl_sharing sharing;
    size_t head_bytes;
    fsl_fused_node *fused;
    value_state *values;
    section before, body, after; /* `before` has room for all three */
    fsl_span *buffers;
    int *unshelved;
    size_t *changes;

    const fsl_outline *outline;
    const fsl_pass_terms *terms;
    int buffer_count, unshelved_count;
    bool chunked, prepares;
};

static fsl_operand new_buffer(fsl_emitter *e, int node, fsl_use use, size_t bytes, int first, int last)
{
    if (bytes == 0) return (fsl_operand){0};
    e->buffers[e->buffer_count] = (fsl_span){
        .bytes = fsl_round_up(bytes, FSL_ALIGNMENT), .first = first, .last = last, .node = node, .use = use};
    return (fsl_operand){FSL_IN_SCRATCH, e->buffer_count++};
}

static fsl_operand new_value(fsl_emitter *e, int index)
{
    const fsl_node *node = &e->step->nodes[index];
    bool shared = e->sharing == FSL_SHARE_BY_LIFETIME;
    return new_buffer(e, index, node->backward ? FSL_USE_GRADIENTS : FSL_USE_ACTIVATIONS,
                      fsl_node_bytes(node) * (size_t)e->terms->chunk->images, shared ? e->body.count : 0,
                      shared ? e->body.count : END_OF_BODY);
}

static void keep_until(fsl_emitter *e, fsl_operand operand, int time)
{
    if (operand.region == FSL_IN_SCRATCH)
        e->buffers[operand.buffer].last = FSL_MAX(e->buffers[operand.buffer].last, time);
}

static int next_time(const fsl_emitter *e, const section *s)
{
    return s == &e->body ? s->count : s == &e->before ? BEFORE_BODY : AFTER_BODY + s->count;
}

static void append(fsl_emitter *e, section *s, const fsl_instruction *instruction)
{
    int time = next_time(e, s);
    keep_until(e, instruction->out, time);
    for (int i = 0; i < FSL_NODE_INPUTS; i++)
        keep_until(e, instruction->in[i], time);
    keep_until(e, instruction->state, time);
    keep_until(e, instruction->sums, time);
    s->items[s->count++] = *instruction;
}

static void copy(fsl_emitter *e, int value, fsl_operand to)
{
    fsl_instruction instruction = fsl_instruction_make(FSL_DO_COPY, value);
    instruction.in[0] = e->values[value].at;
    instruction.out = to;
    append(e, &e->body, &instruction);
}

/* A buffer that a setting-up instruction fills, either once for all chunks or right before its use. */
static fsl_operand set_up(fsl_emitter *e, fsl_instruction instruction, fsl_use use, size_t bytes, bool once)
{
    section *s = once ? &e->before : &e->body;
    instruction.state = new_buffer(e, instruction.node, use, bytes, next_time(e, s), once ? END_OF_BODY : 0);
    append(e, s, &instruction);
    return instruction.state;
}

static const fsl_conv_cost *cost_of(const fsl_emitter *e, const fsl_conv_sheet *sheet,
                                    const fsl_instruction *run)
{
    return &fsl_conv_options_of(sheet, &e->step->nodes[run->node])->algorithms[run->algorithm];
}

static fsl_operand new_sums(fsl_emitter *e, int reduction)
{
    size_t bytes = e->costs->sums_bytes(e->costs, e->step->nodes[reduction].shape.channels);
    return set_up(e, fsl_instruction_make(FSL_DO_CLEAR, reduction), FSL_USE_STATISTICS, bytes, e->chunked);
}

static fsl_operand new_state(fsl_emitter *e, const fsl_instruction *run)
{
    const fsl_node *node = &e->step->nodes[run->node];
    if (!fsl_node_definition(node->kind)->convolves)
        return fsl_node_reduces(node) && node->kind != FSL_NODE_HEAD ? new_sums(e, run->node)
                                                                     : (fsl_operand){0};
    size_t packed = cost_of(e, e->terms->chunk, run)->packed_bytes;
    if (node->kind == FSL_NODE_WEIGHT_GRAD)
        return new_buffer(e, run->node, FSL_USE_WEIGHT_GRADIENTS,
                          packed ? packed : fsl_node_weight_bytes(e->step, node),
                          e->chunked ? BEFORE_BODY : e->body.count, 0);
    if (packed == 0) return (fsl_operand){0};
    fsl_instruction prepare = fsl_instruction_make(FSL_DO_PREPARE, run->node);
    prepare.algorithm = run->algorithm;
    e->prepares = true;
    return set_up(e, prepare, FSL_USE_PREPARED_WEIGHTS, packed, e->chunked && e->terms->holds_weights);
}

static fsl_operand new_workspace(fsl_emitter *e, const fsl_instruction *run)
{
    size_t bytes = cost_of(e, e->terms->chunk, run)->workspace_bytes;
    if (e->terms->rest) bytes = FSL_MAX(bytes, cost_of(e, e->terms->rest, run)->workspace_bytes);
    return new_buffer(e, run->node, FSL_USE_WORKSPACE, bytes, e->body.count, e->body.count);
}

static void finish(fsl_emitter *e, int reduction, fsl_operand accumulator)
{
    const fsl_node *node = &e->step->nodes[reduction];
    fsl_instruction instruction = fsl_instruction_make(FSL_DO_FINISH, reduction);
    instruction.algorithm = e->fused[reduction].run.algorithm;
    instruction.state = accumulator;
    size_t bytes = 0;
    if (node->kind == FSL_NODE_HEAD)
        bytes = e->head_bytes;
    else if (node->kind == FSL_NODE_WEIGHT_GRAD)
        bytes = cost_of(e, e->terms->chunk, &instruction)->packed_bytes ? fsl_node_weight_bytes(e->step, node)
                                                                        : 0;
    else if (node->kind != FSL_NODE_MOMENTS)
        bytes = 2 * fsl_channel_gradient_bytes(node);
    section *s = e->chunked ? &e->after : &e->body;
    fsl_use use = node->kind == FSL_NODE_HEAD ? FSL_USE_HEAD : FSL_USE_WEIGHT_GRADIENTS;
    instruction.workspace = new_buffer(e, reduction, use, bytes, next_time(e, s), next_time(e, s));
    append(e, s, &instruction);
}

/* Whether storing `value` now would overwrite a loaded value that is read at or after `position`. */
static bool shelf_is_busy(const fsl_emitter *e, int value, int position, bool in_place)
{
    const fsl_span *shelf = e->outline->schedule->shelf;
    const fsl_span *own = &shelf[e->outline->nodes[value].shelf];
    for (int i = 0; i < e->outline->loaded_count; i++) {
        const value_state *loaded = &e->values[e->outline->loaded[i]];
        if (loaded->at.region != FSL_ON_SHELF || loaded->last_read < position) continue;
        const fsl_span *other = &shelf[loaded->at.buffer];
        bool overlaps =
            own->offset < other->offset + other->bytes && other->offset < own->offset + own->bytes;
        if (overlaps && !(in_place && loaded->last_read == position && own->offset == other->offset))
            return true;
    }
    return false;
}

static void shelve_waiting_values(fsl_emitter *e, int position)
{
    int waiting = 0;
    for (int i = 0; i < e->unshelved_count; i++) {
        int value = e->unshelved[i];
        e->values[value].unshelved = shelf_is_busy(e, value, position + 1, false);
        if (e->values[value].unshelved)
            e->unshelved[waiting++] = value;
        else
            copy(e, value, (fsl_operand){FSL_ON_SHELF, e->outline->nodes[value].shelf});
    }
    e->unshelved_count = waiting;
}

static fsl_operand place_output(fsl_emitter *e, const fsl_instruction *run, int position, bool needs_dense)
{
    const fsl_node *node = &e->step->nodes[run->node];
    int value = fsl_instruction_output(run), shelf = e->outline->nodes[value].shelf;
    bool in_place = fsl_node_definition(node->kind)->elementwise && e->sharing != FSL_SHARE_NOTHING &&
                    (e->step->fused || node->norm == FSL_NONE);
    if (shelf != FSL_NONE) {
        if (!needs_dense && !shelf_is_busy(e, value, position, in_place))
            return (fsl_operand){FSL_ON_SHELF, shelf};
        e->values[value].unshelved = true;
        e->unshelved[e->unshelved_count++] = value;
    }
    for (int i = 0; in_place && i < FSL_NODE_INPUTS && node->inputs[i] != FSL_NONE; i++) {
        const value_state *input = &e->values[node->inputs[i]];
        if (input->at.region == FSL_IN_SCRATCH && input->last_read == position && !input->unshelved)
            return input->at;
    }
    return new_value(e, value);
}

static void gather_inputs(fsl_emitter *e, fsl_instruction *run, bool library_call)
{
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        int input = fsl_instruction_input(e->step, run, i);
        if (input == FSL_NONE) break;
        fsl_operand *at = &e->values[input].at;
        bool strided = at->region == FSL_ON_SHELF && e->terms->chunk->images > 1;
        if (library_call && (strided || at->region == FSL_IN_FEATURE_GRADS)) {
            fsl_operand dense = new_value(e, input);
            copy(e, input, dense);
            *at = dense;
        }
        run->in[i] = *at;
    }
}

static void emit_node(fsl_emitter *e, int index, int position)
{
    fsl_instruction run = e->fused[index].run;
    const fsl_node *node = &e->step->nodes[run.node];
    if (node->kind == FSL_NODE_FEATURE_GRAD) {
        e->values[index].at = (fsl_operand){.region = FSL_IN_FEATURE_GRADS};
        return;
    }
    bool convolves = fsl_node_definition(node->kind)->convolves;
    bool library_call = convolves && !run.fuses;
    gather_inputs(e, &run, library_call);
    if (run.moments != FSL_NONE) run.sums = new_sums(e, run.moments);
    run.state = new_state(e, &run);
    if (!fsl_node_reduces(node))
        e->values[index].at = run.out =
            place_output(e, &run, position, library_call && e->terms->chunk->images > 1);
    if (convolves) run.workspace = new_workspace(e, &run);
    if (!fsl_node_reduces(node) || node->inputs[0] != FSL_NONE) append(e, &e->body, &run);

    if (run.moments != FSL_NONE) finish(e, run.moments, run.sums);
    if (fsl_node_reduces(node) && e->step->trains) finish(e, index, run.state);
    shelve_waiting_values(e, position);
}

static void find_last_reads(fsl_emitter *e)
{
    const fsl_outline *outline = e->outline;
    for (int i = 0; i < outline->loaded_count; i++)
        e->values[outline->loaded[i]] =
            (value_state){.at = {FSL_ON_SHELF, outline->nodes[outline->loaded[i]].shelf}};
    for (int position = 0; position < outline->order_count; position++) {
        const fsl_fused_node *fused = &e->fused[outline->order[position]];
        e->values[outline->order[position]] = (value_state){0};
        for (int i = 0; !fused->absorbed && i < FSL_NODE_INPUTS; i++) {
            int input = fsl_instruction_input(e->step, &fused->run, i);
            if (input != FSL_NONE) e->values[input].last_read = position;
        }
    }
}

static int joined_time(const fsl_pass *pass, int time)
{
    if (time == BEFORE_BODY) return 0;
    return time < END_OF_BODY ? pass->body_begin + time : pass->body_end + time - AFTER_BODY;
}

static fsl_pass join_sections(fsl_emitter *e)
{
    fsl_pass pass = {.chunk = e->terms->chunk->images,
                     .instructions = e->before.items,
                     .body_begin = e->before.count,
                     .body_end = e->before.count + e->body.count,
                     .instruction_count = e->before.count + e->body.count + e->after.count,
                     .buffers = e->buffers,
                     .buffer_count = e->buffer_count};
    memcpy(pass.instructions + pass.body_begin, e->body.items,
           (size_t)e->body.count * sizeof(fsl_instruction));
    memcpy(pass.instructions + pass.body_end, e->after.items,
           (size_t)e->after.count * sizeof(fsl_instruction));
    for (int i = 0; i < pass.buffer_count; i++) {
        pass.buffers[i].first = joined_time(&pass, pass.buffers[i].first);
        pass.buffers[i].last = joined_time(&pass, pass.buffers[i].last);
    }
    pass.live_bytes = fsl_most_live(pass.buffers, pass.buffer_count, e->changes, pass.instruction_count,
                                    &pass.peak_instruction);
    return pass;
}

fsl_emitted fsl_emit(fsl_emitter *emitter, const fsl_outline *outline, const fsl_pass_terms *terms)
{
    fsl_emitter *e = emitter;
    e->outline = outline;
    e->terms = terms;
    e->chunked = terms->chunk->images < terms->images;
    e->prepares = false;
    e->before.count = e->body.count = e->after.count = e->buffer_count = e->unshelved_count = 0;

    size_t most_need = fsl_fuse(e->fused, outline, terms, e->costs);
    find_last_reads(e);
    for (int position = 0; position < outline->order_count; position++)
        if (!e->fused[outline->order[position]].absorbed) emit_node(e, outline->order[position], position);
    return (fsl_emitted){.pass = join_sections(e), .most_need = most_need, .prepares = e->prepares};
}

bool fsl_emitter_create(fsl_emitter **out, const fsl_step *step, const fsl_costs *costs, fsl_sharing sharing,
                        size_t head_bytes, fsl_error *err)
{
    fsl_emitter *e = *out = fsl_calloc(1, sizeof *e, err);
    if (!e) return false;
    size_t nodes = (size_t)step->node_count, instructions = nodes * INSTRUCTIONS_PER_NODE;
    *e = (fsl_emitter){.step = step,
                       .costs = costs,
                       .sharing = sharing,
                       .head_bytes = head_bytes,
                       .fused = fsl_calloc(nodes, sizeof *e->fused, err),
                       .values = fsl_calloc(nodes, sizeof *e->values, err),
                       .before.items = fsl_calloc(instructions, sizeof(fsl_instruction), err),
                       .body.items = fsl_calloc(instructions, sizeof(fsl_instruction), err),
                       .after.items = fsl_calloc(nodes, sizeof(fsl_instruction), err),
                       .buffers = fsl_calloc(nodes * BUFFERS_PER_NODE, sizeof *e->buffers, err),
                       .unshelved = fsl_calloc(nodes, sizeof *e->unshelved, err),
                       .changes = fsl_calloc(instructions + 1, sizeof *e->changes, err)};
    if (e->fused && e->values && e->before.items && e->body.items && e->after.items && e->buffers &&
        e->unshelved && e->changes)
        return true;
    fsl_emitter_free(e);
    *out = NULL;
    return false;
}

void fsl_emitter_free(fsl_emitter *emitter)
{
    if (!emitter) return;
    free(emitter->fused);
    free(emitter->values);
    free(emitter->before.items);
    free(emitter->body.items);
    free(emitter->after.items);
    free(emitter->buffers);
    free(emitter->unshelved);
    free(emitter->changes);
    free(emitter);
}
