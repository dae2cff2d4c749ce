#include "cli/run_stop.h"

#include <string.h>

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

void fsl_run_explain_stop(fsl_error *err, const fsl_call *call, const fsl_run_folder *folder,
                          const fsl_training_result *trained)
{
    if (!trained->saved) return;
    if (err->diverged) {
        fsl_error_append(err, ". The last good weights, of step %d, are kept in %s", trained->state.best_step,
                         folder->files[FSL_RUN_MODEL]);
        return;
    }
    fsl_error_append(err, ". Step %d is saved; to go on:", trained->state.last.step);
    for (char *const *argument = call->argv; *argument; argument++)
        append_shell_word(err, *argument);
    if (!call->config.output) fsl_error_append(err, " --set output=%s", folder->path);
    if (!fsl_call_flag(call, "--resume")) fsl_error_append(err, " --resume");
}
