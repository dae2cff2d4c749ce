#include "base/log.h"
#include "cli/command.h"
#include "cli/run_report.h"
#include "cli/signals.h"

static bool train(fsl_call *call, fsl_run *run, fsl_error *err)
{
    if (fsl_group_leads(call->job.group)) fsl_run_print_opening(call);
    fsl_signals_catch();
    bool ok = fsl_run_train(run, err);
    /* The launcher would take the leader down with any process that a late signal ended, perhaps while it
     * saves. */
    if (!call->job.group) fsl_signals_release();
    if (!ok) fsl_run_explain_stop(err, call, run);
    return ok;
}

static bool run_train(fsl_call *call, fsl_error *err)
{
    fsl_run run;
    bool ok = fsl_run_open(&run, &call->job, fsl_call_flag(call, "--resume"), err);
    if (ok && run.was_finished)
        fsl_note("%s is finished; raise train.steps to train on", run.folder.path);
    else
        ok = ok && train(call, &run, err);
    /* A result that could not be saved is still worth seeing. */
    fsl_error lesser;
    if (run.result) ok = fsl_run_print_result(call, &run, ok ? err : &lesser) && ok;
    fsl_run_close(&run);
    return ok;
}

const fsl_command fsl_command_train = {
    .name = "train",
    .summary = "plan the memory, then train, validate, test and save",
    .example = "fsltrain train --config configs/quickstart.yaml --set output=runs/first",
    .flags = {{.name = "--resume", .help = "go on with the run in `output`, or start it if there is none"}},
    .distributes = true,
    .run = run_train,
};
