/* Makes plans for one graph on one device. It keeps its search, so further plans and batches are quick. */
#ifndef FSL_PLAN_PLANNER_H
#define FSL_PLAN_PLANNER_H

#include "plan/plan.h"

typedef struct fsl_planner fsl_planner;

/* `optimizer_slots` is 1 for SGD and 2 for Adam, or 0 for plans that only embed. The caller frees *out.
 * `graph` and `costs` must outlive it. */
bool fsl_planner_create(fsl_planner **out, const fsl_graph *graph, fsl_costs *costs, int optimizer_slots,
                        fsl_error *err);

/* Accepts NULL. */
void fsl_planner_free(fsl_planner *planner);

/* Further plans are for this process's share of their batch, which must have an image for it. */
void fsl_planner_share(fsl_planner *planner, fsl_rank process);

/* Starts the searches that a training plan of this kind will need, in threads that the planner owns. The
 * plans are the same without it. */
bool fsl_planner_search_ahead(fsl_planner *planner, fsl_plan_kind plan, fsl_error *err);

/* Further plans embed in chunks of one image and hold all their prepared weights, if they have the room. A
 * chunk is always run whole, so that suits a caller who brings an image or a few at a time. */
void fsl_planner_embed_singly(fsl_planner *planner);

/* A plan that has passed the checker. The caller frees *out, before the planner. */
bool fsl_planner_plan(fsl_planner *planner, fsl_plan **out, fsl_batch_shape batch, fsl_plan_request request,
                      fsl_error *err);

#endif
