#include "base/monitor.h"

#include "base/numbers.h"
#include "base/system.h"

fsl_progress fsl_progress_start(const fsl_monitor *monitor, const char *label, const char *unit, size_t done,
                                size_t total)
{
    return (fsl_progress){monitor, label, unit, done, total, fsl_now()};
}

void fsl_progress_update(const fsl_progress *progress, size_t done, const char *detail)
{
    const fsl_monitor *monitor = progress->monitor;
    if (monitor && monitor->update)
        monitor->update(monitor->context, progress, FSL_MIN(done, progress->total), detail);
}

void fsl_progress_end(const fsl_progress *progress)
{
    if (progress->monitor && progress->monitor->end) progress->monitor->end(progress->monitor->context);
}

void fsl_report_step(const fsl_monitor *monitor, fsl_step_figures step)
{
    if (monitor && monitor->stepped) monitor->stepped(monitor->context, &step);
}

bool fsl_may_go_on(const fsl_monitor *monitor, fsl_error *err)
{
    if (!monitor) return true;
    return monitor->may_go_on(monitor->context, err);
}
