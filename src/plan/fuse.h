/* Chooses the algorithms of a pass's convolutions, and the neighbours that they take with them. */
#ifndef FSL_PLAN_FUSE_H
#define FSL_PLAN_FUSE_H

#include "plan/conv_costs.h"
#include "plan/outline.h"

/* How a pass is run. */
typedef struct {
    int images;
    const fsl_conv_table *chunk, *rest; /* `rest` is NULL unless the last chunk is ragged */
    size_t allowance;                   /* of one convolution, for its prepared weights and workspace */
    bool holds_weights;                 /* prepared once for all chunks */

    /* A repeated convolution's algorithm is chosen from these, which all passes that run it share. */
    const fsl_conv_table *repeated_table;
    size_t repeated_allowance;
} fsl_pass_settings;

typedef struct {
    fsl_instruction run; /* that computes the node, without its operands */
    bool absorbed;       /* by another node's instruction */
    bool fuses_curves;   /* its algorithm does */
    int fusing_readers;
} fsl_fused_node;

/* Fills in `nodes` for the nodes that the outline computes. Returns the most that a convolution needs of
 * `allowance`. */
size_t fsl_fuse(fsl_fused_node *nodes, const fsl_outline *outline, const fsl_pass_settings *settings,
                const fsl_costs *costs);

int fsl_repeated_algorithm(const fsl_step *step, int node, const fsl_pass_settings *settings,
                           const fsl_costs *costs);

static inline fsl_instruction fsl_instruction_make(fsl_action action, int node)
{
    return (fsl_instruction){
        .action = action, .node = node, .prologue = FSL_NONE, .epilogue = FSL_NONE, .moments = FSL_NONE};
}

#endif
