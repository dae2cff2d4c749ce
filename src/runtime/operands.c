#include "runtime/operands.h"

void *fsl_scratch_operand(const fsl_node_call *c, fsl_operand operand)
{
    if (operand.region == FSL_NOWHERE) return NULL;
    return fsl_arena_scratch(c->arena, c->program) + c->pass->buffers[operand.buffer].offset;
}

fsl_images fsl_feature_rows(const fsl_node_call *c, size_t offset)
{
    int64_t width = c->graph->feature_width;
    int row = (c->program->step->trains ? c->arena->plan->share.first : 0) + c->first_image;
    return (fsl_images){fsl_arena_floats(c->arena, offset) + row * width, width, FSL_FLOAT32};
}

static fsl_images images_at(const fsl_node_call *c, fsl_operand operand, int value)
{
    if (operand.region == FSL_NOWHERE) return (fsl_images){0};
    if (operand.region == FSL_IN_FEATURE_GRADS)
        return fsl_feature_rows(c, c->arena->plan->resident.feature_grads);
    const fsl_node *node = fsl_node_at(c, value);
    fsl_images images = {.stride = (int64_t)fsl_shape_elements(node->shape), .precision = node->precision};
    if (operand.region == FSL_IN_SCRATCH) {
        images.data = fsl_scratch_operand(c, operand);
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

fsl_images fsl_input_operand(const fsl_node_call *c, int index)
{
    return images_at(c, c->instruction->in[index],
                     fsl_instruction_input(c->program->step, c->instruction, index));
}

fsl_images fsl_output_operand(const fsl_node_call *c)
{
    return images_at(c, c->instruction->out, c->instruction->node);
}

fsl_channel_map fsl_node_map(const fsl_node_call *c, int node)
{
    if (node == FSL_NONE) return (fsl_channel_map){0};
    const fsl_node *own = fsl_node_at(c, node);
    fsl_channel_map map = {.activation = own->activation, .slope = own->slope};
    if (own->norm != FSL_NONE) {
        size_t channels = (size_t)own->shape.channels;
        map.scale = fsl_arena_coefficients(c->arena, own->norm) + FSL_NORM_SCALE * channels;
        map.shift = fsl_arena_coefficients(c->arena, own->norm) + FSL_NORM_SHIFT * channels;
    }
    return map;
}
