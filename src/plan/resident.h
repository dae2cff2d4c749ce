/* Lays out what stays in the arena from step to step, and the head's workspace. */
#ifndef FSL_PLAN_RESIDENT_H
#define FSL_PLAN_RESIDENT_H

#include "plan/plan.h"

/* `optimizer_slots` is 0 for a plan that only embeds. The plan frees the two arrays. */
bool fsl_resident_lay_out(fsl_resident *out, const fsl_graph *graph, fsl_batch_shape batch,
                          int optimizer_slots, const fsl_costs *costs, fsl_error *err);

/* The head's temporaries, as offsets in its workspace. */
typedef struct {
    size_t losses;
    size_t prototypes, distances, norms; /* the prototypical head's */
    size_t weight_grad, bias_grad, sums; /* the linear head's */
    size_t bytes;
} fsl_head_layout;

fsl_head_layout fsl_head_lay_out(const fsl_graph *graph, fsl_batch_shape batch, const fsl_costs *costs);

#endif
