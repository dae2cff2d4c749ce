#include "job/alternatives.h"

#include "job/memory.h"
#include "job/planning.h"
#include "job/precision.h"

static fsl_alternative alternative_of(const fsl_job *job, const fsl_plan *plan)
{
    return (fsl_alternative){.kind = plan->kind,
                             .precision = plan->graph->precision,
                             .peak_bytes = plan->peak_bytes,
                             .arithmetic_ratio = plan->arithmetic_ratio,
                             .seconds = fsl_plan_main_program(plan)->work.seconds,
                             .fits = fsl_job_has_room(job, plan->peak_bytes, job->host_bytes)};
}

bool fsl_job_weigh_plan(fsl_alternative *out, const fsl_job *job, fsl_plan_request request, fsl_error *err)
{
    fsl_plan *plan;
    if (!fsl_planner_plan(job->planner, &plan, job->plan->share.whole, request, err)) return false;
    *out = alternative_of(job, plan);
    fsl_plan_free(plan);
    return true;
}

bool fsl_job_weigh_half_precision(fsl_alternative *out, const fsl_job *job, fsl_error *err)
{
    *out = (fsl_alternative){0};
    fsl_precision precision = fsl_job_half_precision(job);
    if (job->graph->precision != FSL_FLOAT32 || precision == FSL_FLOAT32) return true;
    fsl_job half = fsl_job_what_if(job);
    half.config.precision = (int)precision;
    bool ok = fsl_job_plan(&half, err) && fsl_job_weigh_plan(out, &half, job->request, err);
    fsl_job_unplan(&half);
    return ok;
}

bool fsl_job_alternatives(fsl_alternatives *out, const fsl_job *job, fsl_error *err)
{
    *out = (fsl_alternatives){.own = alternative_of(job, job->plan),
                              .room_bytes = fsl_job_room(job, job->host_bytes)};
    for (fsl_plan_kind kind = 0; kind < FSL_PLAN_BUDGET; kind++)
        if (!fsl_job_weigh_plan(&out->named[kind], job, (fsl_plan_request){.kind = kind}, err)) return false;
    fsl_plan_request within_room = {FSL_PLAN_BUDGET, out->room_bytes};
    return (job->fits || fsl_job_weigh_plan(&out->fastest_that_fits, job, within_room, err)) &&
           fsl_job_weigh_half_precision(&out->half_precision, job, err);
}
