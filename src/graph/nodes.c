#include "graph/nodes.h"

static fsl_traffic each_operand_once(const fsl_step *step, const fsl_node *node)
{
    fsl_traffic traffic = {.calls = 1, .bytes = fsl_node_reduces(node) ? 0 : fsl_node_bytes(node)};
    for (int i = 0; i < FSL_NODE_INPUTS && node->inputs[i] != FSL_NONE; i++)
        traffic.bytes += fsl_node_bytes(&step->nodes[node->inputs[i]]);
    return traffic;
}

fsl_traffic fsl_node_traffic(const fsl_step *step, const fsl_node *node)
{
    const fsl_node_def *row = fsl_node_row(node);
    return row->traffic ? row->traffic(step, node) : each_operand_once(step, node);
}

double fsl_node_multiply_adds(const fsl_step *step, const fsl_node *node)
{
    const fsl_node_def *row = fsl_node_row(node);
    return row->multiply_adds ? row->multiply_adds(step, node) : 0;
}

static fsl_traffic input_traffic(const fsl_step *step, const fsl_node *node)
{
    return (fsl_traffic){.calls = 1,
                         .bytes = fsl_shape_elements(step->graph->layers[0].shape) + fsl_node_bytes(node)};
}

static const fsl_node_def input_node = {
    .name = "input", .costing = FSL_COSTS_TRAFFIC, .traffic = input_traffic};

/* Convolutions. */

size_t fsl_node_weight_bytes(const fsl_step *step, const fsl_node *node)
{
    const fsl_graph *graph = step->graph;
    return graph->parameters[graph->layers[node->owner].parameters[FSL_ROLE_WEIGHT]].count * sizeof(float);
}

static double conv_multiply_adds(const fsl_step *step, const fsl_node *node)
{
    fsl_shape out = step->graph->layers[node->owner].shape;
    size_t weights = fsl_node_weight_bytes(step, node) / sizeof(float);
    return (double)weights * out.height * out.width;
}

static void differentiate_conv(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    int grad = fsl_gradient_of(b, index);
    if (fsl_node_trained(b->step, node, FSL_ROLE_WEIGHT) != FSL_NONE)
        fsl_step_append(b,
                        fsl_node_make(FSL_NODE_WEIGHT_GRAD, node->owner, node->shape, grad, node->inputs[0]));
    if (fsl_node_trained(b->step, node, FSL_ROLE_BIAS) != FSL_NONE) {
        /* A sum that is truly 0 would be rounding noise, which Adam scales up to whole steps. */
        int summed = b->adjoints[index].shift_shows ? grad : FSL_NONE;
        fsl_step_append(b, fsl_node_make(FSL_NODE_BIAS_GRAD, node->owner, node->shape, summed, FSL_NONE));
    }
    fsl_pass_back(b, index, FSL_NODE_CONV_GRAD, FSL_NONE);
}

static const fsl_node_def conv_node = {.name = "convolution",
                                       .costing = FSL_COSTS_CONVOLUTION,
                                       .multiply_adds = conv_multiply_adds,
                                       .differentiate = differentiate_conv};

static const fsl_node_def conv_grad_node = {
    .name = "data gradient", .costing = FSL_COSTS_CONVOLUTION, .multiply_adds = conv_multiply_adds};

static const fsl_node_def weight_grad_node = {.name = "weight gradient",
                                              .result = FSL_GIVES_FILTER_GRADIENT,
                                              .finishes = {[FSL_ROLE_WEIGHT] = true},
                                              .costing = FSL_COSTS_CONVOLUTION,
                                              .multiply_adds = conv_multiply_adds};

static const fsl_node_def bias_grad_node = {.name = "bias gradient",
                                            .result = FSL_GIVES_GRADIENT_SUMS,
                                            .finishes = {[FSL_ROLE_BIAS] = true},
                                            .costing = FSL_COSTS_TRAFFIC};

/* BatchNorm, add and ReLU. The gradient through the statistics is part of BatchNorm's own. */

static int activation_gradient(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    const int *terms = b->adjoints[index].terms;
    if (!b->step->fused) fsl_gradient_of(b, index);
    fsl_node grad = fsl_node_make(FSL_NODE_ACTIVATION_GRAD, node->layer, node->shape, terms[0], index);
    grad.inputs[2] = terms[1];
    grad.slope = node->slope;
    return fsl_step_append(b, grad);
}

static void differentiate_normalize(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    int x = node->inputs[0], residual = node->inputs[1];

    /* With no residual the mask follows from x, which BatchNorm's gradient reads anyway. x is never
     * recovered from the output, because a scale can be 0. */
    bool masks_from_x = node->activates && node->norm != FSL_NONE && residual == FSL_NONE;
    int grad = node->activates && !masks_from_x ? activation_gradient(b, index) : fsl_gradient_of(b, index);
    fsl_add_term(b, residual, grad);
    if (node->norm == FSL_NONE) {
        fsl_add_term(b, x, grad);
        return;
    }

    fsl_node back = fsl_node_make(FSL_NODE_NORM_SUMS, node->norm, node->shape, grad, x);
    back.norm = node->norm;
    back.after = node->after;
    back.activates = masks_from_x;
    back.slope = node->slope;
    bool couples_images = !b->step->running_statistics && fsl_wants_gradient(b, x);
    if (couples_images)
        back.after = fsl_step_append(b, back);
    else if (fsl_node_trains(b->step, node))
        fsl_step_append(b, back);
    back.kind = FSL_NODE_NORM_GRAD;
    if (fsl_node_follows_its_pool(b->step, node)) {
        /* The sums needed only the winners, but every value had a part in the statistics. */
        const fsl_node *pool = &b->step->nodes[x];
        back.kind = FSL_NODE_MAX_POOL_GRAD;
        back.layer = pool->layer;
        back.inputs[1] = x = pool->inputs[0];
        back.shape = b->step->nodes[x].shape;
    }
    if (fsl_wants_gradient(b, x)) fsl_add_term(b, x, fsl_step_append(b, back));
}

static const fsl_node_def moments_node = {
    .name = "statistics", .result = FSL_GIVES_STATISTICS, .costing = FSL_COSTS_TRAFFIC};

static const fsl_node_def normalize_node = {.name = "normalisation",
                                            .costing = FSL_COSTS_TRAFFIC,
                                            .elementwise = true,
                                            .takes_residual = true,
                                            .differentiate = differentiate_normalize};

static const fsl_node_def activation_grad_node = {
    .name = "ReLU gradient", .costing = FSL_COSTS_TRAFFIC, .elementwise = true};

static const fsl_node_def norm_sums_node = {.name = "gradient sums",
                                            .result = FSL_GIVES_GRADIENT_SUMS,
                                            .finishes = {[FSL_ROLE_WEIGHT] = true, [FSL_ROLE_BIAS] = true},
                                            .costing = FSL_COSTS_TRAFFIC};

static const fsl_node_def norm_grad_node = {
    .name = "BatchNorm gradient", .costing = FSL_COSTS_TRAFFIC, .elementwise = true};

/* Pools and flattening. */

/* The gradient of one that went ahead of a BatchNorm is part of that BatchNorm's. */
static void differentiate_max_pool(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    if (node->norm == FSL_NONE) fsl_pass_back(b, index, FSL_NODE_MAX_POOL_GRAD, node->inputs[0]);
}

static const fsl_node_def max_pool_node = {
    .name = "max-pool", .costing = FSL_COSTS_TRAFFIC, .differentiate = differentiate_max_pool};

static const fsl_node_def max_pool_grad_node = {.name = "max-pool gradient", .costing = FSL_COSTS_TRAFFIC};

static void differentiate_average_pool(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_AVERAGE_POOL_GRAD, FSL_NONE);
}

static const fsl_node_def average_pool_node = {.name = "average",
                                               .costing = FSL_COSTS_TRAFFIC,
                                               .changes_precision = true,
                                               .differentiate = differentiate_average_pool};

static const fsl_node_def average_pool_grad_node = {.name = "average's gradient",
                                                    .costing = FSL_COSTS_TRAFFIC};

static void differentiate_flatten(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_FLATTEN_GRAD, FSL_NONE);
}

static const fsl_node_def flatten_node = {.name = "flattening",
                                          .costing = FSL_COSTS_TRAFFIC,
                                          .changes_precision = true,
                                          .differentiate = differentiate_flatten};

static const fsl_node_def flatten_grad_node = {.name = "flattening's gradient", .costing = FSL_COSTS_TRAFFIC};

/* The head. */

/* The features are collected. */
static fsl_traffic head_traffic(const fsl_step *step, const fsl_node *node)
{
    (void)step;
    return (fsl_traffic){.calls = 1, .bytes = 2 * fsl_node_bytes(node), .copies = true};
}

static void differentiate_head(fsl_step_builder *b, int index)
{
    const fsl_node *head = &b->step->nodes[index];
    fsl_node grad = fsl_node_make(FSL_NODE_FEATURE_GRAD, head->layer, head->shape, FSL_NONE, FSL_NONE);
    grad.after = index;
    int value = fsl_step_append(b, grad);
    b->step->nodes[value].precision = FSL_FLOAT32;
    fsl_add_term(b, head->inputs[0], value);
}

static const fsl_node_def head_node = {.name = "head",
                                       .result = FSL_GIVES_LOSS,
                                       .costing = FSL_COSTS_TRAFFIC,
                                       .traffic = head_traffic,
                                       .differentiate = differentiate_head};

static const fsl_node_def feature_grad_node = {.name = "feature gradient", .costing = FSL_COSTS_NOTHING};

const fsl_node_def *const fsl_node_rows[FSL_NODE_KIND_COUNT] = {
#define FSL_NODE(NAME, name) &name##_node,
#include "graph/nodes.def"
};
