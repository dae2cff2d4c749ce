/* Layers to nodes. A BatchNorm, an add and a ReLU in a row become one node if nothing else reads the
 * values between them, and a max-pool may go ahead of it, so such a node is held back until its reader is
 * known. */
#include "graph/lower.h"

#include "base/alloc.h"
#include "graph/step_nodes.h"

typedef struct {
    int readers;
    int node;      /* FSL_NONE while it is held back */
    fsl_node held; /* a normalise node that its one reader may extend */
} lowered_layer;

typedef struct {
    fsl_step *step;
    lowered_layer *layers;
} lowering;

static int value_of(lowering *l, int layer)
{
    lowered_layer *lowered = &l->layers[layer];
    if (lowered->node == FSL_NONE) lowered->node = fsl_step_append(l->step, lowered->held);
    return lowered->node;
}

static bool is_held(const lowering *l, int layer)
{
    return l->layers[layer].node == FSL_NONE;
}

static fsl_node apply(lowering *l, fsl_node_kind kind, int index, int input_layer)
{
    return fsl_node_make(kind, index, l->step->graph->layers[index].shape, value_of(l, input_layer),
                         FSL_NONE);
}

static fsl_node lower_batch_norm(lowering *l, int index, const fsl_layer *layer)
{
    fsl_node node = apply(l, FSL_NODE_NORMALIZE, index, layer->inputs[0]);
    node.norm = index;
    if (!l->step->running_statistics) {
        fsl_node moments = node;
        moments.kind = FSL_NODE_MOMENTS;
        node.after = fsl_step_append(l->step, moments);
    }
    return node;
}

static fsl_node lower_add(lowering *l, int index, const fsl_layer *layer)
{
    for (int side = 0; side < 2; side++) {
        fsl_node node = l->layers[layer->inputs[side]].held;
        if (is_held(l, layer->inputs[side]) && !node.activates && node.inputs[1] == FSL_NONE) {
            node.inputs[1] = value_of(l, layer->inputs[1 - side]);
            return node;
        }
    }
    fsl_node node = apply(l, FSL_NODE_NORMALIZE, index, layer->inputs[0]);
    node.inputs[1] = value_of(l, layer->inputs[1]);
    return node;
}

static fsl_node lower_relu(lowering *l, int index, const fsl_layer *layer)
{
    int input = layer->inputs[0];
    fsl_node node = is_held(l, input) && !l->layers[input].held.activates
                        ? l->layers[input].held
                        : apply(l, FSL_NODE_NORMALIZE, index, input);
    node.activates = true;
    node.slope = layer->slope;
    return node;
}

/* BatchNorm and ReLU keep the order of a channel's values, or reverse it if the scale is negative. So the
 * pool can go first, and they are then applied to its winners alone: in a ResNet's stem, a quarter of the
 * values. */
static fsl_node lower_max_pool(lowering *l, int index, const fsl_layer *layer)
{
    int input = layer->inputs[0];
    fsl_node map = l->layers[input].held;
    if (!is_held(l, input) || map.norm == FSL_NONE || map.inputs[1] != FSL_NONE)
        return apply(l, FSL_NODE_MAX_POOL, index, input);
    fsl_node pool = fsl_node_make(FSL_NODE_MAX_POOL, index, layer->shape, map.inputs[0], FSL_NONE);
    pool.norm = map.norm;
    map.inputs[0] = fsl_step_append(l->step, pool);
    map.shape = layer->shape;
    return map;
}

static fsl_node lower_layer(lowering *l, int index)
{
    const fsl_layer *layer = &l->step->graph->layers[index];
    switch (layer->op) {
    case FSL_OP_CONV: return apply(l, FSL_NODE_CONV, index, layer->inputs[0]);
    case FSL_OP_BATCH_NORM: return lower_batch_norm(l, index, layer);
    case FSL_OP_RELU: return lower_relu(l, index, layer);
    case FSL_OP_ADD: return lower_add(l, index, layer);
    case FSL_OP_MAX_POOL: return lower_max_pool(l, index, layer);
    case FSL_OP_AVERAGE_POOL: return apply(l, FSL_NODE_AVERAGE_POOL, index, layer->inputs[0]);
    case FSL_OP_FLATTEN: return apply(l, FSL_NODE_FLATTEN, index, layer->inputs[0]);
    case FSL_OP_INPUT:
    case FSL_OP_COUNT: break; /* no default, so that the compiler names an op that is missing here */
    }
    return fsl_node_make(FSL_NODE_INPUT, index, layer->shape, FSL_NONE, FSL_NONE);
}

/* The features are float32 in every precision. Of the kernels that can end a network, only the average and
 * the flattening change a value's precision, so any other last layer is followed by a flattening. */
static int features_of(lowering *l, int last)
{
    fsl_step *step = l->step;
    int features = value_of(l, last);
    fsl_node_kind kind = step->nodes[features].kind;
    if (step->graph->precision != FSL_FLOAT32 && kind != FSL_NODE_AVERAGE_POOL && kind != FSL_NODE_FLATTEN)
        features = fsl_step_append(step, apply(l, FSL_NODE_FLATTEN, last, last));
    step->nodes[features].precision = FSL_FLOAT32;
    return features;
}

bool fsl_step_lower(fsl_step *step, fsl_error *err)
{
    const fsl_graph *graph = step->graph;
    lowering l = {.step = step, .layers = fsl_calloc((size_t)graph->layer_count, sizeof *l.layers, err)};
    if (!l.layers) return false;
    for (int i = 0; i < graph->layer_count; i++)
        for (int k = 0; k < 2; k++)
            if (graph->layers[i].inputs[k] != FSL_NONE) l.layers[graph->layers[i].inputs[k]].readers++;

    for (int i = 0; i < graph->layer_count; i++) {
        fsl_node node = lower_layer(&l, i);
        node.layer = i;
        bool hold = step->fused && node.kind == FSL_NODE_NORMALIZE &&
                    !fsl_node_follows_its_pool(step, &node) && l.layers[i].readers == 1;
        l.layers[i].held = node;
        l.layers[i].node = hold ? FSL_NONE : fsl_step_append(step, node);
    }
    int last = graph->layer_count - 1;
    step->head = fsl_step_append(
        step, fsl_node_make(FSL_NODE_HEAD, last, graph->layers[last].shape, features_of(&l, last), FSL_NONE));
    free(l.layers);
    return true;
}
