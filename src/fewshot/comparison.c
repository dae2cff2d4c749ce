#include "fewshot/comparison.h"

#include "base/alloc.h"

size_t fsl_comparison_host_bytes(const fsl_comparison *comparison, const fsl_extractor *extractor,
                                 size_t batch_size, size_t width)
{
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

bool fsl_comparison_add(fsl_comparison *comparison, const char *weights, const fsl_extractor *extractor,
                        const fsl_scoring *scoring, fsl_error *err)
{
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
    free(comparison->rows);
    *comparison = (fsl_comparison){0};
}
