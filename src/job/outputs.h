/* What a trainer or a classifier knows of its caller. No output of the caller's may cost one of their
 * inputs, so they hold each file that they open against the outputs. */
#ifndef FSL_JOB_OUTPUTS_H
#define FSL_JOB_OUTPUTS_H

#include "base/monitor.h"
#include "config/config.h"
#include "data/dataset.h"

/* A file that the caller means to write. */
typedef struct {
    const char *name; /* what messages call it; NULL for the only output, if no flag names it */
    const char *path;
    bool is_image;
} fsl_output;

/* All is borrowed, and may be zeroed. */
typedef struct {
    const fsl_monitor *monitor;
    const fsl_output *outputs;
    size_t output_count;
    const char *input_folder; /* the working directory when the inputs were named, if that may have changed */
} fsl_caller;

static inline fsl_caller fsl_caller_writing(fsl_caller caller, const fsl_output *output)
{
    caller.outputs = output;
    caller.output_count = 1;
    return caller;
}

/* Refuses two outputs of one name, and one that would replace an image, the config or a file it names. */
bool fsl_outputs_check(const fsl_caller *caller, const fsl_config *config, fsl_error *err);

/* Refuses an output that is this input, by whatever path. If the input is a run's folder or one of a run's
 * files, all of that run is spared. `role` says what the input is. */
bool fsl_outputs_spare_path(const fsl_caller *caller, const char *path, const char *role, fsl_error *err);

/* The same for the images of a set, which may be NULL, and of each of several. */
bool fsl_outputs_spare_set(const fsl_caller *caller, const fsl_dataset *set, fsl_error *err);
bool fsl_outputs_spare_sets(const fsl_caller *caller, fsl_dataset *const sets[FSL_SET_COUNT], fsl_error *err);

#endif
