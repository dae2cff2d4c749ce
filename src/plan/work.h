/* The modelled time, the arithmetic and the calls of what the executor will do. */
#ifndef FSL_PLAN_WORK_H
#define FSL_PLAN_WORK_H

#include "plan/fuse.h"

enum { FSL_TOP_RANKS = 3 }; /* an engine is top-ranked if it is among its library's first three */

void fsl_work_add(fsl_work *total, fsl_work more);

fsl_work fsl_pass_work(const fsl_step *step, const fsl_pass *pass, const fsl_pass_terms *terms,
                       const fsl_costs *costs);

/* Outside the passes: the coefficients of running statistics, and the update of the weights. */
fsl_work fsl_step_fixed_work(const fsl_step *step, const fsl_costs *costs);

/* Of the linear head's matrix products, for one image. */
double fsl_head_multiply_adds(const fsl_step *step);

/* For the search: the node's time for one image of a call of the sheet's size. */
double fsl_node_seconds(const fsl_step *step, int node, const fsl_conv_sheet *sheet, const fsl_costs *costs);

#endif
