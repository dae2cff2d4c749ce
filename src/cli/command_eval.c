#include <limits.h>

#include "base/json_parse.h"
#include "classifier/test.h"
#include "cli/command.h"
#include "fewshot/episode_file.h"
#include "fewshot/score.h"
#include "fewshot/score_page.h"
#include "fewshot/score_tables.h"

/* Each is zeroed unless its flag is given. */
typedef struct {
    fsl_output_file csv, page, episodes;
} outputs;

static bool open_test(fsl_test **test, fsl_classifier **classifier, fsl_call *call, fsl_error *err)
{
    fsl_test_options options = {.episodes_from = fsl_call_flag(call, "--episodes-from"),
                                .allows_unknown = fsl_call_flag(call, "--unknown") != NULL};
    if (!fsl_call_integer(&options.folds, call, "--folds", 2, INT_MAX, err)) return false;
    if (!fsl_call_take_run_config(call, err)) return false;
    options.repeats_run = call->run_config != NULL;
    if (!fsl_call_classifier(classifier, call, err)) return false;
    if (!fsl_test_open(test, *classifier, &options, err)) return false;
    if (!fsl_call_flag(call, "--save-episodes") || fsl_test_has_episodes(*test)) return true;
    return fsl_reject(err, "--save-episodes: this score draws no episodes; leave out the flag, or score "
                           "weights with no support set");
}

static bool put_scores(json_t *result, const fsl_call *call, const fsl_evaluation *score, fsl_error *err)
{
    fsl_unknown_score unknown;
    if (!fsl_score_put(result, score, err)) return false;
    if (!fsl_call_flag(call, "--unknown")) return true;
    if (!fsl_answer_tally_unknown(&unknown, &score->on_support, err)) return false;
    return fsl_score_put_unknown(result, &unknown, err);
}

static bool write_files(outputs *files, const fsl_call *call, const fsl_evaluation *score, const char *lines,
                        fsl_error *err)
{
    if (files->csv.stream) fsl_evaluation_write_csv(files->csv.stream, score);
    if (files->episodes.stream) {
        if (!fsl_episodes_write(files->episodes.stream, &score->settings.episodes, 1, err)) return false;
    }
    if (files->page.stream) {
        if (!fsl_score_page_write(files->page.stream, score, fsl_call_flag(call, "--weights"), lines, err))
            return false;
    }
    if (!fsl_call_commit(&files->csv, err)) return false;
    if (!fsl_call_commit(&files->episodes, err)) return false;
    return fsl_call_commit(&files->page, err);
}

static bool print_tables(const fsl_evaluation *score, fsl_error *err)
{
    const fsl_answer_tally *headline = fsl_evaluation_headline(score);
    if (headline->confusion.class_count == 1) return true;
    if (!fsl_confusion_print(stdout, &headline->confusion, err)) return false;
    if (!fsl_evaluation_has_coverage(score)) return true;
    fsl_image_score images;
    if (!fsl_image_score_of(&images, headline, err)) return false;
    return fsl_coverage_print(stdout, &images, err);
}

static bool report(outputs *files, const fsl_call *call, const fsl_evaluation *score, fsl_error *err)
{
    const fsl_confusion *confusion = &fsl_evaluation_headline(score)->confusion;
    json_t *result = call->json ? json_incref(call->json) : json_object();
    bool ok = true;
    if (!result) ok = fsl_json_out_of_memory(err);
    if (ok) ok = put_scores(result, call, score, err);
    fsl_score_lines lines = fsl_score_text_of_json(result);
    json_decref(result);
    if (!ok) return false;
    if (!call->json) printf("%-*s%s\n", FSL_SCORE_INDENT, "accuracy", lines.text);
    if (!(call->json ? fsl_score_put_classes(call->json, confusion, err) : print_tables(score, err)))
        return false;
    return write_files(files, call, score, lines.text, err);
}

static bool evaluate(fsl_test *test, const fsl_call *call, fsl_error *err)
{
    outputs files = {0};
    fsl_evaluation score = {0};
    bool ok = fsl_call_output(&files.csv, call, "--csv", err);
    if (ok) ok = fsl_call_output(&files.page, call, "--report", err);
    if (ok) ok = fsl_call_output(&files.episodes, call, "--save-episodes", err);
    if (ok) ok = fsl_test_run(&score, test, err);
    if (ok) ok = report(&files, call, &score, err);
    fsl_evaluation_release(&score);
    fsl_output_discard(&files.csv);
    fsl_output_discard(&files.page);
    fsl_output_discard(&files.episodes);
    return ok;
}

static bool run_eval(fsl_call *call, fsl_error *err)
{
    fsl_classifier *classifier = NULL;
    fsl_test *test = NULL;
    bool ok = open_test(&test, &classifier, call, err);
    if (ok) ok = evaluate(test, call, err);
    fsl_test_close(test);
    fsl_classifier_close(classifier);
    return ok;
}

const fsl_command fsl_command_eval = {
    .name = "eval",
    .summary = "score weights on data.test or on their run's test set, in all and class by class",
    .example = "fsltrain eval --weights runs/first --report mistakes.html",
    .flags = {FSL_WEIGHTS_FLAG,
              {.name = "--support",
               .value = "DIR",
               .help = "classify each test image by these examples, in place of episodes"},
              FSL_FOLDS_FLAG,
              {.name = "--unknown",
               .help = "measure how well distance tells the classes that the support set lacks"},
              {.name = "--csv",
               .value = "FILE",
               .help = "write a row for each image, or for each episode",
               .use = FSL_WRITES_FILE},
              {.name = "--report",
               .value = "FILE",
               .help = "write an HTML page with the mistakes as pictures",
               .use = FSL_WRITES_FILE},
              FSL_EPISODE_FLAGS},
    .run = run_eval,
};
