#include "data/index/csv_fields.h"

#include "base/formula.h"

static void skip_blanks(fsl_csv_cursor *c)
{
    while ((*c->at == ' ' || *c->at == '\t') && *c->at != c->separator)
        c->at++;
}

static bool at_field_end(const fsl_csv_cursor *c)
{
    return !*c->at || *c->at == '\n' || *c->at == c->separator;
}

static size_t read_quoted(fsl_csv_cursor *c, char *field)
{
    size_t length = 0;
    size_t lines = 0;
    for (c->at++; c->at[0] != '"' || c->at[1] == '"'; c->at += 1 + (*c->at == '"')) {
        if (!*c->at || length == FSL_LIST_MAX_FIELD_BYTES) {
            c->problem = "a quote is not closed within the limit of 4095 bytes; close it";
            return 0;
        }
        lines += *c->at == '\n';
        field[length++] = *c->at;
    }
    c->at++;
    c->line += lines;
    skip_blanks(c);
    if (!at_field_end(c)) c->problem = "text follows a closing quote; write a quote inside a field twice";
    return length;
}

static size_t read_plain(fsl_csv_cursor *c, char *field)
{
    size_t length = 0;
    while (!at_field_end(c) && length < FSL_LIST_MAX_FIELD_BYTES)
        field[length++] = *c->at++;
    if (!at_field_end(c)) c->problem = "a field is over the limit of 4095 bytes; shorten it";
    while (length && (field[length - 1] == ' ' || field[length - 1] == '\t'))
        length--;
    return length;
}

static void skip_spaces(fsl_csv_cursor *c)
{
    while (c->separator == ' ' && *c->at == ' ')
        c->at++;
}

bool fsl_csv_read_field(fsl_csv_cursor *cursor, char field[FSL_LIST_FIELD_SIZE])
{
    fsl_csv_cursor *c = cursor;
    skip_spaces(c);
    skip_blanks(c);
    field[*c->at == '"' ? read_quoted(c, field) : read_plain(c, field)] = '\0';
    if (c->problem) return false;
    if (*field == '\'' && fsl_needs_formula_guard(field)) memmove(field, field + 1, strlen(field));
    c->row_ended = *c->at != c->separator;
    c->line += *c->at == '\n';
    c->at += *c->at != '\0';
    skip_spaces(c);
    return true;
}
