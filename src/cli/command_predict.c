#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "report/csv.h"

enum { WIDEST_COLUMN = 60 };

typedef struct {
    fsl_call *call;
    fsl_classifier *classifier;
    fsl_classifier_summary about;
    fsl_dataset *images;
    int top;
    double threshold, min_score;
    fsl_guess *guesses;  /* [top] */
    fsl_output_file csv; /* zeroed without --csv */
    size_t path_width, label_width;
    size_t unreadable, unknown, unsure;
} labeller;

/* An unreadable file has only a path and an error, and an image that is too far or scores too low has no
 * label. */
typedef struct {
    const char *path, *label, *error;
    size_t rank;
    double score, distance;
} row;

static const char *const COLUMNS[] = {"path", "rank", "label", "score", "distance", "error"};

static bool prints_table(const labeller *self)
{
    return !self->call->json && !self->csv.stream;
}

static void print_padded(const char *text, size_t width)
{
    fsl_text_print(stdout, text);
    printf("%*s", (int)(width - FSL_MIN(width, fsl_text_width(text)) + 2), "");
}

/* Rows are printed as they come, so the columns are measured beforehand. */
static void start_table(labeller *self)
{
    const fsl_dataset *images = self->images;
    self->path_width = strlen("path");
    self->label_width = strlen("label");
    for (size_t i = 0; i < images->count; i++)
        self->path_width =
            FSL_MAX(self->path_width, FSL_MIN(fsl_text_width(images->items[i].path), WIDEST_COLUMN));
    for (size_t label = 0; label < self->about.classes; label++) {
        fsl_short_text number;
        size_t width = fsl_text_width(fsl_classifier_class_name(self->classifier, label, &number));
        self->label_width = FSL_MAX(self->label_width, FSL_MIN(width, WIDEST_COLUMN));
    }
    fsl_terminal_make_way();
    print_padded("path", self->path_width);
    if (self->top > 1) fputs("rank  ", stdout);
    print_padded("label", self->label_width);
    puts(self->about.method ? "score  distance" : "score");
}

static void print_row(const labeller *self, const row *entry)
{
    print_padded(entry->path, self->path_width);
    if (entry->error) {
        fputs("error: ", stdout);
        fsl_text_print(stdout, entry->error);
    } else {
        if (self->top > 1) printf("%4zu  ", entry->rank);
        print_padded(entry->label ? entry->label : "", self->label_width);
        printf("%.3f", entry->score);
        if (self->about.method) printf("  %8.4g", entry->distance);
    }
    putchar('\n');
}

static void write_csv_row(FILE *stream, const row *entry)
{
    fsl_csv csv = {.stream = stream};
    fsl_csv_text(&csv, entry->path);
    fsl_csv_real(&csv, entry->error ? NAN : (double)entry->rank);
    fsl_csv_text(&csv, entry->label);
    fsl_csv_real(&csv, entry->score);
    fsl_csv_real(&csv, entry->distance);
    fsl_csv_text(&csv, entry->error);
    fsl_csv_end_row(&csv);
}

static json_t *json_of_row(const row *entry)
{
    return FSL_JSON_OBJECT({"path", fsl_json_text(entry->path)},
                           {"rank", entry->error ? json_null() : fsl_json_size(entry->rank)},
                           {"label", fsl_json_text(entry->label)}, {"score", fsl_json_real(entry->score)},
                           {"distance", fsl_json_real(entry->distance)},
                           {"error", fsl_json_text(entry->error)});
}

static bool report_row(labeller *self, const row *entry, fsl_error *err)
{
    if (self->call->json || prints_table(self)) fsl_terminal_make_way();
    if (prints_table(self)) print_row(self, entry);
    if (self->call->json &&
        !fsl_json_stream_item(&self->call->stream, "predictions", json_of_row(entry), err))
        return false;
    if (!self->csv.stream) return fsl_check_stdout(err);
    write_csv_row(self->csv.stream, entry);
    /* After a failed write, the commit only says why. */
    if (!ferror(self->csv.stream)) return true;
    return fsl_output_commit(&self->csv, err);
}

/* The loader's messages start with the path, which has a column of its own. */
static const char *without_path(const char *message, const char *path)
{
    size_t length = strlen(path);
    return strncmp(message, path, length) == 0 && strncmp(message + length, ": ", 2) == 0
               ? message + length + 2
               : message;
}

static bool report_prediction(void *context, const fsl_prediction *prediction, fsl_error *err)
{
    labeller *self = context;
    const char *path = self->images->items[prediction->item].path;
    if (prediction->item == 0 && prints_table(self)) start_table(self);
    if (prediction->error) {
        self->unreadable++;
        if (!prints_table(self)) fsl_warn("%s", prediction->error);
        row entry = {
            .path = path, .error = without_path(prediction->error, path), .score = NAN, .distance = NAN};
        return report_row(self, &entry, err);
    }
    size_t top = FSL_MIN((size_t)self->top, prediction->answer->classes);
    bool unknown = fsl_answer_least_distance(prediction->answer) > self->threshold;
    self->unknown += unknown;
    fsl_answer_rank(self->guesses, top, prediction->answer);
    bool unsure = !unknown && self->guesses[0].score < self->min_score;
    self->unsure += unsure;
    for (size_t i = 0; i < top; i++) {
        const fsl_guess *guess = &self->guesses[i];
        fsl_short_text number;
        const char *label =
            unknown || unsure ? NULL : fsl_classifier_class_name(self->classifier, guess->label, &number);
        row entry = {path, label, NULL, i + 1, guess->score, guess->distance};
        if (!report_row(self, &entry, err)) return false;
    }
    return true;
}

static bool start_csv(labeller *self, const char *path, fsl_error *err)
{
    if (!fsl_output_open(&self->csv, path, err)) return false;
    fsl_csv csv = {.stream = self->csv.stream};
    for (size_t i = 0; i < FSL_COUNT(COLUMNS); i++)
        fsl_csv_text(&csv, COLUMNS[i]);
    fsl_csv_end_row(&csv);
    return true;
}

static bool read_threshold(labeller *self, fsl_error *err)
{
    const char *text = fsl_call_flag(self->call, "--threshold");
    if (!text) return true;
    if (!fsl_parse_real(&self->threshold, text) || self->threshold < 0)
        return fsl_reject(err, "--threshold: '%s' is no distance; `eval --unknown` suggests one", text);
    self->threshold = (float)fmin(self->threshold, FLT_MAX); /* as the distances are */
    return true;
}

static bool read_min_score(labeller *self, fsl_error *err)
{
    const char *text = fsl_call_flag(self->call, "--min-score");
    if (!text) return true;
    if (fsl_parse_real(&self->min_score, text) && self->min_score >= 0 && self->min_score <= 1) return true;
    return fsl_reject(err, "--min-score: '%s' is no score from 0 to 1; `eval` shows what a few would give",
                      text);
}

static bool check_threshold(const labeller *self, fsl_error *err)
{
    bool has_threshold = !isinf(self->threshold);
    if (self->about.classes && !self->about.method && has_threshold)
        return fsl_reject(
            err, "--threshold: a linear head gives no distances; add --support DIR, or use --min-score");
    if (self->about.classes != 1 || !self->about.method || has_threshold) return true;
    const char *support = fsl_call_flag(self->call, "--support");
    return fsl_reject(
        err,
        "%s has one class, so every image would get its label; give it a folder of images for each "
        "class, or add --threshold D, which `eval --unknown` suggests",
        support ? support : fsl_call_flag(self->call, "--weights"));
}

static bool finish(labeller *self, const char *csv, fsl_error *err)
{
    size_t count = self->images->count;
    if (csv && !fsl_output_commit(&self->csv, err)) return false;
    if (csv)
        fsl_note("wrote the labels of %zu image%s to %s", count - self->unreadable,
                 count - self->unreadable == 1 ? "" : "s", csv);
    if (self->unknown)
        fsl_note("%zu of %zu images lie beyond --threshold, and have no label", self->unknown, count);
    if (self->unsure)
        fsl_note("%zu of %zu images score below --min-score, and have no label", self->unsure, count);
    if (!self->unreadable) return true;
    return fsl_fail(err, "%zu of %zu files could not be read; each has a row that says why", self->unreadable,
                    count);
}

static bool label_images(labeller *self, fsl_error *err)
{
    fsl_call *call = self->call;
    const char *csv = fsl_call_flag(call, "--csv");
    if (!fsl_call_classifier(&self->classifier, call, err)) return false;
    if (!fsl_classifier_find_images(&self->images, self->classifier, call->operands, call->operand_count,
                                    err))
        return false;
    self->about = fsl_classifier_summarize(self->classifier);
    if (!check_threshold(self, err)) return false;
    self->guesses = fsl_calloc(self->about.classes, sizeof *self->guesses, err);
    if (!self->guesses) return false;
    if (csv) {
        if (!start_csv(self, csv, err)) return false;
    }
    if (call->json) {
        if (!FSL_JSON_PUT(call->json, err, {"method", fsl_json_text(self->about.method)})) return false;
    }
    if (!fsl_classifier_predict(self->classifier, self->images, report_prediction, self, err)) return false;
    return finish(self, csv, err);
}

static bool run_predict(fsl_call *call, fsl_error *err)
{
    labeller self = {.call = call, .top = 1, .threshold = INFINITY};
    if (!fsl_call_integer(&self.top, call, "--top", 1, INT_MAX, err)) return false;
    if (!read_threshold(&self, err)) return false;
    if (!read_min_score(&self, err)) return false;
    bool ok = label_images(&self, err);
    fsl_output_discard(&self.csv);
    free(self.guesses);
    fsl_dataset_free(self.images);
    fsl_classifier_close(self.classifier);
    return ok;
}

const fsl_command fsl_command_predict = {
    .name = "predict",
    .summary = "label image files or folders, by a support folder, a classifier or a linear head",
    .operands = "PATH...",
    .example = "fsltrain predict --weights runs/first --support photos --csv labels.csv new",
    .flags = {FSL_WEIGHTS_FLAG,
              {.name = "--support", .value = "DIR", .help = "example images, a folder for each class"},
              {.name = "--csv",
               .value = "FILE",
               .help = "write the labels to this file, in place of a table",
               .use = FSL_WRITES_FILE},
              {.name = "--top", .value = "K", .help = "the K likeliest labels of each image (default 1)"},
              {.name = "--min-score",
               .value = "P",
               .help = "give no label to an image whose best score is below P"},
              {.name = "--threshold",
               .value = "D",
               .help = "give no label to an image farther than D from every class"}},
    .run = run_predict,
};
