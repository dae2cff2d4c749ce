#include "cli/frame.h"

#include <string.h>

#include "base/alloc.h"
#include "base/json_parse.h"
#include "base/option.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/processes.h"
#include "cli/terminal.h"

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

/* How the parts below name an option to our users. */
static fsl_short_text spell_as_flag(const char *option)
{
    fsl_short_text flag;
    snprintf(flag.text, sizeof flag.text, "--%s", strcmp(option, "settings") == 0 ? "set" : option);
    for (char *letter = flag.text; *letter; letter++)
        if (*letter == '_') *letter = '-';
    return flag;
}

/* `outputs` has room for every argument. */
static bool check_outputs(fsl_call *call, fsl_output *outputs, fsl_error *err)
{
    const fsl_argument *end = call->arguments + call->argument_count;
    call->caller.outputs = outputs;
    for (const fsl_argument *given = call->arguments; given < end; given++)
        if (given->use != FSL_READS)
            outputs[call->caller.output_count++] =
                (fsl_output){given->flag, given->text, given->use == FSL_WRITES_IMAGE};
    if (!fsl_outputs_check(&call->caller, &call->config, err)) return false;
    for (const fsl_argument *given = call->arguments; given < end; given++) {
        if (given->use != FSL_READS) continue;
        if (!fsl_outputs_spare_path(&call->caller, given->text, given->flag ? given->flag : "an operand",
                                    err))
            return false;
    }
    return true;
}

static bool read_config(fsl_call *call, const char **sets, fsl_error *err)
{
    size_t set_count = 0;
    for (; fsl_call_flag_at(call, "--set", set_count); set_count++)
        sets[set_count] = fsl_call_flag_at(call, "--set", set_count);
    call->caller.monitor = fsl_terminal_open(fsl_call_flag(call, "--quiet"));
    return fsl_config_load(&call->config, fsl_call_flag(call, "--config"), sets, set_count, err);
}

static bool run_command(fsl_call *call, int argc, int position, fsl_error *err)
{
    if (!call->command) return reject_command(position ? call->argv[position] : "train", err);
    fsl_option_set_speller(spell_as_flag);
    const char **sets = fsl_calloc(argc, sizeof *sets, err);
    fsl_output *outputs = fsl_calloc(argc, sizeof *outputs, err);
    bool ok = sets && outputs;
    if (ok) ok = fsl_arguments_parse(call, argc, position, err);
    if (ok) ok = read_config(call, sets, err);
    if (ok) ok = check_outputs(call, outputs, err);
    ok = fsl_processes_join(call, ok, err);
    if (ok) ok = call->command->run(call, err);
    ok = fsl_group_agree(call->group, ok, err);
    fsl_config_release(&call->config);
    fsl_arguments_release(call);
    free(call->run_config);
    free(outputs);
    free(sets);
    return ok;
}

bool fsl_frame_run(int argc, char *const *argv, fsl_error *err)
{
    if (argc < 2) {
        if (!fsl_help_print(stderr, NULL, err)) return false;
        return fsl_reject(err, "give a command, or --config FILE");
    }
    if (fsl_arguments_have(argv, "--version")) return fsl_help_print_version(stdout, err);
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
