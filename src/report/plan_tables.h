/* A plan's summary as text and as JSON. */
#ifndef FSL_REPORT_PLAN_TABLES_H
#define FSL_REPORT_PLAN_TABLES_H

#include "plan/summary.h"
#include "report/json.h"

/* The bytes by kind, which add up to the peak. */
bool fsl_print_bytes_by_use(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary,
                            fsl_error *err);

/* Passes and chunks, what is recomputed or shared, and the moment of the peak. */
void fsl_print_schedule(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary);

bool fsl_print_layers(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary, fsl_error *err);

bool fsl_summary_put_json(json_t *object, const fsl_plan *plan, const fsl_plan_summary *summary,
                          fsl_error *err);
bool fsl_layers_put_json(json_t *object, const fsl_plan *plan, const fsl_plan_summary *summary,
                         fsl_error *err);

#endif
