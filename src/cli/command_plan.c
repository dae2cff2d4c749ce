#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "job/fit.h"
#include "report/plan_plot.h"
#include "report/plan_tables.h"
#include "trainer/trainer.h"

static bool print(const fsl_call *call, const fsl_trainer *trainer, const fsl_plan_summary *summary,
                  const fsl_alternatives *plans, fsl_error *err)
{
    const fsl_plan *plan = fsl_trainer_model(trainer)->plan;
    fsl_job_lines lines = fsl_trainer_describe(trainer);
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

static bool plot(const fsl_model *model, const char *path, fsl_error *err)
{
    fsl_output_file file;
    char title[256];
    if (!fsl_output_open(&file, path, err)) return false;
    snprintf(title, sizeof title, "%s, %s: the %s plan%s%s", model->graph->name,
             fsl_batch_text(model->plan->share.whole).text, fsl_plan_kind_name(model->plan->kind),
             model->device->backend->predicted ? ", predicted for " : " on ", model->device->backend->name);
    fsl_memory_limits limits = fsl_device_limits(model->device, model->host_bytes);
    fsl_plot_plan(file.stream, model->plan, &limits, title);
    return fsl_output_commit(&file, err);
}

static bool print_tables(const fsl_call *call, const fsl_trainer *trainer, fsl_error *err)
{
    const fsl_model *model = fsl_trainer_model(trainer);
    fsl_plan_summary summary = {0};
    fsl_alternatives plans;
    bool ok = fsl_model_alternatives(&plans, model, err);
    if (ok) ok = fsl_plan_summarize(&summary, model->plan, &model->device->backend->costs, err);
    if (ok) ok = print(call, trainer, &summary, &plans, err);
    free(summary.layers);
    return ok;
}

static bool report(const fsl_call *call, const fsl_trainer *trainer, fsl_error *err)
{
    const char *plot_path = fsl_call_flag(call, "--plot");
    bool ok = call->json
                  ? fsl_trainer_put_forecast_json(trainer, call->json, fsl_call_flag(call, "--layers"), err)
                  : print_tables(call, trainer, err);
    if (ok && plot_path) ok = plot(fsl_trainer_model(trainer), plot_path, err);
    return ok;
}

static bool run_plan(fsl_call *call, fsl_error *err)
{
    fsl_elsewhere where = {.card = fsl_call_flag(call, "--gpu")};
    if (!fsl_call_integer(&where.ranks, call, "--ranks", 1, FSL_MAX_RANKS, err)) return false;
    fsl_trainer *trainer;
    bool ok = fsl_trainer_open(&trainer, &call->config, &call->caller, NULL, err);
    if (ok) ok = fsl_trainer_forecast(trainer, where, err);
    if (ok) ok = report(call, trainer, err);
    fsl_trainer_close(trainer);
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
