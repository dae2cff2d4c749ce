#include "cli/processes.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "ranks/join.h"
#include "ranks/launcher.h"

static fsl_group *group;

static void end_without_the_others(const fsl_error *why)
{
    fsl_terminal_print_error(why);
    fsl_signals_end_now(SIGTERM);
}

/* Follows the text if it is `distributed=VALUE`. */
static void read_key(bool *asks, const char *set)
{
    if (strncmp(set, "distributed=", strlen("distributed=")) != 0) return;
    fsl_config alone;
    fsl_error unread;
    if (fsl_config_load(&alone, NULL, &set, 1, &unread)) *asks = alone.distributed;
    fsl_config_release(&alone);
}

static void read_key_in_file(bool *asks, const char *path)
{
    char *text, set[64];
    fsl_error unread;
    struct stat file; /* a pipe cannot be read again */
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        !fsl_file_read_text(&text, path, FSL_MIB, &unread))
        return;
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
        if (strncmp(line, "distributed:", strlen("distributed:")) == 0) {
            snprintf(set, sizeof set, "distributed=%s", line + strlen("distributed:"));
            read_key(asks, set);
        }
    free(text);
}

/* For a call whose flags or config are faulty, so that reading them may have stopped short of the key. */
static bool asks_to_share(const fsl_call *call)
{
    bool asks = call->config.distributed;
    for (int at = 1; call->argv[at]; at++) {
        const char *path = fsl_arguments_value_at(call->argv, at, "--config");
        if (path) read_key_in_file(&asks, path);
    }
    for (int at = 1; call->argv[at]; at++) {
        const char *set = fsl_arguments_value_at(call->argv, at, "--set");
        if (set) read_key(&asks, set);
    }
    return asks;
}

/* One process says so: the first, or the second where only its rank shows that there are several. */
static void note_separate_jobs(const fsl_call *call, const fsl_launcher *launcher)
{
    if (launcher->rank == 0) fsl_launcher_note_idle_cores(FSL_MAX(launcher->ranks, 1));
    if (launcher->ranks == 1 || launcher->rank != (launcher->ranks ? 0 : 1)) return;
    char count[16] = "several";
    if (launcher->ranks) snprintf(count, sizeof count, "%d", launcher->ranks);
    if (call->command->distributes)
        fsl_note("%s started %s processes, and each is a job of its own; with --set distributed=true they "
                 "share one",
                 launcher->name, count);
    else if (call->config.distributed)
        fsl_note("only train is distributed, so each of %s%s processes runs %s by itself",
                 launcher->ranks ? "the " : "", count, call->command->name);
}

bool fsl_processes_join(fsl_call *call, bool is_read, fsl_error *err)
{
    fsl_launcher launcher = fsl_launcher_find();
    bool shares = call->command->distributes && (is_read ? call->config.distributed : asks_to_share(call));
    fsl_error unjoined;
    bool joined = shares && fsl_group_join(&group, end_without_the_others, &unjoined);
    call->group = group;
    fsl_terminal_release(fsl_processes_leads());
    if (!is_read) return false;
    if (!shares) {
        note_separate_jobs(call, &launcher);
        return true;
    }
    if (!joined) *err = unjoined;
    if (!launcher.name)
        fsl_note("distributed: no launcher such as mpirun started this, so it is the only process");
    return joined;
}

bool fsl_processes_leads(void)
{
    return fsl_group_leads(group);
}

bool fsl_processes_prints_error(void)
{
    return fsl_group_leads(group) || group->cut_off;
}

int fsl_processes_leave(int status)
{
    status = fsl_group_leave(group, status);
    group = NULL;
    return status;
}
