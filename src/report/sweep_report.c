#include "report/sweep_report.h"

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "report/csv.h"
#include "report/model_comparison.h"
#include "report/table.h"

static bool has_reference(const fsl_sweep *sweep)
{
    return sweep->graphs[FSL_SWEEP_REFERENCE] != NULL;
}

/* Both tables start with the columns that name a series. `others` aligns the rest. */
static fsl_table start_table(char align[FSL_TABLE_MAX_COLUMNS], const fsl_sweep *sweep, const char *others)
{
    snprintf(align, FSL_TABLE_MAX_COLUMNS, "%s%s", sweep->compares_precisions ? "lll" : "ll", others);
    fsl_table table = {.align = align, .indent = 2};
    FSL_TABLE_CELLS(&table, "model");
    if (sweep->compares_precisions) FSL_TABLE_CELLS(&table, "precision");
    FSL_TABLE_CELLS(&table, "plan");
    return table;
}

static void add_series(fsl_table *table, const fsl_sweep *sweep, const fsl_sweep_series *series)
{
    FSL_TABLE_CELLS(table, fsl_sweep_model_name(sweep, series));
    if (sweep->compares_precisions) FSL_TABLE_CELLS(table, fsl_precision_name(series->precision));
    FSL_TABLE_CELLS(table, fsl_plan_kind_name(series->request.kind));
}

static void add_batch(fsl_table *table, fsl_batch_shape batch)
{
    if (batch.ways)
        fsl_table_cell(table, "%dx%dx%d = %d", batch.ways, batch.shots, fsl_batch_queries(batch),
                       batch.images);
    else
        fsl_table_cell(table, "%d", batch.images);
}

static void add_cost(fsl_table *table, const fsl_sweep_row *row)
{
    fsl_table_cell(table, "%.2fx", row->arithmetic_ratio);
    FSL_TABLE_CELLS(table, fsl_duration_text(row->modelled_seconds).text);
}

static void add_row(fsl_table *table, const fsl_sweep *sweep, const fsl_sweep_row *row)
{
    add_batch(table, row->batch);
    FSL_TABLE_CELLS(table, fsl_bytes_text(row->peak_bytes).text);
    add_cost(table, row);
    FSL_TABLE_CELLS(table, row->fits ? "yes" : "no");
    if (sweep->ranks > 1) FSL_TABLE_CELLS(table, fsl_bytes_text(row->exchanged_bytes).text);
    if (has_reference(sweep) && isnan(row->reference_ratio))
        FSL_TABLE_CELLS(table, "");
    else if (has_reference(sweep))
        fsl_table_cell(table, "%.2fx", row->reference_ratio);
    if (sweep->measured)
        FSL_TABLE_CELLS(
            table,
            isnan(row->measured_peak_bytes) ? "-" : fsl_bytes_text((size_t)row->measured_peak_bytes).text,
            isnan(row->step_seconds) ? "-" : fsl_duration_text(row->step_seconds).text);
}

static bool print_rows(FILE *stream, const fsl_sweep *sweep, fsl_error *err)
{
    char others[FSL_TABLE_MAX_COLUMNS], align[FSL_TABLE_MAX_COLUMNS];
    snprintf(others, sizeof others, "rrrrl%s%s%s", sweep->ranks > 1 ? "r" : "",
             has_reference(sweep) ? "r" : "", sweep->measured ? "rr" : "");
    fsl_table table = start_table(align, sweep, others);
    FSL_TABLE_CELLS(&table, "batch", "peak", "FLOPs", "predicted step", "fits");
    if (sweep->ranks > 1) FSL_TABLE_CELLS(&table, "exchanged");
    if (has_reference(sweep)) FSL_TABLE_CELLS(&table, "to reference");
    if (sweep->measured) FSL_TABLE_CELLS(&table, "measured peak", "measured step");
    for (const fsl_sweep_series *series = sweep->series; series < sweep->series + sweep->series_count;
         series++)
        for (size_t row = 0; series->rows && row < sweep->row_count; row++) {
            add_series(&table, sweep, series);
            add_row(&table, sweep, &series->rows[row]);
        }
    return fsl_table_print(&table, stream, err);
}

static void add_largest(fsl_table *table, const fsl_sweep_row *row)
{
    if (!row->batch.images) {
        FSL_TABLE_CELLS(table, "none", "", "", "");
        return;
    }
    add_batch(table, row->batch);
    add_cost(table, row);
    double rate = row->batch.images / row->modelled_seconds;
    fsl_table_cell(table, "%.*f", rate < 10 ? 1 : 0, rate);
}

static bool print_largest(FILE *stream, const fsl_sweep *sweep, bool by_queries, fsl_error *err)
{
    const char *what = !sweep->episodic ? "largest batch that fits"
                       : by_queries     ? "most queries that fit"
                                        : "most ways that fit";
    fprintf(stream, "\nThe %s in %s:\n", what, fsl_bytes_text(sweep->limits.room_bytes).text);
    char align[FSL_TABLE_MAX_COLUMNS];
    fsl_table table = start_table(align, sweep, "rrrr");
    FSL_TABLE_CELLS(&table, "batch", "FLOPs", "predicted step", "images a second");
    for (const fsl_sweep_series *series = sweep->series; series < sweep->series + sweep->series_count;
         series++) {
        add_series(&table, sweep, series);
        add_largest(&table, by_queries ? &series->most_queries : &series->largest);
    }
    return fsl_table_print(&table, stream, err);
}

bool fsl_sweep_print(FILE *stream, const fsl_sweep *sweep, fsl_error *err)
{
    fsl_text_print(stream, sweep->title);
    fputc('\n', stream);
    if (!print_rows(stream, sweep, err)) return false;
    if (!print_largest(stream, sweep, false, err)) return false;
    if (sweep->episodic && !print_largest(stream, sweep, true, err)) return false;
    if (!has_reference(sweep)) return true;
    fputc('\n', stream);
    return fsl_print_model_comparison(stream, sweep->graphs[FSL_SWEEP_MODEL],
                                      sweep->graphs[FSL_SWEEP_REFERENCE], err);
}

static bool put_episode(json_t *object, fsl_batch_shape batch, fsl_error *err)
{
    if (!batch.ways) return true;
    return FSL_JSON_PUT(object, err, {"ways", json_integer(batch.ways)}, {"shots", json_integer(batch.shots)},
                        {"queries", json_integer(fsl_batch_queries(batch))});
}

static bool append_row(json_t *list, const fsl_sweep *sweep, const fsl_sweep_row *row, fsl_error *err)
{
    json_t *object = row->plan_fields;
    double measured = row->measured_peak_bytes;
    if (!fsl_json_append(list, json_incref(object), err)) return false;
    if (!put_episode(object, row->batch, err)) return false;
    if (has_reference(sweep)) {
        if (!FSL_JSON_PUT(object, err, {"reference_ratio", fsl_json_real(row->reference_ratio)}))
            return false;
    }
    if (!sweep->measured) return true;
    return FSL_JSON_PUT(
        object, err, {"measured_peak_bytes", isnan(measured) ? json_null() : fsl_json_size((size_t)measured)},
        {"step_seconds", fsl_json_real(row->step_seconds)});
}

static bool put_largest(json_t *object, const fsl_sweep_row *row, fsl_error *err)
{
    if (!FSL_JSON_PUT(object, err, {"batch_size", json_integer(row->batch.images)})) return false;
    if (!row->batch.images) return true;
    if (!put_episode(object, row->batch, err)) return false;
    return FSL_JSON_PUT(object, err, {"peak_bytes", fsl_json_size(row->peak_bytes)},
                        {"arithmetic_ratio", fsl_json_real(row->arithmetic_ratio)},
                        {"modelled_step_seconds", fsl_json_real(row->modelled_seconds)});
}

static bool append_largest(json_t *list, const fsl_sweep *sweep, const fsl_sweep_series *series,
                           fsl_error *err)
{
    json_t *object = FSL_JSON_OBJECT({"model", fsl_json_text(fsl_sweep_model_name(sweep, series))},
                                     {"plan", fsl_json_text(fsl_plan_kind_name(series->request.kind))},
                                     {"precision", fsl_json_text(fsl_precision_name(series->precision))});
    if (!fsl_json_append(list, object, err)) return false;
    if (!put_largest(object, &series->largest, err)) return false;
    if (!sweep->episodic) return true;
    if (!FSL_JSON_PUT(object, err, {"most_queries", json_object()})) return false;
    return put_largest(json_object_get(object, "most_queries"), &series->most_queries, err);
}

bool fsl_sweep_put_json(json_t *object, const fsl_sweep *sweep, fsl_error *err)
{
    json_t *largest = json_array(), *rows = json_array();
    const fsl_sweep_series *end = sweep->series + sweep->series_count;
    bool ok = FSL_JSON_PUT(object, err, {"largest", largest}, {"rows", rows});
    /* In `largest`, the plans that were asked for come first. */
    for (const fsl_sweep_series *series = sweep->series; ok && series < end; series++) {
        if (!series->rows) continue;
        ok = append_largest(largest, sweep, series, err);
        for (size_t row = 0; ok && row < sweep->row_count; row++)
            ok = append_row(rows, sweep, &series->rows[row], err);
    }
    for (const fsl_sweep_series *series = sweep->series; ok && series < end; series++)
        if (!series->rows) ok = append_largest(largest, sweep, series, err);
    return ok;
}

static void write_integer(fsl_csv *csv, double value)
{
    if (isnan(value))
        fsl_csv_text(csv, NULL);
    else
        fsl_csv_integer(csv, (long long)value);
}

static void write_row(fsl_csv *csv, const fsl_sweep *sweep, const fsl_sweep_series *series,
                      const fsl_sweep_row *row)
{
    fsl_batch_shape batch = row->batch;
    fsl_csv_text(csv, fsl_sweep_model_name(sweep, series));
    fsl_csv_text(csv, fsl_plan_kind_name(series->request.kind));
    write_integer(csv, batch.images);
    write_integer(csv, batch.ways ? (double)batch.ways : NAN);
    write_integer(csv, batch.ways ? (double)batch.shots : NAN);
    write_integer(csv, batch.ways ? (double)fsl_batch_queries(batch) : NAN);
    write_integer(csv, (double)row->peak_bytes);
    write_integer(csv, (double)row->host_bytes);
    fsl_csv_real(csv, row->arithmetic_ratio);
    fsl_csv_text(csv, row->fits ? "true" : "false");
    fsl_csv_real(csv, row->reference_ratio);
    write_integer(csv, row->measured_peak_bytes);
    fsl_csv_real(csv, row->step_seconds);
    fsl_csv_text(csv, fsl_precision_name(series->precision));
    fsl_csv_real(csv, row->modelled_seconds);
    if (sweep->ranks > 1) {
        write_integer(csv, sweep->ranks);
        write_integer(csv, (double)row->exchanged_bytes);
    }
    fsl_csv_end_row(csv);
}

void fsl_sweep_write_csv(FILE *stream, const fsl_sweep *sweep)
{
    fsl_csv csv = {.stream = stream};
    fputs("model,plan,batch_size,ways,shots,queries,peak_bytes,host_bytes,arithmetic_ratio,fits,"
          "reference_ratio,measured_peak_bytes,step_seconds,precision,modelled_step_seconds",
          stream);
    fputs(sweep->ranks > 1 ? ",ranks,exchanged_bytes\n" : "\n", stream);
    for (const fsl_sweep_series *series = sweep->series; series < sweep->series + sweep->series_count;
         series++)
        for (size_t row = 0; series->rows && row < sweep->row_count; row++)
            write_row(&csv, sweep, series, &series->rows[row]);
}
