#include "cli/command.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "train/run_folder.h"

const char *fsl_call_flag_at(const fsl_call *call, const char *name, size_t index)
{
    for (const fsl_argument *given = call->arguments; given < call->arguments + call->argument_count; given++)
        if (given->flag && strcmp(given->flag, name) == 0 && index-- == 0) return given->text;
    return NULL;
}

const char *fsl_call_flag(const fsl_call *call, const char *name)
{
    return fsl_call_flag_at(call, name, 0);
}

bool fsl_call_integer(int *out, const fsl_call *call, const char *name, int least, int most, fsl_error *err)
{
    const char *text = fsl_call_flag(call, name);
    int64_t value;
    if (!text) return true;
    if (!fsl_parse_integer(&value, text) || value < least || value > most)
        return fsl_reject(err, "%s: '%s' is not a whole number from %d to %d", name, text, least, most);
    *out = (int)value;
    return true;
}

bool fsl_call_take_run_config(fsl_call *call, fsl_error *err)
{
    fsl_config *config = &call->config;
    if (config->path || config->data.train || config->data.test) return true;
    char *path = fsl_path_join(fsl_call_flag(call, "--weights"), fsl_run_file_name(FSL_RUN_CONFIG), err);
    if (!path) return false;
    if (!fsl_path_exists(path)) {
        free(path);
        return true;
    }
    call->run_config = path;
    return fsl_config_change_file(config, path, err);
}

bool fsl_call_classifier(fsl_classifier **out, const fsl_call *call, fsl_error *err)
{
    const char *support = fsl_call_flag(call, "--support");
    if (!fsl_classifier_open(out, fsl_call_flag(call, "--weights"), &call->config, &call->caller, err))
        return false;
    return support ? fsl_classifier_use_support(*out, support, err) : true;
}

bool fsl_call_output(fsl_output_file *file, const fsl_call *call, const char *name, fsl_error *err)
{
    const char *path = fsl_call_flag(call, name);
    if (!path) return true;
    return fsl_output_open(file, path, err);
}

bool fsl_call_commit(fsl_output_file *file, fsl_error *err)
{
    if (!file->stream) return true;
    return fsl_output_commit(file, err);
}

bool fsl_check_stdout(fsl_error *err)
{
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) != 1 || !(output.revents & (POLLERR | POLLHUP)))
        return fsl_fail(err, "cannot write to standard output; check where it goes and that there is space");
    *err = (fsl_error){.status = FSL_SIGNALLED + SIGPIPE}; /* in silence, as other tools end under `head` */
    return false;
}
