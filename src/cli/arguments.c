#include "cli/arguments.h"

#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"

static const char *long_form(const char *argument)
{
    if (strcmp(argument, "-c") == 0) return "--config";
    if (strcmp(argument, "-q") == 0) return "--quiet";
    return strcmp(argument, "-h") == 0 ? "--help" : argument;
}

bool fsl_arguments_have(char *const *argv, const char *name)
{
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        if (strcmp(long_form(*argv), name) == 0) return true;
    return false;
}

/* "--name" or "--name=value" among `flags`, or NULL. */
static const fsl_flag *find_flag(const fsl_flag *flags, const char *argument)
{
    argument = long_form(argument);
    size_t length = strcspn(argument, "=");
    for (const fsl_flag *flag = flags; flag->name; flag++)
        if (strlen(flag->name) == length && strncmp(flag->name, argument, length) == 0) return flag;
    return NULL;
}

const char *fsl_arguments_value_at(char *const *argv, int at, const char *name)
{
    const fsl_flag *flag = find_flag(fsl_common_flags, argv[at]);
    if (!flag || strcmp(flag->name, name) != 0) return NULL;
    const char *equals = strchr(argv[at], '=');
    return equals ? equals + 1 : argv[at + 1];
}

int fsl_arguments_command_position(int argc, char *const *argv)
{
    for (int at = 1; at < argc; at++) {
        if (argv[at][0] != '-') return at;
        const fsl_flag *flag = find_flag(fsl_common_flags, argv[at]);
        if (!flag) break;
        if (flag->value && !strchr(argv[at], '=')) at++;
    }
    return 0;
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

/* Moves *at on if the value is the next argument. */
static bool take_value(const char **value, char *const *argv, const fsl_flag *flag, int *at, fsl_error *err)
{
    const char *equals = strchr(argv[*at], '=');
    *value = "";
    if (!flag->value) {
        if (!equals) return true;
        return fsl_reject(err, "%s takes no value", flag->name);
    }
    if (equals)
        *value = equals + 1;
    else if (argv[*at + 1] && strncmp(argv[*at + 1], "--", 2) != 0)
        *value = argv[++*at];
    if (**value) return true;
    return fsl_reject(err, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
}

static bool take_flag(fsl_call *call, int *at, fsl_error *err)
{
    const char *argument = call->argv[*at], *value;
    const fsl_flag *flag = find_flag(call->command->flags, argument);
    if (!flag && !(flag = find_flag(fsl_common_flags, argument)))
        return reject_flag(call->command, argument, err);
    if (flag->value && !flag->repeats && fsl_call_flag(call, flag->name))
        return fsl_reject(err, "%s is given twice; keep one", flag->name);
    /* A shell leaves --flag=~/x alone. */
    if (!take_value(&value, call->argv, flag, at, err)) return false;
    value = fsl_path_expand_home(value, err);
    if (!value) return false;
    call->arguments[call->argument_count++] = (fsl_argument){flag->name, value, flag->use};
    return true;
}

static void take_operand(fsl_call *call, const char *operand)
{
    call->operands[call->operand_count++] = operand;
    call->arguments[call->argument_count++] = (fsl_argument){.text = operand};
}

static bool check_complete(const fsl_call *call, fsl_error *err)
{
    const fsl_command *command = call->command;
    for (size_t i = 0; command->flags[i].name; i++)
        if (command->flags[i].required && !fsl_call_flag(call, command->flags[i].name))
            return fsl_reject(err, "%s needs %s %s, as in: %s", command->name, command->flags[i].name,
                              command->flags[i].value, command->example);
    if (command->operands && !call->operand_count)
        return fsl_reject(err, "%s needs %s, as in: %s", command->name, command->operands, command->example);
    if (!command->operands && call->operand_count)
        return fsl_reject(err, "%s does not take '%s'; a config follows --config, and a setting --set",
                          command->name, call->operands[0]);
    return true;
}

bool fsl_arguments_parse(fsl_call *call, int argc, int position, fsl_error *err)
{
    call->operands = fsl_calloc(argc, sizeof *call->operands, err);
    if (!call->operands) return false;
    call->arguments = fsl_calloc(argc, sizeof *call->arguments, err);
    if (!call->arguments) return false;
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        const char *argument = call->argv[at];
        if (at == position) continue;
        if (flags_ended || argument[0] != '-' || !argument[1])
            take_operand(call, argument);
        else if (strcmp(argument, "--") == 0)
            flags_ended = true;
        else if (!take_flag(call, &at, err))
            return false;
    }
    return check_complete(call, err);
}

void fsl_arguments_release(fsl_call *call)
{
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].flag) free((char *)call->arguments[i].text);
    free(call->arguments);
    free(call->operands);
}
