#include "plan/summary.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

static const struct {
    const char *key, *label;
} uses[FSL_USE_COUNT] = {
    [FSL_USE_WEIGHTS] = {"weights", "weights"},
    [FSL_USE_OPTIMIZER] = {"optimizer", "optimiser state"},
    [FSL_USE_STATISTICS] = {"statistics", "BatchNorm statistics"},
    [FSL_USE_INPUT] = {"input", "input images"},
    [FSL_USE_HEAD] = {"head", "features and head"},
    [FSL_USE_STORED] = {"stored", "stored between passes"},
    [FSL_USE_ACTIVATIONS] = {"activations", "activations"},
    [FSL_USE_GRADIENTS] = {"gradients", "activation gradients"},
    [FSL_USE_WEIGHT_GRADIENTS] = {"weight_gradients", "weight gradients"},
    [FSL_USE_PREPARED_WEIGHTS] = {"prepared_weights", "prepared weights"},
    [FSL_USE_WORKSPACE] = {"workspace", "workspaces"},
};

const char *fsl_use_key(fsl_use use)
{
    return uses[use].key;
}

const char *fsl_use_label(fsl_use use)
{
    return uses[use].label;
}

static bool lives_at(const fsl_span *span, int time)
{
    return span->first <= time && time <= span->last;
}

static void add_shelves(fsl_plan_summary *out, const fsl_program *program, size_t images)
{
    size_t most = 0;
    out->shelf_peak_pass = FSL_NONE;
    for (int pass = 0; pass < program->pass_count; pass++) {
        size_t bytes = 0;
        for (int i = 0; i < program->shelf_count; i++)
            bytes += lives_at(&program->shelf[i], pass) ? program->shelf[i].bytes : 0;
        if (bytes > most) out->shelf_peak_pass = pass;
        most = FSL_MAX(most, bytes);
    }
    out->bytes_by_use[FSL_USE_STORED] = most * images;
    for (const fsl_span *span = program->shelf; span < program->shelf + program->shelf_count; span++) {
        out->unshared_bytes += span->bytes * images;
        if (lives_at(span, out->shelf_peak_pass))
            out->layers[program->step->nodes[span->node].layer].stored_bytes += span->bytes * images;
    }
}

static void add_scratch(fsl_plan_summary *out, const fsl_program *program)
{
    const fsl_pass *peak = program->passes;
    out->least_chunk = peak->chunk;
    for (const fsl_pass *pass = peak; pass < program->passes + program->pass_count; pass++) {
        if (pass->live_bytes > peak->live_bytes) peak = pass;
        out->least_chunk = FSL_MIN(out->least_chunk, pass->chunk);
        out->most_chunk = FSL_MAX(out->most_chunk, pass->chunk);
        for (int i = 0; i < pass->buffer_count; i++)
            out->unshared_bytes += pass->buffers[i].bytes;
    }
    out->scratch_peak_pass = (int)(peak - program->passes);
    out->scratch_peak_node = &program->step->nodes[peak->instructions[peak->peak_instruction].node];
    for (const fsl_span *span = peak->buffers; span < peak->buffers + peak->buffer_count; span++)
        if (lives_at(span, peak->peak_instruction)) {
            out->bytes_by_use[span->use] += span->bytes;
            out->layers[program->step->nodes[span->node].layer].scratch_bytes += span->bytes;
        }
}

static bool works_in_place(const fsl_instruction *run)
{
    for (int i = 0; run->out.region != FSL_NOWHERE && i < FSL_NODE_INPUTS; i++)
        if (run->in[i].region == run->out.region && run->in[i].buffer == run->out.buffer) return true;
    return false;
}

static bool add_run(fsl_plan_summary *out, const fsl_step *step, const fsl_instruction *run, int chunk,
                    fsl_costs *costs, fsl_error *err)
{
    const fsl_node *node = &step->nodes[run->node];
    fsl_layer_summary *layer = &out->layers[node->layer];
    out->in_place_count += works_in_place(run);
    if (node->backward || fsl_node_reduces(node) || layer->chunk) return true;
    layer->chunk = chunk;
    layer->in_place = works_in_place(run);
    if (!fsl_node_convolves(node)) return true;
    fsl_conv_problem problem = fsl_node_problem(step, node, run->algorithm, chunk);
    fsl_conv_cost cost;
    if (!costs->conv(costs, &cost, &problem, err)) return false;
    layer->algorithm = cost.name;
    return true;
}

static bool add_runs(fsl_plan_summary *out, const fsl_program *program, int *times, fsl_costs *costs,
                     fsl_error *err)
{
    for (const fsl_pass *pass = program->passes; pass < program->passes + program->pass_count; pass++)
        for (int i = 0; i < pass->instruction_count; i++) {
            const fsl_instruction *run = &pass->instructions[i];
            if (run->action != FSL_DO_RUN) continue;
            times[run->node]++;
            if (run->epilogue != FSL_NONE) times[run->epilogue]++;
            if (run->prologue != FSL_NONE) times[run->prologue]++;
            if (!add_run(out, program->step, run, pass->chunk, costs, err)) return false;
        }
    for (int i = 0; i < program->step->node_count; i++) {
        const fsl_node *node = &program->step->nodes[i];
        if (fsl_node_reduces(node)) continue;
        if (!node->backward) out->layers[node->layer].times_computed = times[i];
        if (fsl_node_convolves(node)) {
            out->convolutions++;
            out->repeated_convolutions += times[i] > 1;
        }
    }
    return true;
}

static void add_resident(fsl_plan_summary *out, const fsl_plan *plan)
{
    const fsl_graph *graph = plan->graph;
    memcpy(out->bytes_by_use, plan->resident.bytes_by_use, sizeof out->bytes_by_use);
    for (int i = 0; i < graph->layer_count; i++)
        out->layers[i].output_bytes =
            fsl_shape_elements(graph->layers[i].shape) * fsl_precision_bytes(graph->precision);
    const fsl_step *step = fsl_plan_main_program(plan)->step;
    for (const fsl_node *node = step->nodes; node < step->nodes + step->head; node++) {
        if (node->precision != FSL_FLOAT32 || node->kind == FSL_NODE_CAST) continue;
        out->layers[node->layer].output_bytes =
            fsl_shape_elements(graph->layers[node->layer].shape) * sizeof(float);
        out->layers[node->owner].output_bytes =
            fsl_shape_elements(graph->layers[node->owner].shape) * sizeof(float);
    }
    for (const fsl_parameter *p = graph->parameters; p < graph->parameters + graph->parameter_count; p++)
        if (p->layer != FSL_NONE)
            out->layers[p->layer].parameter_bytes +=
                p->count * sizeof(float) * (size_t)(1 + (p->trained ? plan->resident.optimizer_slots : 0));
}

bool fsl_plan_summarize(fsl_plan_summary *out, const fsl_plan *plan, fsl_costs *costs, fsl_error *err)
{
    const fsl_program *program = fsl_plan_main_program(plan);
    *out =
        (fsl_plan_summary){.layers = fsl_calloc((size_t)plan->graph->layer_count, sizeof *out->layers, err)};
    int *times = out->layers ? fsl_calloc((size_t)program->step->node_count, sizeof *times, err) : NULL;
    bool ok = times && add_runs(out, program, times, costs, err);
    free(times);
    if (!ok) return false;

    add_resident(out, plan);
    add_shelves(out, program, (size_t)plan->share.images);
    add_scratch(out, program);
    out->unused_bytes = plan->peak_bytes;
    for (fsl_use use = 0; use < FSL_USE_COUNT; use++)
        out->unused_bytes -= out->bytes_by_use[use];
    const fsl_work *work = &program->work;
    out->top_ranked_share =
        work->multiply_adds > 0 ? work->top_ranked_multiply_adds / work->multiply_adds : 1;
    out->tensor_core_share =
        work->multiply_adds > 0 ? work->tensor_core_multiply_adds / work->multiply_adds : 0;
    return true;
}
