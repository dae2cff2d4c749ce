#include "fewshot/episode_score.h"

#include "base/alloc.h"

typedef struct {
    fsl_episode_score *out;
    const fsl_feature_table *table;
    fsl_scorer *scorer;
    fsl_progress progress;
    fsl_matrix features; /* of the episode in hand, which the scorer overwrites */
    size_t *classes;     /* by its label: the class in the set */
    const fsl_episode *episode;
} scoring_pass;

size_t fsl_episode_score_bytes(const fsl_episodes *episodes, fsl_method_id method, size_t width)
{
    fsl_task_size size = fsl_episodes_size(episodes, width);
    size_t image = width * sizeof(float) + sizeof(size_t) + sizeof(int32_t);
    size_t lists = episodes->count * sizeof(double) + size.classes * (sizeof(size_t) + sizeof(double));
    return fsl_size_add(fsl_size_add(fsl_size_mul(size.support + size.queries, image), lists),
                        fsl_scorer_bytes(method, &size));
}

static bool take_answer(void *context, size_t query, const fsl_answer *answer, fsl_error *err)
{
    scoring_pass *pass = context;
    size_t item = pass->episode->items[pass->episode->support + query];
    return fsl_answer_tally_add(&pass->out->tally, item, answer, pass->table->set->items[item].label,
                                pass->classes, err);
}

static bool score_episode(void *context, size_t index, const fsl_episode *episode, fsl_error *err)
{
    scoring_pass *pass = context;
    const fsl_feature_table *table = pass->table;
    for (size_t place = 0; place < episode->support + episode->queries; place++) {
        size_t item = episode->items[place];
        fsl_matrix_copy(fsl_rows(pass->features, place, 1), fsl_rows(table->features, table->rows[item], 1));
        pass->classes[episode->labels[place]] = table->set->items[item].label;
    }
    pass->episode = episode;
    size_t right_before = pass->out->tally.right;
    if (!fsl_scorer_learn(pass->scorer, fsl_rows(pass->features, 0, episode->support), episode->labels,
                          episode->ways, err))
        return false;
    if (!fsl_scorer_answer(pass->scorer, fsl_rows(pass->features, episode->support, episode->queries),
                           take_answer, pass, err))
        return false;
    pass->out->accuracies[index] = (double)(pass->out->tally.right - right_before) / (double)episode->queries;
    if (index + 1 < pass->progress.total) fsl_progress_update(&pass->progress, index + 1, NULL);
    return true;
}

bool fsl_score_episodes(fsl_episode_score *out, const fsl_episodes *episodes, const fsl_feature_table *table,
                        const fsl_scoring *scoring, bool detailed, fsl_error *err)
{
    *out = (fsl_episode_score){0};
    fsl_task_size size = fsl_episodes_size(episodes, table->features.columns);
    scoring_pass pass = {.out = out,
                         .table = table,
                         .progress = fsl_progress_start(scoring->monitor, fsl_method_names[scoring->method],
                                                        "episode", 0, episodes->count),
                         .features = {NULL, size.support + size.queries, size.width}};
    out->accuracies = fsl_calloc(episodes->count, sizeof *out->accuracies, err);
    pass.features.values = fsl_calloc(pass.features.rows, size.width * sizeof(float), err);
    pass.classes = fsl_calloc(size.classes, sizeof *pass.classes, err);
    bool ok = out->accuracies && pass.features.values && pass.classes;
    if (ok)
        ok = fsl_answer_tally_start(&out->tally, table->set, NULL, table->set->class_count, detailed, err);
    if (ok) ok = fsl_scorer_create(&pass.scorer, scoring, &size, err);
    if (ok) ok = fsl_episodes_visit(episodes, score_episode, &pass, err);
    fsl_progress_end(&pass.progress);
    if (ok)
        out->accuracy = episodes->count > 1
                            ? fsl_estimate_mean(out->accuracies, NULL, episodes->count)
                            : fsl_estimate_share(out->accuracies[0], (double)out->tally.asked);
    fsl_scorer_free(pass.scorer);
    free(pass.classes);
    free(pass.features.values);
    return ok;
}

void fsl_episode_score_release(fsl_episode_score *score)
{
    fsl_answer_tally_release(&score->tally);
    free(score->accuracies);
    *score = (fsl_episode_score){0};
}
