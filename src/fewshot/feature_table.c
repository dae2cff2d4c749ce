#include "fewshot/feature_table.h"

#include "base/alloc.h"

static size_t most_rows(const fsl_episodes *groups, size_t group_count)
{
    size_t drawn = 0;
    for (size_t group = 0; group < group_count; group++) {
        fsl_task_size size = fsl_episodes_size(&groups[group], 0);
        drawn = fsl_size_add(drawn, fsl_size_mul(groups[group].count, size.support + size.queries));
    }
    return FSL_MIN(groups->set->count, drawn);
}

size_t fsl_feature_table_bytes(const fsl_episodes *groups, size_t group_count, size_t width)
{
    return fsl_size_add(groups->set->count * sizeof(size_t),
                        fsl_size_mul(most_rows(groups, group_count), width * sizeof(float) + sizeof(size_t)));
}

static bool mark_images(void *context, size_t index, const fsl_episode *episode, fsl_error *err)
{
    (void)index, (void)err;
    fsl_feature_table *table = context;
    for (size_t place = 0; place < episode->support + episode->queries; place++)
        table->rows[episode->items[place]] = 1;
    return true;
}

bool fsl_feature_table_start(fsl_feature_table *table, const fsl_episodes *groups, size_t group_count,
                             size_t width, fsl_error *err)
{
    *table = (fsl_feature_table){.set = groups->set, .features.columns = width};
    table->rows = fsl_calloc(table->set->count, sizeof *table->rows, err);
    if (!table->rows) return false;
    table->picks = fsl_calloc(most_rows(groups, group_count), sizeof *table->picks, err);
    if (!table->picks) return false;
    for (size_t group = 0; group < group_count; group++)
        if (!fsl_episodes_visit(&groups[group], mark_images, table, err)) return false;
    for (size_t item = 0; item < table->set->count; item++) {
        if (table->rows[item]) table->picks[table->features.rows] = item;
        table->rows[item] = table->rows[item] ? table->features.rows++ : SIZE_MAX;
    }
    return (table->features.values = fsl_calloc(table->features.rows, width * sizeof(float), err)) != NULL;
}

void fsl_feature_table_release(fsl_feature_table *table)
{
    free(table->features.values);
    free(table->picks);
    free(table->rows);
    *table = (fsl_feature_table){0};
}

void fsl_feature_table_offer(fsl_feature_table *table, const fsl_embedded *image)
{
    size_t row = table->rows[image->item];
    if (row != SIZE_MAX)
        memcpy(fsl_row(table->features, row), image->features, table->features.columns * sizeof(float));
}

static bool take_image(void *table, const fsl_embedded *image, fsl_error *err)
{
    (void)err;
    fsl_feature_table_offer(table, image);
    return true;
}

bool fsl_feature_table_fill(fsl_feature_table *table, const fsl_extractor *extractor, fsl_error *err)
{
    fsl_feature_pass pass = {.set = table->set,
                             .picks = table->picks,
                             .pick_count = table->features.rows,
                             .take = take_image,
                             .context = table};
    return fsl_extract(extractor, &pass, err);
}
