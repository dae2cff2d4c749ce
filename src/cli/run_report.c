#include "cli/run_report.h"

#include <string.h>

#include "base/json_parse.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "fewshot/score.h"
#include "job/description.h"

void fsl_run_print_opening(const fsl_call *call)
{
    fsl_job_lines lines = fsl_job_describe(&call->job);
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

bool fsl_run_print_result(fsl_call *call, const fsl_run *run, fsl_error *err)
{
    json_t *result = run->result;
    if (call->json) return json_object_update(call->json, result) == 0 || fsl_json_out_of_memory(err);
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
    fsl_text_print(stdout, run->folder.files[FSL_RUN_MODEL]);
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

void fsl_run_explain_stop(fsl_error *err, const fsl_call *call, const fsl_run *run)
{
    const fsl_run_folder *folder = &run->folder;
    const fsl_training_result *trained = &run->trained;
    if (!trained->saved) return;
    if (err->diverged) {
        fsl_error_append(err, ". The last good weights, of step %d, are kept in %s", trained->state.best_step,
                         folder->files[FSL_RUN_MODEL]);
        return;
    }
    fsl_error_append(err, ". Step %d is saved; to go on%s:", trained->state.last.step,
                     fsl_group_process(call->job.group).ranks > 1 ? ", with a launcher or without" : "");
    for (char *const *argument = call->argv; *argument; argument++)
        append_shell_word(err, *argument);
    if (!call->job.config.output) fsl_error_append(err, " --set output=%s", folder->path);
    if (!fsl_call_flag(call, "--resume")) fsl_error_append(err, " --resume");
}
