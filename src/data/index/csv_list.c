#include "data/index/csv_list.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "data/index/csv_header.h"

#define COLUMNS_ADVICE "set data.columns=[file, class], by name or by number from 1"

typedef struct {
    char file[FSL_LIST_FIELD_SIZE], class_name[FSL_LIST_FIELD_SIZE];
    char group[FSL_LIST_FIELD_SIZE], set[FSL_LIST_FIELD_SIZE];
} row;

typedef struct {
    const fsl_list_reader *reader;
    fsl_csv_header header;
    row header_row;
    /* With no class column, the others are one-hot: where each one's name starts, or NULL if it is no class.
     */
    const char **class_columns;
} table;

bool fsl_csv_list_has_columns(const fsl_list_reader *reader, const char *text)
{
    fsl_csv_header header;
    return fsl_csv_header_find(&header, reader, text);
}

static bool read_column_names(table *t, fsl_error *err)
{
    const fsl_csv_header *header = &t->header;
    bool one_hot = header->columns[FSL_COLUMN_CLASS] == FSL_NO_COLUMN && !t->reader->files_only;
    if (one_hot && !(t->class_columns = fsl_calloc(header->width, sizeof *t->class_columns, err)))
        return false;
    fsl_csv_cursor c = header->start;
    for (size_t column = 0; column < header->width; column++) {
        const char *start = c.at;
        char name[FSL_LIST_FIELD_SIZE];
        fsl_csv_read_field(&c, name);
        if (column == header->columns[FSL_COLUMN_FILE]) memcpy(t->header_row.file, name, strlen(name) + 1);
        if (column == header->columns[FSL_COLUMN_CLASS])
            memcpy(t->header_row.class_name, name, strlen(name) + 1);
        bool is_group = column == header->columns[FSL_COLUMN_GROUP];
        if (one_hot && *name && !fsl_csv_names_files(name) && !is_group) t->class_columns[column] = start;
    }
    return true;
}

/* As in "1", "1.0" or "1.00". */
static bool is_digit(const char *field, char digit)
{
    return field[0] == digit && (!field[1] || (field[1] == '.' && !field[2 + strspn(field + 2, "0")]));
}

/* Returns the problem, or NULL. */
static const char *take_one_hot(row *out, const table *t, size_t column, const char *field)
{
    if (!t->class_columns[column] || !*field || is_digit(field, '0')) return NULL;
    if (!is_digit(field, '1') && column == t->header.columns[FSL_COLUMN_SET]) return NULL;
    if (!is_digit(field, '1'))
        return "no column has a usual name for the class, nor do the others hold only 0 and "
               "1; " COLUMNS_ADVICE;
    if (*out->class_name)
        return "this row has a 1 for several classes, and an image has one; remove the others or, if these "
               "columns are no classes, " COLUMNS_ADVICE;
    fsl_csv_cursor name = {.at = t->class_columns[column], .separator = t->header.start.separator};
    fsl_csv_read_field(&name, out->class_name);
    return NULL;
}

/* A field beyond the header is harmless after a column that is not used. After one that is, it is the rest of
 * a name that holds the separator. */
static bool may_be_longer(const table *t)
{
    const size_t *columns = t->header.columns;
    size_t last = t->header.width - 1;
    return !t->class_columns && columns[FSL_COLUMN_FILE] != last &&
           (columns[FSL_COLUMN_CLASS] != last || t->reader->files_only);
}

static bool repeats_header(const table *t, const row *cells)
{
    return !t->header.by_number && strcasecmp(cells->file, t->header_row.file) == 0 &&
           (t->class_columns || strcasecmp(cells->class_name, t->header_row.class_name) == 0);
}

/* Returns the problem, or NULL. It leaves `file` empty for a row that says nothing. */
static const char *read_row(row *out, fsl_csv_cursor *c, const table *t)
{
    const fsl_csv_header *header = &t->header;
    const char *problem = NULL;
    bool blank = true;
    out->file[0] = out->class_name[0] = out->group[0] = out->set[0] = '\0';
    c->row_ended = false;
    for (size_t column = 0; !c->row_ended; column++) {
        char other[FSL_LIST_FIELD_SIZE];
        char *field = column == header->columns[FSL_COLUMN_FILE]    ? out->file
                      : column == header->columns[FSL_COLUMN_CLASS] ? out->class_name
                                                                    : other;
        if (!fsl_csv_read_field(c, field)) return c->problem;
        if (column == header->columns[FSL_COLUMN_GROUP]) memcpy(out->group, field, strlen(field) + 1);
        if (column == header->columns[FSL_COLUMN_SET]) memcpy(out->set, field, strlen(field) + 1);
        blank = blank && !*field;
        if (column >= header->width && *field && !may_be_longer(t))
            return "this row has more fields than the first line; put quotes around a name that holds the "
                   "separator";
        if (column < header->width && t->class_columns && !problem)
            problem = take_one_hot(out, t, column, field);
    }
    if (blank || repeats_header(t, out)) { /* as where two lists were joined */
        out->file[0] = '\0';
        return NULL;
    }
    if (!*out->file) return "this row has no file name; fill it in, or remove the row";
    if (!problem && !*out->class_name && !t->reader->files_only)
        return "this row has no class; fill it in, or remove the row";
    return problem;
}

static bool add_row(const table *t, const row *cells, bool is_first, fsl_error *err)
{
    const size_t *columns = t->header.columns;
    fsl_list_entry entry = {cells->file,
                            .class_name = *cells->class_name ? cells->class_name : NULL,
                            .may_be_header = is_first && t->header.by_number,
                            .group = columns[FSL_COLUMN_GROUP] != FSL_NO_COLUMN ? cells->group : NULL,
                            .set = columns[FSL_COLUMN_SET] != FSL_NO_COLUMN ? cells->set : NULL,
                            .is_box = columns[FSL_COLUMN_BOX] != FSL_NO_COLUMN};
    char in_folder[2 * FSL_LIST_FIELD_SIZE];
    if (entry.class_name && cells->file[0] != '/') {
        snprintf(in_folder, sizeof in_folder, "%s/%s", cells->class_name, cells->file);
        *(t->header.in_class_folders ? &entry.path : &entry.other_path) = in_folder;
    }
    return t->reader->add(t->reader->context, &entry, err);
}

static bool add_rows(const table *t, fsl_error *err)
{
    fsl_csv_cursor c = t->header.rows;
    for (bool is_first = true; *c.at; is_first = false) {
        row cells;
        size_t line = c.line;
        const char *problem = read_row(&cells, &c, t);
        if (problem) return fsl_reject(err, "%s:%zu: %s", t->reader->name, line, problem);
        if (*cells.file && !add_row(t, &cells, is_first, err)) return false;
    }
    return true;
}

static bool no_columns(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    enum { SHOWN_BYTES = 200 };
    text += strspn(text, "\n");
    size_t length = strcspn(text, "\n");
    fsl_error_set(err, FSL_BAD_INPUT, "%s: ", reader->name);
    if (reader->columns)
        fsl_error_append(err, "it lacks the columns '%s' and '%s'", reader->columns[0], reader->columns[1]);
    else
        fsl_error_append(err, "no header names its columns as `filename,label` or the like");
    fsl_error_append(err, ", and it starts with '%.*s'; " COLUMNS_ADVICE,
                     (int)(length < SHOWN_BYTES ? length : SHOWN_BYTES), text);
    return false;
}

bool fsl_csv_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    table t = {.reader = reader};
    const fsl_csv_header *header = &t.header;
    if (!fsl_csv_header_find(&t.header, reader, text)) return no_columns(reader, text, err);
    if (header->repeated[FSL_COLUMN_FILE] || header->repeated[FSL_COLUMN_CLASS])
        return fsl_reject(
            err, "%s:%zu: two columns have the same name, and either could be the %s; rename one",
            reader->name, header->start.line, header->repeated[FSL_COLUMN_CLASS] ? "class" : "file");
    if (header->repeated[FSL_COLUMN_GROUP])
        return fsl_reject(err, "%s:%zu: two columns have the name that data.groups gives; rename one",
                          reader->name, header->start.line);
    if (header->columns[FSL_COLUMN_FILE] == header->columns[FSL_COLUMN_CLASS])
        return fsl_reject(err, "%s: one column cannot be both the file and the class; " COLUMNS_ADVICE,
                          reader->name);
    bool ok = read_column_names(&t, err) && add_rows(&t, err);
    free(t.class_columns);
    return ok;
}
