#include "plan/resident.h"

#include "backend/kernels.h"
#include "base/alloc.h"
#include "base/numbers.h"

static size_t reserve(fsl_resident *resident, fsl_use use, size_t bytes)
{
    size_t offset = resident->bytes;
    resident->bytes = fsl_size_add(offset, fsl_round_up(bytes, FSL_ALIGNMENT));
    resident->bytes_by_use[use] += resident->bytes - offset;
    return offset;
}

static size_t matrix_bytes(int rows, int columns)
{
    return (size_t)rows * (size_t)columns * sizeof(float);
}

typedef enum { FROZEN, DECAYING, SPARED } parameter_group;

static parameter_group group_of(const fsl_parameter *parameter)
{
    if (!parameter->trained) return FROZEN;
    return parameter->decays ? DECAYING : SPARED;
}

static void reserve_parameters(fsl_resident *resident, const fsl_graph *graph, parameter_group group)
{
    for (int i = 0; i < graph->parameter_count; i++) {
        const fsl_parameter *parameter = &graph->parameters[i];
        fsl_use use = parameter->role <= FSL_ROLE_BIAS ? FSL_USE_WEIGHTS : FSL_USE_STATISTICS;
        if (group_of(parameter) == group)
            resident->parameters[i] = reserve(resident, use, parameter->count * sizeof(float));
    }
}

static void reserve_batch(fsl_resident *resident, const fsl_graph *graph, fsl_batch_share share)
{
    fsl_batch_shape batch = share.whole;
    resident->label_bytes = (size_t)fsl_batch_scored_images(batch) * sizeof(int32_t);
    resident->pixel_bytes = (size_t)share.images * fsl_shape_elements(graph->layers[0].shape);
    for (int i = 0; i < resident->input_slots; i++)
        resident->inputs[i] = reserve(resident, FSL_USE_INPUT, resident->label_bytes + resident->pixel_bytes);

    size_t feature_bytes = matrix_bytes(batch.images, graph->feature_width);
    resident->features = reserve(resident, FSL_USE_HEAD, feature_bytes);
    resident->feature_grads = reserve(resident, FSL_USE_HEAD, resident->optimizer_slots ? feature_bytes : 0);
    resident->logits = reserve(resident, FSL_USE_HEAD,
                               matrix_bytes(fsl_batch_scored_images(batch), fsl_head_outputs(graph, batch)));
    resident->score = reserve(resident, FSL_USE_HEAD, sizeof(fsl_score));
}

bool fsl_resident_lay_out(fsl_resident *out, const fsl_graph *graph, fsl_batch_share share,
                          int optimizer_slots, const fsl_costs *costs, fsl_error *err)
{
    *out = (fsl_resident){.optimizer_slots = optimizer_slots,
                          .input_slots = optimizer_slots ? costs->input_slots : 1};
    out->parameters = fsl_calloc((size_t)graph->parameter_count, sizeof(size_t), err);
    out->coefficients = out->parameters ? fsl_calloc((size_t)graph->layer_count, sizeof(size_t), err) : NULL;
    if (!out->coefficients) return false;

    reserve(out, FSL_USE_WORKSPACE, costs->reserved_bytes);
    reserve_parameters(out, graph, FROZEN);
    out->trained = out->bytes;
    reserve_parameters(out, graph, DECAYING);
    out->decaying_bytes = out->bytes - out->trained;
    reserve_parameters(out, graph, SPARED);
    out->trained_bytes = out->bytes - out->trained;
    reserve(out, FSL_USE_OPTIMIZER, out->trained_bytes * (size_t)optimizer_slots);
    out->scales_loss = optimizer_slots && fsl_precision_definition(graph->precision)->scales_loss;
    if (optimizer_slots && fsl_holds_gradients(graph))
        out->held_gradients = reserve(out, FSL_USE_WEIGHT_GRADIENTS, out->trained_bytes);
    if (out->scales_loss) out->loss_scale = reserve(out, FSL_USE_HEAD, sizeof(float));
    if (optimizer_slots && graph->clip_norm > 0)
        out->clip_workspace = reserve(out, FSL_USE_WEIGHT_GRADIENTS, FSL_CLIP_WORKSPACE_BYTES);
    for (int i = 0; i < graph->layer_count; i++)
        if (fsl_layer_keeps_statistics(&graph->layers[i]))
            out->coefficients[i] = reserve(out, FSL_USE_STATISTICS,
                                           matrix_bytes(FSL_NORM_ROWS, graph->layers[i].shape.channels));
    reserve_batch(out, graph, share);
    return true;
}

fsl_head_task fsl_head_task_of(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs)
{
    int outputs = fsl_head_outputs(step->graph, batch);
    return (fsl_head_task){.graph = step->graph,
                           .batch = batch,
                           .backbone_learns = fsl_step_has_backward(step) && !step->head_by_image,
                           .sums_bytes = outputs ? costs->sums_bytes(costs, outputs) : 0};
}

fsl_head_task fsl_head_chunk_task(const fsl_graph *graph, int images)
{
    return (fsl_head_task){
        .graph = graph, .batch = {.images = images}, .backbone_learns = true, .only_features = true};
}

fsl_head_needs fsl_head_needs_of(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs)
{
    if (!step->trains) return (fsl_head_needs){0};
    fsl_head_task task = fsl_head_task_of(step, batch, costs);
    return step->graph->head->needs(&task);
}
