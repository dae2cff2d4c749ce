#include "fewshot/score.h"

#include "base/option.h"

#include <math.h>
#include <stdarg.h>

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
    if (!episodes->listed) return true;
    return FSL_JSON_PUT(object, err, {"listed", json_true()});
}

static bool put_images(json_t *object, const fsl_answer_tally *tally, size_t classes, fsl_error *err)
{
    fsl_estimate accuracy = fsl_accuracy_over_images(tally);
    return FSL_JSON_PUT(object, err, {"accuracy", fsl_json_real(accuracy.value)},
                        {"ci95", fsl_json_real(accuracy.ci95)}, {"top5", top5_of(tally)},
                        {"classes", fsl_json_size(classes)}, {"images", fsl_json_size(tally->asked)});
}

static bool put_support(json_t *object, const fsl_evaluation *evaluation, fsl_error *err)
{
    const fsl_support *support = evaluation->settings.support;
    if (!put_images(object, &evaluation->on_support, support->classes, err)) return false;
    return FSL_JSON_PUT(object, err, {"support_images", fsl_json_size(support->images)});
}

static size_t fewest_images(const fsl_support *support)
{
    size_t fewest = SIZE_MAX;
    for (size_t label = 0; label < support->classes; label++)
        fewest = FSL_MIN(fewest, support->counts[label]);
    return fewest;
}

/* `accuracy` is that of the episodes wherever there are any. A support set counts as one episode. */
static bool put_main_score(json_t *object, const fsl_evaluation *evaluation, fsl_error *err)
{
    const fsl_evaluation_settings *settings = &evaluation->settings;
    if (settings->episodes.count)
        return put_episodes(object, &evaluation->on_episodes, &settings->episodes, err);
    size_t queries = fsl_dataset_smallest_class(settings->set)->count;
    if (settings->head_names) {
        if (!put_images(object, &evaluation->by_head, settings->head_classes, err)) return false;
        return put_shape(object, settings->head_classes, 0, queries, 0, err);
    }
    if (!put_support(object, evaluation, err)) return false;
    return put_shape(object, settings->support->classes, fewest_images(settings->support), queries, 1, err);
}

bool fsl_score_put(json_t *object, const fsl_evaluation *evaluation, fsl_error *err)
{
    const fsl_evaluation_settings *settings = &evaluation->settings;
    const fsl_answer_tally *by_head = &evaluation->by_head;
    if (!put_main_score(object, evaluation, err)) return false;
    if (!FSL_JSON_PUT(object, err, {"method", fsl_json_text(fsl_method_names[settings->scoring.method])},
                      {"flip", json_boolean(settings->extractor.flip)}))
        return false;
    if (by_head->set) {
        if (!FSL_JSON_PUT(object, err,
                          {"classifier_accuracy", fsl_json_real(fsl_accuracy_over_images(by_head).value)},
                          {"classifier", json_object()}))
            return false;
        if (!put_images(json_object_get(object, "classifier"), by_head, settings->head_classes, err))
            return false;
    }
    if (!settings->support_is_training_set) return true;
    if (!FSL_JSON_PUT(object, err, {"all_classes", json_object()})) return false;
    return put_support(json_object_get(object, "all_classes"), evaluation, err);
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

/* With no `method`, of the linear head. */
static void say_images(fsl_score_lines *lines, const json_t *score, const char *method, const char *examples)
{
    int classes = fsl_json_int(score, "classes"), images = fsl_json_int(score, "images");
    say_accuracy(lines, score);
    say(lines, " among all %d classes, by %s (%d image%s", classes, method ? method : "the linear head",
        images, images == 1 ? "" : "s");
    if (method) say(lines, ", against %d %s images", fsl_json_int(score, "support_images"), examples);
    say(lines, ")");
    say_top5(lines, score, classes);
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
    say_top5(lines, score, ways);
}

static void say_unknown(fsl_score_lines *lines, const json_t *unknown)
{
    start_line(lines);
    say(lines,
        "%s %.9g keeps 95%% of those images, and rejects %.1f%% of the %d whose classes are "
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
    if (all_classes)
        say_images(&lines, all_classes, method, "training");
    else if (json_object_get(object, "support_images"))
        say_images(&lines, object, method, "support");
    if (unknown) say_unknown(&lines, unknown);
    if (classifier) say_images(&lines, classifier, NULL, NULL);
    if (of_episodes) say_episodes(&lines, object, method);
    if (!classifier && json_object_get(object, "classifier_accuracy"))
        say(&lines, "; the linear head %.2f%%", 100 * fsl_json_number(object, "classifier_accuracy"));
    return lines;
}
