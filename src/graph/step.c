#include "graph/step.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "graph/step_builder.h"

/* Two forward, a sum for each of two inputs, and three backward. */
enum { MAX_NODES_PER_LAYER = 8 };

static const fsl_node_def definitions[] = {
    [FSL_NODE_INPUT] = {.name = "input"},
    [FSL_NODE_CONV] = {.name = "convolution", .convolves = true},
    [FSL_NODE_NORMALIZE] = {.name = "normalisation", .elementwise = true},
    [FSL_NODE_MAX_POOL] = {.name = "max-pool"},
    [FSL_NODE_AVERAGE_POOL] = {.name = "average"},
    [FSL_NODE_FLATTEN] = {.name = "flattening"},
    [FSL_NODE_FEATURE_GRAD] = {.name = "feature gradient"},
    [FSL_NODE_CONV_GRAD] = {.name = "data gradient", .convolves = true},
    [FSL_NODE_NORM_GRAD] = {.name = "BatchNorm gradient", .elementwise = true},
    [FSL_NODE_ACTIVATION_GRAD] = {.name = "ReLU gradient", .elementwise = true},
    [FSL_NODE_MAX_POOL_GRAD] = {.name = "max-pool gradient"},
    [FSL_NODE_AVERAGE_POOL_GRAD] = {.name = "average's gradient"},
    [FSL_NODE_FLATTEN_GRAD] = {.name = "flattening's gradient"},
    [FSL_NODE_MOMENTS] = {.name = "statistics"},
    [FSL_NODE_HEAD] = {.name = "head"},
    [FSL_NODE_NORM_SUMS] = {.name = "gradient sums"},
    [FSL_NODE_WEIGHT_GRAD] = {.name = "weight gradient", .convolves = true},
    [FSL_NODE_BIAS_GRAD] = {.name = "bias gradient"},
};
_Static_assert(FSL_COUNT(definitions) == FSL_NODE_KIND_COUNT, "each kind of node needs a row");

const fsl_node_def *fsl_node_definition(fsl_node_kind kind)
{
    return &definitions[kind];
}

size_t fsl_node_weight_bytes(const fsl_step *step, const fsl_node *node)
{
    const fsl_graph *graph = step->graph;
    return graph->parameters[graph->layers[node->layer].parameters[FSL_ROLE_WEIGHT]].count * sizeof(float);
}

double fsl_node_multiply_adds(const fsl_step *step, const fsl_node *node)
{
    if (!definitions[node->kind].convolves) return 0;
    const fsl_layer *layer = &step->graph->layers[node->layer];
    size_t weights = fsl_node_weight_bytes(step, node) / sizeof(float);
    return (double)weights * layer->shape.height * layer->shape.width;
}

bool fsl_layer_trains(const fsl_graph *graph, int layer, fsl_role role)
{
    int parameter = layer == FSL_NONE ? FSL_NONE : graph->layers[layer].parameters[role];
    return parameter != FSL_NONE && graph->parameters[parameter].trained;
}

fsl_node fsl_node_make(fsl_node_kind kind, int layer, fsl_shape shape, int first_input, int second_input)
{
    return (fsl_node){.kind = kind,
                      .inputs = {first_input, second_input, FSL_NONE},
                      .after = FSL_NONE,
                      .layer = layer,
                      .norm = FSL_NONE,
                      .shape = shape};
}

int fsl_step_append(fsl_step *step, fsl_node node)
{
    assert(step->node_count < MAX_NODES_PER_LAYER * step->graph->layer_count);
    node.pass = node.after == FSL_NONE ? 0 : step->nodes[node.after].pass + 1;
    for (int i = 0; i < FSL_NODE_INPUTS; i++)
        if (node.inputs[i] != FSL_NONE) node.pass = FSL_MAX(node.pass, step->nodes[node.inputs[i]].pass);
    if (fsl_node_reduces(&node)) step->pass_count = FSL_MAX(step->pass_count, node.pass + 1);
    node.backward = step->head != FSL_NONE;
    step->nodes[step->node_count] = node;
    return step->node_count++;
}

bool fsl_step_build(fsl_step *step, const fsl_graph *graph, fsl_step_kind kind, fsl_error *err)
{
    *step = (fsl_step){.graph = graph,
                       .trains = kind != FSL_STEP_EVALUATE,
                       .fused = kind != FSL_STEP_TRAIN_UNFUSED,
                       .running_statistics = kind == FSL_STEP_EVALUATE || graph->frozen_statistics,
                       .head = FSL_NONE};
    step->nodes = fsl_calloc((size_t)graph->layer_count, MAX_NODES_PER_LAYER * sizeof *step->nodes, err);
    return step->nodes && fsl_step_lower(step, err) && (!step->trains || fsl_step_differentiate(step, err));
}

void fsl_step_release(fsl_step *step)
{
    free(step->nodes);
    *step = (fsl_step){0};
}
