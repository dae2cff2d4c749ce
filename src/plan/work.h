/* The modelled time, the arithmetic, the traffic and the calls of what the executor will do. */
#ifndef FSL_PLAN_WORK_H
#define FSL_PLAN_WORK_H

#include "plan/fuse.h"

enum { FSL_TOP_RANKS = 3 }; /* an engine is top-ranked if it is among its library's first three */

void fsl_work_add(fsl_work *total, fsl_work more);

fsl_work fsl_pass_work(const fsl_step *step, const fsl_pass *pass, const fsl_pass_settings *settings,
                       const fsl_costs *costs);

/* What is the same for every schedule: the coefficients of running statistics, the head, and the update of
 * the weights. */
fsl_work fsl_step_fixed_work(const fsl_step *step, fsl_batch_shape batch, const fsl_costs *costs);

/* For the search: the node's time for one image of a call of the table's size. */
double fsl_node_seconds(const fsl_step *step, int node, const fsl_conv_table *table, const fsl_costs *costs);

/* Of a node that does not convolve. */
size_t fsl_node_workspace(const fsl_step *step, const fsl_node *node, int images, const fsl_costs *costs);

#endif
