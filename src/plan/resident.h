/* Lays out what stays in the arena from step to step, and asks the head what it needs. */
#ifndef FSL_PLAN_RESIDENT_H
#define FSL_PLAN_RESIDENT_H

#include "graph/head.h"
#include "plan/plan.h"

/* `optimizer_slots` is 0 for a plan that only embeds. The plan frees the two arrays. */
bool fsl_resident_lay_out(fsl_resident *out, const fsl_graph *graph, fsl_batch_share share,
                          int optimizer_slots, const fsl_costs *costs, fsl_error *err);

fsl_head_task fsl_head_task_of(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs);
fsl_head_task fsl_head_chunk_task(const fsl_graph *graph, int images);

/* Nothing unless the step trains. */
fsl_head_needs fsl_head_needs_of(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs);

#endif
