#include "runtime/executor.h"

#include "base/numbers.h"
#include "runtime/exchange.h"
#include "runtime/gradients.h"
#include "runtime/guards.h"
#include "runtime/head_step.h"
#include "runtime/node_calls.h"

static void report_values(const fsl_executor *executor, const fsl_node_call *c)
{
    const fsl_instruction *run = c->instruction;
    if (run->prologue != FSL_NONE)
        executor->observe(executor->observer_context,
                          &(fsl_observation){fsl_node_at(c, run->prologue), c->first_image, c->images,
                                             fsl_input_operand(c, c->node->backward ? 1 : 0),
                                             fsl_node_map(c, run->prologue)});
    if (!fsl_node_reduces(c->node))
        executor->observe(executor->observer_context,
                          &(fsl_observation){fsl_node_at(c, fsl_instruction_output(run)), c->first_image,
                                             c->images, fsl_output_operand(c), fsl_node_map(c, FSL_NONE)});
}

static int64_t values_per_channel(const fsl_arena *arena, int layer)
{
    fsl_shape shape = arena->plan->graph->layers[layer].shape;
    return (int64_t)arena->plan->share.whole.images * shape.height * shape.width;
}

/* From the batch's sums, or if those are NULL from the running statistics. */
static bool set_coefficients(const fsl_arena *arena, int layer, const void *sums, fsl_error *err)
{
    const fsl_layer *own = &arena->plan->graph->layers[layer];
    fsl_finish_moments_args args = {
        .channels = own->shape.channels,
        .count = values_per_channel(arena, layer),
        .sums = sums,
        .gamma = fsl_arena_layer_parameter(arena, layer, FSL_ROLE_WEIGHT),
        .beta = fsl_arena_layer_parameter(arena, layer, FSL_ROLE_BIAS),
        .running_mean = fsl_arena_layer_parameter(arena, layer, FSL_ROLE_RUNNING_MEAN),
        .running_var = fsl_arena_layer_parameter(arena, layer, FSL_ROLE_RUNNING_VAR),
        .coefficients = fsl_arena_coefficients(arena, layer),
        .epsilon = own->epsilon,
        .momentum = FSL_NORM_MOMENTUM};
    return arena->backend->kernels->finish_moments(arena->backend, &args, err);
}

static bool exchange(const fsl_node_call *c, void *part)
{
    return fsl_exchange_reduction(c->arena, c->node, part, c->err);
}

static bool take_gradient(const fsl_node_call *c, fsl_role role, float *gradient)
{
    int parameter = fsl_node_finishes(c->program->step, c->node, role);
    return parameter == FSL_NONE || fsl_take_gradient(c->arena, parameter, gradient, c->err);
}

static bool finish_gradient_sums(const fsl_node_call *c, const void *sums, float *workspace)
{
    fsl_finish_norm_sums_args args = {.channels = c->node->shape.channels,
                                      .count = values_per_channel(c->arena, c->node->owner),
                                      .sums = sums,
                                      .beta_grad = workspace};
    if (fsl_node_row(c->node)->finishes[FSL_ROLE_WEIGHT])
        args.gamma_grad = workspace + fsl_channel_gradient_bytes(c->node) / sizeof(float);
    if (!c->program->step->running_statistics)
        args.coefficients = fsl_arena_coefficients(c->arena, c->node->norm);
    if (!FSL_CALL_KERNEL(c, finish_norm_sums, &args)) return false;
    if (!take_gradient(c, FSL_ROLE_BIAS, args.beta_grad)) return false;
    return take_gradient(c, FSL_ROLE_WEIGHT, args.gamma_grad);
}

static bool finish_filter_gradient(const fsl_node_call *c, void *accumulator, float *plain)
{
    fsl_conv_pack_args args = {fsl_chunk_problem(c), accumulator, plain};
    if (plain && !FSL_CALL_KERNEL(c, conv_finish, &args)) return false;
    float *gradient = plain ? plain : accumulator;
    if (!exchange(c, gradient)) return false;
    return take_gradient(c, FSL_ROLE_WEIGHT, gradient);
}

static bool finish(const fsl_node_call *c)
{
    void *state = fsl_scratch_operand(c, c->instruction->state);
    void *workspace = fsl_scratch_operand(c, c->instruction->workspace);
    switch (fsl_node_row(c->node)->result) {
    case FSL_GIVES_STATISTICS:
        if (!exchange(c, state)) return false;
        return set_coefficients(c->arena, c->node->norm, state, c->err);
    case FSL_GIVES_GRADIENT_SUMS:
        if (!exchange(c, state)) return false;
        return finish_gradient_sums(c, state, workspace);
    case FSL_GIVES_FILTER_GRADIENT: return finish_filter_gradient(c, state, workspace);
    case FSL_GIVES_LOSS:
        if (!exchange(c, fsl_arena_floats(c->arena, c->arena->plan->resident.features))) return false;
        return fsl_head_train(c->arena, workspace, c->err);
    case FSL_GIVES_VALUE: break;
    }
    return true;
}

static bool execute(const fsl_executor *executor, const fsl_node_call *c)
{
    fsl_operand state = c->instruction->state;
    switch (c->instruction->action) {
    case FSL_DO_RUN: break;
    case FSL_DO_COPY: {
        fsl_unary_args args = {fsl_chunk_extent(c, c->node->shape), fsl_output_operand(c),
                               fsl_input_operand(c, 0)};
        return FSL_CALL_KERNEL(c, copy, &args);
    }
    case FSL_DO_CLEAR:
        return c->be->fill(c->be, fsl_scratch_operand(c, state), 0, c->pass->buffers[state.buffer].bytes,
                           c->err);
    case FSL_DO_PREPARE: {
        fsl_conv_pack_args args = {fsl_chunk_problem(c), fsl_scratch_operand(c, state),
                                   fsl_arena_layer_parameter(c->arena, c->node->owner, FSL_ROLE_WEIGHT)};
        return FSL_CALL_KERNEL(c, conv_prepare, &args);
    }
    case FSL_DO_FINISH: return finish(c);
    }
    if (!fsl_run_node(c)) return false;
    if (executor->observe) report_values(executor, c);
    return true;
}

static bool execute_range(const fsl_executor *executor, fsl_node_call c, int begin, int end, bool more_chunks)
{
    for (int i = begin; i < end; i++) {
        c.instruction = &c.pass->instructions[i];
        c.node = fsl_node_at(&c, c.instruction->node);
        fsl_guards_open(c.arena, c.program, c.pass, i);
        if (!execute(executor, &c) || !fsl_guards_close(c.arena, c.program, c.pass, i, more_chunks, c.err))
            return fsl_context(c.err, "%s", c.graph->layers[c.node->layer].name);
    }
    return true;
}

static bool execute_pass(const fsl_executor *executor, fsl_node_call c, int images)
{
    const fsl_pass *pass = c.pass;
    c.images = pass->chunk;
    if (!executor->is_prepared && !execute_range(executor, c, 0, pass->body_begin, false)) return false;
    for (fsl_node_call chunk = c; chunk.first_image < images; chunk.first_image += pass->chunk) {
        chunk.images = FSL_MIN(pass->chunk, c.arena->plan->share.images - chunk.first_image);
        bool more_chunks = chunk.first_image + pass->chunk < images;
        if (!execute_range(executor, chunk, pass->body_begin, pass->body_end, more_chunks)) return false;
    }
    return execute_range(executor, c, pass->body_end, pass->instruction_count, false);
}

static fsl_node_call first_call(const fsl_executor *executor, const fsl_program *program, fsl_error *err)
{
    return (fsl_node_call){.arena = &executor->arena,
                           .graph = executor->arena.plan->graph,
                           .be = executor->arena.backend,
                           .program = program,
                           .pass = program->passes,
                           .err = err};
}

bool fsl_executor_run(const fsl_executor *executor, const fsl_program *program, int images, fsl_error *err)
{
    fsl_node_call c = first_call(executor, program, err);
    for (int i = 0; program->step->running_statistics && i < c.graph->layer_count; i++)
        if (fsl_layer_keeps_statistics(&c.graph->layers[i]) && !set_coefficients(c.arena, i, NULL, err))
            return false;
    for (int pass = 0; pass < program->pass_count; pass++) {
        c.pass = &program->passes[pass];
        if (!fsl_guards_begin_pass(c.arena, program, pass, err)) return false;
        if (!execute_pass(executor, c, images)) return false;
    }
    return true;
}

static bool build_convolution(fsl_node_call c)
{
    int sizes[] = {c.pass->chunk, c.arena->plan->share.images % c.pass->chunk};
    for (size_t i = 0; i < FSL_COUNT(sizes) && sizes[i]; i++) {
        c.images = sizes[i];
        fsl_conv_problem problem = fsl_chunk_problem(&c);
        if (!FSL_CALL_KERNEL(&c, conv_build, &problem))
            return fsl_context(c.err, "%s", c.graph->layers[c.node->layer].name);
    }
    return true;
}

bool fsl_executor_build(const fsl_executor *executor, const fsl_program *program, fsl_error *err)
{
    fsl_node_call c = first_call(executor, program, err);
    for (int pass = 0; pass < program->pass_count; pass++)
        for (int i = 0; i < program->passes[pass].instruction_count; i++) {
            c.pass = &program->passes[pass];
            c.instruction = &c.pass->instructions[i];
            c.node = fsl_node_at(&c, c.instruction->node);
            if (c.instruction->action != FSL_DO_RUN || !fsl_node_convolves(c.node)) continue;
            if (!build_convolution(c)) return false;
        }
    return true;
}
