#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "job/alternatives.h"
#include "job/description.h"
#include "job/memory.h"
#include "report/plan_plot.h"
#include "report/plan_tables.h"

static bool put_json(const fsl_call *call, const fsl_plan_summary *summary, const fsl_alternatives *plans,
                     fsl_error *err)
{
    const fsl_job *job = &call->job;
    return fsl_job_put_json(job, call->json, err) &&
           fsl_summary_put_json(call->json, job->plan, summary, err) &&
           fsl_alternatives_put_json(call->json, plans, err) &&
           FSL_JSON_PUT(call->json, err, {"job", fsl_job_settings_json(job)}) &&
           (!fsl_call_flag(call, "--layers") || fsl_layers_put_json(call->json, job->plan, summary, err));
}

static bool print(const fsl_call *call, const fsl_plan_summary *summary, const fsl_alternatives *plans,
                  fsl_error *err)
{
    const fsl_plan *plan = call->job.plan;
    fsl_job_lines lines = fsl_job_describe(&call->job);
    fsl_text_print(stdout, lines.job);
    printf("\n%s\n", lines.memory);
    if (*lines.sharing) puts(lines.sharing);
    if (!fsl_print_bytes_by_use(stdout, plan, summary, err)) return false;
    putchar('\n');
    fsl_print_schedule(stdout, plan, summary);
    putchar('\n');
    if (fsl_call_flag(call, "--layers")) {
        if (!fsl_print_layers(stdout, plan, summary, err)) return false;
        putchar('\n');
    }
    return fsl_print_alternatives(stdout, plans, err);
}

static bool plot(const fsl_job *job, const char *path, fsl_error *err)
{
    fsl_output_file file;
    char title[256];
    if (!fsl_output_open(&file, path, err)) return false;
    snprintf(title, sizeof title, "%s, %s: the %s plan%s%s", job->graph->name,
             fsl_batch_text(job->plan->share.whole).text, fsl_plan_kind_name(job->plan->kind),
             job->backend->predicted ? ", predicted for " : " on ", job->backend->name);
    fsl_memory_limits limits = fsl_job_limits(job, job->host_bytes);
    fsl_plot_plan(file.stream, job->plan, &limits, title);
    return fsl_output_commit(&file, err);
}

static bool run_plan(fsl_call *call, fsl_error *err)
{
    fsl_job *job = &call->job;
    fsl_job_inputs inputs = {.purpose = FSL_JOB_FORECAST, .described_card = fsl_call_flag(call, "--gpu")};
    const char *plot_path = fsl_call_flag(call, "--plot");
    fsl_plan_summary summary = {0};
    fsl_alternatives plans;
    bool ok = fsl_call_integer(&inputs.ranks, call, "--ranks", 1, FSL_MAX_RANKS, err) &&
              fsl_job_open(job, &inputs, err) && fsl_job_plan(job, err) &&
              fsl_job_alternatives(&plans, job, err) &&
              fsl_plan_summarize(&summary, job->plan, &job->backend->costs, err) &&
              (call->json ? put_json : print)(call, &summary, &plans, err) &&
              (!plot_path || plot(job, plot_path, err));
    free(summary.layers);
    return ok;
}

const fsl_command fsl_command_plan = {
    .name = "plan",
    .summary = "show a job's peak memory and where it goes, without data and without running it",
    .example = "fsltrain plan --config configs/fsl224.yaml --layers",
    .flags = {{.name = "--layers", .help = "list each layer's shape, bytes and algorithm"},
              FSL_GPU_FLAG,
              FSL_RANKS_FLAG,
              {.name = "--plot",
               .value = "FILE.svg",
               .help = "draw the arena over a step",
               .use = FSL_WRITES_FILE}},
    .run = run_plan,
};
