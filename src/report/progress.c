#include "report/progress.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/units.h"

static const double BAR_INTERVAL = 0.1;
/* Lines in a log come less and less often, so that a day's run stays readable. */
static const double FIRST_LOG_INTERVAL = 5, LOG_INTERVAL_GROWTH = 1.2, LAST_LOG_INTERVAL = 60;
enum { WIDEST_BAR = 30, NARROWEST_BAR = 6 };

fsl_progress fsl_progress_start(const char *label, const char *unit, size_t done, size_t total)
{
    double now = fsl_now();
    return (fsl_progress){.label = label,
                          .unit = unit,
                          .first = done,
                          .total = total,
                          .started = now,
                          .shown = now,
                          .log_interval = FIRST_LOG_INTERVAL,
                          .terminal = isatty(STDERR_FILENO)};
}

static void describe(char *text, size_t size, const fsl_progress *progress, size_t done, const char *detail)
{
    char pace[96] = "";
    if (done > progress->first) {
        double each = (progress->shown - progress->started) / (double)(done - progress->first);
        fsl_short_text left = fsl_duration_text(each * (double)(progress->total - done));
        if (each > 1)
            snprintf(pace, sizeof pace, "  %.1f s/%s  %s left", each, progress->unit, left.text);
        else
            snprintf(pace, sizeof pace, "  %.1f %ss/s  %s left", 1 / each, progress->unit, left.text);
    }
    snprintf(text, size, "%zu/%zu%s%s%s", done, progress->total, detail ? "  " : "", detail ? detail : "",
             pace);
}

/* The line is cut to the terminal's width, since a carriage return cannot undo a wrap. */
static void draw_bar(const fsl_progress *progress, size_t done, const char *text)
{
    struct winsize window;
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    int room = columns - (int)(strlen(progress->label) + strlen(text) + sizeof " [] ");
    int width = FSL_MAX(NARROWEST_BAR, FSL_MIN(WIDEST_BAR, room / NARROWEST_BAR * NARROWEST_BAR));
    char bar[WIDEST_BAR + 1] = "";
    memset(bar, '-', (size_t)width);
    memset(bar, '#', (size_t)width * done / FSL_MAX(progress->total, 1));
    char line[512];
    snprintf(line, sizeof line, "%s [%s] %s", progress->label, bar, text);
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
    fflush(stderr);
}

void fsl_progress_update(fsl_progress *progress, size_t done, const char *detail)
{
    double now = fsl_now();
    double interval = progress->terminal ? BAR_INTERVAL : progress->log_interval;
    if (fsl_log_is_quiet() || now - progress->shown < interval) return;
    progress->shown = now;
    done = FSL_MIN(done, progress->total);
    char text[256];
    describe(text, sizeof text, progress, done, detail);
    if (progress->terminal) {
        draw_bar(progress, done, text);
        return;
    }
    fsl_note("%s %s", progress->label, text);
    progress->log_interval = fmin(interval * LOG_INTERVAL_GROWTH, LAST_LOG_INTERVAL);
}

void fsl_progress_clear(fsl_progress *progress)
{
    if (!progress->terminal || fsl_log_is_quiet()) return;
    fputs("\r\033[K", stderr);
    fflush(stderr);
}
