/* What a transformer does with its tokens as a sequence. They are an image of one row, and any other image
 * counts as its pixels in row order. */
#include "graph/ops/common.h"

static int tokens_of(fsl_shape shape)
{
    return shape.height * shape.width;
}

static fsl_shape one_token(fsl_shape shape)
{
    return (fsl_shape){1, 1, shape.channels};
}

/* A parameter that is added to each image has the gradient of a bias, with a channel for each of its values.
 */
static void sum_over_images(fsl_step_builder *b, int index, int values)
{
    const fsl_node *node = &b->step->nodes[index];
    if (!fsl_node_trains(b->step, node)) return;
    fsl_shape summed = {1, 1, values};
    fsl_step_append(
        b, fsl_node_make(FSL_NODE_BIAS_GRAD, node->owner, summed, fsl_gradient_of(b, index), FSL_NONE));
}

/* The class token, which is put before the others. */

static bool class_token_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, tokens_of(inputs[0]) + 1, inputs[0].channels};
    return true;
}

static void class_token_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                                   const fsl_layer *layer)
{
    (void)graph;
    specs[FSL_ROLE_BIAS] =
        (fsl_parameter_spec){NULL, {1, 1, layer->shape.channels}, {FSL_START_NORMAL, 1e-6}};
}

const fsl_op_def fsl_class_token_op = {.name = "class_token",
                                       .inputs = 1,
                                       .shape = class_token_shape,
                                       .parameters = class_token_parameters,
                                       .node = FSL_NODE_CLASS_TOKEN};

static void differentiate_class_token(fsl_step_builder *b, int index)
{
    sum_over_images(b, index, b->step->nodes[index].shape.channels);
    fsl_pass_back(b, index, FSL_NODE_CLASS_TOKEN_GRAD, FSL_NONE);
}

static fsl_traffic class_token_traffic(const fsl_step *step, const fsl_node *node)
{
    size_t bytes = fsl_node_bytes(node) + fsl_node_bytes(&step->nodes[node->inputs[0]]);
    return (fsl_traffic){.calls = 2, .bytes = bytes, .copies = true};
}

const fsl_node_def fsl_class_token_node = {.name = "class token",
                                           .costing = FSL_COSTS_TRAFFIC,
                                           .traffic = class_token_traffic,
                                           .widens = true,
                                           .differentiate = differentiate_class_token};

/* Of a node whose value is a part of its input. */
static fsl_traffic part_traffic(const fsl_step *step, const fsl_node *node)
{
    size_t read =
        fsl_shape_elements(node->shape) * fsl_precision_bytes(step->nodes[node->inputs[0]].precision);
    return (fsl_traffic){.calls = 1, .bytes = read + fsl_node_bytes(node), .copies = true};
}

const fsl_node_def fsl_class_token_grad_node = {
    .name = "patches' gradient", .costing = FSL_COSTS_TRAFFIC, .traffic = part_traffic};

/* Position embeddings. */

static void position_parameters(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                                const fsl_layer *layer)
{
    (void)graph;
    specs[FSL_ROLE_BIAS] = (fsl_parameter_spec){
        NULL, {1, tokens_of(layer->shape), layer->shape.channels}, {FSL_START_NORMAL, 0.02}};
}

const fsl_op_def fsl_position_embedding_op = {.name = "position_embedding",
                                              .inputs = 1,
                                              .shape = fsl_same_shape,
                                              .parameters = position_parameters,
                                              .node = FSL_NODE_POSITIONS};

static void differentiate_positions(fsl_step_builder *b, int index)
{
    const fsl_node *node = &b->step->nodes[index];
    sum_over_images(b, index, (int)fsl_shape_elements(node->shape));
    fsl_add_term(b, node->inputs[0], fsl_gradient_of(b, index));
}

const fsl_node_def fsl_positions_node = {.name = "position embedding",
                                         .costing = FSL_COSTS_TRAFFIC,
                                         .elementwise = true,
                                         .widens = true,
                                         .differentiate = differentiate_positions};

/* The first token alone. */

const fsl_op_def fsl_first_token_op = {
    .name = "first_token", .inputs = 1, .shape = fsl_one_pixel_shape, .node = FSL_NODE_FIRST_TOKEN};

static void differentiate_first_token(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_FIRST_TOKEN_GRAD, FSL_NONE);
}

const fsl_node_def fsl_first_token_node = {.name = "first token",
                                           .costing = FSL_COSTS_TRAFFIC,
                                           .traffic = part_traffic,
                                           .changes_precision = true,
                                           .differentiate = differentiate_first_token};

/* Zeros, and then the token over them. */
static fsl_traffic first_token_grad_traffic(const fsl_step *step, const fsl_node *node)
{
    size_t token = fsl_shape_elements(one_token(node->shape)) * fsl_precision_bytes(node->precision);
    size_t bytes = fsl_node_bytes(node) + fsl_node_bytes(&step->nodes[node->inputs[0]]) + token;
    return (fsl_traffic){.calls = 2, .bytes = bytes, .copies = true};
}

const fsl_node_def fsl_first_token_grad_node = {
    .name = "first token's gradient", .costing = FSL_COSTS_TRAFFIC, .traffic = first_token_grad_traffic};

/* Attention. Its scores are never stored: the gradient finds them again. */

static bool attention_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    enum { MOST_TOKENS = 1 << 15 }; /* so that one head's scores are no larger than any other value */
    layer->shape = inputs[0];
    layer->shape.channels /= 3;
    if (inputs[0].channels % (3 * layer->heads))
        return fsl_reject(err,
                          "%d channels are not q, k and v for %d heads; put a linear layer before it, with a "
                          "multiple of %d channels",
                          inputs[0].channels, layer->heads, 3 * layer->heads);
    if (tokens_of(inputs[0]) > MOST_TOKENS)
        return fsl_reject(err, "it has more than %d tokens; lower data.image_size", MOST_TOKENS);
    return true;
}

const fsl_op_def fsl_attention_op = {.name = "attention",
                                     .inputs = 1,
                                     .required_keys = FSL_KEY_HEADS,
                                     .shape = attention_shape,
                                     .node = FSL_NODE_ATTENTION};

/* Forward, the scores and the average. Backward, the scores again and the gradients of weights, q, k and v.
 */
static double attention_multiply_adds(const fsl_step *step, const fsl_node *node)
{
    fsl_shape y = step->graph->layers[node->owner].shape;
    return (node->backward ? 5.0 : 2.0) * tokens_of(y) * (double)fsl_shape_elements(y);
}

static void differentiate_attention(fsl_step_builder *b, int index)
{
    fsl_pass_back(b, index, FSL_NODE_ATTENTION_GRAD, b->step->nodes[index].inputs[0]);
}

const fsl_node_def fsl_attention_node = {.name = "attention",
                                         .costing = FSL_COSTS_ATTENTION,
                                         .multiply_adds = attention_multiply_adds,
                                         .differentiate = differentiate_attention};

const fsl_node_def fsl_attention_grad_node = {
    .name = "attention's gradient", .costing = FSL_COSTS_ATTENTION, .multiply_adds = attention_multiply_adds};
