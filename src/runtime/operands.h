/* One instruction on one chunk, and where its operands lie. */
#ifndef FSL_RUNTIME_OPERANDS_H
#define FSL_RUNTIME_OPERANDS_H

#include "runtime/arena.h"

typedef struct {
    const fsl_arena *arena;
    const fsl_graph *graph;
    fsl_backend *be;
    const fsl_program *program;
    const fsl_pass *pass;
    const fsl_instruction *instruction;
    const fsl_node *node;
    int first_image, images;
    fsl_error *err;
} fsl_node_call;

#define FSL_CALL_KERNEL(c, name, args) (c)->be->kernels->name((c)->be, args, (c)->err)

static inline const fsl_node *fsl_node_at(const fsl_node_call *c, int index)
{
    return &c->program->step->nodes[index];
}

/* NULL for an operand that is nowhere. */
void *fsl_scratch_operand(const fsl_node_call *c, fsl_operand operand);

/* The chunk's rows of the features, or of their gradient, which starts at this offset of the arena. */
fsl_images fsl_feature_rows(const fsl_node_call *c, size_t offset);

fsl_images fsl_input_operand(const fsl_node_call *c, int index);
fsl_images fsl_output_operand(const fsl_node_call *c);

static inline fsl_extent fsl_chunk_extent(const fsl_node_call *c, fsl_shape shape)
{
    return (fsl_extent){c->images, shape.height * shape.width, shape.channels};
}

/* What a normalisation applies; nothing for FSL_NONE. */
fsl_channel_map fsl_node_map(const fsl_node_call *c, int node);

static inline fsl_conv_problem fsl_chunk_problem(const fsl_node_call *c)
{
    return fsl_node_problem(c->program->step, c->node, c->instruction->algorithm, c->images);
}

#endif
