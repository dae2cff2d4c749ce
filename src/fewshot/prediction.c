#include "fewshot/prediction.h"

#include "base/alloc.h"

/* Enough images to make a matrix product pay, and few enough for rows to appear as the work goes on. */
enum { IMAGES_AT_A_TIME = 32 };

struct fsl_predictor {
    fsl_predictor_settings settings;
    size_t head_classes;
    fsl_support_features support;
    fsl_scorer *scorer;

    /* The images that wait for an answer are the items from `answered` to `added`. */
    size_t answered, added, capacity;
    fsl_matrix queries; /* of those that are readable */
    char **errors;      /* [capacity], by item modulo that: NULL unless it is unreadable */
};

static fsl_task_size task_size(const fsl_predictor_settings *settings, size_t width)
{
    fsl_method_id method = settings->scoring.method;
    return (fsl_task_size){
        .classes = settings->support->classes,
        .width = width,
        .support = fsl_support_rows(settings->support, fsl_method_needs_only_means(method)),
        .queries = fsl_method_sees_all_queries(method) ? FSL_MAX(settings->images, 1) : IMAGES_AT_A_TIME};
}

size_t fsl_predictor_bytes(const fsl_predictor_settings *settings, size_t width)
{
    if (!settings->support) return 0;
    fsl_task_size size = task_size(settings, width);
    size_t queries = fsl_size_mul(size.queries, width * sizeof(float) + sizeof(char *));
    return fsl_size_add(fsl_size_add(fsl_support_features_bytes(size.support, width), queries),
                        fsl_scorer_bytes(settings->scoring.method, &size));
}

static bool learn_support(fsl_predictor *predictor, const fsl_extractor *extractor, fsl_error *err)
{
    const fsl_predictor_settings *settings = &predictor->settings;
    fsl_task_size size = task_size(settings, fsl_network_graph(extractor->network)->feature_width);
    predictor->capacity = size.queries;
    predictor->queries.columns = size.width;
    predictor->queries.values = fsl_calloc(size.queries, size.width * sizeof(float), err);
    if (!predictor->queries.values) return false;
    predictor->errors = fsl_calloc(size.queries, sizeof(char *), err);
    if (!predictor->errors) return false;
    if (!fsl_scorer_create(&predictor->scorer, &settings->scoring, &size, err)) return false;
    if (!fsl_support_embed(&predictor->support, settings->support, extractor,
                           fsl_method_needs_only_means(settings->scoring.method), err))
        return false;
    return fsl_scorer_learn(predictor->scorer, predictor->support.rows, predictor->support.labels,
                            size.classes, err);
}

bool fsl_predictor_create(fsl_predictor **out, const fsl_predictor_settings *settings,
                          const fsl_extractor *extractor, fsl_error *err)
{
    fsl_predictor *predictor = *out = fsl_calloc(1, sizeof *predictor, err);
    if (!predictor) return false;
    predictor->settings = *settings;
    predictor->head_classes = fsl_network_graph(extractor->network)->classes;
    if (!settings->support) return true;
    return learn_support(predictor, extractor, err);
}

void fsl_predictor_free(fsl_predictor *predictor)
{
    if (!predictor) return;
    for (size_t i = 0; predictor->errors && i < predictor->capacity; i++)
        free(predictor->errors[i]);
    free(predictor->errors);
    free(predictor->queries.values);
    fsl_scorer_free(predictor->scorer);
    fsl_support_features_release(&predictor->support);
    free(predictor);
}

const fsl_rule *fsl_predictor_rule(const fsl_predictor *predictor)
{
    return predictor->scorer ? fsl_scorer_rule(predictor->scorer) : NULL;
}

static bool hand_over(fsl_predictor *predictor, const fsl_answer *answer, const char *error, fsl_error *err)
{
    fsl_prediction prediction = {predictor->answered++, answer, error};
    return predictor->settings.take(predictor->settings.context, &prediction, err);
}

/* Those that come before the next readable image. */
static bool hand_over_errors(fsl_predictor *predictor, fsl_error *err)
{
    bool ok = true;
    while (ok && predictor->answered < predictor->added) {
        char **error = &predictor->errors[predictor->answered % predictor->capacity];
        if (!*error) break;
        ok = hand_over(predictor, NULL, *error, err);
        free(*error);
        *error = NULL;
    }
    return ok;
}

static bool take_answer(void *context, size_t query, const fsl_answer *answer, fsl_error *err)
{
    (void)query;
    if (!hand_over_errors(context, err)) return false;
    return hand_over(context, answer, NULL, err);
}

bool fsl_predictor_finish(fsl_predictor *predictor, fsl_error *err)
{
    if (!predictor->scorer) return true;
    fsl_matrix waiting = predictor->queries;
    predictor->queries.rows = 0;
    if (!fsl_scorer_answer(predictor->scorer, waiting, take_answer, predictor, err)) return false;
    return hand_over_errors(predictor, err);
}

bool fsl_predictor_add(fsl_predictor *predictor, const fsl_embedded *image, fsl_error *err)
{
    assert(image->item == predictor->added);
    predictor->added++;
    if (!predictor->scorer) {
        fsl_answer answer = {.classes = predictor->head_classes, .values = image->logits, .scale = 1};
        return hand_over(predictor, image->error ? NULL : &answer, image->error, err);
    }
    fsl_matrix *queries = &predictor->queries;
    if (!image->error)
        memcpy(fsl_row(*queries, queries->rows++), image->features, queries->columns * sizeof(float));
    else if (!(predictor->errors[image->item % predictor->capacity] = fsl_strdup(image->error, err)))
        return false;
    if (predictor->added - predictor->answered < predictor->capacity) return true;
    return fsl_predictor_finish(predictor, err);
}

void fsl_predictor_restart(fsl_predictor *predictor,
                           bool (*take)(void *context, const fsl_prediction *prediction, fsl_error *err),
                           void *context)
{
    predictor->settings.take = take;
    predictor->settings.context = context;
    predictor->answered = predictor->added = predictor->queries.rows = 0;
    for (size_t i = 0; i < predictor->capacity; i++) {
        free(predictor->errors[i]);
        predictor->errors[i] = NULL;
    }
}

static bool add_image(void *predictor, const fsl_embedded *image, fsl_error *err)
{
    return fsl_predictor_add(predictor, image, err);
}

bool fsl_predict(const fsl_predictor_settings *settings, const fsl_extractor *extractor,
                 const fsl_dataset *set, fsl_error *err)
{
    fsl_predictor *predictor;
    bool ok = fsl_predictor_create(&predictor, settings, extractor, err);
    fsl_feature_pass pass = {.set = set,
                             .logits = !settings->support,
                             .takes_errors = true,
                             .take = add_image,
                             .context = predictor};
    if (ok) ok = fsl_extract(extractor, &pass, err);
    if (ok) ok = fsl_predictor_finish(predictor, err);
    fsl_predictor_free(predictor);
    return ok;
}
