#include "plan/plan.h"

#include "base/alloc.h"
#include "base/random.h"

void fsl_program_release(fsl_program *program)
{
    for (int i = 0; i < program->pass_count; i++) {
        free(program->passes[i].instructions);
        free(program->passes[i].buffers);
    }
    free(program->passes);
    free(program->shelf);
    *program = (fsl_program){0};
}

void fsl_plan_free(fsl_plan *plan)
{
    if (!plan) return;
    free(plan->resident.parameters);
    free(plan->resident.coefficients);
    fsl_program_release(&plan->training);
    fsl_program_release(&plan->evaluation);
    free(plan);
}

static uint64_t mix(uint64_t hash, int value)
{
    return fsl_random_bits(&(fsl_random){hash ^ (uint32_t)value});
}

uint64_t fsl_plan_fingerprint(const fsl_plan *plan)
{
    const fsl_program *program = fsl_plan_main_program(plan);
    uint64_t hash = 0;
    for (int p = 0; p < program->pass_count; p++) {
        const fsl_pass *pass = &program->passes[p];
        hash = mix(hash, pass->chunk);
        for (int i = 0; i < pass->instruction_count; i++) {
            const fsl_instruction *instruction = &pass->instructions[i];
            hash = mix(mix(mix(hash, instruction->node), instruction->algorithm), instruction->moments);
        }
    }
    return hash;
}

int fsl_instruction_input(const fsl_step *step, const fsl_instruction *instruction, int index)
{
    if (instruction->action != FSL_DO_RUN)
        return instruction->action == FSL_DO_COPY && index == 0 ? instruction->node : FSL_NONE;
    if (instruction->epilogue != FSL_NONE && index == 1) return step->nodes[instruction->epilogue].inputs[1];
    int input = step->nodes[instruction->node].inputs[index];
    return input != FSL_NONE && input == instruction->prologue ? step->nodes[input].inputs[0] : input;
}

fsl_window fsl_layer_window(const fsl_graph *graph, int layer)
{
    const fsl_layer *own = &graph->layers[layer];
    fsl_shape in = graph->layers[own->inputs[0]].shape, out = own->shape;
    return (fsl_window){in.height,    in.width,    in.channels, out.height,   out.width,
                        out.channels, own->kernel, own->stride, own->padding, own->groups};
}

fsl_conv_direction fsl_node_direction(const fsl_node *node)
{
    if (!node->backward) return FSL_CONV_FORWARD;
    return fsl_node_reduces(node) ? FSL_CONV_WEIGHT_GRAD : FSL_CONV_DATA_GRAD;
}

fsl_conv_problem fsl_node_problem(const fsl_step *step, const fsl_node *node, int algorithm, int images)
{
    const fsl_layer *layer = &step->graph->layers[node->layer];
    bool reads_input = layer->inputs[0] == 0;
    return (fsl_conv_problem){.window = fsl_layer_window(step->graph, node->layer),
                              .direction = fsl_node_direction(node),
                              .algorithm = algorithm,
                              .images = images,
                              .precision = node->precision,
                              .zero_channels = reads_input ? step->input_zero_channels : 0,
                              .block = node->layer == step->in_blocks_for ? layer->stride : 0};
}

fsl_attention_problem fsl_node_attention(const fsl_step *step, const fsl_node *node, int images)
{
    const fsl_layer *layer = &step->graph->layers[node->owner];
    return (fsl_attention_problem){.images = images,
                                   .tokens = layer->shape.height * layer->shape.width,
                                   .heads = layer->heads,
                                   .head_width = layer->shape.channels / layer->heads,
                                   .precision = node->precision,
                                   .backward = node->backward};
}
