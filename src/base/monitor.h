/* How long work says how far it is, and learns that it should stop. Whoever starts the work supplies the
 * monitor. NULL is a monitor that shows nothing and stops nothing. None of this allocates. */
#ifndef FSL_BASE_MONITOR_H
#define FSL_BASE_MONITOR_H

#include <stddef.h>

#include "base/error.h"

typedef struct fsl_monitor fsl_monitor;

typedef struct {
    const fsl_monitor *monitor;
    const char *label, *unit; /* "train" and "step"; borrowed */
    size_t first, total;
    double started; /* by fsl_now */
} fsl_progress;

typedef struct {
    int step;
    double loss, accuracy, lr;
} fsl_step_figures;

/* All but `may_go_on` may be NULL. */
struct fsl_monitor {
    void (*update)(void *context, const fsl_progress *progress, size_t done, const char *detail);
    void (*end)(void *context);
    bool (*may_go_on)(void *context, fsl_error *err);
    void (*stepped)(void *context, const fsl_step_figures *step);
    void *context;
};

/* `done` is above 0 when work is resumed; the speed counts from there. */
fsl_progress fsl_progress_start(const fsl_monitor *monitor, const char *label, const char *unit, size_t done,
                                size_t total);

/* Call it as often as you like. `detail`, such as "loss 0.412  accuracy 87.5%", may be NULL. */
void fsl_progress_update(const fsl_progress *progress, size_t done, const char *detail);

/* Accepts a zeroed one. */
void fsl_progress_end(const fsl_progress *progress);

/* After each step of training. */
void fsl_report_step(const fsl_monitor *monitor, fsl_step_figures step);

/* False once a stop is asked for, with the reason in `err`. */
bool fsl_may_go_on(const fsl_monitor *monitor, fsl_error *err);

#endif
