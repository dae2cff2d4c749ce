#include "plan/work.h"

#include "base/numbers.h"
#include "plan/resident.h"

/* Folding a gradient, like updating the weights, reads two arrays and rewrites a third. */
enum { OPTIMIZER_TRIPS = 4, COPY_TRIPS = 2 };

void fsl_work_add(fsl_work *total, fsl_work more)
{
    total->seconds += more.seconds;
    total->multiply_adds += more.multiply_adds;
    total->top_ranked_multiply_adds += more.top_ranked_multiply_adds;
    total->tensor_core_multiply_adds += more.tensor_core_multiply_adds;
    total->calls += more.calls;
}

static fsl_work streaming(const fsl_costs *costs, size_t bytes)
{
    return (fsl_work){.seconds = costs->stream_seconds(costs, bytes), .calls = 1};
}

static fsl_work small_calls(const fsl_costs *costs, int calls)
{
    return (fsl_work){.seconds = calls * costs->stream_seconds(costs, 0), .calls = calls};
}

/* Only training steps are replayed. */
static fsl_work with_host_time(const fsl_step *step, fsl_work work, const fsl_costs *costs)
{
    if (!step->trains) work.seconds += (double)work.calls * costs->host_call_seconds;
    return work;
}

static const fsl_conv_cost *cost_of(const fsl_step *step, const fsl_instruction *instruction,
                                    const fsl_conv_table *table)
{
    return &fsl_conv_algorithms_of(table, &step->nodes[instruction->node])->by_number[instruction->algorithm];
}

static fsl_work finish_work(const fsl_step *step, const fsl_instruction *instruction,
                            const fsl_conv_table *table, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    const fsl_node *node = &step->nodes[instruction->node];
    switch (node->kind) {
    case FSL_NODE_HEAD: return (fsl_work){0}; /* it is among the fixed work */
    case FSL_NODE_NORM_SUMS:
        return small_calls(costs, 1 + fsl_layer_trains(graph, node->norm, FSL_ROLE_WEIGHT) +
                                      fsl_layer_trains(graph, node->norm, FSL_ROLE_BIAS));
    case FSL_NODE_WEIGHT_GRAD: {
        size_t trips = fsl_precision_definition(graph->precision)->scales_loss ? COPY_TRIPS : OPTIMIZER_TRIPS;
        fsl_work work = streaming(costs, trips * fsl_node_weight_bytes(step, node));
        const fsl_conv_cost *cost = cost_of(step, instruction, table);
        if (cost->packed_bytes) fsl_work_add(&work, (fsl_work){.seconds = cost->pack_seconds, .calls = 1});
        return work;
    }
    default: return small_calls(costs, node->kind == FSL_NODE_BIAS_GRAD ? 2 : 1);
    }
}

size_t fsl_instruction_bytes(const fsl_step *step, const fsl_instruction *instruction)
{
    const fsl_node *node = &step->nodes[instruction->node];
    size_t bytes = fsl_node_reduces(node) && node->kind != FSL_NODE_HEAD ? 0 : fsl_node_bytes(node);
    if (node->kind == FSL_NODE_INPUT) bytes += fsl_shape_elements(step->graph->layers[0].shape);
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        int input = fsl_instruction_input(step, instruction, i);
        if (input != FSL_NONE) bytes += fsl_node_bytes(&step->nodes[input]);
    }
    return bytes;
}

static fsl_work convolution_work(const fsl_step *step, const fsl_instruction *run,
                                 const fsl_conv_table *table, const fsl_costs *costs)
{
    const fsl_node *node = &step->nodes[run->node];
    const fsl_conv_cost *cost = cost_of(step, run, table);
    double multiply_adds = table->images * fsl_node_multiply_adds(step, node);
    fsl_work work = {.seconds = cost->seconds,
                     .multiply_adds = multiply_adds,
                     .top_ranked_multiply_adds = cost->rank < FSL_TOP_RANKS ? multiply_adds : 0,
                     .tensor_core_multiply_adds = cost->tensor_cores ? multiply_adds : 0,
                     .calls = 1};
    size_t bytes = fsl_node_bytes(node) * (size_t)table->images;
    if (node->kind == FSL_NODE_CONV && step->graph->layers[node->layer].bias && !cost->fuses)
        fsl_work_add(&work, streaming(costs, 2 * bytes));
    if (run->epilogue != FSL_NONE && run->in[1].region != FSL_NOWHERE)
        work.seconds += costs->stream_seconds(costs, bytes);
    return work;
}

static fsl_work instruction_work(const fsl_step *step, const fsl_instruction *instruction,
                                 const fsl_conv_table *table, const fsl_costs *costs)
{
    switch (instruction->action) {
    case FSL_DO_CLEAR: return small_calls(costs, 1);
    case FSL_DO_PREPARE:
        return (fsl_work){.seconds = cost_of(step, instruction, table)->pack_seconds, .calls = 1};
    case FSL_DO_FINISH: return finish_work(step, instruction, table, costs);
    default:
        if (instruction->action == FSL_DO_RUN &&
            fsl_node_definition(step->nodes[instruction->node].kind)->convolves)
            return convolution_work(step, instruction, table, costs);
        return streaming(costs, fsl_instruction_bytes(step, instruction) * (size_t)table->images);
    }
}

fsl_work fsl_pass_work(const fsl_step *step, const fsl_pass *pass, const fsl_pass_settings *settings,
                       const fsl_costs *costs)
{
    fsl_work total = {0}, chunk = {0};
    for (int i = 0; i < pass->instruction_count; i++) {
        bool in_body = i >= pass->body_begin && i < pass->body_end;
        fsl_work_add(in_body ? &chunk : &total,
                     instruction_work(step, &pass->instructions[i], settings->chunk, costs));
        if (in_body && settings->rest)
            fsl_work_add(&total, instruction_work(step, &pass->instructions[i], settings->rest, costs));
    }
    int chunks = settings->images / pass->chunk;
    fsl_work_add(&total, (fsl_work){chunks * chunk.seconds, chunks * chunk.multiply_adds,
                                    chunks * chunk.top_ranked_multiply_adds,
                                    chunks * chunk.tensor_core_multiply_adds, chunks * chunk.calls});
    return with_host_time(step, total, costs);
}

static fsl_work head_work(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    int calls = fsl_head_needs_of(step, batch, costs).calls;
    for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++) /* one to take each of its gradients */
        calls += graph->classifier[role] != FSL_NONE && graph->parameters[graph->classifier[role]].trained;
    return small_calls(costs, calls);
}

fsl_work fsl_step_fixed_work(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    fsl_work work = {0};
    for (int i = 0; step->running_statistics && i < graph->layer_count; i++)
        if (graph->layers[i].op == FSL_OP_BATCH_NORM) fsl_work_add(&work, small_calls(costs, 1));
    if (!step->trains) return with_host_time(step, work, costs);

    fsl_work_add(&work, head_work(step, batch, costs));
    size_t trained_bytes = fsl_graph_trained_count(graph) * sizeof(float);
    if (trained_bytes == 0) return work;
    fsl_work_add(&work, streaming(costs, OPTIMIZER_TRIPS * trained_bytes));
    if (fsl_precision_definition(graph->precision)->scales_loss) { /* unscaling and folding come first */
        fsl_work_add(&work, streaming(costs, COPY_TRIPS * trained_bytes));
        fsl_work_add(&work, streaming(costs, OPTIMIZER_TRIPS * trained_bytes));
    }
    return work;
}

double fsl_node_seconds(const fsl_step *step, int node, const fsl_conv_table *table, const fsl_costs *costs)
{
    const fsl_node *own = &step->nodes[node];
    fsl_instruction run = fsl_instruction_make(FSL_DO_RUN, node);
    bool often_fused = false;
    if (fsl_node_definition(own->kind)->convolves) {
        run.algorithm =
            fsl_conv_choose(fsl_conv_algorithms_of(table, own), (fsl_conv_criteria){.allowance = SIZE_MAX});
    } else if (own->kind == FSL_NODE_NORMALIZE && step->nodes[own->inputs[0]].kind == FSL_NODE_CONV) {
        const fsl_conv_algorithms *algorithms = fsl_conv_algorithms_of(table, &step->nodes[own->inputs[0]]);
        often_fused =
            algorithms->by_number[fsl_conv_choose(algorithms, (fsl_conv_criteria){.allowance = SIZE_MAX})]
                .fuses;
    }
    double share = !often_fused ? 1 : own->inputs[1] == FSL_NONE ? 0.2 : 0.7;
    return share * instruction_work(step, &run, table, costs).seconds / table->images;
}
