/* Whether a planned model fits in memory, and what would: another plan, 16 bits or a smaller batch. */
#ifndef FSL_JOB_FIT_H
#define FSL_JOB_FIT_H

#include "job/model.h"
#include "report/alternatives_table.h"

bool fsl_model_alternatives(fsl_alternatives *out, const fsl_model *model, fsl_error *err);

/* A plain batch gains images. An episode gains ways, or queries, and keeps the rest of its shape. */
typedef struct {
    fsl_batch_shape from;
    bool by_queries;
    int likely_images; /* where to start looking; 0 if that is not known */
} fsl_batch_growth;

/* With plans of this kind, to within 1%; no images if none fits. */
bool fsl_model_largest_batch(fsl_batch_shape *out, const fsl_model *model, fsl_batch_growth growth,
                             fsl_plan_kind kind, fsl_error *err);

/* FSL_NO_FIT unless the model fits: what it needs, what is free, and what would fit. */
bool fsl_model_require_fit(const fsl_model *model, fsl_error *err);

/* Requires that, and then gives the model its arena and its network, with every weight 0. */
bool fsl_model_allocate(fsl_model *model, fsl_error *err);

#endif
