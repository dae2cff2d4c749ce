#include "fewshot/score.h"

#include <math.h>
#include <stdarg.h>

#include "base/option.h"
#include "data/groups.h"

static json_t *top5_of(const fsl_answer_tally *tally)
{
    return fsl_json_real((double)tally->in_top5 / (double)tally->asked);
}

static bool put_shape(json_t *object, size_t ways, size_t shots, size_t queries, size_t episodes,
                      fsl_error *err)
{
    return FSL_JSON_PUT(object, err, {"ways", fsl_json_size(ways)}, {"shots", fsl_json_size(shots)},
                        {"queries", fsl_json_size(queries)}, {"episodes", fsl_json_size(episodes)});
}

static bool put_episodes(json_t *object, const fsl_episode_score *score, const fsl_episodes *episodes,
                         fsl_error *err)
{
    const fsl_episode_shape *shape = &episodes->shape;
    if (!FSL_JSON_PUT(object, err, {"accuracy", fsl_json_real(score->accuracy.value)},
                      {"ci95", fsl_json_real(score->accuracy.ci95)}, {"top5", top5_of(&score->tally)}))
        return false;
    if (!put_shape(object, shape->ways, shape->shots, shape->queries, episodes->count, err)) return false;
    if (episodes->imbalance > 0) {
        if (!FSL_JSON_PUT(object, err, {"imbalance", fsl_json_real(episodes->imbalance)})) return false;
    }
    if (fsl_dataset_has_groups(episodes->set)) {
        if (!FSL_JSON_PUT(object, err, {"episodes_part_groups", json_true()})) return false;
    }
    if (!episodes->listed) return true;
    return FSL_JSON_PUT(object, err, {"listed", json_true()});
}

static json_t *json_of_coverage(const fsl_coverage_row *row, size_t images)
{
    return FSL_JSON_OBJECT({"min_score", fsl_json_real(row->min_score)},
                           {"share", fsl_json_real((double)row->labelled / (double)images)},
                           {"accuracy", fsl_json_real((double)row->right / (double)row->labelled)});
}

bool fsl_score_put_images(json_t *object, const fsl_image_score *score, fsl_error *err)
{
    bool ok =
        FSL_JSON_PUT(object, err, {"accuracy", fsl_json_real(score->accuracy.value)},
                     {"ci95", fsl_json_real(score->accuracy.ci95)}, {"top5", fsl_json_real(score->top5)},
                     {"classes", fsl_json_size(score->classes)}, {"images", fsl_json_size(score->images)},
                     {"balanced_accuracy", fsl_json_real(score->balanced_accuracy)},
                     {"majority", fsl_json_real(score->majority)}, {"uneven", json_boolean(score->uneven)},
                     {"coverage", json_array()});
    for (size_t i = 0; ok && i < score->coverage_rows; i++)
        ok = fsl_json_append(json_object_get(object, "coverage"),
                             json_of_coverage(&score->coverage[i], score->images), err);
    if (ok && score->groups) ok = FSL_JSON_PUT(object, err, {"groups", fsl_json_size(score->groups)});
    return ok;
}

static bool put_images(json_t *object, const fsl_answer_tally *tally, fsl_error *err)
{
    fsl_image_score score;
    if (!fsl_image_score_of(&score, tally, err)) return false;
    return fsl_score_put_images(object, &score, err);
}

static size_t fewest_images(const fsl_support *support)
{
    size_t fewest = SIZE_MAX;
    for (size_t label = 0; label < support->classes; label++)
        fewest = FSL_MIN(fewest, support->counts[label]);
    return fewest;
}

/* A support set counts as one episode. */
bool fsl_score_put_folds(json_t *object, const fsl_folds *folds, fsl_error *err)
{
    const fsl_support *support = folds->support;
    if (!FSL_JSON_PUT(object, err, {"support_images", fsl_json_size(support->images)})) return false;
    if (folds->fold_of) {
        if (!FSL_JSON_PUT(object, err, {"folds", json_integer(folds->count)})) return false;
    }
    return put_shape(object, support->classes, fewest_images(support),
                     fsl_dataset_smallest_class(folds->set)->count, 1, err);
}

/* `accuracy` is that of the episodes wherever there are any. */
static bool put_main_score(json_t *object, const fsl_evaluation *evaluation, fsl_error *err)
{
    const fsl_evaluation_settings *settings = &evaluation->settings;
    if (settings->episodes.count)
        return put_episodes(object, &evaluation->on_episodes, &settings->episodes, err);
    if (!put_images(object, fsl_evaluation_headline(evaluation), err)) return false;
    if (settings->head_names)
        return put_shape(object, settings->head_classes, 0, fsl_dataset_smallest_class(settings->set)->count,
                         0, err);
    fsl_folds folds =
        settings->folds ? *settings->folds : fsl_folds_of_test(settings->support, settings->set);
    return fsl_score_put_folds(object, &folds, err);
}

bool fsl_score_put(json_t *object, const fsl_evaluation *evaluation, fsl_error *err)
{
    const fsl_evaluation_settings *settings = &evaluation->settings;
    const fsl_answer_tally *by_head = &evaluation->by_head;
    if (!put_main_score(object, evaluation, err)) return false;
    if (!FSL_JSON_PUT(object, err, {"method", fsl_json_text(fsl_method_names[settings->scoring.method])},
                      {"flip", json_boolean(settings->extractor.flip)}))
        return false;
    if (settings->assumes_independence) {
        if (!FSL_JSON_PUT(object, err, {"assumes_independent_images", json_true()})) return false;
    }
    if (by_head->set) {
        double accuracy = (double)by_head->right / (double)by_head->asked;
        if (!FSL_JSON_PUT(object, err, {"classifier_accuracy", fsl_json_real(accuracy)},
                          {"classifier", json_object()}))
            return false;
        if (!put_images(json_object_get(object, "classifier"), by_head, err)) return false;
    }
    if (!settings->support_is_training_set) return true;
    if (!FSL_JSON_PUT(object, err, {"all_classes", json_object()})) return false;
    json_t *all_classes = json_object_get(object, "all_classes");
    if (!put_images(all_classes, &evaluation->on_support, err)) return false;
    return FSL_JSON_PUT(all_classes, err, {"support_images", fsl_json_size(settings->support->images)});
}

static json_t *json_of_class(const fsl_class_score *entry)
{
    return FSL_JSON_OBJECT(
        {"class", fsl_json_text(entry->name)}, {"accuracy", fsl_json_real(fsl_recall(entry))},
        {"queries", fsl_json_size(entry->asked)}, {"precision", fsl_json_real(fsl_precision_of(entry))},
        {"recall", fsl_json_real(fsl_recall(entry))});
}

static json_t *json_of_pair(const fsl_confusion *confusion, const fsl_confused_pair *pair)
{
    return FSL_JSON_OBJECT({"class", fsl_json_text(confusion->classes[pair->actual].name)},
                           {"taken_for", fsl_json_text(confusion->classes[pair->predicted].name)},
                           {"count", fsl_json_size(pair->count)});
}

bool fsl_score_put_classes(json_t *object, const fsl_confusion *confusion, fsl_error *err)
{
    bool ok = FSL_JSON_PUT(object, err, {"per_class", json_array()}, {"confused", json_array()});
    for (size_t i = 0; ok && i < confusion->class_count; i++)
        if (confusion->classes[i].asked)
            ok = fsl_json_append(json_object_get(object, "per_class"), json_of_class(&confusion->classes[i]),
                                 err);
    for (size_t i = 0; ok && i < FSL_MIN(confusion->pair_count, FSL_CONFUSED_PAIRS_SHOWN); i++)
        ok = fsl_json_append(json_object_get(object, "confused"),
                             json_of_pair(confusion, &confusion->pairs[i]), err);
    return ok;
}

bool fsl_score_put_unknown(json_t *object, const fsl_unknown_score *unknown, fsl_error *err)
{
    return FSL_JSON_PUT(object, err,
                        {"unknown", FSL_JSON_OBJECT({"auroc", fsl_json_real(unknown->auroc)},
                                                    {"threshold", fsl_json_real(unknown->threshold)},
                                                    {"rejected", fsl_json_real(unknown->rejected)},
                                                    {"images", fsl_json_size(unknown->images)})});
}

FSL_PRINTF(2) static void say(fsl_score_lines *lines, const char *format, ...)
{
    size_t length = strlen(lines->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(lines->text + length, sizeof lines->text - length, format, arguments);
    va_end(arguments);
}

static void start_line(fsl_score_lines *lines)
{
    if (*lines->text) say(lines, "\n%*s", FSL_SCORE_INDENT, "");
}

static void say_accuracy(fsl_score_lines *lines, const json_t *score)
{
    start_line(lines);
    say(lines, "%.2f%% ± %.2f%%", 100 * fsl_json_number(score, "accuracy"),
        100 * fsl_json_number(score, "ci95"));
}

static void say_top5(fsl_score_lines *lines, const json_t *score, int classes)
{
    double top5 = fsl_json_number(score, "top5");
    if (classes > 5 && !isnan(top5)) say(lines, "; top-5 %.2f%%", 100 * top5);
}

/* Under the headline it gets a line of its own, with the score that is to be beaten. */
static void say_balance(fsl_score_lines *lines, const json_t *score, bool is_headline)
{
    if (!json_is_true(json_object_get(score, "uneven"))) return;
    if (is_headline) start_line(lines);
    say(lines, "%sbalanced accuracy %.2f%%", is_headline ? "the classes are uneven: " : "; ",
        100 * fsl_json_number(score, "balanced_accuracy"));
    if (is_headline)
        say(lines, "; always answering the majority class scores %.2f%%",
            100 * fsl_json_number(score, "majority"));
}

/* With no `method`, of the linear head. One class is always right, which is no score. */
static void say_images(fsl_score_lines *lines, const json_t *score, const char *method, const char *examples)
{
    int classes = fsl_json_int(score, "classes"), images = fsl_json_int(score, "images");
    int groups = fsl_json_int(score, "groups"), folds = fsl_json_int(score, "folds");
    bool is_headline = !*lines->text;
    if (classes == 1 && json_object_get(score, "unknown")) return;
    say_accuracy(lines, score);
    say(lines, " among all %d classes, by %s (%d image%s", classes, method ? method : "the linear head",
        images, images == 1 ? "" : "s");
    if (groups) say(lines, " of %d group%s", groups, groups == 1 ? "" : "s");
    if (folds)
        say(lines, " in %d folds, each against the others", folds);
    else if (method)
        say(lines, ", against %d %s images", fsl_json_int(score, "support_images"), examples);
    say(lines, ")");
    say_top5(lines, score, classes);
    say_balance(lines, score, is_headline);
}

static void say_episodes(fsl_score_lines *lines, const json_t *score, const char *method)
{
    int ways = fsl_json_int(score, "ways"), episodes = fsl_json_int(score, "episodes");
    say_accuracy(lines, score);
    if (json_object_get(score, "listed"))
        say(lines, " on the listed episodes, by %s (at least ", method);
    else
        say(lines, " among %d classes at a time, by %s (", ways, method);
    say(lines, "%d-way %d-shot, %d episode%s)", ways, fsl_json_int(score, "shots"), episodes,
        episodes == 1 ? "" : "s");
    if (json_object_get(score, "imbalance")) say(lines, ", with uneven queries");
    if (json_object_get(score, "episodes_part_groups"))
        say(lines, ", in which one group may give both support and queries");
    say_top5(lines, score, ways);
}

static void say_unknown(fsl_score_lines *lines, const json_t *unknown)
{
    start_line(lines);
    say(lines,
        "%s %.9g keeps 95%% of the images of known classes, and rejects %.1f%% of the %d whose classes are "
        "unknown; AUROC %.3f (0.5 is chance)",
        FSL_OPTION("threshold"), fsl_json_number(unknown, "threshold"),
        100 * fsl_json_number(unknown, "rejected"), fsl_json_int(unknown, "images"),
        fsl_json_number(unknown, "auroc"));
}

fsl_score_lines fsl_score_text_of_json(const json_t *object)
{
    const json_t *all_classes = json_object_get(object, "all_classes");
    const json_t *classifier = json_object_get(object, "classifier"),
                 *unknown = json_object_get(object, "unknown");
    const char *method = json_string_value(json_object_get(object, "method"));
    if (!method) method = fsl_method_names[FSL_METHOD_PROTOTYPE];
    bool of_episodes = !json_object_get(object, "images");
    fsl_score_lines lines = {""};
    if (classifier) say_images(&lines, classifier, NULL, NULL);
    if (all_classes)
        say_images(&lines, all_classes, method, "training");
    else if (json_object_get(object, "support_images"))
        say_images(&lines, object, method, "support");
    if (unknown) say_unknown(&lines, unknown);
    if (of_episodes) say_episodes(&lines, object, method);
    if (!classifier && json_object_get(object, "classifier_accuracy"))
        say(&lines, "; the linear head %.2f%%", 100 * fsl_json_number(object, "classifier_accuracy"));
    if (json_object_get(object, "assumes_independent_images")) {
        start_line(&lines);
        say(&lines, "this " FSL_INDEPENDENCE_CAVEAT);
    }
    return lines;
}
