#include "report/table.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"

enum { COLUMN_GAP = 2, LONGEST_CELL = 4096 };

void fsl_table_cell(fsl_table *table, const char *format, ...)
{
    char text[LONGEST_CELL];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fsl_error unused;
    bool has_room = FSL_RESERVE(table->cells, table->capacity, table->count + 1, &unused);
    char *cell = has_room ? fsl_strdup(text, &unused) : NULL;
    if (cell)
        table->cells[table->count++] = cell;
    else
        table->out_of_memory = true;
}

void fsl_table_texts(fsl_table *table, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fsl_table_cell(table, "%s", texts[i]);
}

/* Spaces are held back until text follows them, so that no line ends in any. */
static void print_row(const fsl_table *table, char *const *cells, size_t count, const size_t *widths,
                      FILE *stream)
{
    size_t spaces = (size_t)table->indent;
    for (size_t i = 0; i < count; i++) {
        size_t padding = widths[i] - fsl_text_width(cells[i]);
        bool right = table->align[i] == 'r';
        spaces += right ? padding : 0;
        if (*cells[i]) {
            fprintf(stream, "%*s", (int)spaces, "");
            fsl_text_print(stream, cells[i]);
            spaces = 0;
        }
        spaces += COLUMN_GAP + (right ? 0 : padding);
    }
    fputc('\n', stream);
}

static void release(fsl_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
    *table = (fsl_table){.align = table->align, .indent = table->indent};
}

bool fsl_table_print(fsl_table *table, FILE *stream, fsl_error *err)
{
    size_t columns = strlen(table->align);
    assert(columns > 0 && columns <= FSL_TABLE_MAX_COLUMNS);
    size_t widths[FSL_TABLE_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->count; i++)
        widths[i % columns] = FSL_MAX(widths[i % columns], fsl_text_width(table->cells[i]));
    bool whole = !table->out_of_memory;
    for (size_t i = 0; whole && i < table->count; i += columns)
        print_row(table, table->cells + i, FSL_MIN(columns, table->count - i), widths, stream);
    release(table);
    if (whole) return true;
    return fsl_fail(err, "out of memory while laying out a table");
}
