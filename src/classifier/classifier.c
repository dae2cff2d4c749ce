#include "classifier/classifier.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/option.h"
#include "classifier/state.h"
#include "data/doubts.h"
#include "fewshot/repeats.h"
#include "job/fit.h"
#include "job/precision.h"
#include "job/saved_weights.h"
#include "job/scoring.h"
#include "weights/parameter_io.h"
#include "weights/saved_head.h"

/* Reading the weights takes turns with the work. */
static size_t host_bytes(const void *owner, const fsl_graph *graph, fsl_batch_shape batch)
{
    (void)batch;
    const fsl_classifier *classifier = owner;
    size_t weight_file = fsl_parameter_io_bytes(graph);
    return FSL_MAX(classifier->work_bytes, weight_file);
}

/* Of the heads, only the linear one is still there after training. */
static fsl_model_spec spec_of(const fsl_classifier *classifier, int head_classes)
{
    const fsl_config *config = &classifier->config;
    return (fsl_model_spec){.config = config,
                            .name = config->model.name,
                            .text = fsl_saved_model_text(classifier->weights, config),
                            .precision = FSL_FLOAT32,
                            .head = fsl_head_of(head_classes ? FSL_HEAD_LINEAR : FSL_HEAD_PROTO),
                            .classes = head_classes,
                            .owner_bytes = host_bytes,
                            .owner = classifier};
}

static bool match_weights_to_model(fsl_classifier *classifier, fsl_error *err)
{
    const fsl_weights *weights = classifier->weights;
    fsl_model_spec spec = spec_of(classifier, weights->classes);
    if (!fsl_model_graph(&classifier->outline, &spec, err)) return false;
    if (!fsl_weights_check(weights, classifier->outline, err)) return false;
    classifier->width = classifier->outline->feature_width;
    if (fsl_weights_fit_classifier(weights, classifier->outline)) classifier->head_classes = weights->classes;
    return true;
}

bool fsl_classifier_open(fsl_classifier **out, const char *weights, const fsl_config *config,
                         const fsl_caller *caller, fsl_error *err)
{
    fsl_classifier *classifier = *out = fsl_calloc(1, sizeof *classifier, err);
    if (!classifier) return false;
    classifier->name = weights;
    classifier->caller = *caller;
    if (!fsl_config_copy(&classifier->config, config, err)) return false;
    if (!fsl_outputs_spare_path(caller, weights, FSL_OPTION("weights"), err)) return false;
    if (!fsl_saved_weights_open(&classifier->weights, &classifier->config, weights, err)) return false;
    if (!fsl_outputs_check(caller, &classifier->config, err)) return false;
    if (!match_weights_to_model(classifier, err)) return false;
    if (!fsl_has_examples(classifier->weights)) return true;
    return fsl_support_open(&classifier->examples, classifier->weights, NULL, err);
}

void fsl_classifier_unload(fsl_classifier *classifier)
{
    fsl_model_release(&classifier->model);
    fsl_device_close(&classifier->device);
}

void fsl_classifier_close(fsl_classifier *classifier)
{
    if (!classifier) return;
    fsl_classifier_unload(classifier);
    fsl_support_release(&classifier->examples);
    fsl_dataset_free(classifier->support);
    fsl_graph_free(classifier->outline);
    fsl_weights_close(classifier->weights);
    fsl_config_release(&classifier->config);
    free(classifier);
}

bool fsl_classifier_warn_of_names(const fsl_classifier *classifier, const fsl_dataset *set, fsl_error *err)
{
    const fsl_support *examples = &classifier->examples;
    if (examples->classes)
        return fsl_warn_of_similar_names(set, examples->names, examples->classes, examples->name, err);
    const char *const *names = (const char *const *)classifier->weights->class_names;
    return !names ||
           fsl_warn_of_similar_names(set, names, (size_t)classifier->head_classes, classifier->name, err);
}

/* `kept` is the file whose examples stay, or NULL. */
static bool take_examples(fsl_classifier *classifier, const char *source, const fsl_weights *kept,
                          fsl_error *err)
{
    if (classifier->support) return fsl_reject(err, "%s: the classifier has a support set already", source);
    if (!fsl_sources_open_one(&classifier->support, &classifier->config, source, err))
        return fsl_context(err, "%s", FSL_OPTION("support"));
    if (!fsl_outputs_spare_path(&classifier->caller, source, FSL_OPTION("support"), err)) return false;
    if (!fsl_outputs_spare_set(&classifier->caller, classifier->support, err)) return false;
    if (kept && !fsl_classifier_warn_of_names(classifier, classifier->support, err)) return false;
    fsl_support_release(&classifier->examples);
    return fsl_support_open(&classifier->examples, kept, classifier->support, err);
}

bool fsl_classifier_use_support(fsl_classifier *classifier, const char *source, fsl_error *err)
{
    if (classifier->examples.enrolled)
        fsl_note("%s has classes of its own, which %s replaces; `enroll` would join them",
                 classifier->weights->file->path, FSL_OPTION("support"));
    return take_examples(classifier, source, NULL, err);
}

bool fsl_classifier_enroll(fsl_classifier *classifier, const char *source, fsl_error *err)
{
    return take_examples(classifier, source, classifier->examples.enrolled, err);
}

bool fsl_classifier_remove(fsl_classifier *classifier, const char *class_name, fsl_error *err)
{
    if (!classifier->examples.enrolled)
        return fsl_reject(err,
                          "%s has no enrolled classes to remove; to leave a folder out, set data.exclude",
                          classifier->name);
    return fsl_support_remove(&classifier->examples, class_name, err);
}

/* The other methods learn from how classes differ. Those that centre the features would leave one class no
 * direction at all. */
fsl_scoring fsl_classifier_scoring(const fsl_classifier *classifier)
{
    fsl_scoring scoring = fsl_scoring_of(&classifier->config, classifier->caller.monitor);
    if (classifier->examples.classes == 1) scoring.method = FSL_METHOD_PROTOTYPE;
    return scoring;
}

fsl_classifier_summary fsl_classifier_summarize(const fsl_classifier *classifier)
{
    const fsl_support *examples = &classifier->examples;
    return (fsl_classifier_summary){
        .image = classifier->outline->layers[0].shape,
        .width = classifier->width,
        .classes = examples->classes ? examples->classes : (size_t)classifier->head_classes,
        .method = examples->classes ? fsl_method_names[fsl_classifier_scoring(classifier).method] : NULL,
        .examples = examples->images,
        .new_classes = examples->classes - examples->enrolled_classes};
}

const char *fsl_classifier_class_name(const fsl_classifier *classifier, size_t label, fsl_short_text *number)
{
    if (classifier->examples.classes) return classifier->examples.names[label];
    if (classifier->weights->class_names) return classifier->weights->class_names[label];
    snprintf(number->text, sizeof number->text, "%zu", label);
    return number->text;
}

bool fsl_classifier_find_images(fsl_dataset **out, const fsl_classifier *classifier, const char *const *paths,
                                size_t count, fsl_error *err)
{
    if (!fsl_sources_open_paths(out, &classifier->config, paths, count, err)) return false;
    return fsl_outputs_spare_set(&classifier->caller, *out, err);
}

/* The keys that a weight file keeps, but for those that do not change an image's features. */
static bool feature_settings(char **out, fsl_config config, fsl_error *err)
{
    config.model.name = "";
    config.model.distance = FSL_DISTANCE_EUCLIDEAN;
    config.model.scale = 1;
    config.model.head = FSL_HEAD_PROTO;
    config.eval.method = FSL_METHOD_PROTOTYPE;
    return fsl_config_text(out, &config, FSL_KEYS_OF_WEIGHTS, err);
}

bool fsl_classifier_require_like_features(const fsl_classifier *classifier, fsl_error *err)
{
    const fsl_weights *file = classifier->examples.enrolled;
    if (!file) return true;
    fsl_config enrolled;
    char *then = NULL, *now = NULL;
    bool ok = fsl_config_load(&enrolled, NULL, NULL, 0, err);
    if (ok) ok = fsl_config_inherit(&enrolled, file->settings, file->file->path, err);
    if (ok) ok = feature_settings(&then, enrolled, err);
    if (ok) ok = feature_settings(&now, classifier->config, err);
    if (ok && strcmp(then, now) != 0)
        ok = fsl_reject(err,
                        "%s: its classes were enrolled with other preprocessing or another eval.flip, so new "
                        "features would not match theirs; leave those keys to the file",
                        file->file->path);
    free(then);
    free(now);
    fsl_config_release(&enrolled);
    return ok;
}

static void explain_head(const fsl_classifier *classifier)
{
    const fsl_weights *weights = classifier->weights;
    if (!classifier->head_classes)
        fsl_warn("%s: its linear head does not take this network's %d features, so it is not used",
                 weights->file->path, classifier->width);
    else if (weights->class_names && !weights->file->ours)
        fsl_note("%s: its linear head's labels are the names in its " FSL_CLASS_ROWS_KEY,
                 weights->file->path);
}

bool fsl_classifier_check_labels(const fsl_classifier *classifier, fsl_error *err)
{
    const fsl_support *examples = &classifier->examples;
    if (!examples->classes && classifier->weights->classes) explain_head(classifier);
    if (examples->classes == 1)
        fsl_note(
            "%s has one class, so every score is 1 and only the distance tells, which `prototype` measures",
            examples->name);
    return fsl_classifier_require_like_features(classifier, err);
}

/* Enough images to fill the kernels. It does not depend on how many files there are, so neither does the
 * arena. */
size_t fsl_classifier_batch_size(const fsl_classifier *classifier)
{
    enum { PIXELS = 32 * 224 * 224, MOST_IMAGES = 128 };
    fsl_image_sides sides = classifier->config.data.image_size;
    int images = PIXELS / (sides.height * sides.width);
    return (size_t)FSL_MAX(1, FSL_MIN(images, MOST_IMAGES));
}

static bool load(fsl_classifier *classifier, fsl_classifier_work work, fsl_error *err)
{
    const fsl_config *config = &classifier->config;
    fsl_model *model = &classifier->model;
    fsl_model_spec spec = spec_of(classifier, work.head ? classifier->head_classes : 0);
    spec.text = classifier->outline->source; /* its file may be a pipe */
    spec.owner_advice = work.advice;
    classifier->work_bytes = work.host_bytes;
    fsl_batch_shape batch = {.images = (int)fsl_classifier_batch_size(classifier)};
    if (!fsl_device_open(&classifier->device, config, &(fsl_site){0}, err)) return false;
    if (!fsl_precision_choose(&spec.precision, config, classifier->device.backend, err)) return false;
    if (!fsl_model_build(model, &spec, &classifier->device, err)) return false;
    if (classifier->stays_open) fsl_planner_embed_singly(model->planner);
    if (!fsl_model_plan(model, batch, fsl_stated_request(config), err)) return false;
    if (!fsl_model_allocate(model, err)) return false;
    return fsl_weights_load(classifier->weights, model->network, work.head, err);
}

bool fsl_classifier_load(fsl_classifier *classifier, fsl_classifier_work work, fsl_error *err)
{
    /* One that stays open keeps a head that it has no use for, since its file may have changed by now. */
    bool has_head = classifier->model.spec.classes != 0;
    if (classifier->model.network && (has_head == work.head || (has_head && classifier->stays_open)))
        return true;
    fsl_classifier_unload(classifier);
    if (load(classifier, work, err)) return true;
    fsl_classifier_unload(classifier);
    return false;
}

fsl_extractor fsl_classifier_extractor(const fsl_classifier *classifier, const char *label)
{
    fsl_extractor extractor = fsl_scoring_extractor(&classifier->config, classifier->caller.monitor);
    extractor.network = classifier->model.network;
    extractor.label = label;
    return extractor;
}

bool fsl_classifier_finish(const fsl_classifier *classifier, bool ok, fsl_error *err)
{
    if (!ok)
        fsl_precision_explain_divergence(classifier->device.backend, classifier->model.spec.precision, err);
    return ok;
}

/* For a pass over files, of which `kept_bytes` stay. */
static bool load_for_pass(fsl_classifier *classifier, bool head, size_t kept_bytes, fsl_error *err)
{
    fsl_extractor extractor = fsl_classifier_extractor(classifier, NULL);
    size_t outputs = (size_t)classifier->width + (head ? (size_t)classifier->head_classes : 0);
    size_t pass = fsl_extractor_host_bytes(&extractor, FSL_SOURCE_FILES,
                                           fsl_classifier_batch_size(classifier), outputs);
    return fsl_classifier_load(classifier,
                               (fsl_classifier_work){head, fsl_size_add(pass, kept_bytes), "threads"}, err);
}

bool fsl_classifier_embed(fsl_classifier *classifier, const fsl_dataset *images, fsl_feature_taker *take,
                          void *context, fsl_error *err)
{
    if (!load_for_pass(classifier, false, 0, err)) return false;
    fsl_extractor extractor = fsl_classifier_extractor(classifier, "embed");
    fsl_feature_pass pass = {.set = images, .take = take, .context = context};
    return fsl_classifier_finish(classifier, fsl_extract(&extractor, &pass, err), err);
}

bool fsl_classifier_load_to_label(fsl_predictor_settings *out, fsl_classifier *classifier, size_t images,
                                  fsl_error *err)
{
    *out = (fsl_predictor_settings){.support = classifier->examples.classes ? &classifier->examples : NULL,
                                    .scoring = fsl_classifier_scoring(classifier),
                                    .images = images};
    size_t guesses = fsl_classifier_summarize(classifier).classes * sizeof(fsl_guess);
    size_t kept = fsl_size_add(fsl_predictor_bytes(out, (size_t)classifier->width), guesses);
    return load_for_pass(classifier, fsl_classifier_uses_head(classifier), kept, err);
}

bool fsl_classifier_check_task(const fsl_classifier *classifier, size_t images, fsl_error *err)
{
    if (fsl_classifier_uses_head(classifier)) return true;
    if (!classifier->examples.classes)
        return fsl_reject(err,
                          "%s has no linear head, so it knows no classes; add %s DIR, with a folder of "
                          "example images for each class%s",
                          classifier->weights->file->path, FSL_OPTION("support"),
                          classifier->weights->file->ours ? "" : " (" FSL_SAVED_HEAD_RULE ")");
    fsl_method_id method = fsl_classifier_scoring(classifier).method;
    fsl_task_size size = {.classes = classifier->examples.classes, .queries = images};
    if (!fsl_scorer_check(method, &size, err)) return false;
    if (fsl_method_sees_all_queries(method))
        fsl_note("%s sees all the images at once, so the rows come at the end, and each label depends on the "
                 "other images",
                 fsl_method_names[method]);
    return true;
}

bool fsl_classifier_predict(fsl_classifier *classifier, const fsl_dataset *images, fsl_prediction_taker *take,
                            void *context, fsl_error *err)
{
    fsl_predictor_settings settings;
    if (!fsl_classifier_check_labels(classifier, err)) return false;
    if (!fsl_classifier_check_task(classifier, images->count, err)) return false;
    if (!fsl_classifier_load_to_label(&settings, classifier, images->count, err)) return false;
    settings.take = take;
    settings.context = context;
    fsl_extractor extractor = fsl_classifier_extractor(classifier, "predict");
    return fsl_classifier_finish(classifier, fsl_predict(&settings, &extractor, images, err), err);
}

static bool warn_of_repeats(const fsl_classifier *classifier, fsl_fingerprints added, fsl_error *err)
{
    const char *file = classifier->weights->file->path;
    fsl_repeats found;
    if (!fsl_support_repeats(&found, &classifier->examples, added, err)) return false;
    if (found.enrolled.count)
        fsl_warn("%s already held %zu of these images, such as %s, which now count twice; enroll only the "
                 "new ones",
                 file, found.enrolled.count, found.enrolled.example->path);
    if (found.elsewhere.count)
        fsl_warn(
            "%s holds %zu of these images under another class, as it does %s under '%s', so they are now in "
            "two classes; leave them out, or enroll the other class again with %s",
            file, found.elsewhere.count, found.elsewhere.example->path, found.elsewhere.earlier_class,
            FSL_OPTION("remove"));
    if (found.copied.count)
        fsl_warn(
            "%s: %zu of its images, such as %s, are copies of others in their class, and count twice; keep "
            "one of each",
            classifier->examples.name, found.copied.count, found.copied.example->path);
    return true;
}

bool fsl_classifier_save(fsl_classifier *classifier, const char *path, fsl_error *err)
{
    const fsl_support *examples = &classifier->examples;
    if (!examples->classes)
        return fsl_reject(err, "%s has no examples to save; enroll some", classifier->name);
    if (!fsl_classifier_require_like_features(classifier, err)) return false;
    size_t kept = fsl_support_features_bytes(examples->images, (size_t)classifier->width);
    if (!load_for_pass(classifier, false, kept, err)) return false;

    fsl_extractor extractor = fsl_classifier_extractor(classifier, "enroll");
    fsl_support_features features;
    fsl_fingerprints added = {0};
    char *settings = NULL;
    bool ok = fsl_support_embed(&features, examples, &extractor, false, err);
    if (ok && examples->set) ok = fsl_fingerprints_of(&added, examples->set, classifier->config.threads, err);
    if (ok) ok = warn_of_repeats(classifier, added, err);
    if (ok) ok = fsl_config_text(&settings, &classifier->config, FSL_KEYS_OF_WEIGHTS, err);
    fsl_weights_notes notes = {.settings = settings, .trained_on = classifier->weights->trained_on};
    if (ok) ok = fsl_support_save(path, classifier->model.network, &notes, examples, &features, added, err);
    free(settings);
    fsl_fingerprints_release(&added);
    fsl_support_features_release(&features);
    return fsl_classifier_finish(classifier, ok, err);
}
