#include "train/metrics.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"
#include "report/chart.h"
#include "report/csv.h"
#include "train/events.h"

#define HEADER "step,loss,accuracy,lr,seconds,val_accuracy\n"
enum { STEP, LOSS, ACCURACY, LR, SECONDS, VAL_ACCURACY, COLUMNS };
enum { LINE_SIZE = 256, BINS = 250 };

/* An empty field is NaN. */
typedef struct {
    double values[COLUMNS];
} fields;

/* The means of one column over a stretch of steps. */
typedef struct {
    double steps, values;
    int count;
} bin;

struct fsl_metrics {
    fsl_output_file file, events; /* written in place, so that they can be followed while they grow */
    int steps;
    double started,
        started_at; /* by fsl_now and by the calendar; of a resumed run, as if it had not stopped */
    bin bins[COLUMNS][BINS];
};

static void add_to_bins(fsl_metrics *metrics, const double *row)
{
    size_t index = (size_t)((row[STEP] - 1) * BINS / metrics->steps);
    for (int column = 0; column < COLUMNS; column++) {
        if (!isfinite(row[column])) continue;
        bin *b = &metrics->bins[column][index];
        b->steps += row[STEP];
        b->values += row[column];
        b->count++;
    }
}

static void write_line(FILE *stream, const fields *line)
{
    fsl_csv csv = {.stream = stream};
    fsl_csv_integer(&csv, (long long)line->values[STEP]);
    for (int column = STEP + 1; column < COLUMNS; column++)
        fsl_csv_real(&csv, line->values[column]);
    fsl_csv_end_row(&csv);
}

static void write_events(const fsl_metrics *metrics, const fields *line)
{
    static const char *const tags[COLUMNS] = {[LOSS] = "loss",
                                              [ACCURACY] = "accuracy",
                                              [LR] = "lr",
                                              [SECONDS] = "seconds",
                                              [VAL_ACCURACY] = "val_accuracy"};
    double time = metrics->started_at + (isfinite(line->values[SECONDS]) ? line->values[SECONDS] : 0);
    for (int column = STEP + 1; column < COLUMNS; column++)
        if (isfinite(line->values[column]))
            fsl_events_add_scalar(metrics->events.stream, time, (int)line->values[STEP], tags[column],
                                  line->values[column]);
}

static bool flush(fsl_output_file *file, fsl_error *err)
{
    if (fflush(file->stream) == 0 && !ferror(file->stream)) return true;
    return fsl_output_failed(file, errno, err);
}

static double step_of(const fields *line)
{
    return line->values[STEP];
}

static bool has_step(const fields *line)
{
    return step_of(line) >= 1 && step_of(line) <= INT_MAX && step_of(line) == floor(step_of(line));
}

/* False unless `text` is a whole line of our own form. */
static bool parse_line(fields *out, const char *text)
{
    for (int column = 0; column < COLUMNS; column++) {
        char *end;
        out->values[column] = strtod(text, &end);
        if (end == text) out->values[column] = NAN;
        if (*end != (column + 1 < COLUMNS ? ',' : '\n')) return false;
        text = end + 1;
    }
    return has_step(out);
}

static bool is_in_our_form(FILE *stream, int saved_step)
{
    char text[LINE_SIZE];
    if (!fgets(text, sizeof text, stream)) return true;
    if (strcmp(text, HEADER) != 0) return false;
    fields line;
    for (int last = 0; fgets(text, sizeof text, stream); last = (int)step_of(&line)) {
        if (!strchr(text, '\n')) return last >= saved_step; /* cut short by a kill or a power cut */
        if (!parse_line(&line, text) || step_of(&line) <= last) return false;
    }
    return true;
}

/* Rows cannot be added to a file that another program, such as a spreadsheet, has saved in its own form. */
static bool put_aside_if_changed(const char *path, int saved_step, fsl_error *err)
{
    struct stat info;
    FILE *stream = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "re") : NULL;
    if (!stream) return true;
    bool ours = is_in_our_form(stream, saved_step);
    fclose(stream);
    if (ours) return true;

    char *aside;
    bool ok = fsl_file_put_aside(&aside, path, err);
    if (ok)
        fsl_warn("%s was changed by another program, and is kept as %s; a new one starts at step %d", path,
                 aside, saved_step);
    free(aside);
    return ok;
}

/* Returns the bytes to keep. A kill can leave rows past the checkpoint, and half a row. */
static long replay(fsl_metrics *metrics, int first_step)
{
    FILE *stream = metrics->file.stream;
    char text[LINE_SIZE];
    if (!fgets(text, sizeof text, stream)) return 0;
    long kept = ftell(stream);
    double seconds = 0;
    fields line;
    while (fgets(text, sizeof text, stream) && parse_line(&line, text) && line.values[STEP] <= first_step) {
        if (isfinite(line.values[SECONDS])) seconds = line.values[SECONDS];
        if (line.values[STEP] == first_step) break;
        add_to_bins(metrics, line.values);
        kept += (long)strlen(text);
    }
    metrics->started -= seconds;
    return kept;
}

static bool open_file(fsl_metrics *metrics, const char *path, int first_step, fsl_error *err)
{
    fsl_output_file *file = &metrics->file;
    if (!put_aside_if_changed(path, first_step, err)) return false;
    file->path = fsl_strdup(path, err);
    if (!file->path) return false;
    if (!(file->stream = fopen(path, "a+e"))) return fsl_output_failed(file, errno, err);
    long kept = first_step ? replay(metrics, first_step) : 0;
    if (fseek(file->stream, 0, SEEK_END) != 0 ||
        (ftell(file->stream) > kept && ftruncate(fileno(file->stream), kept) != 0))
        return fsl_output_failed(file, errno, err);
    if (kept) return true;
    return fsl_output_write(file, HEADER, strlen(HEADER), err);
}

/* The events are written anew from the rows that were kept, so the two agree however the run was stopped. A
 * TensorBoard that is watching goes on at its place in the file, where the same steps take the same bytes. */
static bool open_events(fsl_metrics *metrics, const char *path, int first_step, fsl_error *err)
{
    fsl_output_file *events = &metrics->events;
    events->path = fsl_strdup(path, err);
    if (!events->path) return false;
    events->stream = fopen(path, "we");
    if (!events->stream) return fsl_output_failed(events, errno, err);
    metrics->started_at = (double)time(NULL) - (fsl_now() - metrics->started);
    fsl_events_begin(events->stream, metrics->started_at);
    if (!first_step) return flush(events, err);

    if (!flush(&metrics->file, err)) return false;
    FILE *rows = metrics->file.stream;
    char text[LINE_SIZE];
    fields line;
    bool has_header = fseek(rows, 0, SEEK_SET) == 0 && fgets(text, sizeof text, rows);
    while (has_header && fgets(text, sizeof text, rows) && parse_line(&line, text))
        write_events(metrics, &line);
    if (fseek(rows, 0, SEEK_END) != 0) return fsl_output_failed(&metrics->file, errno, err);
    return flush(events, err);
}

bool fsl_metrics_open(fsl_metrics **out, const char *path, const char *events_path, int first_step, int steps,
                      fsl_error *err)
{
    *out = NULL;
    fsl_metrics *metrics = fsl_calloc(1, sizeof *metrics, err);
    if (!metrics) return false;
    metrics->steps = steps;
    metrics->started = fsl_now();
    bool ok = open_file(metrics, path, first_step, err);
    if (ok) ok = open_events(metrics, events_path, first_step, err);
    if (!ok) {
        fsl_metrics_close(metrics);
        return false;
    }
    *out = metrics;
    return true;
}

bool fsl_metrics_add(fsl_metrics *metrics, const fsl_metrics_row *row, fsl_error *err)
{
    fields line = {{[STEP] = row->step,
                    [LOSS] = row->loss,
                    [ACCURACY] = row->accuracy,
                    [LR] = row->lr,
                    [SECONDS] = fsl_now() - metrics->started,
                    [VAL_ACCURACY] = row->val_accuracy}};
    add_to_bins(metrics, line.values);
    write_line(metrics->file.stream, &line);
    write_events(metrics, &line);
    if (!flush(&metrics->file, err)) return false;
    return flush(&metrics->events, err);
}

bool fsl_metrics_sync(fsl_metrics *metrics, fsl_error *err)
{
    if (fsl_file_sync(metrics->file.stream)) return true;
    return fsl_output_failed(&metrics->file, errno, err);
}

static fsl_series series_of(const fsl_metrics *metrics, int column, double scale, fsl_point *points)
{
    size_t count = 0;
    for (size_t i = 0; i < BINS; i++) {
        const bin *b = &metrics->bins[column][i];
        if (b->count) points[count++] = (fsl_point){b->steps / b->count, scale * b->values / b->count};
    }
    return (fsl_series){.points = points, .count = count};
}

static fsl_series named(fsl_series series, const char *name, bool dots)
{
    return (fsl_series){
        .name = name, .points = series.points, .count = series.count, .dots = dots || series.count == 1};
}

bool fsl_metrics_plot(const fsl_metrics *metrics, const char *path, fsl_error *err)
{
    enum { PANELS = 3, WIDTH = 860, PANEL_HEIGHT = 280 };
    fsl_point points[COLUMNS][BINS];
    fsl_series loss = series_of(metrics, LOSS, 1, points[LOSS]), lr = series_of(metrics, LR, 1, points[LR]);
    fsl_series accuracy = series_of(metrics, ACCURACY, 100, points[ACCURACY]);
    fsl_series val_accuracy = series_of(metrics, VAL_ACCURACY, 100, points[VAL_ACCURACY]);
    const struct {
        const char *title, *unit;
        bool from_zero;
        fsl_series series[2];
    } panels[PANELS] = {
        {"Loss", "cross-entropy", true, {named(loss, "training", false)}},
        {"Accuracy",
         "%",
         false,
         {named(accuracy, "training", false), named(val_accuracy, "validation", true)}},
        {"Learning rate", "rate", true, {named(lr, NULL, false)}},
    };
    fsl_output_file file;
    if (!fsl_output_open(&file, path, err)) return false;
    fsl_svg_begin(file.stream, WIDTH, PANELS * PANEL_HEIGHT, "Training curves");
    for (int i = 0; i < PANELS; i++) {
        fsl_axes axes = {.title = panels[i].title,
                         .box = {0, i * PANEL_HEIGHT, WIDTH, PANEL_HEIGHT},
                         .x = {.label = "step", .high = FSL_MAX(metrics->steps, 1)},
                         .y = {.label = panels[i].unit, .from_zero = panels[i].from_zero}};
        fsl_chart_draw(file.stream, &axes, panels[i].series, panels[i].series[1].count ? 2 : 1);
    }
    fsl_svg_end(file.stream);
    return fsl_output_commit(&file, err);
}

void fsl_metrics_close(fsl_metrics *metrics)
{
    if (!metrics) return;
    fsl_output_discard(&metrics->events);
    fsl_output_discard(&metrics->file);
    free(metrics);
}
