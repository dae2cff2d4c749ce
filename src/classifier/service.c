#include "classifier/service.h"

#include <string.h>

#include "base/accents.h"
#include "base/alloc.h"
#include "base/log.h"
#include "base/option.h"
#include "classifier/state.h"
#include "data/given.h"
#include "fewshot/held_examples.h"

struct fsl_service {
    fsl_classifier *classifier;
    fsl_predictor *predictor; /* fitted to the examples as they stand, or NULL */
};

bool fsl_service_open(fsl_service **out, const char *weights, const fsl_config *config,
                      const fsl_caller *caller, fsl_error *err)
{
    fsl_service *service = *out = fsl_calloc(1, sizeof *service, err);
    if (!service) return false;
    if (!fsl_classifier_open(&service->classifier, weights, config, caller, err)) return false;
    /* It reads all that it will need now, since a newer file may be copied over this one at any time. */
    fsl_classifier *classifier = service->classifier;
    fsl_predictor_settings unused;
    classifier->stays_open = true;
    if (!fsl_classifier_load_to_label(&unused, classifier, 0, err)) return false;
    return fsl_support_read_ahead(&classifier->examples, err);
}

static void forget_fit(fsl_service *service)
{
    fsl_predictor_free(service->predictor);
    service->predictor = NULL;
}

void fsl_service_close(fsl_service *service)
{
    if (!service) return;
    forget_fit(service);
    fsl_classifier_close(service->classifier);
    free(service);
}

const fsl_classifier *fsl_service_classifier(const fsl_service *service)
{
    return service->classifier;
}

bool fsl_service_is_on_gpu(const fsl_service *service)
{
    return !service->classifier->device.backend->host_memory;
}

static bool extract(fsl_classifier *classifier, const fsl_feature_pass *pass, fsl_error *err)
{
    if (!pass->set->count) return true;
    fsl_extractor extractor = fsl_classifier_extractor(classifier, NULL);
    return fsl_classifier_finish(classifier, fsl_extract(&extractor, pass, err), err);
}

static bool keep_features(void *rows, const fsl_embedded *image, fsl_error *err)
{
    (void)err;
    const fsl_matrix *to = rows;
    memcpy(fsl_row(*to, image->item), image->features, to->columns * sizeof(float));
    return true;
}

bool fsl_service_embed(fsl_service *service, const fsl_dataset *images, float *features, fsl_error *err)
{
    fsl_classifier *classifier = service->classifier;
    fsl_matrix rows = {.rows = images->count, .columns = (size_t)classifier->width};
    rows.values = features;
    return extract(classifier, &(fsl_feature_pass){.set = images, .take = keep_features, .context = &rows},
                   err);
}

static bool fit(fsl_service *service, size_t images, fsl_error *err)
{
    fsl_classifier *classifier = service->classifier;
    fsl_predictor_settings settings;
    if (!fsl_classifier_check_labels(classifier, err)) return false;
    if (!fsl_classifier_summarize(classifier).classes)
        return fsl_reject(err, "%s knows no classes; enroll some example images first", classifier->name);
    if (!fsl_classifier_check_task(classifier, images, err)) return false;
    if (!fsl_classifier_load_to_label(&settings, classifier, images, err)) return false;
    fsl_extractor extractor = fsl_classifier_extractor(classifier, NULL);
    return fsl_predictor_create(&service->predictor, &settings, &extractor, err);
}

static bool add_query(void *predictor, const fsl_embedded *image, fsl_error *err)
{
    return fsl_predictor_add(predictor, image, err);
}

bool fsl_service_predict(fsl_service *service, const fsl_dataset *images, fsl_prediction_taker *take,
                         void *context, fsl_error *err)
{
    fsl_classifier *classifier = service->classifier;
    if (!images->count) return true;
    if (!service->predictor && !fit(service, images->count, err)) {
        forget_fit(service);
        return false;
    }
    fsl_predictor_restart(service->predictor, take, context);
    fsl_feature_pass pass = {.set = images,
                             .logits = fsl_classifier_uses_head(classifier),
                             .take = add_query,
                             .context = service->predictor};
    bool ok = extract(classifier, &pass, err);
    if (ok) ok = fsl_predictor_finish(service->predictor, err);
    /* Such a method's fit is made for one set of queries. */
    if (fsl_method_sees_all_queries(fsl_classifier_scoring(classifier).method)) forget_fit(service);
    return ok;
}

/* The examples become those that it has, but for the class `removed`, and then `added`. */
static bool change_examples(fsl_service *service, int32_t removed, const fsl_example *added, size_t count,
                            fsl_error *err)
{
    fsl_classifier *classifier = service->classifier;
    fsl_support *old = &classifier->examples, changed = {0};
    fsl_extractor extractor = fsl_classifier_extractor(classifier, NULL);
    fsl_support_features features = {0};
    fsl_example *all = fsl_calloc(fsl_size_add(old->images, count), sizeof *all, err);
    bool ok = all != NULL;
    if (ok) ok = fsl_support_embed(&features, old, &extractor, false, err);
    size_t total = 0;
    for (size_t row = 0; ok && row < old->images; row++)
        if (features.labels[row] != removed)
            all[total++] = (fsl_example){old->names[features.labels[row]], fsl_row(features.rows, row),
                                         old->enrolled_prints.items[row]};
    for (size_t i = 0; ok && i < count; i++)
        all[total++] = added[i];
    if (ok) ok = fsl_support_hold(&changed, classifier->name, all, total, (size_t)classifier->width, err);
    fsl_support_features_release(&features);
    free(all);
    if (!ok) {
        fsl_support_release(&changed);
        return false;
    }
    forget_fit(service);
    fsl_support_release(old);
    *old = changed;
    return true;
}

/* As a folder of that name would give it. The caller frees *out. */
static bool name_class(const char **out, const char *label, size_t place, fsl_error *err)
{
    char composed[PATH_MAX];
    if (!label || !*label) return fsl_reject(err, "labels[%zu] is empty; give its class a name", place);
    *out = fsl_strdup(fsl_respell_accents(composed, label, FSL_ACCENTS_COMPOSED), err);
    return *out != NULL;
}

/* The class that has an example with this fingerprint, or NULL. */
static const char *class_with(const fsl_support *examples, fsl_fingerprint print)
{
    const fsl_fingerprint *known = examples->enrolled_prints.items;
    for (size_t label = 0; print && label < examples->classes; label++)
        for (size_t i = 0; i < examples->counts[label]; i++)
            if (*known++ == print) return examples->names[label];
    return NULL;
}

static void warn_of_repeats(const fsl_support *examples, const fsl_dataset *images, const fsl_example *added)
{
    size_t repeats = 0, last = 0;
    for (size_t i = 0; i < images->count; i++) {
        if (!class_with(examples, added[i].print)) continue;
        repeats++;
        last = i;
    }
    if (repeats)
        fsl_warn(
            "the classifier already held %zu of these images, such as %s under '%s', which now count twice; "
            "enroll only the new ones",
            repeats, images->items[last].path, class_with(examples, added[last].print));
}

static bool has_class(const fsl_example *examples, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(examples[i].class_name, name) == 0) return true;
    return false;
}

/* A head whose classes have no names came with published weights, and is nobody's loss. */
static void warn_of_lost_classes(const fsl_classifier *classifier, const fsl_example *added, size_t count)
{
    char *const *names = classifier->weights->class_names;
    if (!fsl_classifier_uses_head(classifier) || !names) return;
    for (int label = 0; label < classifier->head_classes; label++) {
        if (has_class(added, count, names[label])) continue;
        fsl_warn(
            "%s: examples take the place of its linear head, so its classes, such as '%s', are no longer "
            "given; enroll examples of each class that you need",
            classifier->name, names[label]);
        return;
    }
}

bool fsl_service_enroll(fsl_service *service, const fsl_dataset *images, const char *const *labels,
                        fsl_error *err)
{
    size_t count = images->count, width = (size_t)service->classifier->width;
    if (!count) return true;
    if (!fsl_classifier_require_like_features(service->classifier, err)) return false;
    fsl_example *added = fsl_calloc(count, sizeof *added, err);
    float *features = added ? fsl_calloc(count, width * sizeof(float), err) : NULL;
    bool ok = features != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        added[i].features = features + i * width;
        added[i].print = fsl_fingerprint_of_given(&images->given[i]);
        ok = name_class(&added[i].class_name, labels[i], i, err);
    }
    if (ok) ok = fsl_service_embed(service, images, features, err);
    if (ok) warn_of_repeats(&service->classifier->examples, images, added);
    if (ok) warn_of_lost_classes(service->classifier, added, count);
    /* The caller hears the warnings here, and may stop on one. */
    if (ok) ok = fsl_may_go_on(service->classifier->caller.monitor, err);
    if (ok) ok = change_examples(service, -1, added, count, err);
    for (size_t i = 0; added && i < count; i++)
        free((char *)added[i].class_name);
    free(added);
    free(features);
    return ok;
}

bool fsl_service_remove(fsl_service *service, const char *class_name, fsl_error *err)
{
    fsl_classifier *classifier = service->classifier;
    const fsl_support *examples = &classifier->examples;
    char composed[PATH_MAX];
    class_name = fsl_respell_accents(composed, class_name, FSL_ACCENTS_COMPOSED);
    int32_t label = fsl_support_find(examples, class_name);
    if (!examples->classes) return fsl_reject(err, "%s has no enrolled classes to remove", classifier->name);
    if (label < 0) return fsl_support_reject_removal(examples, class_name, err);
    if (!fsl_classifier_require_like_features(classifier, err)) return false;
    return change_examples(service, label, NULL, 0, err);
}

static bool check_output(const fsl_classifier *classifier, const char *path, bool may_replace_weights,
                         fsl_error *err)
{
    fsl_output output = {.path = path};
    fsl_caller writer = fsl_caller_writing(classifier->caller, &output);
    if (!fsl_outputs_check(&writer, &classifier->config, err)) return false;
    if (may_replace_weights) return true;
    return fsl_outputs_spare_path(&writer, classifier->name, FSL_OPTION("weights"), err);
}

bool fsl_service_save(fsl_service *service, const char *path, fsl_error *err)
{
    fsl_classifier *classifier = service->classifier;
    if (!check_output(classifier, path, fsl_has_examples(classifier->weights), err)) return false;
    return fsl_classifier_save(classifier, path, err);
}

bool fsl_service_export(fsl_service *service, const char *path, bool resizes, fsl_error *err)
{
    if (!check_output(service->classifier, path, false, err)) return false;
    return fsl_classifier_export(service->classifier, path, resizes, err);
}
