#include "cli/sweep_measure.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/signals.h"

enum { POLL_NANOSECONDS = 20000000 };

/* All in one temporary folder. */
typedef struct {
    char *folder, *config, *model, *result, *output_setting;
} trial_files;

static bool name_files(trial_files *files, fsl_error *err)
{
    const char *base = getenv("TMPDIR");
    char *folder = fsl_path_join(base && *base ? base : "/tmp", "fsltrain-sweep-XXXXXX", err);
    if (!folder) return false;
    if (!mkdtemp(folder)) {
        fsl_error_set(err, FSL_FAILED, "%s: %s; set TMPDIR to a folder that can be written", folder,
                      strerror(errno));
        free(folder);
        return false;
    }
    *files = (trial_files){
        folder, fsl_path_join(folder, "config.yaml", err), fsl_path_join(folder, "model.yaml", err),
        fsl_path_join(folder, "result.json", err), fsl_format(err, "output=%s/run", folder)};
    return files->config && files->model && files->result && files->output_setting;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_files(trial_files *files)
{
    if (files->folder) nftw(files->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(files->folder);
    free(files->config);
    free(files->model);
    free(files->result);
    free(files->output_setting);
}

/* The row's job on random images, with nothing to load, score or keep. */
static fsl_config trial_config(const fsl_trainer *trainer, const fsl_sweep_series *series,
                               fsl_batch_shape batch, int steps)
{
    static char random[] = "random";
    fsl_config trial = *fsl_trainer_config(trainer);
    int classes = fsl_trainer_classes(trainer);
    fsl_config_set_batch(&trial, batch);
    trial.threads = fsl_config_kernel_threads(&trial);
    trial.distributed = false;
    trial.precision = (int)series->precision;
    trial.model.weights = trial.data.val = trial.data.test = NULL;
    trial.data.train = random;
    trial.data.root.count = trial.data.split.count = 0;
    trial.data.holdout = 0;
    trial.data.classes = classes ? classes : FSL_MAX(trial.data.classes, batch.ways);
    trial.episode.images = 0;
    trial.train.steps = trial.eval.every = steps;
    trial.memory.budget = series->request.kind == FSL_PLAN_BUDGET ? series->request.budget : 0;
    if (series->request.kind != FSL_PLAN_BUDGET) trial.memory.plan = series->request.kind;
    memset(trial.origins, 0, sizeof trial.origins); /* with no plan stated, a budget is written alone */
    return trial;
}

static bool write_job(const trial_files *files, fsl_config *trial, const fsl_graph *graph, fsl_error *err)
{
    trial->model.name = files->model;
    char *text = NULL;
    bool ok = fsl_file_write_text(files->model, graph->source, err);
    if (ok) ok = fsl_config_text(&text, trial, FSL_KEYS_OF_RUN, err);
    if (ok) ok = fsl_file_write_text(files->config, text, err);
    free(text);
    return ok;
}

static bool run_training(const trial_files *files, fsl_error *err)
{
    const char *arguments[] = {"fsltrain", "train",       "--json", "--quiet",
                               "--config", files->config, "--set",  files->output_setting,
                               NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;
    int cause = posix_spawn_file_actions_init(&actions), status = 0;
    if (cause == 0) {
        cause = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, files->result, O_WRONLY | O_CREAT,
                                                 0600);
        if (cause == 0)
            cause = posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char *const *)arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (cause) return fsl_fail(err, "cannot start a process to measure in: %s", strerror(cause));
    /* The trial is thrown away, so an interrupt need not wait for it to save. */
    for (pid_t ended = 0; ended != child; nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL)) {
        if (!fsl_signals_check(err)) kill(child, SIGKILL);
        ended = waitpid(child, &status, WNOHANG);
        if (ended < 0) return fsl_fail(err, "lost the measuring process: %s", strerror(errno));
    }
    if (!fsl_signals_check(err)) return false;
    if (WIFSIGNALED(status))
        return fsl_fail(err, "the measuring process ended: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0) return true;
    return fsl_fail(err, "the measuring process failed, with the message above");
}

static bool read_result(fsl_sweep_row *row, const char *path, fsl_error *err)
{
    json_t *result;
    if (!fsl_run_result_read(&result, path, err)) return false;
    row->measured_peak_bytes = fsl_json_number(result, "measured_peak_bytes");
    row->step_seconds = fsl_json_number(result, "step_seconds");
    json_decref(result);
    return true;
}

static bool measure_row(fsl_sweep_row *row, fsl_config trial, const fsl_graph *graph, fsl_error *err)
{
    trial_files files = {0};
    fsl_signals_catch();
    bool ok = name_files(&files, err);
    if (ok) ok = write_job(&files, &trial, graph, err);
    if (ok) ok = run_training(&files, err);
    if (ok) ok = read_result(row, files.result, err);
    remove_files(&files);
    fsl_signals_release();
    if (ok) return true;
    return fsl_context(err, "%s, %s", graph->name, fsl_batch_text(row->batch).text);
}

bool fsl_sweep_measure(fsl_sweep *sweep, const fsl_trainer *trainer, int steps, fsl_error *err)
{
    sweep->measured = true;
    for (fsl_sweep_series *series = sweep->series; series < sweep->series + sweep->series_count; series++)
        for (size_t i = 0; series->rows && i < sweep->row_count; i++) {
            fsl_sweep_row *row = &series->rows[i];
            const fsl_graph *graph = sweep->graphs[series->side];
            if (!row->fits) continue;
            if (!fsl_require_variance(graph, row->batch, err)) {
                fsl_warn("%s is not measured: %s", fsl_batch_text(row->batch).text, err->message);
                continue;
            }
            fsl_note("measuring %s, %s, %s, %s", graph->name, fsl_precision_name(series->precision),
                     fsl_plan_kind_name(series->request.kind), fsl_batch_text(row->batch).text);
            if (!measure_row(row, trial_config(trainer, series, row->batch, steps), graph, err)) return false;
        }
    return true;
}
