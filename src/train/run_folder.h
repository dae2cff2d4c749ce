/* The folder that a run writes to. One process holds it at a time. */
#ifndef FSL_TRAIN_RUN_FOLDER_H
#define FSL_TRAIN_RUN_FOLDER_H

#include "base/error.h"

typedef enum {
    FSL_RUN_CHECKPOINT,
    FSL_RUN_MODEL,
    FSL_RUN_METRICS,
    FSL_RUN_CURVES,
    FSL_RUN_CONFIG,
    FSL_RUN_RESULT,
    FSL_RUN_SETS,
    FSL_RUN_EVENTS,
    FSL_RUN_LOCK,
    FSL_RUN_FILE_COUNT,
} fsl_run_file;

const char *fsl_run_file_name(fsl_run_file file);

typedef struct {
    char *path;
    char *files[FSL_RUN_FILE_COUNT]; /* their paths */
    bool created, created_runs, locked;
    int lock;
} fsl_run_folder;

/* Makes and locks `output`, or a new folder under runs/ if that is NULL, which also shows that it can be
 * written. One that holds a run is refused unless `resume`. Close *folder whether or not this succeeds. */
bool fsl_run_folder_open(fsl_run_folder *folder, const char *output, bool resume, fsl_error *err);

/* Only the paths, for a process that may read the folder while another holds it. Close *folder likewise. */
bool fsl_run_folder_name(fsl_run_folder *folder, const char *output, fsl_error *err);

/* Just before training: writes config.yaml, and puts aside what the run would otherwise overwrite.
 * `saved_config_text` is the checkpoint's, or NULL for a run that starts anew. */
bool fsl_run_folder_begin(const fsl_run_folder *folder, const char *config_text,
                          const char *saved_config_text, fsl_error *err);

/* A folder that this made and left empty is removed. */
void fsl_run_folder_close(fsl_run_folder *folder);

#endif
