#include "plan/work.h"

#include "base/numbers.h"
#include "plan/resident.h"

static void add_times(fsl_work *total, fsl_work more, int times)
{
    total->seconds += times * more.seconds;
    total->multiply_adds += times * more.multiply_adds;
    total->top_ranked_multiply_adds += times * more.top_ranked_multiply_adds;
    total->tensor_core_multiply_adds += times * more.tensor_core_multiply_adds;
    total->attention_multiply_adds += times * more.attention_multiply_adds;
    total->calls += times * more.calls;
    total->moved_bytes += times * more.moved_bytes;
    total->copied_bytes += times * more.copied_bytes;
}

void fsl_work_add(fsl_work *total, fsl_work more)
{
    add_times(total, more, 1);
}

static fsl_work work_of(const fsl_costs *costs, fsl_traffic traffic)
{
    double seconds = costs->stream_seconds(costs, traffic.bytes);
    if (traffic.calls != 1) seconds += (traffic.calls - 1) * costs->stream_seconds(costs, 0);
    return (fsl_work){.seconds = seconds,
                      .calls = traffic.calls,
                      .moved_bytes = (double)traffic.bytes,
                      .copied_bytes = traffic.copies ? (double)traffic.bytes : 0};
}

static fsl_work streaming(const fsl_costs *costs, size_t bytes)
{
    return work_of(costs, (fsl_traffic){.calls = 1, .bytes = bytes});
}

static fsl_work copying(const fsl_costs *costs, size_t bytes)
{
    return work_of(costs, (fsl_traffic){.calls = 1, .bytes = 2 * bytes, .copies = true});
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
    if (!node->backward && step->graph->layers[node->owner].bias && !cost->fuses)
        fsl_work_add(&work, streaming(costs, 2 * bytes));
    if (run->epilogue != FSL_NONE && run->in[1].region != FSL_NOWHERE)
        work.seconds += costs->stream_seconds(costs, bytes);
    return work;
}

static fsl_call_cost attention_cost(const fsl_step *step, const fsl_node *node, int images,
                                    const fsl_costs *costs)
{
    fsl_attention_problem problem = fsl_node_attention(step, node, images);
    return costs->attention(costs, &problem);
}

static fsl_work attention_work(const fsl_step *step, const fsl_node *node, int images, const fsl_costs *costs)
{
    return (fsl_work){.seconds = attention_cost(step, node, images, costs).seconds,
                      .attention_multiply_adds = images * fsl_node_multiply_adds(step, node),
                      .calls = 1,
                      .moved_bytes = (double)fsl_node_traffic(step, node).bytes * images};
}

static fsl_head_needs head_needs_for_chunk(const fsl_step *step, int images)
{
    fsl_head_task task = fsl_head_chunk_task(step->graph, images);
    return step->graph->head->needs(&task);
}

static fsl_work head_work(fsl_head_needs needs, const fsl_costs *costs)
{
    return work_of(costs, (fsl_traffic){.calls = needs.calls, .bytes = needs.moved_bytes});
}

size_t fsl_node_workspace(const fsl_step *step, const fsl_node *node, int images, const fsl_costs *costs)
{
    switch (fsl_node_row(node)->costing) {
    case FSL_COSTS_ATTENTION: return attention_cost(step, node, images, costs).workspace_bytes;
    case FSL_COSTS_HEAD: return head_needs_for_chunk(step, images).workspace_bytes;
    case FSL_COSTS_CONVOLUTION:
    case FSL_COSTS_NOTHING:
    case FSL_COSTS_TRAFFIC: break;
    }
    return 0;
}

static fsl_work run_work(const fsl_step *step, const fsl_instruction *run, const fsl_conv_table *table,
                         const fsl_costs *costs)
{
    const fsl_node *node = &step->nodes[run->node];
    switch (fsl_node_row(node)->costing) {
    case FSL_COSTS_CONVOLUTION: return convolution_work(step, run, table, costs);
    case FSL_COSTS_ATTENTION: return attention_work(step, node, table->images, costs);
    case FSL_COSTS_HEAD: return head_work(head_needs_for_chunk(step, table->images), costs);
    case FSL_COSTS_NOTHING: /* it has no instruction, so only the search asks */
    case FSL_COSTS_TRAFFIC: break;
    }
    fsl_traffic traffic = fsl_node_traffic(step, node);
    traffic.bytes *= (size_t)table->images;
    return work_of(costs, traffic);
}

static fsl_work packing(const fsl_conv_cost *cost)
{
    return (fsl_work){.seconds = cost->pack_seconds, .calls = cost->packed_bytes > 0};
}

/* Handing gradients to the optimiser, like the head, is among the fixed work. */
static fsl_work finish_work(const fsl_step *step, const fsl_instruction *finish, const fsl_conv_table *table,
                            const fsl_costs *costs)
{
    switch (fsl_node_row(&step->nodes[finish->node])->result) {
    case FSL_GIVES_STATISTICS:
    case FSL_GIVES_GRADIENT_SUMS: return streaming(costs, 0);
    case FSL_GIVES_FILTER_GRADIENT:
        if (cost_of(step, finish, table)->packed_bytes) return packing(cost_of(step, finish, table));
        break;
    case FSL_GIVES_LOSS:
    case FSL_GIVES_VALUE: break;
    }
    return (fsl_work){0};
}

static fsl_work instruction_work(const fsl_step *step, const fsl_instruction *instruction,
                                 const fsl_conv_table *table, const fsl_costs *costs)
{
    switch (instruction->action) {
    case FSL_DO_COPY:
        return copying(costs, fsl_node_bytes(&step->nodes[instruction->node]) * (size_t)table->images);
    case FSL_DO_CLEAR: return streaming(costs, 0);
    case FSL_DO_PREPARE: return packing(cost_of(step, instruction, table));
    case FSL_DO_FINISH: return finish_work(step, instruction, table, costs);
    case FSL_DO_RUN: break;
    }
    return run_work(step, instruction, table, costs);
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
    add_times(&total, chunk, settings->images / pass->chunk);
    return with_host_time(step, total, costs);
}

/* Folding reads the gradient and the weights, and rewrites the state. Updating reads the state, and rewrites
 * the weights. A call over all parameters takes in the padding between them. */
static fsl_work optimizer_work(const fsl_step *step, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    size_t slots = (size_t)step->optimizer_slots, fold_trips = 2 + 2 * slots, by_decay[2] = {0};
    bool holds = fsl_holds_gradients(graph);
    fsl_work work = {0};
    for (const fsl_parameter *p = graph->parameters; p < graph->parameters + graph->parameter_count; p++) {
        if (!p->trained) continue;
        size_t bytes = p->count * sizeof(float);
        fsl_work_add(&work, holds ? copying(costs, bytes) : streaming(costs, fold_trips * bytes));
        by_decay[p->decays] += fsl_round_up(bytes, FSL_ALIGNMENT);
    }
    size_t all = by_decay[false] + by_decay[true];
    if (all == 0) return work;
    if (fsl_precision_definition(graph->precision)->scales_loss)
        fsl_work_add(&work, streaming(costs, 2 * all));
    if (graph->clip_norm > 0) fsl_work_add(&work, streaming(costs, 3 * all));
    for (size_t i = 0; i < FSL_COUNT(by_decay); i++) {
        if (by_decay[i] == 0) continue;
        if (holds) fsl_work_add(&work, streaming(costs, fold_trips * by_decay[i]));
        fsl_work_add(&work, streaming(costs, (2 + slots) * by_decay[i]));
    }
    return work;
}

fsl_work fsl_step_fixed_work(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    fsl_work work = {0};
    for (int i = 0; step->running_statistics && i < graph->layer_count; i++)
        if (fsl_layer_keeps_statistics(&graph->layers[i])) fsl_work_add(&work, streaming(costs, 0));
    if (!step->trains) return with_host_time(step, work, costs);

    fsl_work_add(&work, head_work(fsl_head_needs_of(step, batch, costs), costs));
    fsl_work_add(&work, optimizer_work(step, costs));
    return work;
}

double fsl_node_seconds(const fsl_step *step, int node, const fsl_conv_table *table, const fsl_costs *costs)
{
    const fsl_node *own = &step->nodes[node];
    fsl_instruction run = fsl_instruction_make(FSL_DO_RUN, node);
    bool often_fused = false;
    if (fsl_node_convolves(own)) {
        run.algorithm =
            fsl_conv_choose(fsl_conv_algorithms_of(table, own), (fsl_conv_criteria){.allowance = SIZE_MAX});
    } else if (own->kind == FSL_NODE_NORMALIZE && step->nodes[own->inputs[0]].kind == FSL_NODE_CONV) {
        const fsl_conv_algorithms *algorithms = fsl_conv_algorithms_of(table, &step->nodes[own->inputs[0]]);
        int fastest = fsl_conv_choose(algorithms, (fsl_conv_criteria){.allowance = SIZE_MAX});
        often_fused = fsl_conv_takes(&algorithms->by_number[fastest], own);
    }
    double share = !often_fused ? 1 : own->inputs[1] == FSL_NONE ? 0.2 : 0.7;
    return share * run_work(step, &run, table, costs).seconds / table->images;
}
