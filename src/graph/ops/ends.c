/* What every network has: the image, the head, and casts between its two precisions. */
#include "graph/head.h"
#include "graph/ops/common.h"

static fsl_node lower_input(fsl_step_builder *b, int index, const fsl_layer *layer)
{
    (void)b;
    return fsl_node_make(FSL_NODE_INPUT, index, layer->shape, FSL_NONE, FSL_NONE);
}

const fsl_op_def fsl_input_op = {.name = "input", .lower = lower_input};

static fsl_traffic input_traffic(const fsl_step *step, const fsl_node *node)
{
    return (fsl_traffic){.calls = 1,
                         .bytes = fsl_shape_elements(step->graph->layers[0].shape) + fsl_node_bytes(node)};
}

const fsl_node_def fsl_input_node = {.name = "input", .costing = FSL_COSTS_TRAFFIC, .traffic = input_traffic};

static fsl_traffic cast_traffic(const fsl_step *step, const fsl_node *node)
{
    size_t bytes = fsl_node_bytes(&step->nodes[node->inputs[0]]) + fsl_node_bytes(node);
    return (fsl_traffic){.calls = 1, .bytes = bytes, .copies = true};
}

static void differentiate_cast(fsl_step_builder *b, int index)
{
    fsl_add_term(b, b->step->nodes[index].inputs[0], fsl_gradient_of(b, index));
}

const fsl_node_def fsl_cast_node = {.name = "cast",
                                    .costing = FSL_COSTS_TRAFFIC,
                                    .traffic = cast_traffic,
                                    .differentiate = differentiate_cast};

/* The features are collected. */
static fsl_traffic head_traffic(const fsl_step *step, const fsl_node *node)
{
    (void)step;
    return (fsl_traffic){.calls = 1, .bytes = 2 * fsl_node_bytes(node), .copies = true};
}

/* Where nothing before the head waits for the batch, a head that need not either makes the step one pass. The
 * loss and the head's own gradients still come from all features at its end, which costs next to nothing. */
static void differentiate_head(fsl_step_builder *b, int index)
{
    const fsl_node *head = &b->step->nodes[index];
    fsl_node grad = fsl_node_make(FSL_NODE_FEATURE_GRAD, head->layer, head->shape, FSL_NONE, FSL_NONE);
    const fsl_head *kind = b->step->graph->head;
    b->step->head_by_image = b->step->fused && kind && kind->by_image && head->pass == 0;
    if (b->step->head_by_image) {
        grad.kind = FSL_NODE_HEAD_GRAD;
        grad.inputs[0] = head->inputs[0];
    } else {
        grad.after = index;
    }
    int value = fsl_step_append(b, grad);
    b->step->nodes[value].precision = FSL_FLOAT32;
    fsl_add_term(b, head->inputs[0], value);
}

const fsl_node_def fsl_head_node = {.name = "head",
                                    .result = FSL_GIVES_LOSS,
                                    .costing = FSL_COSTS_TRAFFIC,
                                    .traffic = head_traffic,
                                    .differentiate = differentiate_head};

const fsl_node_def fsl_feature_grad_node = {.name = "feature gradient", .costing = FSL_COSTS_NOTHING};

const fsl_node_def fsl_head_grad_node = {.name = "feature gradient", .costing = FSL_COSTS_HEAD};
