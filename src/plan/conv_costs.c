#include "plan/conv_costs.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

/* Whether two layers make the same calls. The input may be padded, and so has none in common with others. */
static bool convolve_alike(const fsl_step *step, int a, int b)
{
    const fsl_layer *layers = step->graph->layers;
    fsl_window first = fsl_layer_window(step->graph, a), second = fsl_layer_window(step->graph, b);
    return memcmp(&first, &second, sizeof first) == 0 &&
           (layers[a].inputs[0] == 0) == (layers[b].inputs[0] == 0);
}

bool fsl_conv_costs_init(fsl_conv_costs *costs, const fsl_step *step, fsl_costs *device, fsl_error *err)
{
    const fsl_graph *graph = step->graph;
    *costs = (fsl_conv_costs){.device = device, .step = step};
    costs->shape_of_layer = fsl_calloc((size_t)graph->layer_count, sizeof(int), err);
    if (!costs->shape_of_layer) return false;
    for (const fsl_node *node = step->nodes; node < step->nodes + step->head; node++) {
        if (!fsl_node_convolves(node)) continue;
        const fsl_node *same = step->nodes;
        while (!fsl_node_convolves(same) || !convolve_alike(step, same->layer, node->layer))
            same++;
        costs->shape_of_layer[node->layer] =
            same < node ? costs->shape_of_layer[same->layer] : costs->shape_count++;
    }
    return true;
}

void fsl_conv_costs_release(fsl_conv_costs *costs)
{
    while (costs->tables) {
        fsl_conv_table *next = costs->tables->next;
        free(costs->tables);
        costs->tables = next;
    }
    free(costs->shape_of_layer);
    *costs = (fsl_conv_costs){0};
}

static bool has_algorithm(const fsl_conv_algorithms *algorithms)
{
    for (int i = 0; i < FSL_MAX_CONV_ALGORITHMS; i++)
        if (algorithms->by_number[i].supported) return true;
    return false;
}

static bool ask(fsl_conv_costs *costs, fsl_conv_table *table, const fsl_node *node, fsl_error *err)
{
    fsl_conv_algorithms *algorithms =
        &table->algorithms[fsl_conv_algorithms_of(table, node) - table->algorithms];
    if (has_algorithm(algorithms)) return true;
    const fsl_graph *graph = costs->step->graph;
    fsl_conv_problem problem = fsl_node_problem(costs->step, node, 0, table->images);
    for (; problem.algorithm < costs->device->conv_algorithms; problem.algorithm++)
        if (!costs->device->conv(costs->device, &algorithms->by_number[problem.algorithm], &problem, err))
            return fsl_context(err, "%s", graph->layers[node->layer].name);
    return has_algorithm(algorithms) ||
           fsl_fail(err, "%s: the device has no algorithm for its %s; try device: cpu",
                    graph->layers[node->layer].name, fsl_node_row(node)->name);
}

bool fsl_conv_costs_table(fsl_conv_costs *costs, const fsl_conv_table **out, int images, fsl_error *err)
{
    for (*out = costs->tables; *out; *out = (*out)->next)
        if ((*out)->images == images) return true;

    size_t count = (size_t)costs->shape_count * FSL_CONV_DIRECTIONS;
    fsl_conv_table *table = fsl_calloc(1, sizeof *table + count * sizeof table->algorithms[0], err);
    if (!table) return false;
    table->shape_of_layer = costs->shape_of_layer;
    table->images = images;
    for (int i = 0; i < costs->step->node_count; i++) {
        const fsl_node *node = &costs->step->nodes[i];
        if (fsl_node_convolves(node) && !ask(costs, table, node, err)) {
            free(table);
            return false;
        }
    }
    table->next = costs->tables;
    *out = costs->tables = table;
    return true;
}

int fsl_conv_choose(const fsl_conv_algorithms *algorithms, fsl_conv_criteria criteria)
{
    int best = FSL_NONE;
    size_t best_need = 0;
    double best_seconds = 0;
    for (int i = 0; i < FSL_MAX_CONV_ALGORITHMS; i++) {
        const fsl_conv_cost *cost = &algorithms->by_number[i];
        if (!cost->supported) continue;
        size_t need = FSL_MAX(fsl_conv_need(cost), criteria.allowance);
        double seconds = cost->seconds + criteria.packs_per_call * cost->pack_seconds +
                         (cost->fuses ? 0 : criteria.unfused_seconds);
        if (best == FSL_NONE || need < best_need || (need == best_need && seconds < best_seconds)) {
            best = i;
            best_need = need;
            best_seconds = seconds;
        }
    }
    return best;
}
