#include "runtime/node_calls.h"

#include "runtime/head_step.h"

static fsl_extent own_extent(const fsl_node_call *c)
{
    return fsl_chunk_extent(c, c->node->shape);
}

static fsl_extent input_extent(const fsl_node_call *c)
{
    return fsl_chunk_extent(c, fsl_node_at(c, c->node->inputs[0])->shape);
}

static float *parameter(const fsl_node_call *c, fsl_role role)
{
    return fsl_arena_layer_parameter(c->arena, c->node->owner, role);
}

static void *accumulator(const fsl_node_call *c)
{
    return fsl_scratch_operand(c, c->instruction->state);
}

static bool run_input(const fsl_node_call *c)
{
    const fsl_arena *arena = c->arena;
    const fsl_step *step = c->program->step;
    fsl_shape image = c->graph->layers[0].shape;
    fsl_unpack_args args = {.extent = fsl_chunk_extent(c, image),
                            .out = fsl_output_operand(c),
                            .pixels =
                                fsl_arena_pixels(arena) + (size_t)c->first_image * fsl_shape_elements(image),
                            .zero_channels = step->input_zero_channels};
    if (step->in_blocks_for) args.in_blocks_for = fsl_layer_window(c->graph, step->in_blocks_for);
    for (int i = 0; i < image.channels; i++) {
        args.scale[i] = 1 / (255 * arena->options.std[i]);
        args.shift[i] = -arena->options.mean[i] / arena->options.std[i];
    }
    return FSL_CALL_KERNEL(c, unpack, &args);
}

static bool run_cast(const fsl_node_call *c)
{
    fsl_unary_args args = {own_extent(c), fsl_output_operand(c), fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, copy, &args);
}

/* Convolutions. */

static fsl_conv_args conv_args(const fsl_node_call *c, fsl_images x, fsl_images y)
{
    const fsl_instruction *run = c->instruction;
    fsl_conv_args args = {.problem = fsl_chunk_problem(c),
                          .x = x,
                          .y = y,
                          .weights = fsl_scratch_operand(c, run->state),
                          .workspace = fsl_scratch_operand(c, run->workspace),
                          .first = c->first_image == 0,
                          .x_map = fsl_node_map(c, run->prologue),
                          .y_map = fsl_node_map(c, run->epilogue),
                          .y_sums = fsl_scratch_operand(c, run->sums)};
    if (args.workspace) args.workspace_bytes = c->pass->buffers[run->workspace.buffer].bytes;
    if (!args.weights) args.weights = parameter(c, FSL_ROLE_WEIGHT);
    return args;
}

static bool run_conv(const fsl_node_call *c)
{
    fsl_conv_args args = conv_args(c, fsl_input_operand(c, 0), fsl_output_operand(c));
    args.residual = fsl_input_operand(c, 1);
    fsl_channel_map bias = {.shift = parameter(c, FSL_ROLE_BIAS)};
    if (bias.shift && c->instruction->fuses) args.y_map = bias;
    if (!FSL_CALL_KERNEL(c, conv_run, &args)) return false;
    if (!bias.shift || c->instruction->fuses) return true;
    fsl_normalize_args add_bias = {.extent = own_extent(c), .out = args.y, .x = args.y, .map = bias};
    return FSL_CALL_KERNEL(c, normalize, &add_bias);
}

static bool run_conv_grad(const fsl_node_call *c)
{
    fsl_conv_args args = conv_args(c, fsl_output_operand(c), fsl_input_operand(c, 0));
    return FSL_CALL_KERNEL(c, conv_run, &args);
}

static bool run_weight_grad(const fsl_node_call *c)
{
    fsl_conv_args args = conv_args(c, fsl_input_operand(c, 1), fsl_input_operand(c, 0));
    return FSL_CALL_KERNEL(c, conv_run, &args);
}

static bool run_bias_grad(const fsl_node_call *c)
{
    fsl_norm_grad_args args = {
        .extent = own_extent(c), .grad = fsl_input_operand(c, 0), .sums = accumulator(c)};
    return FSL_CALL_KERNEL(c, add_norm_sums, &args);
}

/* BatchNorm, add and activations. */

static bool run_moments(const fsl_node_call *c)
{
    fsl_moments_args args = {own_extent(c), fsl_input_operand(c, 0), accumulator(c)};
    return FSL_CALL_KERNEL(c, add_moments, &args);
}

static bool run_normalize(const fsl_node_call *c)
{
    fsl_normalize_args args = {own_extent(c), fsl_output_operand(c), fsl_input_operand(c, 0),
                               fsl_input_operand(c, 1), fsl_node_map(c, c->instruction->node)};
    return FSL_CALL_KERNEL(c, normalize, &args);
}

static bool run_activation_grad(const fsl_node_call *c)
{
    fsl_activation_grad_args args = {.extent = own_extent(c),
                                     .out = fsl_output_operand(c),
                                     .grad = fsl_input_operand(c, 0),
                                     .at = fsl_input_operand(c, 1),
                                     .other_grad = fsl_input_operand(c, 2),
                                     .activation = c->node->activation,
                                     .slope = c->node->slope};
    return FSL_CALL_KERNEL(c, activation_grad, &args);
}

static fsl_norm_grad_args norm_grad_args(const fsl_node_call *c)
{
    return (fsl_norm_grad_args){.extent = own_extent(c),
                                .out = fsl_output_operand(c),
                                .grad = fsl_input_operand(c, 0),
                                .x = fsl_input_operand(c, 1),
                                .coefficients = fsl_arena_coefficients(c->arena, c->node->norm),
                                .activation = c->node->activation,
                                .slope = c->node->slope,
                                .sums = accumulator(c)};
}

static bool run_norm_sums(const fsl_node_call *c)
{
    fsl_norm_grad_args args = norm_grad_args(c);
    return FSL_CALL_KERNEL(c, add_norm_sums, &args);
}

static bool run_norm_grad(const fsl_node_call *c)
{
    fsl_norm_grad_args args = norm_grad_args(c);
    return FSL_CALL_KERNEL(c, norm_grad, &args);
}

/* Pools and flattening. The kernels that turn an image into a vector, or back, take the image's extent. */

static fsl_pool_args pool_args(const fsl_node_call *c, fsl_images x)
{
    fsl_pool_args args = {.window = fsl_layer_window(c->graph, c->node->layer),
                          .images = c->images,
                          .out = fsl_output_operand(c),
                          .x = x};
    if (c->node->norm != FSL_NONE)
        args.gamma = fsl_arena_layer_parameter(c->arena, c->node->norm, FSL_ROLE_WEIGHT);
    return args;
}

static bool run_max_pool(const fsl_node_call *c)
{
    fsl_pool_args args = pool_args(c, fsl_input_operand(c, 0));
    return FSL_CALL_KERNEL(c, max_pool, &args);
}

static bool run_max_pool_grad(const fsl_node_call *c)
{
    fsl_pool_args args = pool_args(c, fsl_input_operand(c, 1));
    args.grad = fsl_input_operand(c, 0);
    args.coefficients = fsl_arena_coefficients(c->arena, c->node->norm);
    args.activation = c->node->activation;
    args.slope = c->node->slope;
    return FSL_CALL_KERNEL(c, max_pool_grad, &args);
}

static bool run_average_pool(const fsl_node_call *c)
{
    fsl_unary_args args = {input_extent(c), fsl_output_operand(c), fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, average_pool, &args);
}

static bool run_average_pool_grad(const fsl_node_call *c)
{
    fsl_unary_args args = {own_extent(c), fsl_output_operand(c), fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, average_pool_grad, &args);
}

static fsl_window_average_args window_average_args(const fsl_node_call *c)
{
    return (fsl_window_average_args){fsl_layer_window(c->graph, c->node->owner), c->images,
                                     fsl_output_operand(c), fsl_input_operand(c, 0),
                                     c->graph->layers[c->node->owner].count_padding};
}

static bool run_window_average(const fsl_node_call *c)
{
    fsl_window_average_args args = window_average_args(c);
    return FSL_CALL_KERNEL(c, window_average, &args);
}

static bool run_window_average_grad(const fsl_node_call *c)
{
    fsl_window_average_args args = window_average_args(c);
    return FSL_CALL_KERNEL(c, window_average_grad, &args);
}

static bool run_flatten(const fsl_node_call *c)
{
    fsl_unary_args args = {input_extent(c), fsl_output_operand(c), fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, transpose, &args);
}

static bool run_flatten_grad(const fsl_node_call *c)
{
    fsl_extent image = own_extent(c);
    fsl_unary_args args = {
        {image.images, image.channels, image.pixels}, fsl_output_operand(c), fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, transpose, &args);
}

/* LayerNorm. */

static fsl_layer_norm_args layer_norm_args(const fsl_node_call *c)
{
    fsl_layer_norm_args args = {.extent = own_extent(c),
                                .out = fsl_output_operand(c),
                                .x = fsl_input_operand(c, c->node->backward ? 1 : 0),
                                .other_grad = fsl_input_operand(c, 2),
                                .gamma = parameter(c, FSL_ROLE_WEIGHT),
                                .beta = parameter(c, FSL_ROLE_BIAS),
                                .epsilon = c->graph->layers[c->node->owner].epsilon,
                                .sums = accumulator(c)};
    if (c->node->backward) args.grad = fsl_input_operand(c, 0);
    return args;
}

static bool run_layer_norm(const fsl_node_call *c)
{
    fsl_layer_norm_args args = layer_norm_args(c);
    return FSL_CALL_KERNEL(c, layer_norm, &args);
}

static bool run_layer_norm_sums(const fsl_node_call *c)
{
    fsl_layer_norm_args args = layer_norm_args(c);
    return FSL_CALL_KERNEL(c, add_layer_norm_sums, &args);
}

static bool run_layer_norm_grad(const fsl_node_call *c)
{
    fsl_layer_norm_args args = layer_norm_args(c);
    return FSL_CALL_KERNEL(c, layer_norm_grad, &args);
}

/* Tokens. */

static bool copy_tokens(const fsl_node_call *c, int count, fsl_images out, fsl_images in)
{
    fsl_unary_args args = {{c->images, count, c->node->shape.channels}, out, in};
    return FSL_CALL_KERNEL(c, copy, &args);
}

static fsl_images after_first_token(const fsl_node_call *c, fsl_images tokens)
{
    return fsl_images_from(tokens, c->node->shape.channels);
}

static bool run_class_token(const fsl_node_call *c)
{
    fsl_images out = fsl_output_operand(c), token = {parameter(c, FSL_ROLE_BIAS), 0, FSL_FLOAT32};
    if (!copy_tokens(c, 1, out, token)) return false;
    return copy_tokens(c, input_extent(c).pixels, after_first_token(c, out), fsl_input_operand(c, 0));
}

static bool run_class_token_grad(const fsl_node_call *c)
{
    return copy_tokens(c, own_extent(c).pixels, fsl_output_operand(c),
                       after_first_token(c, fsl_input_operand(c, 0)));
}

static bool run_positions(const fsl_node_call *c)
{
    fsl_normalize_args args = {.extent = {c->images, 1, (int)fsl_shape_elements(c->node->shape)},
                               .out = fsl_output_operand(c),
                               .x = fsl_input_operand(c, 0),
                               .map.shift = parameter(c, FSL_ROLE_BIAS)};
    return FSL_CALL_KERNEL(c, normalize, &args);
}

static bool run_first_token(const fsl_node_call *c)
{
    return copy_tokens(c, 1, fsl_output_operand(c), fsl_input_operand(c, 0));
}

static bool run_first_token_grad(const fsl_node_call *c)
{
    if (!copy_tokens(c, own_extent(c).pixels, fsl_output_operand(c), (fsl_images){0})) return false;
    return run_first_token(c);
}

static fsl_attention_args attention_args(const fsl_node_call *c, fsl_images qkv)
{
    return (fsl_attention_args){.problem = fsl_node_attention(c->program->step, c->node, c->images),
                                .qkv = qkv,
                                .workspace = fsl_scratch_operand(c, c->instruction->workspace)};
}

static bool run_attention(const fsl_node_call *c)
{
    fsl_attention_args args = attention_args(c, fsl_input_operand(c, 0));
    args.y = fsl_output_operand(c);
    return FSL_CALL_KERNEL(c, attention, &args);
}

static bool run_attention_grad(const fsl_node_call *c)
{
    fsl_attention_args args = attention_args(c, fsl_input_operand(c, 1));
    args.grad = fsl_input_operand(c, 0);
    args.qkv_grad = fsl_output_operand(c);
    return FSL_CALL_KERNEL(c, attention_grad, &args);
}

/* GELU. */

static bool run_gelu(const fsl_node_call *c)
{
    fsl_gelu_args args = {
        .extent = own_extent(c), .out = fsl_output_operand(c), .x = fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, gelu, &args);
}

static bool run_gelu_grad(const fsl_node_call *c)
{
    fsl_gelu_args args = {own_extent(c), fsl_output_operand(c), fsl_input_operand(c, 1),
                          fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, gelu_grad, &args);
}

/* Whole channels. */

static bool run_scale(const fsl_node_call *c)
{
    fsl_normalize_args args = {own_extent(c),
                               fsl_output_operand(c),
                               fsl_input_operand(c, 0),
                               fsl_input_operand(c, 1),
                               {.scale = parameter(c, FSL_ROLE_WEIGHT)}};
    return FSL_CALL_KERNEL(c, normalize, &args);
}

static bool run_scale_sums(const fsl_node_call *c)
{
    return run_norm_sums(c);
}

static bool run_gate(const fsl_node_call *c)
{
    fsl_gate_args args = {.extent = own_extent(c),
                          .out = fsl_output_operand(c),
                          .x = fsl_input_operand(c, 0),
                          .gates = fsl_input_operand(c, 1)};
    return FSL_CALL_KERNEL(c, gate, &args);
}

static bool run_gate_grad(const fsl_node_call *c)
{
    fsl_gate_args args = {.extent = input_extent(c),
                          .out = fsl_output_operand(c),
                          .x = fsl_input_operand(c, 1),
                          .grad = fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, gate_grad, &args);
}

static bool run_concat(const fsl_node_call *c)
{
    fsl_concatenation_args args = {own_extent(c), fsl_output_operand(c), fsl_input_operand(c, 0),
                                   fsl_input_operand(c, 1), input_extent(c).channels};
    return FSL_CALL_KERNEL(c, concatenate, &args);
}

static bool run_first_part(const fsl_node_call *c)
{
    fsl_concatenation_args args = {.extent = input_extent(c),
                                   .whole = fsl_input_operand(c, 0),
                                   .first = fsl_output_operand(c),
                                   .first_channels = c->node->shape.channels};
    return FSL_CALL_KERNEL(c, split, &args);
}

static bool run_second_part(const fsl_node_call *c)
{
    fsl_concatenation_args args = {
        .extent = input_extent(c), .whole = fsl_input_operand(c, 0), .second = fsl_output_operand(c)};
    args.first_channels = args.extent.channels - c->node->shape.channels;
    return FSL_CALL_KERNEL(c, split, &args);
}

/* The head. */

static bool run_head(const fsl_node_call *c)
{
    fsl_unary_args args = {own_extent(c), fsl_feature_rows(c, c->arena->plan->resident.features),
                           fsl_input_operand(c, 0)};
    return FSL_CALL_KERNEL(c, copy, &args);
}

static bool run_feature_grad(const fsl_node_call *c)
{
    return fsl_fail(c->err, "only the head computes the features' gradient");
}

static bool run_head_grad(const fsl_node_call *c)
{
    fsl_share_range images = {(size_t)c->first_image, (size_t)c->images};
    return fsl_head_differentiate(c->arena, images, fsl_input_operand(c, 0).data, fsl_output_operand(c).data,
                                  fsl_scratch_operand(c, c->instruction->workspace), c->err);
}

bool fsl_run_node(const fsl_node_call *c)
{
    static bool (*const runners[])(const fsl_node_call *c) = {
#define FSL_NODE(NAME, name) run_##name,
#include "graph/nodes.def"
    };
    return runners[c->node->kind](c);
}
