#include "plan/work.h"

#include "base/numbers.h"

/* Folding a gradient, like updating the weights, reads two arrays and rewrites a third. */
enum { OPTIMIZER_TRIPS = 4 };

void fsl_work_add(fsl_work *total, fsl_work more)
{
    total->seconds += more.seconds;
    total->multiply_adds += more.multiply_adds;
    total->top_ranked_multiply_adds += more.top_ranked_multiply_adds;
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

static const fsl_conv_cost *cost_of(const fsl_step *step, const fsl_instruction *instruction,
                                    const fsl_conv_sheet *sheet)
{
    return &fsl_conv_options_of(sheet, &step->nodes[instruction->node])->algorithms[instruction->algorithm];
}

static bool trains_classifier(const fsl_graph *graph, fsl_role role)
{
    return graph->classes && graph->parameters[graph->classifier[role]].trained;
}

double fsl_head_multiply_adds(const fsl_step *step)
{
    const fsl_graph *graph = step->graph;
    int products =
        step->trains ? 1 + trains_classifier(graph, FSL_ROLE_WEIGHT) + fsl_step_has_backward(step) : 0;
    return (double)products * graph->classes * graph->feature_width;
}

static int head_calls(const fsl_step *step)
{
    const fsl_graph *graph = step->graph;
    int forward = graph->classes ? 3 : 2;
    return forward + fsl_step_has_backward(step) + 2 * trains_classifier(graph, FSL_ROLE_WEIGHT) +
           4 * trains_classifier(graph, FSL_ROLE_BIAS);
}

static fsl_work finish_work(const fsl_step *step, const fsl_instruction *instruction,
                            const fsl_conv_sheet *sheet, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    const fsl_node *node = &step->nodes[instruction->node];
    switch (node->kind) {
    case FSL_NODE_HEAD: return small_calls(costs, head_calls(step));
    case FSL_NODE_NORM_SUMS:
        return small_calls(costs, 1 + fsl_layer_trains(graph, node->norm, FSL_ROLE_WEIGHT) +
                                      fsl_layer_trains(graph, node->norm, FSL_ROLE_BIAS));
    case FSL_NODE_WEIGHT_GRAD: {
        fsl_work work = streaming(costs, OPTIMIZER_TRIPS * fsl_node_weight_bytes(step, node));
        const fsl_conv_cost *cost = cost_of(step, instruction, sheet);
        if (cost->packed_bytes) fsl_work_add(&work, (fsl_work){.seconds = cost->pack_seconds, .calls = 1});
        return work;
    }
    default: return small_calls(costs, node->kind == FSL_NODE_BIAS_GRAD ? 2 : 1);
    }
}

static size_t bytes_streamed(const fsl_step *step, const fsl_instruction *instruction)
{
    const fsl_node *node = &step->nodes[instruction->node];
    size_t bytes = fsl_node_reduces(node) ? 0 : fsl_node_bytes(node);
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        int input = fsl_instruction_input(step, instruction, i);
        if (input != FSL_NONE) bytes += fsl_node_bytes(&step->nodes[input]);
    }
    return bytes;
}

static fsl_work convolution_work(const fsl_step *step, const fsl_instruction *run,
                                 const fsl_conv_sheet *sheet, const fsl_costs *costs)
{
    const fsl_node *node = &step->nodes[run->node];
    const fsl_conv_cost *cost = cost_of(step, run, sheet);
    double multiply_adds = sheet->images * fsl_node_multiply_adds(step, node);
    fsl_work work = {cost->seconds, multiply_adds, cost->rank < FSL_TOP_RANKS ? multiply_adds : 0, 1};
    size_t bytes = fsl_node_bytes(node) * (size_t)sheet->images;
    if (node->kind == FSL_NODE_CONV && step->graph->layers[node->layer].bias && !cost->fuses)
        fsl_work_add(&work, streaming(costs, 2 * bytes));
    if (run->epilogue != FSL_NONE && run->in[1].region != FSL_NOWHERE)
        work.seconds += costs->stream_seconds(costs, bytes);
    return work;
}

static fsl_work instruction_work(const fsl_step *step, const fsl_instruction *instruction,
                                 const fsl_conv_sheet *sheet, const fsl_costs *costs)
{
    switch (instruction->action) {
    case FSL_DO_CLEAR: return small_calls(costs, 1);
    case FSL_DO_PREPARE:
        return (fsl_work){.seconds = cost_of(step, instruction, sheet)->pack_seconds, .calls = 1};
    case FSL_DO_FINISH: return finish_work(step, instruction, sheet, costs);
    default:
        if (instruction->action == FSL_DO_RUN &&
            fsl_node_definition(step->nodes[instruction->node].kind)->convolves)
            return convolution_work(step, instruction, sheet, costs);
        return streaming(costs, bytes_streamed(step, instruction) * (size_t)sheet->images);
    }
}

fsl_work fsl_pass_work(const fsl_step *step, const fsl_pass *pass, const fsl_pass_terms *terms,
                       const fsl_costs *costs)
{
    fsl_work total = {0}, chunk = {0};
    for (int i = 0; i < pass->instruction_count; i++) {
        bool in_body = i >= pass->body_begin && i < pass->body_end;
        fsl_work_add(in_body ? &chunk : &total,
                     instruction_work(step, &pass->instructions[i], terms->chunk, costs));
        if (in_body && terms->rest)
            fsl_work_add(&total, instruction_work(step, &pass->instructions[i], terms->rest, costs));
    }
    int chunks = terms->images / pass->chunk;
    fsl_work_add(&total, (fsl_work){chunks * chunk.seconds, chunks * chunk.multiply_adds,
                                    chunks * chunk.top_ranked_multiply_adds, chunks * chunk.calls});
    return total;
}

fsl_work fsl_step_fixed_work(const fsl_step *step, const fsl_costs *costs)
{
    const fsl_graph *graph = step->graph;
    fsl_work work = {0};
    for (int i = 0; step->running_statistics && i < graph->layer_count; i++)
        if (graph->layers[i].op == FSL_OP_BATCH_NORM) fsl_work_add(&work, small_calls(costs, 1));
    size_t trained = 0;
    for (int i = 0; step->trains && i < graph->parameter_count; i++)
        trained += graph->parameters[i].trained ? graph->parameters[i].count : 0;
    if (trained) fsl_work_add(&work, streaming(costs, OPTIMIZER_TRIPS * trained * sizeof(float)));
    return work;
}

double fsl_node_seconds(const fsl_step *step, int node, const fsl_conv_sheet *sheet, const fsl_costs *costs)
{
    const fsl_node *own = &step->nodes[node];
    fsl_instruction run = fsl_instruction_make(FSL_DO_RUN, node);
    bool often_fused = false;
    if (fsl_node_definition(own->kind)->convolves) {
        run.algorithm =
            fsl_conv_choose(fsl_conv_options_of(sheet, own), (fsl_conv_terms){.allowance = SIZE_MAX});
    } else if (own->kind == FSL_NODE_NORMALIZE && step->nodes[own->inputs[0]].kind == FSL_NODE_CONV) {
        const fsl_conv_options *options = fsl_conv_options_of(sheet, &step->nodes[own->inputs[0]]);
        often_fused =
            options->algorithms[fsl_conv_choose(options, (fsl_conv_terms){.allowance = SIZE_MAX})].fuses;
    }
    double share = !often_fused ? 1 : own->inputs[1] == FSL_NONE ? 0.2 : 0.7;
    return share * instruction_work(step, &run, sheet, costs).seconds / sheet->images;
}
