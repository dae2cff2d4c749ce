/* A command is a file that defines one fsl_command, and a row in commands.def. The frame parses its flags,
 * reads its config, prints its help and its JSON, and turns its error into the exit status. */
#ifndef FSL_CLI_COMMAND_H
#define FSL_CLI_COMMAND_H

#include "base/files.h"
#include "classifier/classifier.h"
#include "ranks/group.h"
#include "report/json.h"

enum { FSL_MAX_FLAGS = 12 };

typedef enum { FSL_READS, FSL_WRITES_FILE, FSL_WRITES_IMAGE } fsl_path_use;

typedef struct {
    const char *name;  /* "--csv" */
    const char *value; /* what stands for its value in the help: "FILE"; NULL for a switch */
    const char *help;
    bool required, repeats;
    fsl_path_use use; /* mark every output, so that one which is also an input is refused */
} fsl_flag;

#define FSL_WEIGHTS_FLAG                                                                                     \
    {                                                                                                        \
        .name = "--weights", .value = "W", .help = "a weight file, or a run's folder", .required = true      \
    }

#define FSL_EPISODE_FLAGS                                                                                    \
    {.name = "--save-episodes",                                                                              \
     .value = "FILE",                                                                                        \
     .help = "write the episodes to this CSV file",                                                          \
     .use = FSL_WRITES_FILE},                                                                                \
    {                                                                                                        \
        .name = "--episodes-from", .value = "FILE", .help = "score the episodes that this CSV file lists"    \
    }

#define FSL_FOLDS_FLAG                                                                                       \
    {                                                                                                        \
        .name = "--folds", .value = "K",                                                                     \
        .help = "with no test set: label each image of --support from the other folds"                       \
    }

#define FSL_GPU_FLAG                                                                                         \
    {                                                                                                        \
        .name = "--gpu", .value = "NAME",                                                                    \
        .help = "predict for a card that is not here, such as 4090, t4 or h100, or for an exported one"      \
    }

#define FSL_RANKS_FLAG                                                                                       \
    {                                                                                                        \
        .name = "--ranks", .value = "N", .help = "predict one of N processes that share each batch"          \
    }

/* A word of the command line that may name a file. */
typedef struct {
    const char *flag; /* NULL for an operand */
    const char *text;
    fsl_path_use use;
} fsl_argument;

typedef struct fsl_call fsl_call;

/* --config, --set, --json, --quiet and --help belong to every command and are not listed here. */
typedef struct {
    const char *name;
    const char *summary;               /* one line, in lower case, with no full stop */
    const char *operands;              /* "PATH..." if it needs one or more; NULL if it takes none */
    const char *example;               /* a whole command line */
    fsl_flag flags[FSL_MAX_FLAGS + 1]; /* up to the first with no name */
    bool distributes;                  /* it follows the key `distributed` */
    bool (*run)(fsl_call *call, fsl_error *err);
} fsl_command;

struct fsl_call {
    const fsl_command *command;
    char *const *argv;       /* as main got it, NULL-terminated */
    fsl_argument *arguments; /* the flags and the operands, in order */
    size_t argument_count;
    const char **operands;
    size_t operand_count;

    fsl_config config;
    char *run_config;  /* its path, if it was taken from a run */
    fsl_caller caller; /* the terminal's monitor, and the outputs among the arguments */
    fsl_group *group;  /* NULL unless the command is distributed */

    /* With --json, an object for the command to fill in place of printing to standard output; else NULL. The
     * frame prints it, and after a failure adds `error` and `status`. */
    json_t *json;
    fsl_json_stream stream; /* for a list too long to hold; it is printed before the fields of `json` */
};

/* The value of a flag, "" for a switch that was given, or NULL. */
const char *fsl_call_flag(const fsl_call *call, const char *name);

/* The same for each time that a flag is given, from 0. */
const char *fsl_call_flag_at(const fsl_call *call, const char *name, size_t index);

/* Leaves *out as it is if the flag was not given. */
bool fsl_call_integer(int *out, const fsl_call *call, const char *name, int least, int most, fsl_error *err);

/* Takes the config of the run that --weights names, if it names one and nothing else names data. */
bool fsl_call_take_run_config(fsl_call *call, fsl_error *err);

/* Opens --weights, with --support as its examples if that is given. The caller closes *out, on failure too.
 */
bool fsl_call_classifier(fsl_classifier **out, const fsl_call *call, fsl_error *err);

/* Opens the file that a flag names, before the work, so that a bad path costs none. Without the flag *file
 * stays zeroed, and its commit does nothing. */
bool fsl_call_output(fsl_output_file *file, const fsl_call *call, const char *name, fsl_error *err);
bool fsl_call_commit(fsl_output_file *file, fsl_error *err);

/* Fails once standard output takes no more, so that a command whose only result goes there can stop. */
bool fsl_check_stdout(fsl_error *err);

#define FSL_COMMAND(name) extern const fsl_command fsl_command_##name;
#include "cli/commands.def"
#undef FSL_COMMAND

#endif
