#include "base/files.h"
#include "cli/sweep_flags.h"
#include "cli/sweep_measure.h"
#include "report/sweep_plot.h"
#include "report/sweep_report.h"

enum { DEFAULT_STEPS = 5 };

static bool open_if_given(fsl_output_file *file, const fsl_call *call, const char *flag, fsl_error *err)
{
    const char *path = fsl_call_flag(call, flag);
    return !path || fsl_output_open(file, path, err);
}

static bool write_files(fsl_output_file *csv, fsl_output_file *plot, const fsl_sweep *sweep, fsl_error *err)
{
    if (csv->stream) fsl_sweep_write_csv(csv->stream, sweep);
    return (!csv->stream || fsl_output_commit(csv, err)) &&
           (!plot->stream || (fsl_sweep_plot(plot->stream, sweep, err) && fsl_output_commit(plot, err)));
}

static bool run_sweep(fsl_call *call, fsl_error *err)
{
    fsl_sweep_request request;
    int steps = DEFAULT_STEPS;
    if (!fsl_sweep_flags_read(&request, call, err) ||
        !fsl_call_integer(&steps, call, "--steps", 2, 10000, err))
        return false;
    fsl_sweep sweep = {0};
    fsl_output_file csv = {0}, plot = {0}; /* opened first, so that a bad path costs no work */
    bool ok =
        open_if_given(&csv, call, "--csv", err) && open_if_given(&plot, call, "--plot", err) &&
        fsl_job_sweep(&sweep, &call->job, &request, err) &&
        (!fsl_call_flag(call, "--measure") || fsl_sweep_measure(&sweep, &call->job, steps, err)) &&
        write_files(&csv, &plot, &sweep, err) &&
        (call->json ? fsl_sweep_put_json(call->json, &sweep, err) : fsl_sweep_print(stdout, &sweep, err));
    fsl_output_discard(&csv);
    fsl_output_discard(&plot);
    fsl_sweep_release(&sweep);
    return ok;
}

const fsl_command fsl_command_sweep = {
    .name = "sweep",
    .summary = "show peak memory and time against batch size, and the largest batch that fits",
    .example = "fsltrain sweep --config configs/fsl224.yaml --batch-sizes 1,6,64 --reference resnet18",
    .flags = {{.name = "--batch-sizes", .value = "LIST", .help = "with the linear head, such as 1,6,64"},
              {.name = "--episodes",
               .value = "LIST",
               .help = "with the prototypical head: ways x shots x queries, such as 5x1x15,20x5x15"},
              {.name = "--plans", .value = "LIST", .help = "such as reuse,fast; by default the config's own"},
              {.name = "--precisions",
               .value = "LIST",
               .help = "such as float32,bfloat16; by default the config's own"},
              {.name = "--reference", .value = "MODEL", .help = "a second network to set beside it"},
              {.name = "--measure",
               .help = "also train each row that fits, on random images, in a process of its own"},
              {.name = "--steps", .value = "N", .help = "steps of each measured row; 5 by default"},
              FSL_GPU_FLAG,
              FSL_RANKS_FLAG,
              {.name = "--csv", .value = "FILE", .help = "write the rows", .use = FSL_WRITES_FILE},
              {.name = "--plot",
               .value = "FILE.svg",
               .help = "draw the peak against the batch size",
               .use = FSL_WRITES_FILE}},
    .run = run_sweep,
};
