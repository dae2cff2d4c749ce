/* Builds a step: each layer's nodes by its op's row, then their gradients by each node's row. */
#include "graph/step.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "graph/ops.h"

static void lower_layer(fsl_step_builder *b, int index)
{
    const fsl_layer *layer = &b->step->graph->layers[index];
    const fsl_op_def *op = fsl_op_definition(layer->op);
    fsl_node node = op->lower ? op->lower(b, index, layer) : fsl_layer_node(b, op->node, index);
    node.layer = index;
    fsl_lowered_layer *lowered = &b->layers[index];
    bool hold = b->step->fused && fsl_node_row(&node)->takes_residual && lowered->readers == 1 &&
                !fsl_node_follows_its_pool(b->step, &node);
    lowered->held = node;
    lowered->value = hold ? FSL_NONE : fsl_step_append(b, node);
}

/* The features are float32 in every precision. A flattening follows a last node that cannot give that. */
static void add_head(fsl_step_builder *b)
{
    fsl_step *step = b->step;
    int last = step->graph->layer_count - 1, features = fsl_layer_value(b, last);
    fsl_shape shape = step->graph->layers[last].shape;
    if (step->nodes[features].precision != FSL_FLOAT32 &&
        !fsl_node_row(&step->nodes[features])->changes_precision)
        features = fsl_step_append(b, fsl_node_make(FSL_NODE_FLATTEN, last, shape, features, FSL_NONE));
    step->nodes[features].precision = FSL_FLOAT32;
    step->head = fsl_step_append(b, fsl_node_make(FSL_NODE_HEAD, last, shape, features, FSL_NONE));
}

static void lower(fsl_step_builder *b)
{
    const fsl_graph *graph = b->step->graph;
    for (int i = 0; i < graph->layer_count; i++)
        for (int k = 0; k < 2; k++)
            if (graph->layers[i].inputs[k] != FSL_NONE) b->layers[graph->layers[i].inputs[k]].readers++;
    for (int i = 0; i < graph->layer_count; i++)
        lower_layer(b, i);
    add_head(b);
}

static void mark_forward_node(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    fsl_adjoint *own = &b->adjoints[index];
    *own = (fsl_adjoint){.wanted = fsl_node_trains(b->step, node), .terms = {FSL_NONE, FSL_NONE}};
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        if (node->inputs[i] == FSL_NONE) continue;
        bool centres = i == 0 && node->norm != FSL_NONE && !b->step->running_statistics;
        b->adjoints[node->inputs[i]].shift_shows |= !centres;
        own->wanted |= b->adjoints[node->inputs[i]].wanted;
    }
}

static bool differentiate(fsl_step_builder *b, fsl_error *err)
{
    const fsl_step *step = b->step;
    for (int i = 0; i <= step->head; i++)
        mark_forward_node(b, i);
    for (int i = step->head; i >= 0; i--) {
        const fsl_node_def *row = fsl_node_row(&step->nodes[i]);
        if (!b->adjoints[i].wanted) continue;
        if (row->differentiate)
            row->differentiate(b, i);
        else if (row->result == FSL_GIVES_VALUE)
            return fsl_fail(err, "%s: its %s has no gradient; please report this",
                            step->graph->layers[step->nodes[i].layer].name, row->name);
    }
    return true;
}

/* A row that forgot a parameter would otherwise leave it untrained, and nothing would show it. */
static bool check_gradients(const fsl_step *step, fsl_error *err)
{
    const fsl_graph *graph = step->graph;
    int *gradients = fsl_calloc((size_t)graph->parameter_count, sizeof *gradients, err);
    if (!gradients) return false;
    for (const fsl_node *node = step->nodes; node < step->nodes + step->node_count; node++)
        for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++) {
            int parameter = fsl_node_finishes(step, node, role);
            if (parameter != FSL_NONE) gradients[parameter]++;
        }
    bool ok = true;
    for (int i = 0; ok && i < graph->parameter_count; i++) {
        const fsl_parameter *parameter = &graph->parameters[i];
        if (parameter->trained && parameter->layer != FSL_NONE && gradients[i] != 1)
            ok = fsl_fail(err, "%s: %s would get %d gradients in a step, not one; please report this",
                          graph->name, parameter->name, gradients[i]);
    }
    free(gradients);
    return ok;
}

static bool build(fsl_step_builder *b, fsl_error *err)
{
    fsl_step *step = b->step;
    lower(b);
    if (step->trains) {
        if (!differentiate(b, err)) return false;
        if (!check_gradients(step, err)) return false;
    }
    for (const fsl_node *node = step->nodes; node < step->nodes + step->node_count; node++)
        if (fsl_node_reduces(node)) step->pass_count = FSL_MAX(step->pass_count, node->pass + 1);
    return true;
}

bool fsl_step_build(fsl_step *step, const fsl_graph *graph, fsl_step_kind kind, fsl_error *err)
{
    size_t layers = (size_t)graph->layer_count, most_nodes = layers * FSL_MAX_NODES_PER_LAYER;
    *step = (fsl_step){.graph = graph,
                       .trains = kind != FSL_STEP_EVALUATE,
                       .fused = kind != FSL_STEP_TRAIN_UNFUSED,
                       .running_statistics = kind == FSL_STEP_EVALUATE || graph->frozen_statistics,
                       .nodes = fsl_calloc(most_nodes, sizeof *step->nodes, err),
                       .head = FSL_NONE};
    fsl_step_builder b = {.rows = fsl_node_rows,
                          .step = step,
                          .layers = fsl_calloc(layers, sizeof *b.layers, err),
                          .adjoints = fsl_calloc(most_nodes, sizeof *b.adjoints, err)};
    bool ok = step->nodes && b.layers && b.adjoints;
    if (ok) ok = build(&b, err);
    free(b.layers);
    free(b.adjoints);
    return ok;
}

void fsl_step_release(fsl_step *step)
{
    free(step->nodes);
    *step = (fsl_step){0};
}

static fsl_shape in_blocks(fsl_shape image, const fsl_layer *conv)
{
    int more = FSL_CEIL_DIV(conv->kernel, conv->stride) - 1;
    return (fsl_shape){conv->shape.height + more, conv->shape.width + more,
                       conv->stride * conv->stride * image.channels};
}

void fsl_step_pad_input(fsl_step *step, int channel_multiple)
{
    int readers = 0, last_reader = 0;
    for (const fsl_node *node = step->nodes; node <= step->nodes + step->head; node++) {
        if (node->inputs[0] != 0 && node->inputs[1] != 0) continue;
        if (!fsl_node_convolves(node) || step->graph->layers[node->owner].groups > 1) return;
        readers++;
        last_reader = node->layer;
    }

    fsl_shape *shape = &step->nodes[0].shape;
    const fsl_layer *conv = &step->graph->layers[last_reader];
    /* With a stride above the kernel, blocks would hold pixels that no window reads. */
    if (readers == 1 && conv->stride > 1 && conv->stride <= conv->kernel) {
        step->in_blocks_for = last_reader;
        *shape = in_blocks(*shape, conv);
    }
    int own = shape->channels;
    shape->channels = (int)fsl_round_up((size_t)own, (size_t)channel_multiple);
    step->input_zero_channels = shape->channels - own;
}
