#include "report/sweep_report.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "graph/graph.h"
#include "report/chart.h"
#include "report/csv.h"
#include "report/table.h"

static void add_batch(fsl_table *table, fsl_batch_shape batch)
{
    if (batch.images == 0)
        FSL_TABLE_CELLS(table, "none");
    else if (batch.ways)
        fsl_table_cell(table, "%dx%dx%d = %d", batch.ways, batch.shots, fsl_batch_queries(batch),
                       batch.images);
    else
        fsl_table_cell(table, "%d", batch.images);
}

static void add_row(fsl_table *table, const fsl_sweep *sweep, const fsl_sweep_series *series,
                    const fsl_sweep_row *row)
{
    FSL_TABLE_CELLS(table, series->model, fsl_plan_kind_name(series->request.kind));
    add_batch(table, row->batch);
    FSL_TABLE_CELLS(table, fsl_bytes_text(row->peak_bytes).text);
    fsl_table_cell(table, "%.2fx", row->arithmetic_ratio);
    FSL_TABLE_CELLS(table, row->fits ? "yes" : "no");
    if (sweep->has_reference && series->is_reference)
        FSL_TABLE_CELLS(table, "");
    else if (sweep->has_reference)
        fsl_table_cell(table, "%.2fx", row->reference_ratio);
    if (sweep->measured)
        FSL_TABLE_CELLS(
            table,
            isnan(row->measured_peak_bytes) ? "-" : fsl_bytes_text((size_t)row->measured_peak_bytes).text,
            isnan(row->step_seconds) ? "-" : fsl_duration_text(row->step_seconds).text);
}

static bool print_largest(FILE *stream, const fsl_sweep *sweep, fsl_error *err)
{
    fsl_table table = {.align = "llr", .indent = 2};
    fprintf(stream, "\nThe largest batch that fits in %s:\n", fsl_bytes_text(sweep->limit_bytes).text);
    for (size_t i = 0; i < sweep->series_count; i++) {
        FSL_TABLE_CELLS(&table, sweep->series[i].model, fsl_plan_kind_name(sweep->series[i].request.kind));
        add_batch(&table, sweep->series[i].largest);
    }
    return fsl_table_print(&table, stream, err);
}

bool fsl_sweep_print(FILE *stream, const fsl_sweep *sweep, fsl_error *err)
{
    char align[] = "llrrrlrrr";
    align[6 + sweep->has_reference + 2 * sweep->measured] = '\0';
    fsl_table table = {.align = align, .indent = 2};
    FSL_TABLE_CELLS(&table, "model", "plan", "batch", "peak", "arithmetic", "fits");
    if (sweep->has_reference) FSL_TABLE_CELLS(&table, "to reference");
    if (sweep->measured) FSL_TABLE_CELLS(&table, "measured", "step");
    for (size_t i = 0; i < sweep->series_count; i++)
        for (size_t row = 0; row < sweep->row_count; row++)
            add_row(&table, sweep, &sweep->series[i], &sweep->series[i].rows[row]);
    return fsl_table_print(&table, stream, err) && print_largest(stream, sweep, err);
}

static void write_integer(fsl_csv *csv, double value)
{
    if (isnan(value))
        fsl_csv_text(csv, NULL);
    else
        fsl_csv_integer(csv, (long long)value);
}

static void write_row(fsl_csv *csv, const fsl_sweep_series *series, const fsl_sweep_row *row)
{
    fsl_batch_shape batch = row->batch;
    fsl_csv_text(csv, series->model);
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
    fsl_csv_end_row(csv);
}

void fsl_sweep_write_csv(FILE *stream, const fsl_sweep *sweep)
{
    fsl_csv csv = {.stream = stream};
    fputs("model,plan,batch_size,ways,shots,queries,peak_bytes,host_bytes,arithmetic_ratio,fits,reference_"
          "ratio,"
          "measured_peak_bytes,step_seconds\n",
          stream);
    for (size_t i = 0; i < sweep->series_count; i++)
        for (size_t row = 0; row < sweep->row_count; row++)
            write_row(&csv, &sweep->series[i], &sweep->series[i].rows[row]);
}

static int compare_points(const void *left, const void *right)
{
    const fsl_point *a = left, *b = right;
    return (a->x > b->x) - (a->x < b->x);
}

bool fsl_sweep_plot(FILE *svg, const fsl_sweep *sweep, fsl_error *err)
{
    enum { WIDTH = 900, HEIGHT = 500, MOST_SERIES = 2 * FSL_PLAN_KIND_COUNT };
    size_t rows = sweep->row_count, count = sweep->series_count,
           plans = count / (sweep->has_reference ? 2 : 1);
    fsl_point *points = fsl_calloc(count * rows, sizeof *points, err);
    if (!points) return false;
    fsl_series lines[MOST_SERIES + 1];
    char names[MOST_SERIES + 1][FSL_NAME_SIZE];
    for (size_t i = 0; i < count; i++) {
        const fsl_sweep_series *series = &sweep->series[i];
        for (size_t row = 0; row < rows; row++)
            points[i * rows + row] =
                (fsl_point){series->rows[row].batch.images, (double)series->rows[row].peak_bytes / FSL_MIB};
        qsort(&points[i * rows], rows, sizeof *points, compare_points);
        snprintf(names[i], sizeof names[i], "%.60s %s", series->model,
                 fsl_plan_kind_name(series->request.kind));
        fsl_pen pen = {.colour = fsl_svg_colour(i % plans), .width = 2, .dashed = series->is_reference};
        lines[i] = (fsl_series){names[i], &points[i * rows], rows, pen, true};
    }
    double limit = (double)sweep->limit_bytes / FSL_MIB;
    fsl_point ceiling[] = {{points[0].x, limit}, {points[rows - 1].x, limit}};
    snprintf(names[count], sizeof names[count], "limit, %s", fsl_bytes_text(sweep->limit_bytes).text);
    lines[count] = (fsl_series){names[count], ceiling, FSL_COUNT(ceiling), {.colour = "#222222"}, false};

    fsl_axes axes = {.title = sweep->title,
                     .box = {0, 0, WIDTH, HEIGHT},
                     .x = {.label = "images in a step", .log = true},
                     .y = {.label = "peak memory, MiB", .log = true}};
    fsl_svg_begin(svg, WIDTH, HEIGHT, sweep->title);
    fsl_chart_draw(svg, &axes, lines, count + 1);
    fsl_svg_end(svg);
    free(points);
    return true;
}
