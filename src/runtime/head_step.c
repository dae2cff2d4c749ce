#include "runtime/head_step.h"

#include <string.h>

#include "backend/tally.h"
#include "plan/resident.h"
#include "runtime/gradients.h"

/* Stands for every operand of a rehearsal. */
static float nowhere;

static const fsl_head_row *row_of(const fsl_graph *graph)
{
    return (const fsl_head_row *)graph->head;
}

void *fsl_head_take(fsl_head_step *step, size_t bytes)
{
    size_t offset = step->workspace_bytes;
    step->workspace_bytes = fsl_size_add(offset, fsl_round_up(bytes, FSL_ALIGNMENT));
    return step->arena ? (void *)(step->workspace + offset) : &nowhere;
}

float *fsl_head_take_matrix(fsl_head_step *step, int rows, int columns)
{
    return fsl_head_take(step, (size_t)rows * (size_t)columns * sizeof(float));
}

bool fsl_head_cross_entropy(fsl_head_step *step, fsl_error *err)
{
    int rows = fsl_batch_scored_images(step->task.batch);
    fsl_cross_entropy_args args = {.rows = rows,
                                   .classes = fsl_head_outputs(step->task.graph, step->task.batch),
                                   .logits = step->logits,
                                   .workspace = fsl_head_take_matrix(step, 2, rows),
                                   .label_smoothing = step->options.label_smoothing};
    if (step->task.only_features) args.score = fsl_head_take(step, sizeof *args.score);
    if (step->arena) {
        args.labels = fsl_arena_labels(step->arena) + step->first_image;
        args.rows_elsewhere = fsl_batch_scored_images(step->arena->plan->share.whole) - rows;
        if (!args.score) args.score = fsl_arena_score(step->arena);
        args.loss_scale = fsl_arena_loss_scale(step->arena);
    }
    return step->backend->kernels->cross_entropy(step->backend, &args, err);
}

bool fsl_head_trains(const fsl_head_step *step, fsl_role role)
{
    const fsl_graph *graph = step->task.graph;
    return !step->task.only_features && graph->classifier[role] != FSL_NONE &&
           graph->parameters[graph->classifier[role]].trained;
}

bool fsl_head_give_gradient(fsl_head_step *step, fsl_role role, float *gradient, fsl_error *err)
{
    step->gradients_given[role]++;
    return !step->arena || fsl_take_gradient(step->arena, step->task.graph->classifier[role], gradient, err);
}

fsl_head_needs fsl_head_rehearse(const fsl_head_task *task)
{
    fsl_tally tally;
    fsl_tally_init(&tally);
    fsl_head_step step = {.task = *task,
                          .backend = &tally.backend,
                          .features = &nowhere,
                          .feature_grads = &nowhere,
                          .logits = &nowhere};
    for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++)
        step.parameters[role] = &nowhere;
    fsl_error never_set;
    row_of(task->graph)->train(&step, &never_set);
    fsl_head_needs needs = {.workspace_bytes = step.workspace_bytes,
                            .calls = (int)tally.calls,
                            .moved_bytes = tally.moved_bytes,
                            .multiply_adds = tally.matmul_multiply_adds};
    memcpy(needs.gradients_given, step.gradients_given, sizeof needs.gradients_given);
    return needs;
}

static fsl_head_step step_in(const fsl_arena *arena)
{
    const fsl_plan *plan = arena->plan;
    fsl_head_step step = {.task = fsl_head_task_of(fsl_plan_main_program(plan)->step, plan->share.whole,
                                                   &arena->backend->costs),
                          .backend = arena->backend,
                          .options = arena->options,
                          .features = fsl_arena_floats(arena, plan->resident.features),
                          .feature_grads = fsl_arena_floats(arena, plan->resident.feature_grads),
                          .logits = fsl_arena_floats(arena, plan->resident.logits),
                          .arena = arena};
    for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++)
        step.parameters[role] = fsl_arena_parameter(arena, plan->graph->classifier[role], FSL_SLOT_VALUE);
    return step;
}

bool fsl_head_train(const fsl_arena *arena, void *workspace, fsl_error *err)
{
    fsl_head_step step = step_in(arena);
    step.workspace = workspace;
    return row_of(arena->plan->graph)->train(&step, err);
}

bool fsl_head_differentiate(const fsl_arena *arena, fsl_share_range images, const float *features,
                            float *gradient, void *workspace, fsl_error *err)
{
    fsl_head_step step = step_in(arena);
    step.task = fsl_head_chunk_task(arena->plan->graph, (int)images.count);
    step.first_image = arena->plan->share.first + (int)images.first;
    step.features = features;
    step.feature_grads = gradient;
    step.workspace = workspace;
    return row_of(arena->plan->graph)->train(&step, err);
}

bool fsl_head_classify(const fsl_arena *arena, int rows, fsl_error *err)
{
    fsl_head_step step = step_in(arena);
    return row_of(arena->plan->graph)->classify(&step, rows, err);
}
