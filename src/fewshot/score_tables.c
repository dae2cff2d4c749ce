#include "fewshot/score_tables.h"

#include "base/alloc.h"
#include "base/option.h"
#include "fewshot/image_finder.h"
#include "fewshot/score.h"
#include "report/csv.h"
#include "report/table.h"

enum { CLASSES_SHOWN = 20 };

static bool print_classes(FILE *stream, const fsl_confusion *confusion, fsl_error *err)
{
    size_t asked;
    fsl_class_score *classes = fsl_confusion_worst_first(&asked, confusion, err);
    if (!classes) return false;
    fsl_table table = {.align = "lrrr"};
    if (asked > CLASSES_SHOWN)
        fsl_table_cell(&table, "class (the worst %d of %zu)", CLASSES_SHOWN, asked);
    else
        FSL_TABLE_CELLS(&table, "class");
    FSL_TABLE_CELLS(&table, "precision", "recall", "queries");
    for (const fsl_class_score *entry = classes; entry < classes + FSL_MIN(asked, CLASSES_SHOWN); entry++) {
        FSL_TABLE_CELLS(&table, entry->name);
        if (entry->given)
            fsl_table_cell(&table, "%.1f%%", 100 * fsl_precision_of(entry));
        else
            FSL_TABLE_CELLS(&table, "-");
        fsl_table_cell(&table, "%.1f%%", 100 * fsl_recall(entry));
        fsl_table_cell(&table, "%zu", entry->asked);
    }
    free(classes);
    fputc('\n', stream);
    return fsl_table_print(&table, stream, err);
}

static bool print_pairs(FILE *stream, const fsl_confusion *confusion, fsl_error *err)
{
    fsl_table table = {.align = "llr"};
    FSL_TABLE_CELLS(&table, "most confused", "taken for", "times");
    for (size_t i = 0; i < FSL_MIN(confusion->pair_count, FSL_CONFUSED_PAIRS_SHOWN); i++) {
        const fsl_confused_pair *pair = &confusion->pairs[i];
        FSL_TABLE_CELLS(&table, confusion->classes[pair->actual].name,
                        confusion->classes[pair->predicted].name);
        fsl_table_cell(&table, "%zu", pair->count);
    }
    fputc('\n', stream);
    return fsl_table_print(&table, stream, err);
}

bool fsl_confusion_print(FILE *stream, const fsl_confusion *confusion, fsl_error *err)
{
    if (!print_classes(stream, confusion, err)) return false;
    if (!confusion->pair_count) return true;
    return print_pairs(stream, confusion, err);
}

bool fsl_coverage_print(FILE *stream, const fsl_image_score *score, fsl_error *err)
{
    fsl_table table = {.align = "lrrr"};
    fsl_table_cell(&table, "%s", FSL_OPTION("min_score"));
    FSL_TABLE_CELLS(&table, "labelled", "right, of those", "mistakes");
    for (const fsl_coverage_row *row = score->coverage; row < score->coverage + score->coverage_rows; row++) {
        fsl_table_cell(&table, "%g", row->min_score);
        fsl_table_cell(&table, "%.1f%%", 100 * (double)row->labelled / (double)score->images);
        fsl_table_cell(&table, "%.1f%%", 100 * (double)row->right / (double)row->labelled);
        fsl_table_cell(&table, "%zu of %zu", row->labelled - row->right, row->labelled);
    }
    fputc('\n', stream);
    return fsl_table_print(&table, stream, err);
}

static void write_images(fsl_csv *csv, const fsl_answer_tally *tally, const fsl_folds *folds)
{
    const fsl_dataset *set = tally->set;
    fprintf(csv->stream, "path,class,label,score,distance%s\n", folds ? ",fold" : "");
    for (size_t item = 0; item < set->count; item++) {
        const fsl_verdict *verdict = &tally->verdicts[item];
        fsl_short_text generated;
        fsl_csv_text(csv, fsl_item_path(&set->items[item], &generated));
        fsl_csv_text(csv, set->classes[set->items[item].label].name);
        fsl_csv_text(csv, tally->confusion.classes[verdict->label].name);
        fsl_csv_real(csv, verdict->score);
        fsl_csv_real(csv, verdict->distance);
        if (folds) fsl_csv_integer(csv, folds->fold_of[item] + 1);
        fsl_csv_end_row(csv);
    }
}

void fsl_evaluation_write_csv(FILE *stream, const fsl_evaluation *evaluation)
{
    fsl_csv csv = {.stream = stream};
    const fsl_answer_tally *headline = fsl_evaluation_headline(evaluation);
    const fsl_episodes *episodes = &evaluation->settings.episodes;
    if (headline != &evaluation->on_episodes.tally) {
        write_images(&csv, headline, evaluation->settings.folds);
        return;
    }
    fputs("episode,accuracy\n", stream);
    for (size_t index = 0; index < episodes->count; index++) {
        fsl_csv_integer(&csv, episodes->listed ? episodes->listed[index].number : (long long)index + 1);
        fsl_csv_real(&csv, evaluation->on_episodes.accuracies[index]);
        fsl_csv_end_row(&csv);
    }
}

static void describe_group(FILE *stream, const fsl_episodes *group)
{
    const char *plural = group->count == 1 ? "" : "s";
    const fsl_episode_shape *shape = &group->shape;
    if (group->listed)
        fprintf(stream, "Accuracy on %zu listed episode%s, at least %d-way %d-shot\n", group->count, plural,
                shape->ways, shape->shots);
    else
        fprintf(
            stream,
            "Accuracy among %d classes at a time: %d-way %d-shot, %zu episode%s of %d queries a class%s\n",
            shape->ways, shape->ways, shape->shots, group->count, plural, shape->queries,
            group->imbalance > 0 ? ", shared unevenly" : "");
}

static void describe_folds(FILE *stream, const fsl_folds *folds, const fsl_image_score *score)
{
    fprintf(stream, "Accuracy among all %zu classes: %zu image%s", score->classes, score->images,
            score->images == 1 ? "" : "s");
    if (score->groups) fprintf(stream, " of %zu group%s", score->groups, score->groups == 1 ? "" : "s");
    if (folds->fold_of)
        fprintf(stream, " in %d folds, each against the others\n", folds->count);
    else
        fprintf(stream, ", against %zu support images\n", folds->support->images);
}

static bool print_group(FILE *stream, const fsl_comparison *comparison, size_t group, fsl_error *err)
{
    const fsl_image_score *images = &comparison->rows[0].images;
    fsl_table table = {.align = images->uneven ? "llrrr" : "llrr"};
    FSL_TABLE_CELLS(&table, "weights", "method", "accuracy, %", "against the first row");
    if (images->uneven) FSL_TABLE_CELLS(&table, "balanced accuracy, %");
    bool first = true;
    for (const fsl_comparison_row *row = comparison->rows; row < comparison->rows + comparison->row_count;
         row++) {
        if (row->group != group) continue;
        FSL_TABLE_CELLS(&table, row->weights);
        fsl_table_cell(&table, "%s%s%s", fsl_method_names[row->method],
                       fsl_method_sees_all_queries(row->method) ? " *" : "", row->flip ? ", flip" : "");
        fsl_table_cell(&table, "%.2f ± %.2f", 100 * row->accuracy.value, 100 * row->accuracy.ci95);
        if (first)
            FSL_TABLE_CELLS(&table, "");
        else if (isnan(row->difference.ci95))
            fsl_table_cell(&table, "%+.2f", 100 * row->difference.value);
        else
            fsl_table_cell(&table, "%+.2f ± %.2f", 100 * row->difference.value, 100 * row->difference.ci95);
        if (images->uneven) fsl_table_cell(&table, "%.2f", 100 * row->images.balanced_accuracy);
        first = false;
    }
    if (comparison->folds)
        describe_folds(stream, comparison->folds, images);
    else
        describe_group(stream, &comparison->groups[group]);
    return fsl_table_print(&table, stream, err);
}

static void print_footnotes(FILE *stream, const fsl_comparison *comparison)
{
    const fsl_folds *folds = comparison->folds;
    const fsl_image_score *images = &comparison->rows[0].images;
    const char *units = images->groups ? "groups" : "images";
    fprintf(stream, "± is a 95%% interval over %s; that of a difference is paired.\n",
            folds ? units : "episodes");
    if (images->uneven)
        fprintf(stream, "The classes are uneven: always answering the majority class scores %.2f%%.\n",
                100 * images->majority);
    if (comparison->assumes_independence) fputs("This " FSL_INDEPENDENCE_CAVEAT ".\n", stream);
    bool transductive = false;
    for (size_t i = 0; i < comparison->row_count; i++)
        transductive |= fsl_method_sees_all_queries(comparison->rows[i].method);
    if (!transductive) return;
    const char *task = folds && folds->fold_of ? "a fold's" : "the test set's";
    fprintf(stream, "* sees all of %s queries at once.\n", folds ? task : "an episode's");
}

bool fsl_comparison_print(FILE *stream, const fsl_comparison *comparison, fsl_error *err)
{
    for (size_t group = 0; group < (comparison->folds ? 1 : comparison->group_count); group++) {
        if (!print_group(stream, comparison, group, err)) return false;
        fputc('\n', stream);
    }
    print_footnotes(stream, comparison);
    return true;
}

void fsl_comparison_write_csv(FILE *stream, const fsl_comparison *comparison)
{
    const fsl_folds *folds = comparison->folds;
    fsl_csv csv = {.stream = stream};
    fprintf(stream, "weights,method,shots,accuracy,ci95,difference,difference_ci95%s\n",
            folds ? ",balanced_accuracy,majority" : "");
    for (const fsl_comparison_row *row = comparison->rows; row < comparison->rows + comparison->row_count;
         row++) {
        fsl_csv_text(&csv, row->weights);
        fsl_csv_text(&csv, fsl_method_names[row->method]);
        fsl_csv_integer(&csv, folds ? (long long)fsl_dataset_smallest_class(folds->support->set)->count
                                    : comparison->groups[row->group].shape.shots);
        fsl_csv_real(&csv, row->accuracy.value);
        fsl_csv_real(&csv, row->accuracy.ci95);
        fsl_csv_real(&csv, row->difference.value);
        fsl_csv_real(&csv, row->difference.ci95);
        if (folds) {
            fsl_csv_real(&csv, row->images.balanced_accuracy);
            fsl_csv_real(&csv, row->images.majority);
        }
        fsl_csv_end_row(&csv);
    }
}

static bool put_row(json_t *rows, const fsl_comparison *comparison, const fsl_comparison_row *row,
                    fsl_error *err)
{
    json_t *object = FSL_JSON_OBJECT(
        {"weights", fsl_json_text(row->weights)}, {"method", fsl_json_text(fsl_method_names[row->method])},
        {"accuracy", fsl_json_real(row->accuracy.value)}, {"ci95", fsl_json_real(row->accuracy.ci95)},
        {"difference", fsl_json_real(row->difference.value)},
        {"difference_ci95", fsl_json_real(row->difference.ci95)}, {"flip", json_boolean(row->flip)});
    if (!fsl_json_append(rows, object, err)) return false;
    if (comparison->folds) {
        if (!fsl_score_put_images(object, &row->images, err)) return false;
        return fsl_score_put_folds(object, comparison->folds, err);
    }
    const fsl_episodes *group = &comparison->groups[row->group];
    return FSL_JSON_PUT(
        object, err, {"shots", json_integer(group->shape.shots)}, {"ways", json_integer(group->shape.ways)},
        {"queries", json_integer(group->shape.queries)}, {"episodes", fsl_json_size(group->count)});
}

bool fsl_comparison_put(json_t *object, const fsl_comparison *comparison, fsl_error *err)
{
    bool ok = FSL_JSON_PUT(object, err, {"rows", json_array()});
    for (size_t i = 0; ok && i < comparison->row_count; i++)
        ok = put_row(json_object_get(object, "rows"), comparison, &comparison->rows[i], err);
    if (ok && comparison->assumes_independence)
        ok = FSL_JSON_PUT(object, err, {"assumes_independent_images", json_true()});
    return ok;
}
