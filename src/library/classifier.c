#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "classifier/service.h"
#include "data/given.h"
#include "library/visit.h"

struct fsltrain_classifier {
    fsl_object object;
    char *weights;
    fsl_service *service;
    size_t width;
};

static bool open_service(fsl_visit *visit, fsltrain_classifier *classifier, const char *weights)
{
    fsl_object *object = &classifier->object;
    classifier->weights = fsl_strdup(weights, &visit->err);
    if (!classifier->weights) return false;
    if (!fsl_service_open(&classifier->service, classifier->weights, &object->config, &object->caller,
                          &visit->err))
        return false;
    classifier->width = (size_t)fsl_classifier_summarize(fsl_service_classifier(classifier->service)).width;
    return true;
}

static void close_service(fsl_object *object)
{
    fsltrain_classifier *classifier = (fsltrain_classifier *)object;
    fsl_service_close(classifier->service);
    classifier->service = NULL;
    free(classifier->weights);
    classifier->weights = NULL;
}

int fsltrain_classifier_open(fsltrain_classifier **classifier, const char *weights, const char *config,
                             const char *const *settings, fsltrain_report *report)
{
    fsl_visit visit;
    fsl_visit_begin(&visit, report);
    if (classifier) *classifier = NULL;
    if (!fsl_visit_require(&visit, classifier, "classifier") ||
        !fsl_visit_require(&visit, weights, "weights"))
        return fsl_visit_end(&visit, false);
    fsltrain_classifier *opened = fsl_calloc(1, sizeof *opened, &visit.err);
    if (!opened) return fsl_visit_end(&visit, false);
    bool ok = fsl_visit_open(&visit, &opened->object, fsl_config_load, config, settings);
    if (ok) ok = open_service(&visit, opened, weights);
    if (ok && fsl_service_is_on_gpu(opened->service)) fsl_visit_keep_gpu(&visit);
    if (!ok) close_service(&opened->object);
    int status = fsl_visit_end(&visit, ok);
    if (ok)
        *classifier = opened;
    else
        fsltrain_classifier_close(opened);
    return status;
}

void fsltrain_classifier_close(fsltrain_classifier *classifier)
{
    fsl_object_close((fsl_object *)classifier, close_service);
}

size_t fsltrain_classifier_width(const fsltrain_classifier *classifier)
{
    return classifier ? classifier->width : 0;
}

static bool enter(fsl_visit *visit, fsltrain_classifier *classifier, fsltrain_report *report)
{
    fsl_visit_begin(visit, report);
    if (!fsl_visit_require(visit, classifier, "classifier")) return false;
    return fsl_visit_enter(visit, &classifier->object);
}

/* Starts zeroed. */
typedef struct {
    fsl_given_image *images;
    fsl_dataset *set;
} given_images;

static fsl_given_image given_image(const fsltrain_image *image)
{
    ptrdiff_t dense[] = {(ptrdiff_t)(image->width * image->channels), (ptrdiff_t)image->channels, 1};
    const ptrdiff_t *strides = image->pixels && image->strides ? image->strides : dense;
    return (fsl_given_image){image->path,  image->bytes,    image->size, image->pixels, image->height,
                             image->width, image->channels, strides[0],  strides[1],    strides[2]};
}

static bool take_images(given_images *out, fsl_visit *visit, const fsltrain_image *images, size_t count)
{
    if (count && !fsl_visit_require(visit, images, "images")) return false;
    if (count > FSL_DATASET_MAX_IMAGES)
        return fsl_reject(&visit->err, "%zu images are over the limit of %d for one call; give them in parts",
                          count, FSL_DATASET_MAX_IMAGES);
    out->images = fsl_calloc(count, sizeof *out->images, &visit->err);
    if (!out->images) return false;
    for (size_t i = 0; i < count; i++)
        out->images[i] = given_image(&images[i]);
    return fsl_dataset_of_given(&out->set, out->images, count, &visit->err);
}

static void release_images(given_images *given)
{
    fsl_dataset_free(given->set);
    free(given->images);
}

int fsltrain_classifier_embed(fsltrain_classifier *classifier, const fsltrain_image *images, size_t count,
                              float *features, fsltrain_report *report)
{
    fsl_visit visit;
    given_images given = {0};
    bool ok = enter(&visit, classifier, report);
    if (ok && count) ok = fsl_visit_require(&visit, features, "features");
    if (ok) ok = take_images(&given, &visit, images, count);
    if (ok) ok = fsl_service_embed(classifier->service, given.set, features, &visit.err);
    release_images(&given);
    return fsl_visit_end(&visit, ok);
}

/* One allocation, in which the arrays follow in the order of their alignment. */
typedef struct {
    fsltrain_answers answers;
    size_t *best;
    float *scores, *distances;
} answer_block;

static answer_block *make_answers(const fsl_classifier *classifier, size_t images, fsl_error *err)
{
    fsl_classifier_summary summary = fsl_classifier_summarize(classifier);
    fsl_short_text number;
    size_t classes = summary.classes, cells = fsl_size_mul(images, classes);
    size_t bytes = sizeof(answer_block) + classes * sizeof(char *) + images * sizeof(size_t);
    for (size_t label = 0; label < classes; label++)
        bytes += strlen(fsl_classifier_class_name(classifier, label, &number)) + 1;
    answer_block *block = fsl_calloc(1, fsl_size_add(bytes, fsl_size_mul(cells, 2 * sizeof(float))), err);
    if (!block) return NULL;

    const char **names = (const char **)(block + 1);
    block->best = (size_t *)(names + classes);
    block->scores = (float *)(block->best + images);
    block->distances = summary.method ? block->scores + cells : NULL;
    char *text = (char *)(block->scores + 2 * cells);
    for (size_t label = 0; label < classes; label++) {
        const char *name = fsl_classifier_class_name(classifier, label, &number);
        names[label] = text;
        text = mempcpy(text, name, strlen(name) + 1);
    }
    block->answers = (fsltrain_answers){images, classes, names, block->best, block->scores, block->distances};
    return block;
}

static bool keep_answer(void *context, const fsl_prediction *prediction, fsl_error *err)
{
    (void)err;
    answer_block *block = context;
    const fsl_answer *answer = prediction->answer;
    size_t first = prediction->item * answer->classes;
    fsl_guess best;
    fsl_answer_rank(&best, 1, answer);
    block->best[prediction->item] = best.label;
    fsl_answer_scores(block->scores + first, answer);
    if (block->distances)
        memcpy(block->distances + first, answer->distances, answer->classes * sizeof(float));
    return true;
}

int fsltrain_classifier_predict(fsltrain_classifier *classifier, const fsltrain_image *images, size_t count,
                                fsltrain_answers **answers, fsltrain_report *report)
{
    fsl_visit visit;
    given_images given = {0};
    answer_block *block = NULL;
    bool ok = enter(&visit, classifier, report);
    if (ok) ok = fsl_visit_require(&visit, answers, "answers");
    if (ok) ok = take_images(&given, &visit, images, count);
    if (ok) block = make_answers(fsl_service_classifier(classifier->service), count, &visit.err);
    ok = block != NULL;
    if (ok) ok = fsl_service_predict(classifier->service, given.set, keep_answer, block, &visit.err);
    release_images(&given);
    if (answers) *answers = ok ? &block->answers : NULL;
    if (!ok) free(block);
    return fsl_visit_end(&visit, ok);
}

int fsltrain_classifier_enroll(fsltrain_classifier *classifier, const fsltrain_image *images, size_t count,
                               const char *const *labels, fsltrain_report *report)
{
    fsl_visit visit;
    given_images given = {0};
    bool ok = enter(&visit, classifier, report);
    if (ok && count) ok = fsl_visit_require(&visit, labels, "labels");
    if (ok) ok = take_images(&given, &visit, images, count);
    if (ok) ok = fsl_service_enroll(classifier->service, given.set, labels, &visit.err);
    release_images(&given);
    return fsl_visit_end(&visit, ok);
}

int fsltrain_classifier_remove(fsltrain_classifier *classifier, const char *label, fsltrain_report *report)
{
    fsl_visit visit;
    bool ok = enter(&visit, classifier, report);
    if (ok) ok = fsl_visit_require(&visit, label, "label");
    if (ok) ok = fsl_service_remove(classifier->service, label, &visit.err);
    return fsl_visit_end(&visit, ok);
}

int fsltrain_classifier_save(fsltrain_classifier *classifier, const char *path, fsltrain_report *report)
{
    fsl_visit visit;
    bool ok = enter(&visit, classifier, report);
    if (ok) ok = fsl_visit_require(&visit, path, "path");
    if (ok) ok = fsl_service_save(classifier->service, path, &visit.err);
    return fsl_visit_end(&visit, ok);
}

int fsltrain_classifier_export(fsltrain_classifier *classifier, const char *path, int resize,
                               fsltrain_report *report)
{
    fsl_visit visit;
    bool ok = enter(&visit, classifier, report);
    if (ok) ok = fsl_visit_require(&visit, path, "path");
    if (ok) ok = fsl_service_export(classifier->service, path, resize, &visit.err);
    return fsl_visit_end(&visit, ok);
}
