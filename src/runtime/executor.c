#include "runtime/executor.h"

#include <assert.h>

#include "base/numbers.h"
#include "runtime/exchange.h"
#include "runtime/gradients.h"
#include "runtime/guards.h"
#include "runtime/head_step.h"

/* One instruction on one chunk. */
typedef struct {
    const fsl_executor *executor;
    const fsl_arena *arena;
    const fsl_graph *graph;
    fsl_backend *be;
    const fsl_program *program;
    const fsl_pass *pass;
    const fsl_instruction *instruction;
    const fsl_node *node;
    int first_image, images;
    fsl_error *err;
} call;

#define KERNEL(c, name, args) (c)->be->kernels->name((c)->be, args, (c)->err)

static const fsl_node *node_at(const call *c, int index)
{
    return &c->program->step->nodes[index];
}

static void *scratch(const call *c, fsl_operand operand)
{
    if (operand.region == FSL_NOWHERE) return NULL;
    return fsl_arena_scratch(c->arena, c->program) + c->pass->buffers[operand.buffer].offset;
}

static fsl_images feature_rows(const call *c, size_t offset)
{
    int64_t width = c->graph->feature_width;
    int row = (c->program->step->trains ? c->arena->plan->share.first : 0) + c->first_image;
    return (fsl_images){fsl_arena_floats(c->arena, offset) + row * width, width, FSL_FLOAT32};
}

static fsl_images images_at(const call *c, fsl_operand operand, int value)
{
    if (operand.region == FSL_NOWHERE) return (fsl_images){0};
    if (operand.region == FSL_IN_FEATURE_GRADS)
        return feature_rows(c, c->arena->plan->resident.feature_grads);
    const fsl_node *node = node_at(c, value);
    fsl_images images = {.stride = (int64_t)fsl_shape_elements(node->shape), .precision = node->precision};
    if (operand.region == FSL_IN_SCRATCH) {
        images.data = scratch(c, operand);
        return images;
    }
    const fsl_program *program = c->program;
    size_t offset = program->shelf[operand.buffer].offset;
    if (program->layout == FSL_SHELF_BY_VALUE) {
        images.data = fsl_arena_shelf(c->arena) + (size_t)c->arena->plan->share.images * offset;
        return fsl_images_from(images, c->first_image * images.stride);
    }
    images.data = fsl_arena_shelf(c->arena) + (size_t)c->first_image * program->shelf_bytes + offset;
    if (c->pass->chunk > 1)
        images.stride = (int64_t)(program->shelf_bytes / fsl_precision_bytes(node->precision));
    return images;
}

static fsl_images input(const call *c, int index)
{
    return images_at(c, c->instruction->in[index],
                     fsl_instruction_input(c->program->step, c->instruction, index));
}

static fsl_images output(const call *c)
{
    return images_at(c, c->instruction->out, c->instruction->node);
}

static fsl_extent extent_of(const call *c, fsl_shape shape)
{
    return (fsl_extent){c->images, shape.height * shape.width, shape.channels};
}

static float *coefficients(const fsl_arena *arena, int layer)
{
    return layer == FSL_NONE ? NULL : fsl_arena_floats(arena, arena->plan->resident.coefficients[layer]);
}

static float *layer_parameter(const fsl_arena *arena, int layer, fsl_role role)
{
    return fsl_arena_parameter(arena, arena->plan->graph->layers[layer].parameters[role], FSL_SLOT_VALUE);
}

static fsl_channel_map map_of(const call *c, int index)
{
    if (index == FSL_NONE) return (fsl_channel_map){0};
    const fsl_node *node = node_at(c, index);
    fsl_channel_map map = {.activates = node->activates, .slope = node->slope};
    if (node->norm != FSL_NONE) {
        size_t channels = (size_t)node->shape.channels;
        map.scale = coefficients(c->arena, node->norm) + FSL_NORM_SCALE * channels;
        map.shift = coefficients(c->arena, node->norm) + FSL_NORM_SHIFT * channels;
    }
    return map;
}

static fsl_conv_problem problem_of(const call *c)
{
    return fsl_node_problem(c->program->step, c->node, c->instruction->algorithm, c->images);
}

static bool unpack(const call *c)
{
    const fsl_arena *arena = c->arena;
    const fsl_step *step = c->program->step;
    fsl_shape image = c->graph->layers[0].shape;
    fsl_unpack_args args = {.extent = extent_of(c, image),
                            .out = output(c),
                            .pixels =
                                fsl_arena_pixels(arena) + (size_t)c->first_image * fsl_shape_elements(image),
                            .zero_channels = step->input_zero_channels};
    if (step->in_blocks_for) args.in_blocks_for = fsl_layer_window(c->graph, step->in_blocks_for);
    for (int i = 0; i < image.channels; i++) {
        args.scale[i] = 1 / (255 * arena->options.std[i]);
        args.shift[i] = -arena->options.mean[i] / arena->options.std[i];
    }
    return KERNEL(c, unpack, &args);
}

static bool convolve(const call *c)
{
    const fsl_instruction *run = c->instruction;
    fsl_conv_args args = {.problem = problem_of(c),
                          .weights = scratch(c, run->state),
                          .workspace = scratch(c, run->workspace),
                          .first = c->first_image == 0,
                          .x_map = map_of(c, run->prologue),
                          .y_map = map_of(c, run->epilogue),
                          .y_sums = scratch(c, run->sums)};
    if (args.workspace) args.workspace_bytes = c->pass->buffers[run->workspace.buffer].bytes;
    if (!args.weights) args.weights = layer_parameter(c->arena, c->node->layer, FSL_ROLE_WEIGHT);
    if (c->node->kind != FSL_NODE_CONV) {
        args.x = c->node->kind == FSL_NODE_CONV_GRAD ? output(c) : input(c, 1);
        args.y = input(c, 0);
        return KERNEL(c, conv_run, &args);
    }
    args.x = input(c, 0);
    args.residual = input(c, 1);
    args.y = output(c);
    fsl_channel_map bias = {.shift = layer_parameter(c->arena, c->node->layer, FSL_ROLE_BIAS)};
    if (bias.shift && run->fuses) args.y_map = bias;
    fsl_normalize_args add_bias = {
        .extent = extent_of(c, c->node->shape), .out = args.y, .x = args.y, .map = bias};
    return KERNEL(c, conv_run, &args) && (!bias.shift || run->fuses || KERNEL(c, normalize, &add_bias));
}

static bool normalize(const call *c)
{
    fsl_normalize_args args = {extent_of(c, c->node->shape), output(c), input(c, 0), input(c, 1),
                               map_of(c, c->instruction->node)};
    return KERNEL(c, normalize, &args);
}

static bool activation_grad(const call *c)
{
    fsl_activation_grad_args args = {
        extent_of(c, c->node->shape), output(c), input(c, 0), input(c, 2), input(c, 1), c->node->slope};
    return KERNEL(c, activation_grad, &args);
}

static bool norm_backward(const call *c)
{
    fsl_norm_grad_args args = {.extent = extent_of(c, c->node->shape),
                               .out = output(c),
                               .grad = input(c, 0),
                               .x = input(c, 1),
                               .coefficients = coefficients(c->arena, c->node->norm),
                               .masked = c->node->activates,
                               .slope = c->node->slope,
                               .sums = scratch(c, c->instruction->state)};
    return c->node->kind == FSL_NODE_NORM_GRAD ? KERNEL(c, norm_grad, &args)
                                               : KERNEL(c, add_norm_sums, &args);
}

static bool max_pool(const call *c)
{
    fsl_pool_args args = {
        .window = fsl_layer_window(c->graph, c->node->layer), .images = c->images, .out = output(c)};
    if (c->node->norm != FSL_NONE) args.gamma = layer_parameter(c->arena, c->node->norm, FSL_ROLE_WEIGHT);
    if (c->node->kind == FSL_NODE_MAX_POOL) {
        args.x = input(c, 0);
        return KERNEL(c, max_pool, &args);
    }
    args.grad = input(c, 0);
    args.x = input(c, 1);
    args.coefficients = coefficients(c->arena, c->node->norm);
    args.masked = c->node->activates;
    args.slope = c->node->slope;
    return KERNEL(c, max_pool_grad, &args);
}

/* The kernels that turn an image into a vector, or back, take the image's extent. */
static bool reshape(const call *c)
{
    fsl_shape image = (c->node->backward ? c->node : node_at(c, c->node->inputs[0]))->shape;
    fsl_unary_args args = {extent_of(c, image), output(c), input(c, 0)};
    if (c->node->kind == FSL_NODE_AVERAGE_POOL) return KERNEL(c, average_pool, &args);
    if (c->node->kind == FSL_NODE_AVERAGE_POOL_GRAD) return KERNEL(c, average_pool_grad, &args);
    if (c->node->kind == FSL_NODE_FLATTEN_GRAD)
        args.extent = (fsl_extent){c->images, args.extent.channels, args.extent.pixels};
    return KERNEL(c, transpose, &args);
}

static bool add_moments(const call *c)
{
    fsl_moments_args args = {extent_of(c, c->node->shape), input(c, 0), scratch(c, c->instruction->state)};
    return KERNEL(c, add_moments, &args);
}

static bool copy_to(const call *c, fsl_images out)
{
    fsl_unary_args args = {extent_of(c, c->node->shape), out, input(c, 0)};
    return KERNEL(c, copy, &args);
}

static bool collect_features(const call *c)
{
    return copy_to(c, feature_rows(c, c->arena->plan->resident.features));
}

static bool (*const runners[FSL_NODE_KIND_COUNT])(const call *c) = {
    [FSL_NODE_INPUT] = unpack,
    [FSL_NODE_CONV] = convolve,
    [FSL_NODE_NORMALIZE] = normalize,
    [FSL_NODE_MAX_POOL] = max_pool,
    [FSL_NODE_AVERAGE_POOL] = reshape,
    [FSL_NODE_FLATTEN] = reshape,
    [FSL_NODE_CONV_GRAD] = convolve,
    [FSL_NODE_NORM_GRAD] = norm_backward,
    [FSL_NODE_ACTIVATION_GRAD] = activation_grad,
    [FSL_NODE_MAX_POOL_GRAD] = max_pool,
    [FSL_NODE_AVERAGE_POOL_GRAD] = reshape,
    [FSL_NODE_FLATTEN_GRAD] = reshape,
    [FSL_NODE_MOMENTS] = add_moments,
    [FSL_NODE_HEAD] = collect_features,
    [FSL_NODE_NORM_SUMS] = norm_backward,
    [FSL_NODE_WEIGHT_GRAD] = convolve,
    [FSL_NODE_BIAS_GRAD] = norm_backward,
};

static void report_values(const call *c)
{
    const fsl_instruction *run = c->instruction;
    const fsl_executor *executor = c->executor;
    if (run->prologue != FSL_NONE)
        executor->observe(executor->observer_context,
                          &(fsl_observation){node_at(c, run->prologue), c->first_image, c->images,
                                             input(c, c->node->kind != FSL_NODE_CONV),
                                             map_of(c, run->prologue)});
    if (!fsl_node_reduces(c->node))
        executor->observe(executor->observer_context,
                          &(fsl_observation){node_at(c, fsl_instruction_output(run)), c->first_image,
                                             c->images, output(c), map_of(c, FSL_NONE)});
}

static int64_t values_per_channel(const fsl_arena *arena, fsl_shape shape)
{
    return (int64_t)arena->plan->share.whole.images * shape.height * shape.width;
}

/* From the batch's sums, or if those are NULL from the running statistics. */
static bool set_coefficients(const fsl_arena *arena, int layer, const void *sums, fsl_error *err)
{
    fsl_shape shape = arena->plan->graph->layers[layer].shape;
    fsl_finish_moments_args args = {.channels = shape.channels,
                                    .count = values_per_channel(arena, shape),
                                    .sums = sums,
                                    .gamma = layer_parameter(arena, layer, FSL_ROLE_WEIGHT),
                                    .beta = layer_parameter(arena, layer, FSL_ROLE_BIAS),
                                    .running_mean = layer_parameter(arena, layer, FSL_ROLE_RUNNING_MEAN),
                                    .running_var = layer_parameter(arena, layer, FSL_ROLE_RUNNING_VAR),
                                    .coefficients = coefficients(arena, layer),
                                    .epsilon = FSL_NORM_EPSILON,
                                    .momentum = FSL_NORM_MOMENTUM};
    return arena->backend->kernels->finish_moments(arena->backend, &args, err);
}

static bool exchange(const call *c, void *part)
{
    return fsl_exchange_reduction(c->arena, c->node, part, c->err);
}

static bool finish_sums(const call *c)
{
    const int *parameters = c->graph->layers[c->node->layer].parameters;
    bool is_norm = c->node->kind == FSL_NODE_NORM_SUMS;
    fsl_finish_norm_sums_args args = {
        .channels = c->node->shape.channels,
        .count = values_per_channel(c->arena, c->graph->layers[c->node->layer].shape),
        .sums = scratch(c, c->instruction->state),
        .beta_grad = scratch(c, c->instruction->workspace)};
    if (is_norm) args.gamma_grad = args.beta_grad + fsl_channel_gradient_bytes(c->node) / sizeof(float);
    if (!c->program->step->running_statistics) args.coefficients = coefficients(c->arena, c->node->norm);
    return KERNEL(c, finish_norm_sums, &args) &&
           fsl_take_gradient(c->arena, parameters[FSL_ROLE_BIAS], args.beta_grad, c->err) &&
           (!is_norm || fsl_take_gradient(c->arena, parameters[FSL_ROLE_WEIGHT], args.gamma_grad, c->err));
}

static bool finish_weight_grad(const call *c)
{
    fsl_conv_pack_args args = {problem_of(c), scratch(c, c->instruction->state),
                               scratch(c, c->instruction->workspace)};
    float *gradient = args.plain ? args.plain : args.packed;
    return (!args.plain || KERNEL(c, conv_finish, &args)) && exchange(c, gradient) &&
           fsl_take_gradient(c->arena, c->graph->layers[c->node->layer].parameters[FSL_ROLE_WEIGHT], gradient,
                             c->err);
}

static bool finish(const call *c)
{
    void *state = scratch(c, c->instruction->state);
    switch (c->node->kind) {
    case FSL_NODE_MOMENTS:
        return exchange(c, state) && set_coefficients(c->arena, c->node->norm, state, c->err);
    case FSL_NODE_HEAD:
        return exchange(c, fsl_arena_floats(c->arena, c->arena->plan->resident.features)) &&
               fsl_head_train(c->arena, scratch(c, c->instruction->workspace), c->err);
    case FSL_NODE_WEIGHT_GRAD: return finish_weight_grad(c);
    default: return exchange(c, state) && finish_sums(c);
    }
}

static bool execute(const call *c)
{
    const fsl_instruction *instruction = c->instruction;
    switch (instruction->action) {
    case FSL_DO_RUN:
        assert(runners[c->node->kind]);
        if (!runners[c->node->kind](c)) return false;
        if (c->executor->observe) report_values(c);
        return true;
    case FSL_DO_COPY: return copy_to(c, output(c));
    case FSL_DO_CLEAR:
        return c->be->fill(c->be, scratch(c, instruction->state), 0,
                           c->pass->buffers[instruction->state.buffer].bytes, c->err);
    case FSL_DO_PREPARE:
        return KERNEL(c, conv_prepare,
                      (&(fsl_conv_pack_args){problem_of(c), scratch(c, instruction->state),
                                             layer_parameter(c->arena, c->node->layer, FSL_ROLE_WEIGHT)}));
    default: return finish(c);
    }
}

static bool execute_range(call c, int begin, int end, bool more_chunks)
{
    for (int i = begin; i < end; i++) {
        c.instruction = &c.pass->instructions[i];
        c.node = node_at(&c, c.instruction->node);
        fsl_guards_open(c.arena, c.program, c.pass, i);
        if (!execute(&c) || !fsl_guards_close(c.arena, c.program, c.pass, i, more_chunks, c.err))
            return fsl_context(c.err, "%s", c.graph->layers[c.node->layer].name);
    }
    return true;
}

static bool execute_pass(call c, int images)
{
    const fsl_pass *pass = c.pass;
    c.images = pass->chunk;
    if (!execute_range(c, 0, pass->body_begin, false)) return false;
    for (call chunk = c; chunk.first_image < images; chunk.first_image += pass->chunk) {
        chunk.images = FSL_MIN(pass->chunk, c.arena->plan->share.images - chunk.first_image);
        if (!execute_range(chunk, pass->body_begin, pass->body_end, chunk.first_image + pass->chunk < images))
            return false;
    }
    return execute_range(c, pass->body_end, pass->instruction_count, false);
}

static call first_call(const fsl_executor *executor, const fsl_program *program, fsl_error *err)
{
    return (call){.executor = executor,
                  .arena = &executor->arena,
                  .graph = executor->arena.plan->graph,
                  .be = executor->arena.backend,
                  .program = program,
                  .pass = program->passes,
                  .err = err};
}

bool fsl_executor_run(const fsl_executor *executor, const fsl_program *program, int images, fsl_error *err)
{
    call c = first_call(executor, program, err);
    for (int i = 0; program->step->running_statistics && i < c.graph->layer_count; i++)
        if (c.graph->layers[i].op == FSL_OP_BATCH_NORM && !set_coefficients(c.arena, i, NULL, err))
            return false;
    for (int pass = 0; pass < program->pass_count; pass++) {
        c.pass = &program->passes[pass];
        if (!fsl_guards_begin_pass(c.arena, program, pass, err) || !execute_pass(c, images)) return false;
    }
    return true;
}

static bool build_convolution(call c)
{
    int sizes[] = {c.pass->chunk, c.arena->plan->share.images % c.pass->chunk};
    for (size_t i = 0; i < FSL_COUNT(sizes) && sizes[i]; i++) {
        c.images = sizes[i];
        fsl_conv_problem problem = problem_of(&c);
        if (!KERNEL(&c, conv_build, &problem))
            return fsl_context(c.err, "%s", c.graph->layers[c.node->layer].name);
    }
    return true;
}

bool fsl_executor_build(const fsl_executor *executor, const fsl_program *program, fsl_error *err)
{
    call c = first_call(executor, program, err);
    for (int pass = 0; pass < program->pass_count; pass++)
        for (int i = 0; i < program->passes[pass].instruction_count; i++) {
            c.pass = &program->passes[pass];
            c.instruction = &c.pass->instructions[i];
            c.node = node_at(&c, c.instruction->node);
            if (c.instruction->action == FSL_DO_RUN && fsl_node_definition(c.node->kind)->convolves &&
                !build_convolution(c))
                return false;
        }
    return true;
}
