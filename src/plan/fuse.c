#include "plan/fuse.h"

#include "base/numbers.h"

static int choose(const fsl_step *step, const fsl_node *node, const fsl_conv_table *table, size_t allowance,
                  double packs_per_call, const fsl_costs *costs)
{
    fsl_conv_criteria settings = {.allowance = allowance, .packs_per_call = packs_per_call};
    if (step->fused) {
        /* What it cannot fuse, or read from the shelf, costs about one more trip through each operand. */
        size_t bytes = fsl_node_bytes(node) + fsl_node_bytes(&step->nodes[node->inputs[0]]);
        settings.unfused_seconds = costs->stream_seconds(costs, 2 * bytes * (size_t)table->images);
    }
    return fsl_conv_choose(fsl_conv_algorithms_of(table, node), settings);
}

int fsl_repeated_algorithm(const fsl_step *step, int node, const fsl_pass_settings *settings,
                           const fsl_costs *costs)
{
    return choose(step, &step->nodes[node], settings->repeated_table, settings->repeated_allowance,
                  (double)settings->repeated_table->images / settings->images, costs);
}

static size_t choose_algorithms(fsl_fused_node *nodes, const fsl_outline *outline,
                                const fsl_pass_settings *settings, const fsl_costs *costs)
{
    const fsl_step *step = outline->schedule->step;
    size_t most_need = 0;
    for (int i = 0; i < outline->order_count; i++) {
        int index = outline->order[i];
        const fsl_node *node = &step->nodes[index];
        fsl_fused_node *own = &nodes[index];
        *own = (fsl_fused_node){.run = fsl_instruction_make(FSL_DO_RUN, index)};
        if (!fsl_node_convolves(node)) continue;
        bool repeated = outline->nodes[index].repeated;
        bool packs_once = settings->holds_weights || node->kind == FSL_NODE_WEIGHT_GRAD;
        double packs_per_call = packs_once ? (double)settings->chunk->images / settings->images : 1;
        own->run.algorithm =
            repeated ? fsl_repeated_algorithm(step, index, settings, costs)
                     : choose(step, node, settings->chunk, settings->allowance, packs_per_call, costs);
        const fsl_conv_cost *cost =
            &fsl_conv_algorithms_of(settings->chunk, node)->by_number[own->run.algorithm];
        own->fuses_curves = cost->fuses_curves;
        own->run.fuses = cost->fuses;
        if (!repeated || costs->bits_depend_on_call_size) most_need = FSL_MAX(most_need, fsl_conv_need(cost));
    }
    return most_need;
}

static bool takes(const fsl_fused_node *conv, const fsl_node *normalization)
{
    return fsl_conv_takes(&(fsl_conv_cost){.fuses = conv->run.fuses, .fuses_curves = conv->fuses_curves},
                          normalization);
}

static bool is_fusing_conv(const fsl_fused_node *nodes, const fsl_outline *outline, int node)
{
    return outline->nodes[node].computed && outline->schedule->step->nodes[node].kind == FSL_NODE_CONV &&
           nodes[node].run.fuses;
}

/* The x of a convolution or of its weight gradient, if this pass computes it; else FSL_NONE. */
static int computed_x(const fsl_outline *outline, int index)
{
    const fsl_node *node = &outline->schedule->step->nodes[index];
    int x = node->kind == FSL_NODE_CONV          ? node->inputs[0]
            : node->kind == FSL_NODE_WEIGHT_GRAD ? node->inputs[1]
                                                 : FSL_NONE;
    return x != FSL_NONE && outline->nodes[x].computed ? x : FSL_NONE;
}

static void fuse_into_output(fsl_fused_node *nodes, const fsl_outline *outline, int index)
{
    const fsl_step *step = outline->schedule->step;
    const fsl_node *node = &step->nodes[index];
    int conv = node->inputs[0];
    if (conv == FSL_NONE || !is_fusing_conv(nodes, outline, conv)) return;
    if (node->kind == FSL_NODE_MOMENTS && nodes[conv].run.moments == FSL_NONE) {
        nodes[conv].run.moments = index;
        nodes[index].absorbed = true;
    }
    bool read_only_here = outline->nodes[conv].readers == 1 && outline->nodes[conv].shelf == FSL_NONE;
    bool map_is_free = !step->graph->layers[step->nodes[conv].layer].bias;
    if (node->kind == FSL_NODE_NORMALIZE && step->fused && read_only_here && map_is_free &&
        takes(&nodes[conv], node)) {
        nodes[index].run = nodes[conv].run;
        nodes[index].run.epilogue = index;
        nodes[conv].absorbed = true;
    }
}

static void fuse_into_input(fsl_fused_node *nodes, const fsl_outline *outline, int index)
{
    int x = computed_x(outline, nodes[index].run.node);
    if (x == FSL_NONE || !nodes[index].run.fuses) return;
    const fsl_node *node = &outline->schedule->step->nodes[x];
    if (node->kind == FSL_NODE_NORMALIZE && node->inputs[1] == FSL_NONE &&
        nodes[x].run.epilogue == FSL_NONE && outline->nodes[x].shelf == FSL_NONE &&
        nodes[x].fusing_readers == outline->nodes[x].readers) {
        nodes[index].run.prologue = x;
        nodes[x].absorbed = true;
    }
}

size_t fsl_fuse(fsl_fused_node *nodes, const fsl_outline *outline, const fsl_pass_settings *settings,
                const fsl_costs *costs)
{
    size_t most_need = choose_algorithms(nodes, outline, settings, costs);
    for (int i = 0; i < outline->order_count; i++) {
        int index = outline->order[i], x = computed_x(outline, index);
        if (x != FSL_NONE && takes(&nodes[index], &outline->schedule->step->nodes[x]))
            nodes[x].fusing_readers++;
        fuse_into_output(nodes, outline, index);
    }
    for (int i = 0; outline->schedule->step->fused && i < outline->order_count; i++)
        if (!nodes[outline->order[i]].absorbed) fuse_into_input(nodes, outline, outline->order[i]);
    return most_need;
}
