/* Builds a step: the forward nodes, then their gradients. */
#include "base/alloc.h"
#include "base/numbers.h"
#include "graph/backward.h"
#include "graph/lower.h"
#include "graph/step_nodes.h"

bool fsl_step_build(fsl_step *step, const fsl_graph *graph, fsl_step_kind kind, fsl_error *err)
{
    *step = (fsl_step){.graph = graph,
                       .trains = kind != FSL_STEP_EVALUATE,
                       .fused = kind != FSL_STEP_TRAIN_UNFUSED,
                       .running_statistics = kind == FSL_STEP_EVALUATE || graph->frozen_statistics,
                       .head = FSL_NONE};
    step->nodes = fsl_calloc((size_t)graph->layer_count, FSL_MAX_NODES_PER_LAYER * sizeof *step->nodes, err);
    return step->nodes && fsl_step_lower(step, err) && (!step->trains || fsl_step_differentiate(step, err));
}

void fsl_step_release(fsl_step *step)
{
    free(step->nodes);
    *step = (fsl_step){0};
}

static fsl_shape in_blocks(fsl_shape image, const fsl_layer *conv)
{
    int more = FSL_CEIL_DIV(conv->kernel, conv->stride) - 1;
    return (fsl_shape){conv->shape.height + more, conv->shape.width + more,
                       conv->stride * conv->stride * image.channels};
}

void fsl_step_pad_input(fsl_step *step, int channel_multiple)
{
    const fsl_graph *graph = step->graph;
    int readers = 0, last_reader = 0;
    for (int i = 1; i < graph->layer_count; i++) {
        const fsl_layer *layer = &graph->layers[i];
        if (layer->inputs[0] != 0 && layer->inputs[1] != 0) continue;
        if (layer->op != FSL_OP_CONV) return;
        readers++;
        last_reader = i;
    }
    if (readers == 0) return; /* the head reads it */

    fsl_shape *shape = &step->nodes[0].shape;
    const fsl_layer *conv = &graph->layers[last_reader];
    /* With a stride above the kernel, blocks would hold pixels that no window reads. */
    if (readers == 1 && conv->stride > 1 && conv->stride <= conv->kernel) {
        step->in_blocks_for = last_reader;
        *shape = in_blocks(*shape, conv);
    }
    int own = shape->channels;
    shape->channels = (int)fsl_round_up((size_t)own, (size_t)channel_multiple);
    step->input_zero_channels = shape->channels - own;
}
