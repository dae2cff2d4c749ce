#include "cli/frame.h"

#include <string.h>

#include "base/alloc.h"
#include "base/json_parse.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/processes.h"
#include "cli/terminal.h"
#include "cli/version.h"
#include "job/outputs.h"
#include "job/precision.h"

static const fsl_command *find_command(const char *name)
{
    for (size_t i = 0; fsl_commands[i]; i++)
        if (strcmp(fsl_commands[i]->name, name) == 0) return fsl_commands[i];
    return NULL;
}

static bool reject_command(const char *name, fsl_error *err)
{
    fsl_suggestion suggestion = {.word = name};
    for (size_t i = 0; fsl_commands[i]; i++)
        fsl_suggest(&suggestion, fsl_commands[i]->name);
    if (suggestion.best)
        return fsl_reject(err, "unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    if (strstr(name, ".yaml") || strstr(name, ".yml"))
        return fsl_reject(err, "unknown command '%s'; to train with it, write --config %s", name, name);
    return fsl_reject(err, "unknown command '%s'; 'fsltrain --help' lists them", name);
}

static bool print_json(fsl_call *call, bool ok, fsl_error *err)
{
    fsl_error lesser; /* the command's own failure matters more */
    if (!ok)
        FSL_JSON_PUT(call->json, &lesser, {"error", fsl_json_text(err->message)},
                     {"status", json_integer(err->status)});
    return fsl_json_stream_finish(&call->stream, call->json, ok ? err : &lesser) && ok;
}

static bool create_job(fsl_call *call, const char **sets, fsl_error *err)
{
    size_t set_count = 0;
    while ((sets[set_count] = fsl_call_flag_at(call, "--set", set_count)))
        set_count++;
    const fsl_monitor *monitor = fsl_terminal_open(fsl_call_flag(call, "--quiet"));
    fsl_job *job = &call->job;
    if (!fsl_job_create(job, fsl_call_flag(call, "--config"), sets, set_count, err)) return false;
    job->monitor = monitor;
    job->arguments = call->arguments;
    job->argument_count = call->argument_count;
    return fsl_job_check_outputs(job, err);
}

static bool run_command(fsl_call *call, int argc, int position, fsl_error *err)
{
    if (!call->command) return reject_command(position ? call->argv[position] : "train", err);
    const char **sets = fsl_calloc(argc, sizeof *sets, err);
    bool ok = sets && fsl_arguments_parse(call, argc, position, err) && create_job(call, sets, err);
    ok = fsl_processes_agree(fsl_processes_join(call, ok, err) && call->command->run(call, err), err);
    if (!ok) fsl_job_explain_divergence(&call->job, err);
    fsl_job_close(&call->job);
    fsl_arguments_release(call);
    free(sets);
    return ok;
}

bool fsl_frame_run(int argc, char *const *argv, fsl_error *err)
{
    if (argc < 2)
        return fsl_help_print(stderr, NULL, err) && fsl_reject(err, "give a command, or --config FILE");
    if (fsl_arguments_have(argv, "--version")) return fsl_version_print(stdout, err);
    if (fsl_arguments_have(argv, "--keys")) return fsl_help_print_keys(stdout, err);
    if (strcmp(argv[1], "help") == 0)
        return fsl_help_print(stdout, argv[2] ? find_command(argv[2]) : NULL, err);

    int position = fsl_arguments_command_position(argc, argv);
    const fsl_command *command = find_command(position ? argv[position] : "train");
    if (fsl_arguments_have(argv, "--help") && (command || !position))
        return fsl_help_print(stdout, position ? command : NULL, err);

    fsl_call call = {.command = command, .argv = argv, .stream = {.file = stdout}};
    if (fsl_arguments_have(argv, "--json") && !(call.json = json_object()))
        return fsl_json_out_of_memory(err);
    bool ok = run_command(&call, argc, position, err);
    if (call.json && fsl_processes_leads()) ok = print_json(&call, ok, err);
    json_decref(call.json);
    return ok;
}
