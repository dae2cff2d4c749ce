#include "cli/frame.h"

#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/json_parse.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/help.h"
#include "cli/version.h"

const fsl_command *const fsl_commands[] = {
#define FSL_COMMAND(name) &fsl_command_##name,
#include "cli/commands.def"
    NULL};

enum { CONFIG, SET, JSON, QUIET, HELP, COMMON_FLAGS };

const fsl_flag fsl_common_flags[COMMON_FLAGS + 1] = {
    [CONFIG] = {.name = "--config", .value = "FILE", .help = "a YAML file of settings (also -c)"},
    [SET] = {.name = "--set",
             .value = "KEY=VALUE",
             .help = "a setting that wins over the file; may be repeated"},
    [JSON] = {.name = "--json", .help = "print the result as one JSON object"},
    [QUIET] = {.name = "--quiet", .help = "show no progress or notes, only warnings (also -q)"},
    [HELP] = {.name = "--help", .help = "show the help (also -h)"},
};

enum { KEYS, VERSION, PROGRAM_FLAGS };

const fsl_flag fsl_program_flags[PROGRAM_FLAGS + 1] = {
    [KEYS] = {.name = "--keys", .help = "list the settings and their defaults"},
    [VERSION] = {.name = "--version", .help = "show the version and the libraries in use"},
};

typedef struct {
    fsl_call call;
    const char *common[COMMON_FLAGS];
    const char **sets;
    size_t set_count;
    char **expanded; /* by argument: a copy with ~ expanded, since a shell leaves --flag=~/x alone */
} arguments;

static const char *long_form(const char *argument)
{
    if (strcmp(argument, "-c") == 0) return "--config";
    if (strcmp(argument, "-q") == 0) return "--quiet";
    return strcmp(argument, "-h") == 0 ? "--help" : argument;
}

/* The index of "--name" or "--name=value" among `flags`, or -1. */
static int find_flag(const fsl_flag *flags, const char *argument)
{
    argument = long_form(argument);
    size_t length = strcspn(argument, "=");
    for (int i = 0; flags[i].name; i++)
        if (strlen(flags[i].name) == length && strncmp(flags[i].name, argument, length) == 0) return i;
    return -1;
}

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

static bool reject_flag(const fsl_command *command, const char *argument, fsl_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    fsl_suggestion suggestion = {.word = name};
    for (const fsl_flag *flag = command->flags; flag->name; flag++)
        fsl_suggest(&suggestion, flag->name);
    for (const fsl_flag *flag = fsl_common_flags; flag->name; flag++)
        fsl_suggest(&suggestion, flag->name);
    fsl_error_set(err, FSL_BAD_INPUT, "%s has no option '%s'; ", command->name, name);
    if (suggestion.best)
        fsl_error_append(err, "did you mean '%s'?", suggestion.best);
    else
        fsl_error_append(err, "'fsltrain %s --help' lists them, and --set key=value changes a setting",
                         command->name);
    return false;
}

/* Where the command's name stands: only common flags may come before it. 0 if there is none. */
static int command_position(int argc, char *const *argv)
{
    for (int at = 1; at < argc; at++) {
        if (argv[at][0] != '-') return at;
        int flag = find_flag(fsl_common_flags, argv[at]);
        if (flag < 0) break;
        if (fsl_common_flags[flag].value && !strchr(argv[at], '=')) at++;
    }
    return 0;
}

/* Moves *at on if the value is the next argument. */
static bool take_value(const char **value, arguments *args, const fsl_flag *flag, int *at, fsl_error *err)
{
    char *const *argv = args->call.argv;
    const char *equals = strchr(argv[*at], '=');
    *value = "";
    if (!flag->value) return !equals || fsl_reject(err, "%s takes no value", flag->name);
    if (equals)
        *value = equals + 1;
    else if (argv[*at + 1] && strncmp(argv[*at + 1], "--", 2) != 0)
        *value = argv[++*at];
    if (!**value) return fsl_reject(err, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    if (**value == '~') *value = args->expanded[*at] = fsl_path_expand_home(*value, err);
    return *value != NULL;
}

static bool take_flag(arguments *args, int *at, fsl_error *err)
{
    const fsl_command *command = args->call.command;
    const char *argument = args->call.argv[*at];
    int own = find_flag(command->flags, argument);
    int common = find_flag(fsl_common_flags, argument);
    if (own < 0 && common < 0) return reject_flag(command, argument, err);
    if (common == SET)
        return take_value(&args->sets[args->set_count++], args, &fsl_common_flags[SET], at, err);
    const fsl_flag *flag = own >= 0 ? &command->flags[own] : &fsl_common_flags[common];
    const char **value = own >= 0 ? &args->call.flag_values[own] : &args->common[common];
    if (*value && flag->value) return fsl_reject(err, "%s is given twice; keep one", flag->name);
    return take_value(value, args, flag, at, err);
}

static bool check_complete(const fsl_call *call, fsl_error *err)
{
    const fsl_command *command = call->command;
    for (size_t i = 0; command->flags[i].name; i++)
        if (command->flags[i].required && !call->flag_values[i])
            return fsl_reject(err, "%s needs %s %s, as in: %s", command->name, command->flags[i].name,
                              command->flags[i].value, command->example);
    if (command->operands && !call->operand_count)
        return fsl_reject(err, "%s needs %s, as in: %s", command->name, command->operands, command->example);
    if (!command->operands && call->operand_count)
        return fsl_reject(err, "%s does not take '%s'; a config follows --config, and a setting --set",
                          command->name, call->operands[0]);
    return true;
}

static bool parse(arguments *args, int argc, int position, fsl_error *err)
{
    fsl_call *call = &args->call;
    if (!(call->operands = fsl_calloc(argc, sizeof(char *), err)) ||
        !(args->sets = fsl_calloc(argc, sizeof(char *), err)) ||
        !(args->expanded = fsl_calloc(argc, sizeof(char *), err)))
        return false;
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        const char *argument = call->argv[at];
        if (at == position) continue;
        if (flags_ended || argument[0] != '-' || !argument[1])
            call->operands[call->operand_count++] = argument;
        else if (strcmp(argument, "--") == 0)
            flags_ended = true;
        else if (!take_flag(args, &at, err))
            return false;
    }
    return check_complete(call, err);
}

/* Looked for ahead of the parse, so that it holds for a faulty command line too. */
static bool is_given(char *const *argv, const fsl_flag *flag)
{
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        if (strcmp(long_form(*argv), flag->name) == 0) return true;
    return false;
}

static bool print_json(fsl_call *call, bool ok, fsl_error *err)
{
    fsl_error lesser; /* the command's own failure matters more */
    if (!ok)
        FSL_JSON_PUT(call->json, &lesser, {"error", fsl_json_text(err->message)},
                     {"status", json_integer(err->status)});
    return fsl_json_stream_finish(&call->stream, call->json, ok ? err : &lesser) && ok;
}

static bool run_command(arguments *args, int argc, int position, fsl_error *err)
{
    fsl_call *call = &args->call;
    if (!call->command) return reject_command(position ? call->argv[position] : "train", err);
    if (!parse(args, argc, position, err)) return false;
    fsl_log_set_quiet(args->common[QUIET] != NULL);
    return fsl_config_load(&call->config, args->common[CONFIG], args->sets, args->set_count, err) &&
           call->command->run(call, err);
}

static void release_arguments(arguments *args, int argc)
{
    for (int i = 0; args->expanded && i < argc; i++)
        free(args->expanded[i]);
    free(args->expanded);
    free(args->sets);
    free(args->call.operands);
    json_decref(args->call.json);
    fsl_config_release(&args->call.config);
}

bool fsl_frame_run(int argc, char *const *argv, fsl_error *err)
{
    if (argc < 2)
        return fsl_help_print(stderr, NULL, err) && fsl_reject(err, "give a command, or --config FILE");
    if (is_given(argv, &fsl_program_flags[VERSION])) return fsl_version_print(stdout, err);
    if (is_given(argv, &fsl_program_flags[KEYS])) return fsl_help_print_keys(stdout, err);
    if (strcmp(argv[1], "help") == 0)
        return fsl_help_print(stdout, argv[2] ? find_command(argv[2]) : NULL, err);

    int position = command_position(argc, argv);
    const fsl_command *command = find_command(position ? argv[position] : "train");
    if (is_given(argv, &fsl_common_flags[HELP]) && (command || !position))
        return fsl_help_print(stdout, position ? command : NULL, err);

    arguments args = {.call = {.command = command, .argv = argv, .stream = {.file = stdout}}};
    if (is_given(argv, &fsl_common_flags[JSON]) && !(args.call.json = json_object()))
        return fsl_json_out_of_memory(err);
    bool ok = run_command(&args, argc, position, err);
    if (args.call.json) ok = print_json(&args.call, ok, err);
    release_arguments(&args, argc);
    return ok;
}

const char *fsl_call_flag(const fsl_call *call, const char *name)
{
    int index = find_flag(call->command->flags, name);
    assert(index >= 0);
    return call->flag_values[index];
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

bool fsl_check_stdout(fsl_error *err)
{
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) != 1 || !(output.revents & (POLLERR | POLLHUP)))
        return fsl_fail(err, "cannot write to standard output; check where it goes and that there is space");
    *err = (fsl_error){.status = FSL_SIGNALLED + SIGPIPE}; /* in silence, as other tools end under `head` */
    return false;
}
