/* Lays out what stays in the arena from step to step. */
#ifndef FSL_PLAN_RESIDENT_H
#define FSL_PLAN_RESIDENT_H

#include "plan/plan.h"

/* `optimizer_slots` is 0 for a plan that only embeds. The plan frees the two arrays. */
bool fsl_resident_lay_out(fsl_resident *out, const fsl_graph *graph, fsl_batch_shape batch,
                          int optimizer_slots, const fsl_costs *costs, fsl_error *err);

#endif
