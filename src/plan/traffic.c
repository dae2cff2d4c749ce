#include "plan/traffic.h"

#include "plan/resident.h"
#include "plan/work.h"

static void add(fsl_traffic *traffic, size_t bytes, bool copies)
{
    traffic->moved_bytes = fsl_size_add(traffic->moved_bytes, bytes);
    if (copies) traffic->copied_bytes = fsl_size_add(traffic->copied_bytes, bytes);
}

static void add_instruction(fsl_traffic *traffic, const fsl_step *step, const fsl_instruction *instruction,
                            size_t images)
{
    const fsl_node *node = &step->nodes[instruction->node];
    const fsl_layer *layer = &step->graph->layers[node->layer];
    size_t streamed = fsl_instruction_bytes(step, instruction), own = fsl_node_bytes(node);
    if (instruction->action == FSL_DO_COPY) add(traffic, images * streamed, true);
    if (instruction->action != FSL_DO_RUN) return;

    if (node->kind == FSL_NODE_HEAD) /* the features are collected */
        add(traffic, images * streamed, true);
    else if (!fsl_node_definition(node->kind)->convolves)
        add(traffic, images * streamed, false);
    else if (node->kind == FSL_NODE_CONV && layer->bias && !instruction->fuses)
        add(traffic, images * 2 * own, false);
}

/* Folding reads the gradient and the weights and rewrites the state. Updating reads the state and rewrites
 * the weights. Calls over all parameters at once take in the padding between them. */
static void add_optimizer(fsl_traffic *traffic, const fsl_plan *plan)
{
    const fsl_resident *resident = &plan->resident;
    size_t slots = (size_t)resident->optimizer_slots,
           unpadded = fsl_graph_trained_count(plan->graph) * sizeof(float);
    if (resident->scales_loss) {
        add(traffic, 2 * unpadded, true);                 /* held */
        add(traffic, 2 * resident->trained_bytes, false); /* unscaled */
    }
    add(traffic, (2 + 2 * slots) * (resident->scales_loss ? resident->trained_bytes : unpadded), false);
    add(traffic, (2 + slots) * resident->trained_bytes, false);
}

fsl_traffic fsl_plan_traffic(const fsl_plan *plan, const fsl_costs *costs)
{
    const fsl_program *program = fsl_plan_main_program(plan);
    fsl_traffic traffic = {0};
    for (const fsl_pass *pass = program->passes; pass < program->passes + program->pass_count; pass++)
        for (int i = pass->body_begin; i < pass->body_end; i++)
            add_instruction(&traffic, program->step, &pass->instructions[i], (size_t)plan->share.images);
    if (program->step->trains) {
        add(&traffic, fsl_head_needs_of(program->step, plan->share.whole, costs).moved_bytes, false);
        add_optimizer(&traffic, plan);
    }
    return traffic;
}
