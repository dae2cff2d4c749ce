#include "classifier/test.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/option.h"
#include "base/text.h"
#include "classifier/state.h"
#include "data/groups.h"
#include "data/overlap.h"
#include "fewshot/episode_file.h"
#include "fewshot/repeats.h"
#include "job/data_changes.h"
#include "job/learnt.h"
#include "job/scoring.h"

#define EPISODE_ADVICE "eval.episodes: the features of every image that is drawn are kept"

struct fsl_test {
    fsl_classifier *classifier; /* whose config names the sets */
    fsl_sources sources;
    fsl_episode_list listed;
    fsl_support training; /* the run's training set, as examples */
    fsl_folds folds;
    const char **head_names; /* of a head that has none of its own */
    fsl_evaluation_settings settings;
};

static bool open_sources(fsl_test *test, fsl_sources_use use, bool repeats_run, fsl_error *err)
{
    const fsl_classifier *classifier = test->classifier;
    return fsl_sources_open_for_run(&test->sources, &classifier->config, use, classifier->weights->file->path,
                                    repeats_run, err);
}

/* A run's own config names its training set too, which may be gone by now. */
static bool open_sets_of_run(fsl_test *test, fsl_error *err)
{
    fsl_sources *sources = &test->sources;
    if (open_sources(test, FSL_SOURCES_TO_TRAIN, true, err)) {
        if (sources->sets[FSL_SET_TEST]) return true;
        return fsl_reject(err, "%s had no test set, so data.test is not set; add %s data.test=SOURCE",
                          test->classifier->name, FSL_OPTION("settings"));
    }
    if (err->status != FSL_BAD_INPUT) return false;
    fsl_error cause = *err;
    fsl_sources_release(sources);
    if (!open_sources(test, FSL_SOURCES_TO_TEST, true, err)) return false;
    fsl_warn("without the training images there is no score among all classes (%s)", cause.message);
    return true;
}

static bool warn_of_copies(const fsl_classifier *classifier, fsl_error *err)
{
    fsl_fingerprints prints;
    fsl_repeats found;
    bool ok = fsl_fingerprints_of(&prints, classifier->support, classifier->config.threads, err);
    if (ok) ok = fsl_support_repeats(&found, &classifier->examples, prints, err);
    if (ok && found.copied.count)
        fsl_warn("%s: %zu of its images, such as %s, are copies of others in their class, and a copy in "
                 "another fold "
                 "flatters the score; keep one of each",
                 classifier->support->name, found.copied.count, found.copied.example->path);
    fsl_fingerprints_release(&prints);
    return ok;
}

static bool open_folds(fsl_test *test, const fsl_test_options *options, fsl_error *err)
{
    const fsl_classifier *classifier = test->classifier;
    const fsl_dataset *set = classifier->support;
    if (!set || set->count != classifier->examples.images)
        return fsl_reject(err, "%s labels each image of a support set from the others; add %s DIR",
                          FSL_OPTION("folds"), FSL_OPTION("support"));
    if (options->allows_unknown)
        return fsl_reject(err,
                          "%s knows every class, so %s has nothing to measure; give it a data.test with "
                          "other classes, and no folds",
                          FSL_OPTION("folds"), FSL_OPTION("unknown"));
    if (set->class_count == 1)
        return fsl_reject(err,
                          "%s has one class, so there is nothing to choose between; give it a folder of "
                          "images for each class",
                          set->name);
    if (classifier->config.data.test && !options->repeats_run)
        fsl_note("data.test is not used, since %s scores the support set on itself", FSL_OPTION("folds"));
    test->settings = fsl_scoring_start(set, &classifier->config, classifier->caller.monitor);
    test->settings.detailed = true;
    test->settings.folds = &test->folds;
    test->settings.assumes_independence = set->kind == FSL_SOURCE_FILES && !fsl_dataset_has_groups(set);
    if (!fsl_folds_deal(&test->folds, &classifier->examples, options->folds, err)) return false;
    return warn_of_copies(classifier, err);
}

/* Every score starts here. */
static bool open_sets(fsl_test **out, fsl_classifier *classifier, const fsl_test_options *options,
                      fsl_error *err)
{
    fsl_test *test = *out = fsl_calloc(1, sizeof *test, err);
    if (!test) return false;
    test->classifier = classifier;
    if (options->episodes_from && classifier->support)
        return fsl_reject(err, "%s brings its own support images; leave out %s", FSL_OPTION("episodes_from"),
                          FSL_OPTION("support"));
    if (options->folds) return open_folds(test, options, err);
    const fsl_config *config = &classifier->config;
    bool with_training_set = options->repeats_run && !classifier->examples.classes && !options->episodes_from;
    bool opened = with_training_set ? open_sets_of_run(test, err)
                                    : open_sources(test, FSL_SOURCES_TO_TEST, options->repeats_run, err);
    if (!opened) return false;
    if (!fsl_outputs_spare_sets(&classifier->caller, test->sources.sets, err)) return false;

    const fsl_dataset *set = test->sources.sets[FSL_SET_TEST];
    if (!fsl_classifier_warn_of_names(classifier, set, err)) return false;
    test->settings = fsl_scoring_start(set, config, classifier->caller.monitor);
    test->settings.detailed = true;
    test->settings.assumes_independence = fsl_scoring_assumes_independence(&test->sources, FSL_SET_TEST);
    if (!options->episodes_from) return true;
    return fsl_episode_list_read(&test->listed, options->episodes_from, set, err);
}

void fsl_test_close(fsl_test *test)
{
    if (!test) return;
    free(test->head_names);
    fsl_folds_release(&test->folds);
    fsl_support_release(&test->training);
    fsl_episode_list_release(&test->listed);
    fsl_sources_release(&test->sources);
    free(test);
}

/* And every classifier that is scored is held to what it has learnt from. */
static bool check_unseen(const fsl_test *test, const fsl_classifier *classifier, fsl_error *err)
{
    if (!fsl_check_test_data(&test->sources, &classifier->config, classifier->weights->file->path, err))
        return false;
    const fsl_dataset *set = test->settings.set;
    int threads = classifier->config.threads;
    if (!fsl_warn_of_trained_images(set, classifier->weights, threads, err)) return false;
    if (test->settings.support == &classifier->examples) {
        if (!fsl_warn_of_enrolled_images(set, classifier->examples.enrolled_prints, classifier->name, threads,
                                         err))
            return false;
    }
    if (!classifier->support || test->settings.folds) return true;
    if (!fsl_warn_of_shared_groups(set, classifier->support, "support", err)) return false;
    fsl_overlap shared;
    if (!fsl_dataset_overlap(&shared, classifier->support, test->settings.set, err)) return false;
    if (shared.count)
        fsl_warn(
            "the support set holds %zu of the test images, which flatters the score: %s is the same as %s",
            shared.count, shared.second, shared.first);
    return true;
}

/* A misspelling of it, or else a name that holds it or that it holds. NULL if there is neither. */
static const char *nearest_name(const fsl_support *support, const char *name)
{
    fsl_suggestion suggestion = {.word = name};
    for (size_t label = 0; label < support->classes; label++)
        fsl_suggest(&suggestion, support->names[label]);
    for (size_t label = 0; !suggestion.best && label < support->classes; label++)
        if (strcasestr(support->names[label], name) || strcasestr(name, support->names[label]))
            return support->names[label];
    return suggestion.best;
}

static bool require_known_classes(const fsl_support *support, const fsl_dataset *set, fsl_error *err)
{
    const char *missing;
    if (!fsl_find_missing_class(&missing, set, support->names, support->classes, err)) return false;
    if (!missing) return true;
    const char *nearest = nearest_name(support, missing);
    fsl_error_set(err, FSL_BAD_INPUT, "%s: class '%s' is not in the support set %s", set->name, missing,
                  support->name);
    if (nearest) fsl_error_append(err, " (did you mean '%s'?)", nearest);
    fsl_error_append(err, "; add it there under the same name, or count it as unknown with %s",
                     FSL_OPTION("unknown"));
    return false;
}

static bool require_both_kinds(const fsl_support *support, const fsl_dataset *set, fsl_error *err)
{
    if (!support)
        return fsl_reject(
            err,
            "%s measures distances to known classes; add %s DIR, or give a classifier from `enroll` as %s",
            FSL_OPTION("unknown"), FSL_OPTION("support"), FSL_OPTION("weights"));
    size_t known = 0;
    for (size_t label = 0; label < support->classes; label++)
        known += fsl_dataset_find_class(set, support->names[label]) >= 0;
    if (known && known < set->class_count) return true;
    return fsl_reject(err,
                      "%s: %s class of %s is in the support set %s; test on both known classes and others",
                      FSL_OPTION("unknown"), known ? "every" : "no", set->name, support->name);
}

/* Episodes of this many shots, as near to the config's as the set can serve. */
static bool draw_episodes(fsl_test *test, int shots, fsl_error *err)
{
    fsl_config config = test->classifier->config;
    config.eval.shots = shots;
    fsl_sources only_test = {.sets[FSL_SET_TEST] = test->sources.sets[FSL_SET_TEST]};
    if (!fsl_sources_fit_episodes(&only_test, &config, err)) return false;
    fsl_scoring_add_episodes(&test->settings, &config, only_test.episodes[FSL_SET_TEST]);
    return true;
}

static bool draw_episodes_if_possible(fsl_test *test, fsl_error *err)
{
    if (draw_episodes(test, test->classifier->config.eval.shots, err)) return true;
    bool has_other_score = test->settings.support || test->settings.head_names;
    if (!has_other_score || err->status != FSL_BAD_INPUT) return false;
    fsl_note("there is no score on episodes (%s)", err->message);
    return true;
}

/* A file from `compare` has episodes of several shots, and their mean would be no one's score. */
static bool choose_listed_episodes(fsl_test *test, fsl_error *err)
{
    const fsl_episode_list *list = &test->listed;
    int fewest = fsl_episode_list_next_shots(list, 0), shots = test->classifier->config.eval.shots;
    bool mixed = fewest && fsl_episode_list_next_shots(list, fewest);
    if (mixed)
        fsl_note("%s has episodes of several shots, of which eval.shots takes the %d-shot ones", list->path,
                 shots);
    return fsl_episode_list_select(&test->settings.episodes, list, mixed ? shots : 0, err);
}

static bool score_by_examples(fsl_test *test, bool allows_unknown, fsl_error *err)
{
    const fsl_support *examples = test->settings.support = &test->classifier->examples;
    test->settings.scoring = fsl_classifier_scoring(test->classifier);
    if (examples->classes == 1 && !allows_unknown)
        return fsl_reject(
            err,
            "%s has one class, so there is nothing to choose between; give it a folder of images for "
            "each class, or add %s to measure how well distance tells others from it",
            examples->name, FSL_OPTION("unknown"));
    return (allows_unknown ? require_both_kinds : require_known_classes)(examples, test->settings.set, err);
}

/* False unless the classes are named 0, 1, 2 and so on, as the labels of a head without names are. */
static bool name_by_number(const char **names, const fsl_dataset *set)
{
    for (size_t row = 0; row < set->class_count; row++) {
        fsl_short_text number;
        snprintf(number.text, sizeof number.text, "%zu", row);
        int32_t own = fsl_dataset_find_class(set, number.text);
        if (own < 0) return false;
        names[row] = set->classes[own].name;
    }
    return true;
}

/* A head from elsewhere may name no classes. If the set has as many, it is taken to be for those. */
static bool add_unnamed_head(fsl_test *test, fsl_error *err)
{
    const fsl_dataset *set = test->settings.set;
    const char *file = test->classifier->weights->file->path;
    size_t classes = (size_t)test->classifier->head_classes;
    if (classes != set->class_count) {
        fsl_note(
            "%s: its linear head is not scored, since it has %zu classes without names and %s has %zu; save "
            "them in the checkpoint as " FSL_CLASS_ROWS_KEY,
            file, classes, set->name, set->class_count);
        return true;
    }
    const char **names = test->head_names = fsl_calloc(classes, sizeof *names, err);
    if (!names) return false;
    bool by_number = name_by_number(names, set);
    for (size_t row = 0; !by_number && row < classes; row++)
        names[row] = set->classes[row].name;
    fsl_note("%s: its linear head names no classes, so they are taken to be those of %s, %s; if it has "
             "another order, "
             "save that in the checkpoint as " FSL_CLASS_ROWS_KEY,
             file, set->name, by_number ? "by their numbers" : "sorted as ImageFolder sorts them");
    return fsl_scoring_add_head(&test->settings, names, classes, err);
}

static bool add_head(fsl_test *test, fsl_error *err)
{
    const fsl_classifier *classifier = test->classifier;
    const char *const *names = (const char *const *)classifier->weights->class_names;
    if (!classifier->head_classes) return true;
    if (!names) return add_unnamed_head(test, err);
    return fsl_scoring_add_head(&test->settings, names, (size_t)classifier->head_classes, err);
}

/* By the head, against the run's training set and on episodes: each of them that can be had. */
static bool score_weights(fsl_test *test, bool allows_unknown, fsl_error *err)
{
    fsl_evaluation_settings *settings = &test->settings;
    if (!allows_unknown) {
        if (!add_head(test, err)) return false;
    }
    if (!fsl_scoring_add_training_set(settings, &test->training, test->sources.sets[FSL_SET_TRAIN],
                                      allows_unknown, err))
        return false;
    if (allows_unknown) {
        if (!require_both_kinds(settings->support, settings->set, err)) return false;
    }
    return draw_episodes_if_possible(test, err);
}

static bool choose_scores(fsl_test *test, const fsl_test_options *options, fsl_error *err)
{
    if (options->episodes_from && options->allows_unknown)
        return require_both_kinds(NULL, test->settings.set, err);
    if (options->episodes_from) return choose_listed_episodes(test, err);
    if (!fsl_classifier_check_labels(test->classifier, err)) return false;
    if (test->classifier->examples.classes) return score_by_examples(test, options->allows_unknown, err);
    return score_weights(test, options->allows_unknown, err);
}

bool fsl_test_open(fsl_test **out, fsl_classifier *classifier, const fsl_test_options *options,
                   fsl_error *err)
{
    if (!open_sets(out, classifier, options, err)) return false;
    if (!choose_scores(*out, options, err)) return false;
    if (!fsl_scoring_check(&(*out)->settings, err)) return false;
    return check_unseen(*out, classifier, err);
}

bool fsl_test_has_episodes(const fsl_test *test)
{
    return test->settings.episodes.count > 0;
}

bool fsl_test_run(fsl_evaluation *out, fsl_test *test, fsl_error *err)
{
    *out = (fsl_evaluation){0};
    fsl_classifier *classifier = test->classifier;
    fsl_evaluation_settings *settings = &test->settings;
    fsl_classifier_work work = {.head = settings->head_names != NULL,
                                .host_bytes =
                                    fsl_evaluation_host_bytes(settings, fsl_classifier_batch_size(classifier),
                                                              (size_t)classifier->width),
                                .advice = fsl_test_has_episodes(test) ? EPISODE_ADVICE : "threads"};
    if (!fsl_classifier_load(classifier, work, err)) return false;
    settings->extractor = fsl_classifier_extractor(classifier, "eval");
    return fsl_classifier_finish(classifier, fsl_evaluate(out, settings, err), err);
}

/* With no `shots`, all the listed episodes, or those of eval.shots. */
static bool add_group(fsl_comparison *comparison, fsl_test *test, int shots, fsl_error *err)
{
    if (comparison->group_count == FSL_MOST_COMPARED_SHOTS)
        return fsl_reject(err, "at most %d numbers of shots are compared at once; name fewer in %s",
                          FSL_MOST_COMPARED_SHOTS, FSL_OPTION("shots"));
    fsl_episodes *group = &comparison->groups[comparison->group_count++];
    if (test->listed.count) return fsl_episode_list_select(group, &test->listed, shots, err);
    if (!draw_episodes(test, shots ? shots : test->classifier->config.eval.shots, err)) return false;
    *group = test->settings.episodes;
    return fsl_episodes_check(group, err);
}

static bool add_groups(fsl_comparison *comparison, fsl_test *test, const fsl_contest *contest, fsl_error *err)
{
    for (size_t i = 0; i < contest->shot_count; i++)
        if (!add_group(comparison, test, contest->shots[i], err)) return false;
    if (contest->shot_count) return true;

    int shots = fsl_episode_list_next_shots(&test->listed, 0);
    if (!shots) return add_group(comparison, test, 0, err);
    for (; shots; shots = fsl_episode_list_next_shots(&test->listed, shots))
        if (!add_group(comparison, test, shots, err)) return false;
    return true;
}

static bool add_support(fsl_comparison *comparison, fsl_test *test, const fsl_contest *contest,
                        fsl_error *err)
{
    if (contest->shot_count)
        return fsl_reject(err, "%s is for episodes, and %s gives every example; leave one of them out",
                          FSL_OPTION("shots"), FSL_OPTION("support"));
    if (!score_by_examples(test, false, err)) return false;
    if (!contest->folds) test->folds = fsl_folds_of_test(test->settings.support, test->settings.set);
    comparison->folds = &test->folds;
    for (size_t i = 0; i < comparison->method_count; i++)
        if (!fsl_folds_check(&test->folds, comparison->methods[i], err)) return false;
    return true;
}

static bool add_rows(fsl_comparison *comparison, fsl_classifier *classifier, fsl_error *err)
{
    fsl_extractor extractor = fsl_classifier_extractor(classifier, "embed");
    fsl_scoring scoring = fsl_scoring_of(&classifier->config, classifier->caller.monitor);
    size_t bytes = fsl_comparison_host_bytes(comparison, &extractor, fsl_classifier_batch_size(classifier),
                                             (size_t)classifier->width);
    if (!fsl_classifier_load(
            classifier, (fsl_classifier_work){false, bytes, comparison->folds ? "threads" : EPISODE_ADVICE},
            err))
        return false;
    extractor.network = classifier->model.network;
    bool ok = fsl_comparison_add(comparison, classifier->name, &extractor, &scoring, err);
    fsl_classifier_finish(classifier, ok, err);
    fsl_classifier_unload(classifier);
    return ok;
}

bool fsl_test_compare(fsl_comparison *out, fsl_test **test, const fsl_contest *contest, fsl_error *err)
{
    fsl_classifier *first = contest->classifiers[0];
    *out = (fsl_comparison){.methods = {first->config.eval.method},
                            .method_count = FSL_MAX(contest->method_count, 1)};
    memcpy(out->methods, contest->methods, contest->method_count * sizeof *out->methods);
    if (!open_sets(test, first,
                   &(fsl_test_options){.episodes_from = contest->episodes_from, .folds = contest->folds},
                   err))
        return false;
    out->assumes_independence = (*test)->settings.assumes_independence;
    if (!(first->support ? add_support : add_groups)(out, *test, contest, err)) return false;
    for (size_t i = 0; i < contest->classifier_count; i++)
        if (!check_unseen(*test, contest->classifiers[i], err)) return false;
    for (size_t i = 0; i < contest->classifier_count; i++)
        if (!add_rows(out, contest->classifiers[i], err)) return false;
    return true;
}
