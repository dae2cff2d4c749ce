#include "graph/step_builder.h"

#include <assert.h>

#include "base/numbers.h"
#include "graph/nodes.h"

fsl_node fsl_node_make(fsl_node_kind kind, int layer, fsl_shape shape, int first_input, int second_input)
{
    return (fsl_node){.kind = kind,
                      .inputs = {first_input, second_input, FSL_NONE},
                      .after = FSL_NONE,
                      .layer = layer,
                      .owner = layer,
                      .norm = FSL_NONE,
                      .shape = shape};
}

static int append_in(fsl_step_builder *b, fsl_node node, fsl_precision precision)
{
    fsl_step *step = b->step;
    assert(step->node_count < FSL_MAX_NODES_PER_LAYER * step->graph->layer_count);
    node.pass = node.after == FSL_NONE ? 0 : step->nodes[node.after].pass + 1;
    for (int i = 0; i < FSL_NODE_INPUTS; i++)
        if (node.inputs[i] != FSL_NONE) node.pass = FSL_MAX(node.pass, step->nodes[node.inputs[i]].pass);
    node.backward = step->head != FSL_NONE;
    node.precision = precision;
    step->nodes[step->node_count] = node;
    return step->node_count++;
}

static int cast(fsl_step_builder *b, int value, fsl_precision precision)
{
    if (value == FSL_NONE || b->step->nodes[value].precision == precision) return value;
    const fsl_node *from = &b->step->nodes[value];
    return append_in(b, fsl_node_make(FSL_NODE_CAST, from->layer, from->shape, value, FSL_NONE), precision);
}

static fsl_precision precision_for(const fsl_step_builder *b, const fsl_node *node)
{
    const fsl_step *step = b->step;
    if (b->rows[node->kind]->multiply_adds) return step->graph->precision;
    bool wide = b->rows[node->kind]->widens;
    for (int i = 0; i < FSL_NODE_INPUTS && node->inputs[i] != FSL_NONE; i++)
        wide |= step->nodes[node->inputs[i]].precision == FSL_FLOAT32;
    return wide ? FSL_FLOAT32 : step->graph->precision;
}

int fsl_step_append(fsl_step_builder *b, fsl_node node)
{
    fsl_precision precision = precision_for(b, &node);
    for (int i = 0; i < FSL_NODE_INPUTS; i++)
        node.inputs[i] = cast(b, node.inputs[i], precision);
    return append_in(b, node, precision);
}

int fsl_layer_value(fsl_step_builder *b, int layer)
{
    fsl_lowered_layer *lowered = &b->layers[layer];
    if (lowered->value == FSL_NONE) lowered->value = fsl_step_append(b, lowered->held);
    return lowered->value;
}

const fsl_node *fsl_held_node(const fsl_step_builder *b, int layer)
{
    return b->layers[layer].value == FSL_NONE ? &b->layers[layer].held : NULL;
}

fsl_node fsl_layer_node(fsl_step_builder *b, fsl_node_kind kind, int layer)
{
    const fsl_layer *own = &b->step->graph->layers[layer];
    fsl_node node = fsl_node_make(kind, layer, own->shape, fsl_layer_value(b, own->inputs[0]), FSL_NONE);
    if (own->inputs[1] != FSL_NONE) node.inputs[1] = fsl_layer_value(b, own->inputs[1]);
    return node;
}

bool fsl_node_follows_its_pool(const fsl_step *step, const fsl_node *node)
{
    const fsl_node *x = &step->nodes[node->inputs[0]];
    return node->norm != FSL_NONE && x->kind == FSL_NODE_MAX_POOL && x->norm == node->norm;
}

bool fsl_wants_gradient(const fsl_step_builder *b, int value)
{
    return value != FSL_NONE && b->adjoints[value].wanted;
}

int fsl_gradient_of(fsl_step_builder *b, int value)
{
    int *terms = b->adjoints[value].terms;
    if (terms[1] != FSL_NONE) {
        const fsl_node *node = &b->step->nodes[value];
        terms[0] = fsl_step_append(
            b, fsl_node_make(FSL_NODE_NORMALIZE, node->layer, node->shape, terms[0], terms[1]));
        terms[1] = FSL_NONE;
    }
    return terms[0];
}

void fsl_add_term(fsl_step_builder *b, int value, int term)
{
    if (!fsl_wants_gradient(b, value)) return;
    term = cast(b, term, b->step->nodes[value].precision);
    bool first = fsl_gradient_of(b, value) == FSL_NONE;
    b->adjoints[value].terms[first ? 0 : 1] = term;
}

void fsl_pass_back_to(fsl_step_builder *b, int index, int x, fsl_node_kind kind, int also_reads)
{
    const fsl_node *node = &b->step->nodes[index];
    if (!fsl_wants_gradient(b, x)) return;
    fsl_node term =
        fsl_node_make(kind, node->owner, b->step->nodes[x].shape, fsl_gradient_of(b, index), also_reads);
    fsl_add_term(b, x, append_in(b, term, b->step->nodes[x].precision));
}
