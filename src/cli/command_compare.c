#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "classifier/test.h"
#include "cli/command.h"
#include "fewshot/episode_file.h"
#include "fewshot/score_tables.h"

enum { MOST_SHOTS = 10000 };

/* Copies the next item of a list such as "1, 5", and moves *list past it. False at its end. */
static bool next_item(fsl_short_text *item, const char **list)
{
    *list += strspn(*list, ", ");
    int length = (int)strcspn(*list, ", ");
    snprintf(item->text, sizeof item->text, "%.*s", length, *list);
    *list += length;
    return length > 0;
}

static void add_method(fsl_contest *contest, fsl_method_id method)
{
    for (size_t i = 0; i < contest->method_count; i++)
        if (contest->methods[i] == method) return;
    contest->methods[contest->method_count++] = method;
}

static bool add_named_methods(fsl_contest *contest, const char *name, fsl_error *err)
{
    fsl_suggestion suggestion = {.word = name};
    bool all = strcasecmp(name, "all") == 0, found = false;
    for (fsl_method_id method = 0; method < FSL_METHOD_COUNT; method++) {
        fsl_suggest(&suggestion, fsl_method_names[method]);
        if (!all && strcasecmp(name, fsl_method_names[method]) != 0) continue;
        add_method(contest, method);
        found = true;
    }
    if (found) return true;
    if (suggestion.best)
        return fsl_reject(err, "--methods: '%s' is no method; did you mean %s?", name, suggestion.best);
    fsl_error_set(err, FSL_BAD_INPUT, "--methods: '%s' is no method; use all", name);
    for (const char *const *known = fsl_method_names; *known; known++)
        fsl_error_append(err, ", %s", *known);
    return false;
}

static bool read_methods(fsl_contest *contest, const char *list, fsl_error *err)
{
    fsl_short_text name;
    while (next_item(&name, &list))
        if (!add_named_methods(contest, name.text, err)) return false;
    if (contest->method_count) return true;
    return fsl_reject(err, "--methods names none; write prototype,whitened or the like");
}

static bool read_shots(fsl_contest *contest, const char *list, fsl_error *err)
{
    fsl_short_text item;
    while (next_item(&item, &list)) {
        int64_t shots;
        if (!fsl_parse_integer(&shots, item.text) || shots < 1 || shots > MOST_SHOTS)
            return fsl_reject(err, "--shots: '%s' is no whole number from 1 to %d; write 1,5 or the like",
                              item.text, MOST_SHOTS);
        bool repeated = false;
        for (size_t i = 0; i < contest->shot_count; i++)
            repeated |= contest->shots[i] == shots;
        if (repeated) continue;
        if (contest->shot_count == FSL_MOST_COMPARED_SHOTS)
            return fsl_reject(err, "at most %d numbers of shots are compared at once; name fewer in --shots",
                              FSL_MOST_COMPARED_SHOTS);
        contest->shots[contest->shot_count++] = (int)shots;
    }
    if (contest->shot_count) return true;
    return fsl_reject(err, "--shots names none; write 1,5 or the like");
}

/* All are opened first, so that a slip in the last name does not cost the work on the others. */
static bool open_classifiers(fsl_classifier **classifiers, size_t count, fsl_call *call, fsl_error *err)
{
    if (count == 1) {
        if (!fsl_call_take_run_config(call, err)) return false;
    }
    for (size_t i = 0; i < count; i++) {
        const char *weights = fsl_call_flag_at(call, "--weights", i);
        if (!fsl_path_exists(weights))
            return fsl_reject(err, "--weights: %s does not exist; check the path", weights);
        if (!fsl_classifier_open(&classifiers[i], weights, &call->config, &call->caller, err)) return false;
    }
    const char *support = fsl_call_flag(call, "--support");
    if (!support) return true;
    if (fsl_call_flag(call, "--save-episodes"))
        return fsl_reject(err,
                          "--save-episodes: with --support no episodes are drawn; leave one of them out");
    return fsl_classifier_use_support(classifiers[0], support, err);
}

static bool compare(const fsl_contest *contest, const fsl_call *call, fsl_error *err)
{
    fsl_comparison comparison = {0};
    fsl_test *test = NULL;
    fsl_output_file csv = {0}, episodes = {0};
    bool ok = fsl_call_output(&csv, call, "--csv", err);
    if (ok) ok = fsl_call_output(&episodes, call, "--save-episodes", err);
    if (ok) ok = fsl_test_compare(&comparison, &test, contest, err);
    if (ok)
        ok = call->json ? fsl_comparison_put(call->json, &comparison, err)
                        : fsl_comparison_print(stdout, &comparison, err);
    if (ok && csv.stream) fsl_comparison_write_csv(csv.stream, &comparison);
    if (ok && episodes.stream)
        ok = fsl_episodes_write(episodes.stream, comparison.groups, comparison.group_count, err);
    if (ok) ok = fsl_call_commit(&csv, err);
    if (ok) ok = fsl_call_commit(&episodes, err);
    fsl_output_discard(&csv);
    fsl_output_discard(&episodes);
    fsl_comparison_release(&comparison);
    fsl_test_close(test);
    return ok;
}

static bool run_compare(fsl_call *call, fsl_error *err)
{
    const char *methods = fsl_call_flag(call, "--methods"), *shots = fsl_call_flag(call, "--shots");
    fsl_contest contest = {.episodes_from = fsl_call_flag(call, "--episodes-from")};
    while (fsl_call_flag_at(call, "--weights", contest.classifier_count))
        contest.classifier_count++;
    fsl_classifier **classifiers = fsl_calloc(contest.classifier_count, sizeof(fsl_classifier *), err);
    if (!classifiers) return false;
    contest.classifiers = classifiers;

    bool ok = fsl_call_integer(&contest.folds, call, "--folds", 2, INT_MAX, err);
    if (ok && methods) ok = read_methods(&contest, methods, err);
    if (ok && shots) ok = read_shots(&contest, shots, err);
    if (ok) ok = open_classifiers(classifiers, contest.classifier_count, call, err);
    if (ok) ok = compare(&contest, call, err);
    for (size_t i = 0; i < contest.classifier_count; i++)
        fsl_classifier_close(classifiers[i]);
    free(classifiers);
    return ok;
}

const fsl_command fsl_command_compare = {
    .name = "compare",
    .summary = "score weights x methods on the same episodes, or among all classes of --support",
    .example = "fsltrain compare --weights runs/a --weights runs/b --methods prototype,refined --shots 1,5 "
               "--set data.test=test",
    .flags = {{.name = "--weights",
               .value = "W",
               .help = "a weight file, or a run's folder; give it once for each",
               .required = true,
               .repeats = true},
              {.name = "--methods",
               .value = "LIST",
               .help = "methods, such as prototype,whitened, or all (default eval.method)"},
              {.name = "--shots",
               .value = "LIST",
               .help = "support images a class, such as 1,5 (default eval.shots)"},
              {.name = "--support",
               .value = "DIR",
               .help = "classify each test image by these examples, in place of episodes"},
              FSL_FOLDS_FLAG,
              {.name = "--csv",
               .value = "FILE",
               .help = "also write the table to this file",
               .use = FSL_WRITES_FILE},
              FSL_EPISODE_FLAGS},
    .run = run_compare,
};
