/* Progress on standard error: a bar on a terminal, a plain line now and then in a log, and nothing when the
 * log is quiet. It allocates nothing. */
#ifndef FSL_REPORT_PROGRESS_H
#define FSL_REPORT_PROGRESS_H

#include <stddef.h>

#include "base/error.h"

typedef struct {
    const char *label, *unit; /* "train" and "step"; borrowed */
    size_t first, total;
    double started, shown, log_interval;
    bool terminal;
} fsl_progress;

/* `done` is above 0 when work is resumed; the speed counts from there. */
fsl_progress fsl_progress_start(const char *label, const char *unit, size_t done, size_t total);

/* Call it as often as you like. `detail`, such as "loss 0.412  accuracy 87.5%", may be NULL. */
void fsl_progress_update(fsl_progress *progress, size_t done, const char *detail);

/* Wipes the bar, as is due before anything goes to standard output. The next update draws it again. Notes
 * and warnings wipe it themselves. */
void fsl_progress_clear(fsl_progress *progress);

#endif
