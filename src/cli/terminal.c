#include "cli/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/signals.h"

static const double BAR_INTERVAL = 0.1;
/* Lines in a log come less and less often, so that a day's run stays readable. */
static const double FIRST_LOG_INTERVAL = 5, LOG_INTERVAL_GROWTH = 0.2, LAST_LOG_INTERVAL = 60;
enum { WIDEST_BAR = 30, NARROWEST_BAR = 6 };

static struct {
    bool quiet, is_terminal;
    _Atomic bool bar_is_drawn;
    double progress_shown_at;
    FILE *held; /* until the release */
    char *held_text;
    size_t held_bytes;
} terminal;

void fsl_terminal_make_way(void)
{
    if (!terminal.bar_is_drawn) return;
    terminal.bar_is_drawn = false;
    fputs("\r\033[K", stderr);
    fflush(stderr);
}

static void print_line(const char *label, const char *line)
{
    FILE *stream = terminal.held ? terminal.held : stderr;
    flockfile(stream);
    fsl_terminal_make_way();
    fputs(label, stream);
    fsl_text_print(stream, line);
    fputc('\n', stream);
    funlockfile(stream);
}

static void print_log_line(fsl_log_level level, const char *line)
{
    if (level == FSL_LOG_WARNING)
        print_line("warning: ", line);
    else if (!terminal.quiet)
        print_line("", line);
}

void fsl_terminal_print_error(const fsl_error *err)
{
    fsl_error copy = *err;
    const char *label = err->status > FSL_SIGNALLED ? "" : "error: ";
    for (char *rest = copy.message; rest && *rest; label = "")
        print_line(label, strsep(&rest, "\n"));
}

static void describe_pace(char *text, size_t size, const fsl_progress *progress, size_t done, double now)
{
    double each = (now - progress->started) / (double)(done - progress->first);
    fsl_short_text left = fsl_duration_text(each * (double)(progress->total - done));
    if (each > 1)
        snprintf(text, size, "  %.1f s/%s  %s left", each, progress->unit, left.text);
    else
        snprintf(text, size, "  %.1f %ss/s  %s left", 1 / each, progress->unit, left.text);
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
    terminal.bar_is_drawn = true;
}

static bool is_due(const fsl_progress *progress, double now)
{
    double last = fmax(terminal.progress_shown_at, progress->started);
    double log_interval = FIRST_LOG_INTERVAL + LOG_INTERVAL_GROWTH * (last - progress->started);
    return now - last >= (terminal.is_terminal ? BAR_INTERVAL : fmin(log_interval, LAST_LOG_INTERVAL));
}

static void show_progress(void *unused, const fsl_progress *progress, size_t done, const char *detail)
{
    (void)unused;
    double now = fsl_now();
    if (terminal.quiet || !is_due(progress, now)) return;
    terminal.progress_shown_at = now;
    char pace[96] = "", text[256];
    if (done > progress->first) describe_pace(pace, sizeof pace, progress, done, now);
    snprintf(text, sizeof text, "%zu/%zu%s%s%s", done, progress->total, detail ? "  " : "",
             detail ? detail : "", pace);
    if (terminal.is_terminal)
        draw_bar(progress, done, text);
    else
        fsl_note("%s %s", progress->label, text);
}

static void end_progress(void *unused)
{
    (void)unused;
    fsl_terminal_make_way();
}

static bool may_go_on(void *unused, fsl_error *err)
{
    (void)unused;
    return fsl_signals_check(err);
}

const fsl_monitor *fsl_terminal_open(bool quiet)
{
    static const fsl_monitor monitor = {.update = show_progress, .end = end_progress, .may_go_on = may_go_on};
    terminal.quiet = quiet;
    terminal.is_terminal = isatty(STDERR_FILENO);
    terminal.held = open_memstream(&terminal.held_text, &terminal.held_bytes);
    fsl_log_set_sink(print_log_line);
    return &monitor;
}

void fsl_terminal_release(bool prints)
{
    if (terminal.held && fclose(terminal.held) == 0 && prints) fputs(terminal.held_text, stderr);
    free(terminal.held_text);
    terminal.held = NULL;
    terminal.held_text = NULL;
    if (prints) return;
    terminal.quiet = true;
    fsl_log_set_sink(NULL);
}
