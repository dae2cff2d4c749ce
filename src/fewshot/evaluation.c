#include "fewshot/evaluation.h"

#include "base/alloc.h"
#include "fewshot/prediction.h"

/* Every image of the set, classified once by a support set or by the head. */
typedef struct {
    fsl_answer_tally *tally;
    int32_t *labels; /* by class of the set: the class among the answer's */
    fsl_predictor *predictor;
} classification;

typedef struct {
    fsl_feature_table table;
    classification on_support, by_head;
} evaluator;

static fsl_predictor_settings predictor_settings(const fsl_evaluation_settings *settings,
                                                 const fsl_support *support)
{
    return (fsl_predictor_settings){
        .support = support, .scoring = settings->scoring, .images = settings->set->count};
}

size_t fsl_evaluation_host_bytes(const fsl_evaluation_settings *settings, size_t batch_size, size_t width)
{
    const fsl_dataset *set = settings->set;
    const fsl_support *support = settings->support;
    fsl_source_kind source =
        support && support->set && support->set->kind == FSL_SOURCE_FILES ? FSL_SOURCE_FILES : set->kind;
    size_t classes =
        FSL_MAX(FSL_MAX(set->class_count, settings->head_classes), support ? support->classes : 0);
    fsl_predictor_settings predictor = predictor_settings(settings, support);
    bool draws = settings->episodes.count > 0;
    size_t tallies = support && settings->head_names ? 2 : 1;
    size_t parts[] = {
        fsl_extractor_host_bytes(&settings->extractor, source, batch_size, width + settings->head_classes),
        2 * set->class_count * sizeof(int32_t),
        settings->detailed ? tallies * fsl_answer_tally_bytes(set, classes) : 0,
        settings->folds ? fsl_folds_bytes(settings->folds, settings->scoring.method, width)
                        : fsl_predictor_bytes(&predictor, width),
        draws ? fsl_feature_table_bytes(&settings->episodes, 1, width) : 0,
        draws ? fsl_episode_score_bytes(&settings->episodes, settings->scoring.method, width) : 0,
    };
    size_t bytes = 0;
    for (size_t i = 0; i < FSL_COUNT(parts); i++)
        bytes = fsl_size_add(bytes, parts[i]);
    return bytes;
}

/* By class of the set: its place among `names`, or FSL_UNKNOWN_CLASS. The caller frees it. */
static int32_t *match_classes(const fsl_dataset *set, const char *const *names, size_t count, fsl_error *err)
{
    int32_t *labels = fsl_calloc(set->class_count, sizeof *labels, err);
    if (!labels) return NULL;
    for (size_t own = 0; own < set->class_count; own++)
        labels[own] = FSL_UNKNOWN_CLASS;
    for (size_t label = 0; label < count; label++) {
        int32_t own = fsl_dataset_find_class(set, names[label]);
        if (own >= 0) labels[own] = (int32_t)label;
    }
    return labels;
}

bool fsl_find_missing_class(const char **out, const fsl_dataset *set, const char *const *names, size_t count,
                            fsl_error *err)
{
    int32_t *labels = match_classes(set, names, count, err);
    if (!labels) return false;
    *out = NULL;
    for (size_t own = 0; !*out && own < set->class_count; own++)
        if (labels[own] == FSL_UNKNOWN_CLASS) *out = set->classes[own].name;
    free(labels);
    return true;
}

static bool take_prediction(void *context, const fsl_prediction *prediction, fsl_error *err)
{
    classification *own = context;
    int32_t actual = own->labels[own->tally->set->items[prediction->item].label];
    return fsl_answer_tally_add(own->tally, prediction->item, prediction->answer, actual, NULL, err);
}

/* With no `support`, by the head. */
static bool start_classification(classification *own, const fsl_evaluation_settings *settings,
                                 const fsl_support *support, fsl_error *err)
{
    const char *const *names = support ? support->names : settings->head_names;
    size_t classes = support ? support->classes : settings->head_classes;
    fsl_predictor_settings predictor = predictor_settings(settings, support);
    predictor.take = take_prediction;
    predictor.context = own;
    own->labels = match_classes(settings->set, names, classes, err);
    if (!own->labels) return false;
    if (!fsl_answer_tally_start(own->tally, settings->set, names, classes, settings->detailed, err))
        return false;
    return fsl_predictor_create(&own->predictor, &predictor, &settings->extractor, err);
}

static void end_classification(classification *own)
{
    fsl_predictor_free(own->predictor);
    free(own->labels);
}

static bool take_image(void *context, const fsl_embedded *image, fsl_error *err)
{
    evaluator *eval = context;
    if (eval->table.set) fsl_feature_table_offer(&eval->table, image);
    if (eval->on_support.predictor) {
        if (!fsl_predictor_add(eval->on_support.predictor, image, err)) return false;
    }
    if (!eval->by_head.predictor) return true;
    return fsl_predictor_add(eval->by_head.predictor, image, err);
}

static bool embed_and_classify(evaluator *eval, const fsl_evaluation_settings *settings, fsl_error *err)
{
    const fsl_support *support = settings->support;
    bool has_head = settings->head_names != NULL;
    if (!support && !has_head) return fsl_feature_table_fill(&eval->table, &settings->extractor, err);
    fsl_feature_pass pass = {.set = settings->set, .logits = has_head, .take = take_image, .context = eval};
    if (support) {
        if (!start_classification(&eval->on_support, settings, support, err)) return false;
    }
    if (has_head) {
        if (!start_classification(&eval->by_head, settings, NULL, err)) return false;
    }
    if (!fsl_extract(&settings->extractor, &pass, err)) return false;
    if (!support) return true;
    return fsl_predictor_finish(eval->on_support.predictor, err);
}

static bool evaluate_by_folds(fsl_answer_tally *out, const fsl_evaluation_settings *settings, fsl_error *err)
{
    fsl_fold_features features;
    bool ok = fsl_folds_embed(&features, settings->folds, &settings->extractor, err);
    if (ok) ok = fsl_folds_score(out, settings->folds, &features, &settings->scoring, err);
    fsl_fold_features_release(&features);
    return ok;
}

bool fsl_evaluate(fsl_evaluation *out, const fsl_evaluation_settings *settings, fsl_error *err)
{
    *out = (fsl_evaluation){.settings = *settings};
    if (settings->folds) return evaluate_by_folds(&out->on_support, settings, err);
    const fsl_episodes *episodes = &settings->episodes;
    size_t width = fsl_network_graph(settings->extractor.network)->feature_width;
    bool only_episodes = !settings->support && !settings->head_names;
    evaluator eval = {.on_support.tally = &out->on_support, .by_head.tally = &out->by_head};
    bool ok = true;
    if (episodes->count) ok = fsl_feature_table_start(&eval.table, episodes, 1, width, err);
    if (ok) ok = embed_and_classify(&eval, settings, err);
    if (ok && episodes->count)
        ok = fsl_score_episodes(&out->on_episodes, episodes, &eval.table, &settings->scoring,
                                settings->detailed && only_episodes, err);
    fsl_confusion_rank(&out->on_support.confusion);
    fsl_confusion_rank(&out->by_head.confusion);
    fsl_confusion_rank(&out->on_episodes.tally.confusion);
    end_classification(&eval.by_head);
    end_classification(&eval.on_support);
    fsl_feature_table_release(&eval.table);
    return ok;
}

void fsl_evaluation_release(fsl_evaluation *evaluation)
{
    fsl_episode_score_release(&evaluation->on_episodes);
    fsl_answer_tally_release(&evaluation->on_support);
    fsl_answer_tally_release(&evaluation->by_head);
}

const fsl_answer_tally *fsl_evaluation_headline(const fsl_evaluation *evaluation)
{
    if (evaluation->by_head.set) return &evaluation->by_head;
    return evaluation->on_support.set ? &evaluation->on_support : &evaluation->on_episodes.tally;
}

bool fsl_evaluation_has_coverage(const fsl_evaluation *evaluation)
{
    const fsl_answer_tally *headline = fsl_evaluation_headline(evaluation);
    return headline != &evaluation->on_episodes.tally && headline->confusion.class_count > 1;
}
