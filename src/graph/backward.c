/* Derives the backward nodes from the forward ones, by one rule for each kind. */
#include "graph/backward.h"

#include <assert.h>

#include "base/alloc.h"
#include "graph/step_nodes.h"

typedef struct {
    bool wanted;      /* a trained parameter lies at or before this value */
    bool shift_shows; /* some reader sees a constant that is added to a channel; BatchNorm does not */
    int terms[2];     /* of its gradient, not yet added up */
} adjoint;

typedef struct {
    fsl_step *step;
    adjoint *adjoints; /* of the forward nodes */
} derivation;

static int gradient_of(derivation *d, int value)
{
    int *terms = d->adjoints[value].terms;
    if (terms[1] != FSL_NONE) {
        const fsl_node *node = &d->step->nodes[value];
        terms[0] = fsl_step_append(
            d->step, fsl_node_make(FSL_NODE_NORMALIZE, node->layer, node->shape, terms[0], terms[1]));
        terms[1] = FSL_NONE;
    }
    return terms[0];
}

static bool is_wanted(const derivation *d, int value)
{
    return value != FSL_NONE && d->adjoints[value].wanted;
}

static void add_term(derivation *d, int value, int term)
{
    if (!is_wanted(d, value)) return;
    bool first = gradient_of(d, value) == FSL_NONE;
    d->adjoints[value].terms[first ? 0 : 1] = term;
}

/* Adds a term, of this kind, to the gradient of the node's first input. */
static void pass_back(derivation *d, int index, fsl_node_kind kind, bool reads_input)
{
    const fsl_node *node = &d->step->nodes[index];
    int x = node->inputs[0];
    if (is_wanted(d, x))
        add_term(d, x,
                 fsl_step_append(d->step, fsl_node_make(kind, node->layer, d->step->nodes[x].shape,
                                                        gradient_of(d, index), reads_input ? x : FSL_NONE)));
}

static void conv_rule(derivation *d, int index)
{
    const fsl_node *node = &d->step->nodes[index];
    int grad = gradient_of(d, index);
    if (fsl_layer_trains(d->step->graph, node->layer, FSL_ROLE_WEIGHT))
        fsl_step_append(d->step,
                        fsl_node_make(FSL_NODE_WEIGHT_GRAD, node->layer, node->shape, grad, node->inputs[0]));
    if (fsl_layer_trains(d->step->graph, node->layer, FSL_ROLE_BIAS)) {
        /* Summing a gradient that is truly 0 would give rounding noise, which Adam scales up to whole steps.
         */
        int summed = d->adjoints[index].shift_shows ? grad : FSL_NONE;
        fsl_step_append(d->step,
                        fsl_node_make(FSL_NODE_BIAS_GRAD, node->layer, node->shape, summed, FSL_NONE));
    }
    pass_back(d, index, FSL_NODE_CONV_GRAD, false);
}

static bool has_trained_parameter(const fsl_graph *graph, int layer)
{
    return fsl_layer_trains(graph, layer, FSL_ROLE_WEIGHT) || fsl_layer_trains(graph, layer, FSL_ROLE_BIAS);
}

static int activation_gradient(derivation *d, int index)
{
    const fsl_node *node = &d->step->nodes[index];
    const int *terms = d->adjoints[index].terms;
    if (!d->step->fused) gradient_of(d, index);
    fsl_node grad = fsl_node_make(FSL_NODE_ACTIVATION_GRAD, node->layer, node->shape, terms[0], index);
    grad.inputs[2] = terms[1];
    grad.slope = node->slope;
    return fsl_step_append(d->step, grad);
}

static void normalize_rule(derivation *d, int index)
{
    const fsl_node *node = &d->step->nodes[index];
    int x = node->inputs[0], residual = node->inputs[1];

    /* With no residual the mask follows from x, which BatchNorm's gradient reads anyway. x is never
     * recovered from the output, because a scale can be 0. */
    bool masks_from_x = node->activates && node->norm != FSL_NONE && residual == FSL_NONE;
    int grad = node->activates && !masks_from_x ? activation_gradient(d, index) : gradient_of(d, index);
    add_term(d, residual, grad);
    if (node->norm == FSL_NONE) {
        add_term(d, x, grad);
        return;
    }

    fsl_node back = fsl_node_make(FSL_NODE_NORM_SUMS, node->norm, node->shape, grad, x);
    back.norm = node->norm;
    back.after = node->after;
    back.activates = masks_from_x;
    back.slope = node->slope;
    bool couples_images = !d->step->running_statistics && is_wanted(d, x);
    if (couples_images)
        back.after = fsl_step_append(d->step, back);
    else if (has_trained_parameter(d->step->graph, node->norm))
        fsl_step_append(d->step, back);
    back.kind = FSL_NODE_NORM_GRAD;
    if (fsl_node_follows_its_pool(d->step, node)) {
        /* The sums needed only the winners, but every value had a part in the statistics. */
        const fsl_node *pool = &d->step->nodes[x];
        back.kind = FSL_NODE_MAX_POOL_GRAD;
        back.layer = pool->layer;
        back.inputs[1] = x = pool->inputs[0];
        back.shape = d->step->nodes[x].shape;
    }
    if (is_wanted(d, x)) add_term(d, x, fsl_step_append(d->step, back));
}

static void max_pool_rule(derivation *d, int index)
{
    if (d->step->nodes[index].norm == FSL_NONE) pass_back(d, index, FSL_NODE_MAX_POOL_GRAD, true);
}

static void average_pool_rule(derivation *d, int index)
{
    pass_back(d, index, FSL_NODE_AVERAGE_POOL_GRAD, false);
}

static void flatten_rule(derivation *d, int index)
{
    pass_back(d, index, FSL_NODE_FLATTEN_GRAD, false);
}

static void head_rule(derivation *d, int index)
{
    const fsl_node *head = &d->step->nodes[index];
    fsl_node grad = fsl_node_make(FSL_NODE_FEATURE_GRAD, head->layer, head->shape, FSL_NONE, FSL_NONE);
    grad.after = index;
    add_term(d, head->inputs[0], fsl_step_append(d->step, grad));
}

static void (*const rules[FSL_NODE_KIND_COUNT])(derivation *d, int index) = {
    [FSL_NODE_CONV] = conv_rule,         [FSL_NODE_NORMALIZE] = normalize_rule,
    [FSL_NODE_MAX_POOL] = max_pool_rule, [FSL_NODE_AVERAGE_POOL] = average_pool_rule,
    [FSL_NODE_FLATTEN] = flatten_rule,   [FSL_NODE_HEAD] = head_rule,
};

static void mark_forward_node(derivation *d, int index)
{
    const fsl_node *node = &d->step->nodes[index];
    adjoint *own = &d->adjoints[index];
    *own = (adjoint){.terms = {FSL_NONE, FSL_NONE}};
    own->wanted =
        node->kind != FSL_NODE_MAX_POOL &&
        has_trained_parameter(d->step->graph, node->kind == FSL_NODE_CONV ? node->layer : node->norm);
    for (int i = 0; i < FSL_NODE_INPUTS; i++) {
        if (node->inputs[i] == FSL_NONE) continue;
        bool centres = i == 0 && node->norm != FSL_NONE && !d->step->running_statistics;
        d->adjoints[node->inputs[i]].shift_shows |= !centres;
        own->wanted |= d->adjoints[node->inputs[i]].wanted;
    }
}

bool fsl_step_differentiate(fsl_step *step, fsl_error *err)
{
    derivation d = {.step = step, .adjoints = fsl_calloc((size_t)step->node_count, sizeof *d.adjoints, err)};
    if (!d.adjoints) return false;
    for (int i = 0; i <= step->head; i++)
        mark_forward_node(&d, i);
    for (int i = step->head; i >= 0; i--) {
        fsl_node_kind kind = step->nodes[i].kind;
        /* The gradient through the statistics is part of BatchNorm's own. */
        if (!d.adjoints[i].wanted || kind == FSL_NODE_MOMENTS) continue;
        assert(rules[kind]);
        rules[kind](&d, i);
    }
    free(d.adjoints);
    return true;
}
