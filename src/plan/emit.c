#include "plan/emit.h"

#include "base/alloc.h"
#include "plan/listing.h"
#include "plan/work.h"

/* At most: a copy in and one out, a preparation or clearing, the run, and a finish. */
enum { INSTRUCTIONS_PER_NODE = 5, BUFFERS_PER_NODE = 5 };

typedef struct {
    fsl_operand at; /* a value's place, or a reduction's accumulator */
    int last_read;  /* a position in the outline's order */
    bool unshelved; /* it waits in scratch for its place on the shelf to come free */
} value_state;

struct fsl_emitter {
    const fsl_step *step;
    const fsl_costs *costs;
    fsl_sharing sharing;
    size_t head_bytes;
    fsl_fused_node *fused;
    value_state *values;
    int *unshelved;
    fsl_listing listing;

    /* Of the pass at hand. */
    const fsl_outline *outline;
    const fsl_pass_settings *settings;
    int unshelved_count;
    bool chunked, prepares;
};

/* It is born with the section's next instruction. */
static fsl_operand new_buffer(fsl_emitter *e, int node, fsl_use use, size_t bytes, fsl_section section)
{
    return fsl_listing_new_buffer(&e->listing, node, use, bytes,
                                  fsl_lifetime_from_next(&e->listing, section));
}

/* For what is set up before a node runs: either once for all chunks, or right before each use. */
static fsl_operand new_state_buffer(fsl_emitter *e, int node, fsl_use use, size_t bytes, bool once)
{
    if (!once) return new_buffer(e, node, use, bytes, FSL_EACH_CHUNK);
    return fsl_listing_new_buffer(&e->listing, node, use, bytes,
                                  fsl_lifetime_through_chunks(FSL_BEFORE_CHUNKS));
}

static fsl_operand new_value(fsl_emitter *e, int index)
{
    const fsl_node *node = &e->step->nodes[index];
    fsl_use use = node->backward ? FSL_USE_GRADIENTS : FSL_USE_ACTIVATIONS;
    size_t bytes = fsl_node_bytes(node) * (size_t)e->settings->chunk->images;
    if (e->sharing == FSL_SHARE_BY_LIFETIME) return new_buffer(e, index, use, bytes, FSL_EACH_CHUNK);
    return fsl_listing_new_buffer(&e->listing, index, use, bytes,
                                  fsl_lifetime_through_chunks(FSL_EACH_CHUNK));
}

static void copy(fsl_emitter *e, int value, fsl_operand to)
{
    fsl_instruction instruction = fsl_instruction_make(FSL_DO_COPY, value);
    instruction.in[0] = e->values[value].at;
    instruction.out = to;
    fsl_listing_append(&e->listing, FSL_EACH_CHUNK, &instruction);
}

/* A buffer, and the instruction that fills it. */
static fsl_operand set_up(fsl_emitter *e, fsl_instruction instruction, fsl_use use, size_t bytes, bool once)
{
    instruction.state = new_state_buffer(e, instruction.node, use, bytes, once);
    fsl_listing_append(&e->listing, once ? FSL_BEFORE_CHUNKS : FSL_EACH_CHUNK, &instruction);
    return instruction.state;
}

static const fsl_conv_cost *cost_of(const fsl_emitter *e, const fsl_conv_table *table,
                                    const fsl_instruction *run)
{
    return &fsl_conv_algorithms_of(table, &e->step->nodes[run->node])->by_number[run->algorithm];
}

static fsl_operand new_sums(fsl_emitter *e, int reduction)
{
    size_t bytes = e->costs->sums_bytes(e->costs, e->step->nodes[reduction].shape.channels);
    return set_up(e, fsl_instruction_make(FSL_DO_CLEAR, reduction), FSL_USE_STATISTICS, bytes, e->chunked);
}

static fsl_operand new_prepared_weights(fsl_emitter *e, const fsl_instruction *run)
{
    size_t packed = cost_of(e, e->settings->chunk, run)->packed_bytes;
    if (packed == 0) return (fsl_operand){0};
    fsl_instruction prepare = fsl_instruction_make(FSL_DO_PREPARE, run->node);
    prepare.algorithm = run->algorithm;
    e->prepares = true;
    return set_up(e, prepare, FSL_USE_PREPARED_WEIGHTS, packed, e->chunked && e->settings->holds_weights);
}

static fsl_operand new_state(fsl_emitter *e, const fsl_instruction *run)
{
    const fsl_node *node = &e->step->nodes[run->node];
    switch (fsl_node_row(node)->result) {
    case FSL_GIVES_VALUE: return fsl_node_convolves(node) ? new_prepared_weights(e, run) : (fsl_operand){0};
    case FSL_GIVES_STATISTICS:
    case FSL_GIVES_GRADIENT_SUMS: return new_sums(e, run->node);
    case FSL_GIVES_FILTER_GRADIENT: {
        size_t packed = cost_of(e, e->settings->chunk, run)->packed_bytes;
        return new_state_buffer(e, run->node, FSL_USE_WEIGHT_GRADIENTS,
                                packed ? packed : fsl_node_weight_bytes(e->step, node), e->chunked);
    }
    case FSL_GIVES_LOSS: break; /* the features are resident */
    }
    return (fsl_operand){0};
}

static size_t workspace_bytes(const fsl_emitter *e, const fsl_instruction *run, const fsl_conv_table *table)
{
    const fsl_node *node = &e->step->nodes[run->node];
    if (fsl_node_convolves(node)) return cost_of(e, table, run)->workspace_bytes;
    return fsl_node_workspace(e->step, node, table->images, e->costs);
}

static fsl_operand new_workspace(fsl_emitter *e, const fsl_instruction *run)
{
    size_t bytes = workspace_bytes(e, run, e->settings->chunk);
    if (e->settings->rest) bytes = FSL_MAX(bytes, workspace_bytes(e, run, e->settings->rest));
    return new_buffer(e, run->node, FSL_USE_WORKSPACE, bytes, FSL_EACH_CHUNK);
}

static void finish(fsl_emitter *e, int reduction, fsl_operand accumulator)
{
    const fsl_node *node = &e->step->nodes[reduction];
    fsl_instruction instruction = fsl_instruction_make(FSL_DO_FINISH, reduction);
    instruction.algorithm = e->fused[reduction].run.algorithm;
    instruction.state = accumulator;
    size_t bytes = 0;
    fsl_use use = FSL_USE_WEIGHT_GRADIENTS;
    switch (fsl_node_row(node)->result) {
    case FSL_GIVES_LOSS:
        bytes = e->head_bytes;
        use = FSL_USE_HEAD;
        break;
    case FSL_GIVES_FILTER_GRADIENT:
        if (cost_of(e, e->settings->chunk, &instruction)->packed_bytes)
            bytes = fsl_node_weight_bytes(e->step, node);
        break;
    case FSL_GIVES_GRADIENT_SUMS: bytes = 2 * fsl_channel_gradient_bytes(node); break;
    case FSL_GIVES_STATISTICS:
    case FSL_GIVES_VALUE: break;
    }
    fsl_section section = e->chunked ? FSL_AFTER_CHUNKS : FSL_EACH_CHUNK;
    instruction.workspace = new_buffer(e, reduction, use, bytes, section);
    fsl_listing_append(&e->listing, section, &instruction);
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

/* Whether each chunk of a stored value is dense and aligned, as a library's convolution needs it. */
static bool is_dense_on_shelf(const fsl_emitter *e, int value)
{
    size_t chunk = (size_t)e->settings->chunk->images;
    if (e->outline->schedule->layout == FSL_SHELF_BY_IMAGE) return chunk == 1;
    return !e->chunked || chunk * fsl_node_bytes(&e->step->nodes[value]) % FSL_DENSE_ALIGNMENT == 0;
}

/* Its place on the shelf if it can go there now; else an input that it may overwrite, or a new buffer. */
static fsl_operand place_output(fsl_emitter *e, const fsl_instruction *run, int position, bool library_call)
{
    const fsl_node *node = &e->step->nodes[run->node];
    int value = fsl_instruction_output(run), shelf = e->outline->nodes[value].shelf;
    bool in_place = fsl_node_row(node)->elementwise && e->sharing != FSL_SHARE_NOTHING &&
                    (e->step->fused || node->norm == FSL_NONE);
    if (shelf != FSL_NONE) {
        if ((!library_call || is_dense_on_shelf(e, value)) && !shelf_is_busy(e, value, position, in_place))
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

/* An input that a library cannot read where it lies is copied to scratch, and stays there for later readers.
 */
static void gather_inputs(fsl_emitter *e, fsl_instruction *run, bool library_call)
{
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        int input = fsl_instruction_input(e->step, run, i);
        if (input == FSL_NONE) break;
        fsl_operand *at = &e->values[input].at;
        bool unsuitable = at->region == FSL_IN_FEATURE_GRADS ||
                          (at->region == FSL_ON_SHELF && !is_dense_on_shelf(e, input));
        if (library_call && unsuitable) {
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
    bool library_call = fsl_node_convolves(node) && !run.fuses;
    gather_inputs(e, &run, library_call);
    if (run.moments != FSL_NONE) run.sums = new_sums(e, run.moments);
    run.state = new_state(e, &run);
    if (!fsl_node_reduces(node))
        e->values[index].at = run.out = place_output(e, &run, position, library_call);
    run.workspace = new_workspace(e, &run);
    if (!fsl_node_reduces(node) || node->inputs[0] != FSL_NONE)
        fsl_listing_append(&e->listing, FSL_EACH_CHUNK, &run);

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

fsl_emitted fsl_emit(fsl_emitter *emitter, const fsl_outline *outline, const fsl_pass_settings *settings)
{
    fsl_emitter *e = emitter;
    e->outline = outline;
    e->settings = settings;
    e->chunked = settings->chunk->images < settings->images;
    e->prepares = false;
    e->unshelved_count = 0;
    fsl_listing_clear(&e->listing);

    size_t most_need = fsl_fuse(e->fused, outline, settings, e->costs);
    find_last_reads(e);
    for (int position = 0; position < outline->order_count; position++)
        if (!e->fused[outline->order[position]].absorbed) emit_node(e, outline->order[position], position);
    return (fsl_emitted){.pass = fsl_listing_join(&e->listing, settings->chunk->images),
                         .most_need = most_need,
                         .prepares = e->prepares};
}

bool fsl_emitter_create(fsl_emitter **out, const fsl_step *step, const fsl_costs *costs, fsl_sharing sharing,
                        size_t head_bytes, fsl_error *err)
{
    fsl_emitter *e = *out = fsl_calloc(1, sizeof *e, err);
    if (!e) return false;
    size_t nodes = (size_t)step->node_count;
    *e = (fsl_emitter){.step = step,
                       .costs = costs,
                       .sharing = sharing,
                       .head_bytes = head_bytes,
                       .fused = fsl_calloc(nodes, sizeof *e->fused, err),
                       .values = fsl_calloc(nodes, sizeof *e->values, err),
                       .unshelved = fsl_calloc(nodes, sizeof *e->unshelved, err)};
    if (e->fused && e->values && e->unshelved &&
        fsl_listing_init(&e->listing, nodes * INSTRUCTIONS_PER_NODE, nodes * BUFFERS_PER_NODE, err))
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
    free(emitter->unshelved);
    fsl_listing_release(&emitter->listing);
    free(emitter);
}
