#include "plan/check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/resident.h"
#include "plan/work.h"

typedef enum { VALUE, WEIGHTS, ACCUMULATOR, TEMPORARY } content_kind;

/* A range of one image's shelf, or of scratch, and what it holds. */
typedef struct {
    fsl_region region;
    size_t begin, end;
    content_kind kind;
    int node;
} content;

typedef struct {
    content *items;
    size_t count, capacity;
} memory_map;

typedef struct {
    int chunks_seen, finishes;
    int algorithm, call_size; /* of a product that has run; the size is 0 until then */
} node_record;

typedef struct {
    const fsl_plan *plan;
    const fsl_program *program;
    const fsl_node *nodes;
    fsl_costs *costs;
    fsl_error *err;
    node_record *records;
    memory_map memory, shelf_before_pass;
    memory_map loaded,
        stored; /* what this pass reads of the shelf as it found it, and what it writes there */

    const fsl_pass *pass;
    int chunk_index, chunk_count; /* two chunks stand for any number above one */
    content reads[FSL_NODE_INPUTS + 1], writes[4];
    int read_count, write_count;
} checker;

static bool overlap(const content *a, const content *b)
{
    return a->region == b->region && a->begin < b->end && b->begin < a->end;
}

static bool store(checker *c, memory_map *map, content written)
{
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i++)
        if (!overlap(&map->items[i], &written)) map->items[kept++] = map->items[i];
    map->count = kept;
    if (!FSL_RESERVE(map->items, map->capacity, kept + 1, c->err)) return false;
    map->items[map->count++] = written;
    return true;
}

static bool require_held(const checker *c, const content *wanted)
{
    for (size_t i = 0; i < c->memory.count; i++) {
        const content *held = &c->memory.items[i];
        if (held->region == wanted->region && held->begin == wanted->begin && held->end >= wanted->end &&
            held->kind == wanted->kind && held->node == wanted->node)
            return true;
    }
    return fsl_fail(c->err, "it reads data of node %d that was never written there, or was overwritten",
                    wanted->node);
}

static bool locate(const checker *c, content *out, fsl_operand operand, content_kind kind, int node,
                   size_t bytes)
{
    bool on_shelf = operand.region == FSL_ON_SHELF && kind == VALUE;
    int count = on_shelf ? c->program->shelf_count : c->pass->buffer_count;
    if ((!on_shelf && operand.region != FSL_IN_SCRATCH) || operand.buffer < 0 || operand.buffer >= count)
        return fsl_fail(c->err, "node %d has no buffer", node);
    const fsl_span *buffer = &(on_shelf ? c->program->shelf : c->pass->buffers)[operand.buffer];
    if (kind == VALUE && !on_shelf) bytes *= (size_t)c->pass->chunk;
    *out = (content){operand.region, buffer->offset, buffer->offset + bytes, kind, node};
    if (bytes > buffer->bytes || buffer->offset % FSL_ALIGNMENT ||
        buffer->offset + buffer->bytes > (on_shelf ? c->program->shelf_bytes : c->program->scratch_bytes))
        return fsl_fail(c->err, "the buffer of node %d is too short, misaligned or out of bounds", node);
    return true;
}

static bool add_to(checker *c, memory_map *list, content item)
{
    if (!FSL_RESERVE(list->items, list->capacity, list->count + 1, c->err)) return false;
    list->items[list->count++] = item;
    return true;
}

static bool was_stored_in_this_pass(const checker *c, int node)
{
    for (size_t i = 0; i < c->stored.count; i++)
        if (c->stored.items[i].node == node) return true;
    return false;
}

static bool reads(checker *c, fsl_operand operand, content_kind kind, int node, size_t bytes)
{
    content *read = &c->reads[c->read_count++];
    return locate(c, read, operand, kind, node, bytes) && require_held(c, read) &&
           (read->region != FSL_ON_SHELF || was_stored_in_this_pass(c, node) || add_to(c, &c->loaded, *read));
}

static bool writes(checker *c, fsl_operand operand, content_kind kind, int node, size_t bytes)
{
    return bytes == 0 || locate(c, &c->writes[c->write_count++], operand, kind, node, bytes);
}

static bool require_ready(const checker *c, int node)
{
    int after = node == FSL_NONE ? FSL_NONE : c->nodes[node].after;
    return after == FSL_NONE || c->records[after].finishes == 1 ||
           fsl_fail(c->err, "node %d runs before reduction %d has finished", node, after);
}

static bool reads_value(checker *c, fsl_operand operand, int value)
{
    if (value == FSL_NONE)
        return operand.region == FSL_NOWHERE || fsl_fail(c->err, "it has an input too many");
    if (operand.region == FSL_IN_FEATURE_GRADS && c->nodes[value].kind == FSL_NODE_FEATURE_GRAD)
        return require_ready(c, value);
    return reads(c, operand, VALUE, value, fsl_node_bytes(&c->nodes[value]));
}

static size_t sums_bytes(const checker *c, int node)
{
    return c->costs->sums_bytes(c->costs, c->nodes[node].shape.channels);
}

static size_t plain_weight_bytes(const checker *c, int node)
{
    return fsl_node_weight_bytes(c->program->step, &c->nodes[node]);
}

/* The back end's word, with the larger workspace of the two call sizes. */
static bool ask_cost(const checker *c, fsl_conv_cost *out, const fsl_instruction *instruction)
{
    const fsl_node *node = &c->nodes[instruction->node];
    fsl_conv_problem problem =
        fsl_node_problem(c->program->step, node, instruction->algorithm, c->pass->chunk);
    if (!c->costs->conv(c->costs, out, &problem, c->err)) return false;
    if (!out->supported) return fsl_fail(c->err, "its algorithm is not supported");
    fsl_conv_cost ragged = *out;
    problem.images = c->plan->share.images % c->pass->chunk;
    if (problem.images && !c->costs->conv(c->costs, &ragged, &problem, c->err)) return false;
    out->workspace_bytes = FSL_MAX(out->workspace_bytes, ragged.workspace_bytes);
    return true;
}

static bool accumulates(checker *c, fsl_operand operand, int node, size_t bytes, bool fresh)
{
    node_record *record = &c->records[node];
    if (record->chunks_seen++ != c->chunk_index || record->finishes)
        return fsl_fail(c->err, "reduction %d sees a chunk twice", node);
    return bytes == 0 || (writes(c, operand, ACCUMULATOR, node, bytes) &&
                          (fresh || require_held(c, &c->writes[c->write_count - 1])));
}

/* Whether some chunk of a stored value is strided, or starts at an address that a library does not take. */
static bool is_awkward(const checker *c, fsl_operand operand)
{
    if (operand.region != FSL_ON_SHELF) return false;
    if (c->program->layout == FSL_SHELF_BY_IMAGE) return c->pass->chunk > 1;
    size_t chunk_bytes =
        (size_t)c->pass->chunk * fsl_node_bytes(&c->nodes[c->program->shelf[operand.buffer].node]);
    return c->chunk_count > 1 && chunk_bytes % FSL_DENSE_ALIGNMENT != 0;
}

static bool check_fusions(const checker *c, const fsl_instruction *run, const fsl_conv_cost *cost)
{
    const fsl_node *conv = &c->nodes[run->node];
    const fsl_node *before = run->prologue == FSL_NONE ? NULL : &c->nodes[run->prologue];
    const fsl_node *after = run->epilogue == FSL_NONE ? NULL : &c->nodes[run->epilogue];
    const fsl_node *moments = run->moments == FSL_NONE ? NULL : &c->nodes[run->moments];
    bool forward = conv->kind == FSL_NODE_CONV;
    if ((before && (before->kind != FSL_NODE_NORMALIZE || before->inputs[1] != FSL_NONE ||
                    conv->inputs[forward ? 0 : 1] != run->prologue)) ||
        (after && (!forward || after->kind != FSL_NODE_NORMALIZE || after->inputs[0] != run->node ||
                   moments || c->plan->graph->layers[conv->layer].bias)) ||
        (moments && (!forward || moments->kind != FSL_NODE_MOMENTS || moments->inputs[0] != run->node)))
        return fsl_fail(c->err, "it fuses a node that is not its neighbour");
    bool strided = is_awkward(c, run->out) || is_awkward(c, run->in[0]) || is_awkward(c, run->in[1]);
    if (!cost->fuses && (run->fuses || before || after || moments || strided))
        return fsl_fail(c->err, "its algorithm neither fuses nor takes strides");
    if ((before && !fsl_conv_takes(cost, before)) || (after && !fsl_conv_takes(cost, after)))
        return fsl_fail(c->err, "its algorithm does not fuse that activation");
    return require_ready(c, run->prologue) && require_ready(c, run->epilogue);
}

static bool require_same_bits(checker *c, const fsl_instruction *run)
{
    node_record *record = &c->records[run->node];
    const fsl_node *node = &c->nodes[run->node];
    bool may_differ = node->backward && node->precision == FSL_FLOAT32;
    if (!may_differ && record->call_size &&
        (record->algorithm != run->algorithm ||
         (c->costs->bits_depend_on_call_size && record->call_size != c->pass->chunk)))
        return fsl_fail(c->err, "it would not repeat the bits of its first run");
    record->algorithm = run->algorithm;
    record->call_size = c->pass->chunk;
    return true;
}

static bool check_workspace(checker *c, const fsl_instruction *run)
{
    const fsl_node *node = &c->nodes[run->node];
    int rest = c->plan->share.images % c->pass->chunk;
    size_t bytes = fsl_node_workspace(c->program->step, node, c->pass->chunk, c->costs);
    if (rest) bytes = FSL_MAX(bytes, fsl_node_workspace(c->program->step, node, rest, c->costs));
    return writes(c, run->workspace, TEMPORARY, run->node, bytes);
}

static bool check_convolution(checker *c, const fsl_instruction *run)
{
    fsl_conv_cost cost;
    if (!ask_cost(c, &cost, run) || !check_fusions(c, run, &cost) ||
        !writes(c, run->workspace, TEMPORARY, run->node, cost.workspace_bytes))
        return false;
    if (!require_same_bits(c, run)) return false;
    const fsl_node *node = &c->nodes[run->node];
    if (fsl_node_reduces(node))
        return accumulates(c, run->state, run->node,
                           cost.packed_bytes ? cost.packed_bytes : plain_weight_bytes(c, run->node),
                           c->chunk_index == 0);
    return (!cost.packed_bytes || reads(c, run->state, WEIGHTS, run->node, cost.packed_bytes)) &&
           (run->moments == FSL_NONE ||
            accumulates(c, run->sums, run->moments, sums_bytes(c, run->moments), false));
}

static bool check_call(checker *c, const fsl_instruction *run)
{
    switch (fsl_node_row(&c->nodes[run->node])->costing) {
    case FSL_COSTS_NOTHING: return fsl_fail(c->err, "node %d is never computed", run->node);
    case FSL_COSTS_CONVOLUTION: return check_convolution(c, run);
    case FSL_COSTS_ATTENTION: return require_same_bits(c, run) && check_workspace(c, run);
    case FSL_COSTS_HEAD:
        if (run->in[0].region != FSL_IN_SCRATCH || run->out.region != FSL_IN_SCRATCH)
            return fsl_fail(c->err, "the head takes no strides");
        return check_workspace(c, run);
    case FSL_COSTS_TRAFFIC: break;
    }
    return true;
}

static bool check_run(checker *c, const fsl_instruction *run)
{
    const fsl_node *node = &c->nodes[run->node];
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        int value = i == 1 && run->epilogue != FSL_NONE ? c->nodes[run->epilogue].inputs[1] : node->inputs[i];
        if (value != FSL_NONE && value == run->prologue) value = c->nodes[value].inputs[0];
        if (!reads_value(c, run->in[i], value)) return false;
    }
    if (!require_ready(c, run->node) || !check_call(c, run)) return false;
    switch (fsl_node_row(node)->result) {
    case FSL_GIVES_VALUE:
        return writes(c, run->out, VALUE, run->epilogue == FSL_NONE ? run->node : run->epilogue,
                      fsl_node_bytes(node));
    case FSL_GIVES_STATISTICS:
    case FSL_GIVES_GRADIENT_SUMS:
        return accumulates(c, run->state, run->node, sums_bytes(c, run->node), false);
    case FSL_GIVES_LOSS: return accumulates(c, run->state, run->node, 0, false);
    case FSL_GIVES_FILTER_GRADIENT: break; /* with its convolution */
    }
    return true;
}

static bool check_head_gradients(const checker *c, const fsl_head_needs *needs)
{
    const fsl_graph *graph = c->plan->graph;
    for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++) {
        int index = graph->classifier[role];
        if (index != FSL_NONE && graph->parameters[index].trained && needs->gradients_given[role] != 1)
            return fsl_fail(c->err, "%s gets %d gradients, not one", graph->parameters[index].name,
                            needs->gradients_given[role]);
    }
    return true;
}

static bool check_finish(checker *c, const fsl_instruction *finish)
{
    const fsl_node *node = &c->nodes[finish->node];
    node_record *record = &c->records[finish->node];
    if (record->finishes++ || record->chunks_seen != (node->inputs[0] == FSL_NONE ? 0 : c->chunk_count))
        return fsl_fail(c->err, "it finishes twice, or before it has seen every chunk");
    size_t state = 0, temporary = 0;
    switch (fsl_node_row(node)->result) {
    case FSL_GIVES_VALUE: return fsl_fail(c->err, "it finishes a value");
    case FSL_GIVES_STATISTICS: state = sums_bytes(c, finish->node); break;
    case FSL_GIVES_GRADIENT_SUMS:
        state = sums_bytes(c, finish->node);
        temporary = 2 * fsl_channel_gradient_bytes(node);
        break;
    case FSL_GIVES_FILTER_GRADIENT: {
        fsl_conv_cost cost;
        if (record->algorithm != finish->algorithm)
            return fsl_fail(c->err, "it finishes with another algorithm");
        if (!ask_cost(c, &cost, finish)) return false;
        state = cost.packed_bytes ? cost.packed_bytes : plain_weight_bytes(c, finish->node);
        temporary = cost.packed_bytes ? plain_weight_bytes(c, finish->node) : 0;
        break;
    }
    case FSL_GIVES_LOSS: {
        fsl_head_needs needs = fsl_head_needs_of(c->program->step, c->plan->share.whole, c->costs);
        if (!check_head_gradients(c, &needs)) return false;
        temporary = needs.workspace_bytes;
        break;
    }
    }
    return (state == 0 || reads(c, finish->state, ACCUMULATOR, finish->node, state)) &&
           writes(c, finish->workspace, TEMPORARY, finish->node, temporary);
}

static bool list_operands(checker *c, const fsl_instruction *instruction)
{
    int node = instruction->node;
    fsl_conv_cost cost;
    switch (instruction->action) {
    case FSL_DO_RUN: return check_run(c, instruction);
    case FSL_DO_COPY:
        return reads_value(c, instruction->in[0], node) &&
               writes(c, instruction->out, VALUE, node, fsl_node_bytes(&c->nodes[node]));
    case FSL_DO_CLEAR:
        return c->records[node].chunks_seen == 0
                   ? writes(c, instruction->state, ACCUMULATOR, node, sums_bytes(c, node))
                   : fsl_fail(c->err, "it clears sums that are in use");
    case FSL_DO_PREPARE:
        return ask_cost(c, &cost, instruction) &&
               writes(c, instruction->state, WEIGHTS, node, cost.packed_bytes);
    default: return check_finish(c, instruction);
    }
}

static bool check_instruction(checker *c, const fsl_instruction *instruction)
{
    c->read_count = c->write_count = 0;
    if (!list_operands(c, instruction)) return false;
    bool elementwise =
        instruction->action == FSL_DO_RUN && fsl_node_row(&c->nodes[instruction->node])->elementwise;
    for (int i = 0; i < c->write_count; i++) {
        const content *written = &c->writes[i];
        for (int k = 0; k < c->read_count; k++)
            if (overlap(written, &c->reads[k]) && !(elementwise && written->begin == c->reads[k].begin))
                return fsl_fail(c->err, "an output overlaps an input");
        for (int k = 0; k < i; k++)
            if (overlap(written, &c->writes[k])) return fsl_fail(c->err, "two outputs overlap");
        if (!store(c, &c->memory, *written) ||
            (written->region == FSL_ON_SHELF && c->chunk_index == 0 && !add_to(c, &c->stored, *written)))
            return false;
    }
    return true;
}

static bool check_range(checker *c, int begin, int end)
{
    for (int i = begin; i < end; i++)
        if (!check_instruction(c, &c->pass->instructions[i]))
            return fsl_context(c->err, "pass %td, instruction %d", c->pass - c->program->passes, i);
    return true;
}

/* Values belong to one chunk: those in scratch go, and those on the shelf go unless `keep_shelf`. */
static void drop_values(memory_map *map, bool keep_shelf, bool keep_state)
{
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i++) {
        const content *held = &map->items[i];
        if (held->region == FSL_ON_SHELF ? keep_shelf : keep_state && held->kind != VALUE)
            map->items[kept++] = *held;
    }
    map->count = kept;
}

static bool store_all(checker *c, memory_map *to, const memory_map *from)
{
    for (size_t i = 0; i < from->count; i++)
        if (!store(c, to, from->items[i])) return false;
    return true;
}

/* The map follows one image, which is enough if each has a shelf of its own. Where a value's images lie
 * together, image i of a batch of n starts at n * begin + i * (end - begin). What the first i images write
 * must then end before image i of any loaded value that it overlaps. Both sides are linear in i, so it is
 * enough that this holds at i = 0 and at i = n. */
static bool check_chunks_keep_apart(const checker *c)
{
    if (c->program->layout == FSL_SHELF_BY_IMAGE || c->chunk_count == 1) return true;
    for (const content *written = c->stored.items; written && written < c->stored.items + c->stored.count;
         written++) {
        for (const content *other = c->stored.items; other < written; other++)
            if (overlap(written, other))
                return fsl_fail(c->err, "nodes %d and %d are stored in one place", written->node,
                                other->node);
        for (size_t i = 0; i < c->loaded.count; i++) {
            const content *read = &c->loaded.items[i];
            if (overlap(written, read) && (written->begin > read->begin || written->end > read->end))
                return fsl_fail(c->err, "node %d overwrites later chunks of node %d", written->node,
                                read->node);
        }
    }
    return true;
}

/* A value whose time on the shelf is over may still lie there, but nothing may count on that. */
static void drop_expired(checker *c)
{
    const fsl_program *program = c->program;
    int boundary = (int)(c->pass - program->passes) - 1;
    size_t kept = 0;
    for (size_t i = 0; i < c->memory.count; i++) {
        bool lives = false;
        for (const fsl_span *span = program->shelf; span < program->shelf + program->shelf_count; span++)
            lives |=
                span->node == c->memory.items[i].node && span->first <= boundary && boundary <= span->last;
        if (lives) c->memory.items[kept++] = c->memory.items[i];
    }
    c->memory.count = kept;
}

static bool check_pass(checker *c)
{
    const fsl_pass *pass = c->pass;
    c->chunk_count = pass->chunk < c->plan->share.images ? 2 : 1;
    c->chunk_index = 0;
    c->shelf_before_pass.count = c->loaded.count = c->stored.count = 0;
    drop_values(&c->memory, true, false);
    drop_expired(c);
    if (!store_all(c, &c->shelf_before_pass, &c->memory) || !check_range(c, 0, pass->body_end)) return false;
    if (c->chunk_count > 1) {
        c->chunk_index = 1;
        drop_values(&c->memory, false, true);
        if (!store_all(c, &c->memory, &c->shelf_before_pass) ||
            !check_range(c, pass->body_begin, pass->body_end))
            return false;
    }
    return check_range(c, pass->body_end, pass->instruction_count) && check_chunks_keep_apart(c);
}

static bool check_passes(checker *c)
{
    const fsl_program *program = c->program;
    const fsl_plan *plan = c->plan;
    size_t shelves = fsl_size_mul(program->shelf_bytes, (size_t)plan->share.images);
    if (fsl_size_add(plan->resident.bytes, fsl_size_add(shelves, program->scratch_bytes)) > plan->peak_bytes)
        return fsl_fail(c->err, "its regions pass the end of the arena");
    for (c->pass = program->passes; c->pass < program->passes + program->pass_count; c->pass++)
        if (!check_pass(c)) return false;
    for (int node = 0; node < program->step->node_count; node++)
        if (fsl_node_reduces(&c->nodes[node]) &&
            (program->step->trains ? c->records[node].finishes : c->records[node].chunks_seen) == 0)
            return fsl_fail(c->err, "reduction %d never finishes", node);
    return true;
}

static bool check_program(const fsl_plan *plan, const fsl_program *program, fsl_costs *costs, fsl_error *err)
{
    if (program->pass_count == 0) return true;
    checker c = {.plan = plan, .program = program, .nodes = program->step->nodes, .costs = costs, .err = err};
    c.records = fsl_calloc((size_t)program->step->node_count, sizeof *c.records, err);
    bool ok = c.records && check_passes(&c);
    free(c.records);
    free(c.memory.items);
    free(c.loaded.items);
    free(c.stored.items);
    free(c.shelf_before_pass.items);
    return ok;
}

bool fsl_plan_check(const fsl_plan *plan, fsl_costs *costs, fsl_error *err)
{
    return (check_program(plan, &plan->training, costs, err) &&
            check_program(plan, &plan->evaluation, costs, err)) ||
           fsl_context(err, "the plan for %s could not be proved sound, so nothing was run",
                       plan->graph->name);
}
