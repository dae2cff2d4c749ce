#include "fewshot/comparison.h"

#include "base/alloc.h"

static size_t bytes_among_all_classes(const fsl_comparison *comparison, const fsl_extractor *extractor,
                                      size_t batch_size, size_t width)
{
    const fsl_folds *folds = comparison->folds;
    size_t scoring = 0;
    for (size_t i = 0; i < comparison->method_count; i++) {
        size_t of_method = fsl_folds_bytes(folds, comparison->methods[i], width);
        scoring = FSL_MAX(scoring, of_method);
    }
    size_t tallies = 2 * fsl_answer_tally_bytes(folds->set, folds->support->classes);
    return fsl_size_add(fsl_size_add(scoring, tallies),
                        fsl_extractor_host_bytes(extractor, FSL_SOURCE_FILES, batch_size, width));
}

size_t fsl_comparison_host_bytes(const fsl_comparison *comparison, const fsl_extractor *extractor,
                                 size_t batch_size, size_t width)
{
    if (comparison->folds) return bytes_among_all_classes(comparison, extractor, batch_size, width);
    const fsl_episodes *groups = comparison->groups;
    size_t kept = fsl_feature_table_bytes(groups, comparison->group_count, width);
    size_t passing = fsl_extractor_host_bytes(extractor, groups->set->kind, batch_size, width);
    for (const fsl_episodes *group = groups; group < groups + comparison->group_count; group++) {
        kept = fsl_size_add(kept, group->count * sizeof(double));
        for (size_t i = 0; i < comparison->method_count; i++) {
            size_t scoring = fsl_episode_score_bytes(group, comparison->methods[i], width);
            passing = FSL_MAX(passing, scoring);
        }
    }
    return fsl_size_add(kept, passing);
}

static bool insert_row(fsl_comparison *comparison, fsl_comparison_row row, fsl_error *err)
{
    if (!FSL_RESERVE(comparison->rows, comparison->row_capacity, comparison->row_count + 1, err))
        return false;
    size_t at = comparison->row_count++;
    for (; at > 0 && comparison->rows[at - 1].group > row.group; at--)
        comparison->rows[at] = comparison->rows[at - 1];
    comparison->rows[at] = row;
    return true;
}

static bool score_row(fsl_comparison *comparison, fsl_comparison_row row, const fsl_feature_table *table,
                      fsl_scoring scoring, fsl_error *err)
{
    const fsl_episodes *episodes = &comparison->groups[row.group];
    double **baseline = &comparison->baselines[row.group];
    fsl_episode_score score;
    scoring.method = row.method;
    bool ok = fsl_score_episodes(&score, episodes, table, &scoring, false, err);
    if (ok && !*baseline) {
        *baseline = fsl_duplicate(score.accuracies, episodes->count, sizeof(double), err);
        ok = *baseline != NULL;
    }
    if (ok) {
        row.accuracy = score.accuracy;
        row.difference = fsl_estimate_mean(score.accuracies, *baseline, episodes->count);
    }
    fsl_episode_score_release(&score);
    if (!ok) return false;
    return insert_row(comparison, row, err);
}

static bool score_among_all_classes(fsl_comparison *comparison, fsl_comparison_row row,
                                    const fsl_fold_features *features, fsl_scoring scoring, fsl_error *err)
{
    fsl_answer_tally later = {0}, *first = &comparison->first_answers;
    fsl_answer_tally *answers = first->set ? &later : first;
    scoring.method = row.method;
    bool ok = fsl_folds_score(answers, comparison->folds, features, &scoring, err);
    if (ok) ok = fsl_image_score_of(&row.images, answers, err);
    if (ok) ok = fsl_paired_difference(&row.difference, answers, first, err);
    fsl_answer_tally_release(&later);
    if (!ok) return false;
    row.accuracy = row.images.accuracy;
    return insert_row(comparison, row, err);
}

static bool add_among_all_classes(fsl_comparison *comparison, const char *weights,
                                  const fsl_extractor *extractor, const fsl_scoring *scoring, fsl_error *err)
{
    fsl_fold_features features;
    bool ok = fsl_folds_embed(&features, comparison->folds, extractor, err);
    for (size_t i = 0; ok && i < comparison->method_count; i++) {
        fsl_comparison_row row = {
            .weights = weights, .method = comparison->methods[i], .flip = extractor->flip};
        ok = score_among_all_classes(comparison, row, &features, *scoring, err);
    }
    fsl_fold_features_release(&features);
    return ok;
}

bool fsl_comparison_add(fsl_comparison *comparison, const char *weights, const fsl_extractor *extractor,
                        const fsl_scoring *scoring, fsl_error *err)
{
    if (comparison->folds) return add_among_all_classes(comparison, weights, extractor, scoring, err);
    size_t width = fsl_network_graph(extractor->network)->feature_width;
    fsl_feature_table table;
    bool ok = fsl_feature_table_start(&table, comparison->groups, comparison->group_count, width, err);
    if (ok) ok = fsl_feature_table_fill(&table, extractor, err);
    for (size_t group = 0; ok && group < comparison->group_count; group++)
        for (size_t i = 0; ok && i < comparison->method_count; i++) {
            fsl_comparison_row row = {.weights = weights,
                                      .method = comparison->methods[i],
                                      .flip = extractor->flip,
                                      .group = group};
            ok = score_row(comparison, row, &table, *scoring, err);
        }
    fsl_feature_table_release(&table);
    return ok;
}

void fsl_comparison_release(fsl_comparison *comparison)
{
    for (size_t group = 0; group < FSL_MOST_COMPARED_SHOTS; group++)
        free(comparison->baselines[group]);
    fsl_answer_tally_release(&comparison->first_answers);
    free(comparison->rows);
    *comparison = (fsl_comparison){0};
}
