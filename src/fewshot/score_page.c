#include "fewshot/score_page.h"

#include "base/alloc.h"
#include "base/option.h"
#include "base/text.h"
#include "fewshot/image_finder.h"
#include "fewshot/image_score.h"
#include "fewshot/thumbnail.h"
#include "report/svg.h"

/* These keep the page to a few megabytes. */
enum { MOST_PAIRS = 200, MISTAKES_OF_A_PAIR = 6, EXAMPLES_OF_A_CLASS = 2, MOST_MATRIX_CLASSES = 100 };

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src "
    "'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.45 Helvetica, Arial, sans-serif; color: #222; background: #fff; margin: 2em; }\n"
    "h1 { font-size: 1.5em; } h2 { font-size: 1.25em; margin-top: 2em; } h3 { font-size: 1em; margin: 0 0 "
    ".5em; }\n"
    "h1, h3, td, figcaption { overflow-wrap: anywhere; }\n"
    "h3 span, figcaption, .note { color: #666; font-weight: normal; }\n"
    ".scores { padding: 0; list-style: none; } .scores li:first-child { font-size: 1.2em; font-weight: bold; "
    "}\n"
    ".pairs, .pictures { display: flex; flex-wrap: wrap; gap: 1em; } .pictures { gap: .4em; }\n"
    ".pair { border: 1px solid #ddd; border-radius: 6px; padding: .7em; }\n"
    "figure { margin: 0; width: 144px; font-size: 11px; }\n"
    "img { display: block; width: 144px; height: 144px; object-fit: contain; border-bottom: 4px solid "
    "#d55e00; }\n"
    ".example img { border-color: #0072b2; } .mistake + .example { margin-left: 1em; }\n"
    ".matrix { overflow-x: auto; } table { border-collapse: collapse; }\n"
    "th, td { padding: .15em .8em; text-align: right; border-bottom: 1px solid #eee; }\n"
    "th:first-child, td:first-child { text-align: left; padding-left: 0; }\n"
    "</style>\n";

typedef struct {
    FILE *html;
    const fsl_answer_tally *tally;
    const fsl_confusion *confusion;
    bool by_folds;
    fsl_thumbnails tested,
        examples; /* the second is of the support set's photos if there are any, else also of the test set */
} page;

/* Names are only ever the text of an element, never an attribute. */
static void write_between(FILE *html, const char *before, const char *text, const char *after)
{
    fputs(before, html);
    fsl_svg_escaped(html, text);
    fputs(after, html);
}

static void write_top(const page *out, const char *weights, const char *scores)
{
    fputs(HEAD, out->html);
    write_between(out->html, "<title>", weights, "</title>\n");
    write_between(out->html, "<h1>", weights, " on ");
    write_between(out->html, "", out->tally->set->name, "</h1>\n<ul class=\"scores\">\n");
    for (const char *line = scores; *line; line += strspn(line, "\n ")) {
        int length = (int)strcspn(line, "\n");
        fprintf(out->html, "<li>%.*s</li>\n", length, line);
        line += length;
    }
    fputs("</ul>\n<p><a href=\"#mistakes\">Mistakes</a> · <a href=\"#matrix\">Confusion matrix</a> · "
          "<a href=\"#classes\">Classes</a></p>\n",
          out->html);
}

static bool write_coverage(const page *out, fsl_error *err)
{
    fsl_image_score score;
    if (!fsl_image_score_of(&score, out->tally, err)) return false;
    fprintf(
        out->html,
        "<h2 id=\"coverage\">Where to draw the line</h2>\n<p class=\"note\">A score is no probability. With "
        "<code>%s</code>, <code>predict</code> labels only the images that reach it.</p>\n<table>\n"
        "<tr><th>least score</th><th>labelled</th><th>right, of those</th><th>mistakes</th></tr>\n",
        FSL_OPTION("min_score"));
    for (const fsl_coverage_row *row = score.coverage; row < score.coverage + score.coverage_rows; row++)
        fprintf(out->html, "<tr><td>%g</td><td>%.1f%%</td><td>%.1f%%</td><td>%zu of %zu</td></tr>\n",
                row->min_score, 100 * (double)row->labelled / (double)score.images,
                100 * (double)row->right / (double)row->labelled, row->labelled - row->right, row->labelled);
    fputs("</table>\n", out->html);
    return true;
}

/* With no `verdict`, it is an example. */
static bool write_figure(FILE *html, fsl_thumbnails *source, size_t item, const fsl_verdict *verdict,
                         fsl_error *err)
{
    const fsl_item *image = &source->renderer.set->items[item];
    fsl_short_text generated;
    fprintf(html, "<figure class=\"%s\">", verdict ? "mistake" : "example");
    if (!fsl_thumbnail_write(html, source, item, err)) return false;
    write_between(html, "<figcaption>", image->path ? fsl_item_name(image) : fsl_item_path(image, &generated),
                  "");
    if (verdict) fprintf(html, "<br>score %.2f", verdict->score);
    fputs("</figcaption></figure>\n", html);
    return true;
}

/* The set's class of this name, which has no images if there is none. */
static fsl_class class_in(const fsl_dataset *set, const char *name)
{
    int32_t label = fsl_dataset_find_class(set, name);
    return label < 0 ? (fsl_class){0} : set->classes[label];
}

/* The images of a pair that were mistaken with the highest scores, since a wrong label is likeliest among
 * those. On episodes an image keeps only its first mistake, so a pair may have none. */
typedef struct {
    size_t items[MISTAKES_OF_A_PAIR], count;
} surest_mistakes;

static surest_mistakes find_mistakes(const page *out, const fsl_confused_pair *pair)
{
    const fsl_verdict *verdicts = out->tally->verdicts;
    fsl_class asked = class_in(out->tally->set, out->confusion->classes[pair->actual].name);
    surest_mistakes found = {.count = 0};
    for (size_t item = asked.first; item < asked.first + asked.count; item++) {
        if (!verdicts[item].answered || (size_t)verdicts[item].label != pair->predicted) continue;
        size_t at = found.count;
        for (; at > 0 && verdicts[found.items[at - 1]].score < verdicts[item].score; at--)
            if (at < MISTAKES_OF_A_PAIR) found.items[at] = found.items[at - 1];
        if (at < MISTAKES_OF_A_PAIR) found.items[at] = item;
        found.count = FSL_MIN(found.count + 1, MISTAKES_OF_A_PAIR);
    }
    return found;
}

static bool write_pair(page *out, const fsl_confused_pair *pair, fsl_error *err)
{
    const char *actual = out->confusion->classes[pair->actual].name;
    const char *predicted = out->confusion->classes[pair->predicted].name;
    surest_mistakes mistakes = find_mistakes(out, pair);
    if (!mistakes.count) return true;
    fsl_class given = class_in(out->examples.renderer.set, predicted);
    write_between(out->html, "<div class=\"pair\"><h3>", actual, " <span>taken for</span> ");
    write_between(out->html, "", predicted, "");
    fprintf(out->html, " <span>× %zu</span></h3><div class=\"pictures\">\n", pair->count);
    bool ok = true;
    for (size_t i = 0; ok && i < mistakes.count; i++)
        ok = write_figure(out->html, &out->tested, mistakes.items[i],
                          &out->tally->verdicts[mistakes.items[i]], err);
    for (size_t i = 0; ok && i < FSL_MIN(given.count, EXAMPLES_OF_A_CLASS); i++)
        ok = write_figure(out->html, &out->examples, given.first + i, NULL, err);
    fputs("</div></div>\n", out->html);
    return ok;
}

static bool write_mistakes(page *out, fsl_error *err)
{
    const fsl_confusion *confusion = out->confusion;
    size_t shown = FSL_MIN(confusion->pair_count, MOST_PAIRS);
    fprintf(out->html, "<h2 id=\"mistakes\">Mistakes</h2>\n<p class=\"note\">%zu of %zu answers were wrong.",
            out->tally->asked - out->tally->right, out->tally->asked);
    if (shown)
        fprintf(out->html,
                " Orange marks an image that was mistaken, and blue a %s image of the class that it was "
                "taken for, "
                "each framed as the network saw it. The most frequent come first, each with the pictures of "
                "its %d highest scores.",
                out->examples.renderer.set == out->tally->set && !out->by_folds ? "test" : "support",
                MISTAKES_OF_A_PAIR);
    if (shown && out->by_folds)
        fputs(" These are also the labels to doubt: a mistake with a high score may lie in the wrong class.",
              out->html);
    if (shown < confusion->pair_count)
        fprintf(out->html, " These are %zu of the %zu pairs of classes.", shown, confusion->pair_count);
    fputs("</p>\n<div class=\"pairs\">\n", out->html);
    for (const fsl_confused_pair *pair = confusion->pairs; pair < confusion->pairs + shown; pair++)
        if (!write_pair(out, pair, err)) return false;
    fputs("</div>\n", out->html);
    return true;
}

/* By class: its row and column from 1, or 0. Of too many classes, those of the most frequent mistakes get
 * one. */
static size_t place_classes(size_t *places, const fsl_confusion *confusion)
{
    size_t chosen = 0, count = 0;
    for (size_t i = 0; i < confusion->pair_count && chosen + 2 <= MOST_MATRIX_CLASSES; i++) {
        chosen += !places[confusion->pairs[i].actual]++;
        chosen += !places[confusion->pairs[i].predicted]++;
    }
    for (size_t label = 0; label < confusion->class_count; label++) {
        bool has_room = confusion->class_count <= MOST_MATRIX_CLASSES ||
                        (!places[label] && chosen++ < MOST_MATRIX_CLASSES);
        places[label] = places[label] || has_room ? ++count : 0;
    }
    return count;
}

typedef struct {
    size_t *places;
    double margin, cell; /* in pixels */
} grid;

static void write_cell(const page *out, const grid *on, fsl_confused_pair pair)
{
    const fsl_class_score *actual = &out->confusion->classes[pair.actual];
    if (!pair.count || !on->places[pair.actual] || !on->places[pair.predicted]) return;
    double x = on->margin + on->cell * (double)(on->places[pair.predicted] - 1);
    double y = on->margin + on->cell * (double)(on->places[pair.actual] - 1);
    fprintf(out->html,
            "<g><rect x=\"%g\" y=\"%g\" width=\"%g\" height=\"%g\" fill=\"%s\" fill-opacity=\"%.2f\"/>", x, y,
            on->cell, on->cell, fsl_svg_colour(pair.actual != pair.predicted),
            0.15 + 0.6 * (double)pair.count / (double)actual->asked);
    write_between(out->html, "<title>", actual->name, " labelled ");
    write_between(out->html, "", out->confusion->classes[pair.predicted].name, "");
    fprintf(out->html, ": %zu of %zu</title>", pair.count, actual->asked);
    fsl_font font = {.size = on->cell * 0.6, .anchor = FSL_ANCHOR_MIDDLE};
    if (pair.count >= 100) font.size *= 2 / (floor(log10((double)pair.count)) + 1);
    fsl_svg_text(out->html, (fsl_point){x + on->cell / 2, y + on->cell / 2 + font.size * 0.36}, font, "%zu",
                 pair.count);
    fputs("</g>\n", out->html);
}

static void write_axes(const page *out, const grid *on, double side)
{
    fsl_pen faint = {.colour = "#eeeeee"};
    for (size_t label = 0; label < out->confusion->class_count; label++) {
        if (!on->places[label]) continue;
        const char *name = out->confusion->classes[label].name;
        double end = on->margin + on->cell * (double)on->places[label], baseline = end - on->cell / 2 + 4;
        fsl_svg_line(out->html, (fsl_point){on->margin, end}, (fsl_point){side, end}, faint);
        fsl_svg_line(out->html, (fsl_point){end, on->margin}, (fsl_point){end, side}, faint);
        fsl_svg_text(out->html, (fsl_point){on->margin - 5, baseline},
                     (fsl_font){.size = 11, .anchor = FSL_ANCHOR_END}, "%s", name);
        fsl_svg_text(out->html, (fsl_point){baseline, on->margin - 5},
                     (fsl_font){.size = 11, .upright = true}, "%s", name);
    }
}

static bool write_matrix(const page *out, fsl_error *err)
{
    const fsl_confusion *confusion = out->confusion;
    grid on = {.places = fsl_calloc(confusion->class_count, sizeof *on.places, err)};
    if (!on.places) return false;
    size_t count = place_classes(on.places, confusion), longest = 0;
    for (size_t label = 0; label < confusion->class_count; label++)
        if (on.places[label]) longest = FSL_MAX(longest, fsl_text_width(confusion->classes[label].name));
    on.margin = fmin(20 + 6.5 * (double)longest, 320);
    on.cell = count > 25 ? 13 : 28;
    double side = on.margin + on.cell * (double)count;
    fputs("<h2 id=\"matrix\">Confusion matrix</h2>\n<p class=\"note\">A row is an image's class, and a "
          "column the label that it got.",
          out->html);
    if (count < confusion->class_count)
        fprintf(out->html, " These are the %zu most confused of %zu classes.", count, confusion->class_count);
    fputs("</p>\n<div class=\"matrix\">", out->html);
    fsl_svg_begin(out->html, side + 1, side + 1, "Confusion matrix");
    write_axes(out, &on, side);
    for (size_t label = 0; label < confusion->class_count; label++)
        write_cell(out, &on, (fsl_confused_pair){label, label, confusion->classes[label].correct});
    for (size_t i = 0; i < confusion->pair_count; i++)
        write_cell(out, &on, confusion->pairs[i]);
    fsl_svg_end(out->html);
    fputs("</div>\n", out->html);
    free(on.places);
    return true;
}

static bool write_classes(const page *out, fsl_error *err)
{
    size_t count;
    fsl_class_score *classes = fsl_confusion_worst_first(&count, out->confusion, err);
    if (!classes) return false;
    fputs("<h2 id=\"classes\">Classes</h2>\n<p class=\"note\">Precision is the share of a label's uses that "
          "were right, "
          "and recall the share of a class's images that got its label.</p>\n"
          "<table>\n<tr><th>class</th><th>precision</th><th>recall</th><th>queries</th></tr>\n",
          out->html);
    for (const fsl_class_score *entry = classes; entry < classes + count; entry++) {
        write_between(out->html, "<tr><td>", entry->name, "</td><td>");
        if (entry->given) fprintf(out->html, "%.1f%%", 100 * fsl_precision_of(entry));
        fprintf(out->html, "</td><td>%.1f%%</td><td>%zu</td></tr>\n", 100 * fsl_recall(entry), entry->asked);
    }
    fputs("</table>\n</html>\n", out->html);
    free(classes);
    return true;
}

bool fsl_score_page_write(FILE *html, const fsl_evaluation *evaluation, const char *weights,
                          const char *scores, fsl_error *err)
{
    const fsl_evaluation_settings *settings = &evaluation->settings;
    const fsl_answer_tally *tally = fsl_evaluation_headline(evaluation);
    const fsl_dataset *examples =
        settings->support && settings->support->set ? settings->support->set : tally->set;
    page out = {
        .html = html, .tally = tally, .confusion = &tally->confusion, .by_folds = settings->folds != NULL};
    write_top(&out, weights, scores);
    bool ok = fsl_thumbnails_start(&out.tested, tally->set, &settings->extractor.transform, err);
    if (ok) ok = fsl_thumbnails_start(&out.examples, examples, &settings->extractor.transform, err);
    if (ok && fsl_evaluation_has_coverage(evaluation)) ok = write_coverage(&out, err);
    if (ok) ok = write_mistakes(&out, err);
    if (ok) ok = write_matrix(&out, err);
    if (ok) ok = write_classes(&out, err);
    fsl_thumbnails_release(&out.examples);
    fsl_thumbnails_release(&out.tested);
    return ok;
}
