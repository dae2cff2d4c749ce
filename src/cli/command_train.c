#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "fewshot/score.h"
#include "trainer/trainer.h"

/* The job and its memory. With --json they are notes. */
static void print_opening(const fsl_call *call, const fsl_trainer *trainer)
{
    fsl_job_lines lines = fsl_trainer_describe(trainer);
    if (call->json) {
        fsl_note("%s", lines.job);
        fsl_note("%s", lines.memory);
        if (*lines.sharing) fsl_note("%s", lines.sharing);
        return;
    }
    fsl_text_print(stdout, lines.job);
    printf("\n%s\n", lines.memory);
    if (*lines.sharing) puts(lines.sharing);
}

static void print_steps(const json_t *result)
{
    double loss = fsl_json_number(result, "loss"), seconds = fsl_json_number(result, "step_seconds");
    int skipped = fsl_json_int(result, "skipped_steps");
    printf("steps       %d", fsl_json_int(result, "steps"));
    if (skipped) printf(" (%d skipped by loss scaling)", skipped);
    if (!isnan(loss)) printf(", last loss %.4g", loss);
    if (!isnan(seconds))
        printf(", %s each (%.0f%% of it waiting for data)", fsl_duration_text(seconds).text,
               100 * fsl_json_number(result, "data_wait_share"));
    putchar('\n');
}

static bool print_result(fsl_call *call, const fsl_run_status *run, fsl_error *err)
{
    json_t *result = run->result;
    if (call->json) {
        if (json_object_update(call->json, result) == 0) return true;
        return fsl_json_out_of_memory(err);
    }
    double peak = fsl_json_number(result, "measured_peak_bytes");
    double validation = fsl_json_number(result, "val_accuracy");
    const json_t *test = json_object_get(result, "test");
    print_steps(result);
    if (!isnan(peak))
        printf("measured    %s at the peak, program included\n", fsl_bytes_text((size_t)peak).text);
    if (!isnan(validation))
        printf("validation  %.2f%% at best, after step %d\n", 100 * validation,
               fsl_json_int(result, "best_step"));
    if (test) printf("test        %s\n", fsl_score_text_of_json(test).text);
    fputs("weights     ", stdout);
    fsl_text_print(stdout, run->model_path);
    putchar('\n');
    return true;
}

static void append_shell_word(fsl_error *err, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*word && !word[strspn(word, plain)]) {
        fsl_error_append(err, " %s", word);
        return;
    }
    fsl_error_append(err, " '");
    for (; *word; word++)
        if (*word == '\'')
            fsl_error_append(err, "'\\''");
        else
            fsl_error_append(err, "%c", *word);
    fsl_error_append(err, "'");
}

/* Adds to the error what is safe on the disk, and the command that goes on from there. */
static void explain_stop(fsl_error *err, const fsl_call *call, fsl_run_status run)
{
    if (!run.is_saved || err->diverged) return;
    fsl_error_append(err, ". Step %d is saved; to go on%s:", run.saved_step,
                     fsl_group_process(call->group).ranks > 1 ? ", with a launcher or without" : "");
    for (char *const *argument = call->argv; *argument; argument++)
        append_shell_word(err, *argument);
    if (!call->config.output) fsl_error_append(err, " --set output=%s", run.folder);
    if (!fsl_call_flag(call, "--resume")) fsl_error_append(err, " --resume");
}

static bool train(fsl_call *call, fsl_trainer *trainer, fsl_error *err)
{
    if (!fsl_trainer_prepare_run(trainer, fsl_call_flag(call, "--resume"), err)) return false;
    fsl_run_status run = fsl_trainer_run_status(trainer);
    if (run.was_finished) {
        fsl_note("%s is finished; raise train.steps to train on", run.folder);
        return true;
    }
    if (fsl_group_leads(call->group)) print_opening(call, trainer);
    fsl_signals_catch();
    bool ok = fsl_trainer_run(trainer, err);
    /* The launcher would take the leader down with any process that a late signal ended, perhaps while it
     * saves. */
    if (!call->group) fsl_signals_release();
    if (!ok) explain_stop(err, call, fsl_trainer_run_status(trainer));
    return ok;
}

static bool run_train(fsl_call *call, fsl_error *err)
{
    fsl_trainer *trainer;
    bool ok = fsl_trainer_open(&trainer, &call->config, &call->caller, call->group, err);
    if (ok) {
        ok = train(call, trainer, err);
        /* A result that could not be saved is still worth seeing. */
        fsl_run_status run = fsl_trainer_run_status(trainer);
        fsl_error lesser;
        if (run.result) ok &= print_result(call, &run, ok ? err : &lesser);
    }
    fsl_trainer_close(trainer);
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
