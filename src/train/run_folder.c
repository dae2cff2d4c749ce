#include "train/run_folder.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/option.h"

#define RUNS "runs"

const char *fsl_run_file_name(fsl_run_file file)
{
    static const char *const names[FSL_RUN_FILE_COUNT] = {
        [FSL_RUN_CHECKPOINT] = "checkpoint.safetensors",
        [FSL_RUN_MODEL] = "model.safetensors",
        [FSL_RUN_METRICS] = "metrics.csv",
        [FSL_RUN_CURVES] = "curves.svg",
        [FSL_RUN_CONFIG] = "config.yaml",
        [FSL_RUN_RESULT] = "result.json",
        [FSL_RUN_SETS] = "sets.tsv",
        [FSL_RUN_EVENTS] = "events.out.tfevents.fsltrain",
        [FSL_RUN_LOCK] = ".lock",
    };
    return names[file];
}

static bool unwritable(const char *path, fsl_error *err)
{
    return fsl_fail(err, "%s: cannot write there (%s); choose another output", path, strerror(errno));
}

/* mkdir settles which of several runs that start in one second gets which name. */
static bool create_new(fsl_run_folder *folder, fsl_error *err)
{
    time_t now = time(NULL);
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%d_%H-%M-%S", localtime_r(&now, &local));
    for (int attempt = 1; !folder->created; attempt++) {
        free(folder->path);
        folder->path = attempt == 1 ? fsl_format(err, RUNS "/%s", stamp)
                                    : fsl_format(err, RUNS "/%s_%d", stamp, attempt);
        folder->created_runs |= !fsl_path_exists(RUNS);
        if (!folder->path) return false;
        if (!fsl_folder_create(RUNS, err)) return false;
        folder->created = mkdir(folder->path, 0777) == 0;
        if (!folder->created && errno != EEXIST && fsl_path_exists(RUNS)) return unwritable(RUNS, err);
    }
    return true;
}

static bool create_named(fsl_run_folder *folder, const char *output, fsl_error *err)
{
    if (!(folder->path = fsl_strdup(output, err))) return false;
    folder->created = !fsl_path_exists(output);
    return fsl_folder_create(output, err);
}

static bool take_lock(fsl_run_folder *folder, fsl_error *err)
{
    fsl_lock_result result = fsl_file_lock(&folder->lock, folder->files[FSL_RUN_LOCK]);
    if (result == FSL_LOCK_FAILED) return unwritable(folder->path, err);
    if (result == FSL_LOCK_BUSY)
        return fsl_reject(err, "%s: another run is using this folder; wait for it, or choose another output",
                          folder->path);
    if (result == FSL_LOCK_UNSUPPORTED)
        fsl_warn("%s: cannot lock it (%s); start no second run there", folder->path, strerror(errno));
    folder->locked = true;
    return true;
}

static bool refuse_run(const fsl_run_folder *folder, fsl_error *err)
{
    for (int file = FSL_RUN_CHECKPOINT; file <= FSL_RUN_METRICS; file++)
        if (fsl_path_exists(folder->files[file]))
            return fsl_reject(err,
                              "%s: it already holds a run (%s); add %s to go on with it, or choose "
                              "another output",
                              folder->path, fsl_run_file_name(file), FSL_OPTION("resume"));
    return true;
}

static bool name_files(fsl_run_folder *folder, fsl_error *err)
{
    for (int file = 0; file < FSL_RUN_FILE_COUNT; file++)
        if (!(folder->files[file] = fsl_path_join(folder->path, fsl_run_file_name(file), err))) return false;
    return true;
}

bool fsl_run_folder_name(fsl_run_folder *folder, const char *output, fsl_error *err)
{
    *folder = (fsl_run_folder){.path = fsl_strdup(output ? output : RUNS, err)};
    if (!folder->path) return false;
    return name_files(folder, err);
}

bool fsl_run_folder_open(fsl_run_folder *folder, const char *output, bool resume, fsl_error *err)
{
    *folder = (fsl_run_folder){0};
    if (resume && !output)
        return fsl_reject(err, "%s needs the run's folder; name it with %s output=FOLDER",
                          FSL_OPTION("resume"), FSL_OPTION("settings"));
    if (!(output ? create_named(folder, output, err) : create_new(folder, err))) return false;
    if (!name_files(folder, err)) return false;
    if (!take_lock(folder, err)) return false;
    if (resume) return true;
    return refuse_run(folder, err);
}

static bool put_aside(const char *path, const char *why, fsl_error *err)
{
    if (!fsl_path_exists(path)) return true;
    char *aside;
    bool ok = fsl_file_put_aside(&aside, path, err);
    if (ok) fsl_warn("%s %s, and is kept as %s", path, why, aside);
    free(aside);
    return ok;
}

/* These may be a finished model and its history, or the user's own files. Events only repeat metrics.csv, and
 * TensorBoard would read them under any longer name too. */
static bool clear_for_new_run(const fsl_run_folder *folder, fsl_error *err)
{
    for (int file = FSL_RUN_MODEL; file < FSL_RUN_EVENTS; file++)
        if (!put_aside(folder->files[file], "is from before this run", err)) return false;
    return true;
}

static bool keep_edited_config(const char *path, const char *new_text, const char *saved_text, fsl_error *err)
{
    char *text;
    if (!fsl_file_read_text(&text, path, FSL_MIB, err)) return err->status == FSL_BAD_INPUT;
    bool edited = strcmp(text, saved_text) != 0 && strcmp(text, new_text) != 0;
    free(text);
    if (!edited) return true;
    return put_aside(path, "was edited", err);
}

bool fsl_run_folder_begin(const fsl_run_folder *folder, const char *config_text,
                          const char *saved_config_text, fsl_error *err)
{
    const char *config = folder->files[FSL_RUN_CONFIG];
    if (!(saved_config_text ? keep_edited_config(config, config_text, saved_config_text, err)
                            : clear_for_new_run(folder, err)))
        return false;
    unlink(folder->files[FSL_RUN_RESULT]);
    return fsl_file_write_text(config, config_text, err);
}

void fsl_run_folder_close(fsl_run_folder *folder)
{
    if (folder->locked) {
        unlink(folder->files[FSL_RUN_LOCK]);
        close(folder->lock);
    }
    if (folder->created) rmdir(folder->path);
    if (folder->created_runs) rmdir(RUNS);
    for (int file = 0; file < FSL_RUN_FILE_COUNT; file++)
        free(folder->files[file]);
    free(folder->path);
    *folder = (fsl_run_folder){0};
}
