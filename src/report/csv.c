#include "report/csv.h"

#include <math.h>
#include <string.h>

#include "base/formula.h"

static void start_field(fsl_csv *csv)
{
    if (csv->in_row) fputc(',', csv->stream);
    csv->in_row = true;
}

/* Some spreadsheets split at ; and tabs, and readers drop the spaces around a field that has no quotes. */
static bool needs_quotes(const char *text)
{
    return strpbrk(text, ",;\"\t\r\n") || *text == ' ' || (*text && text[strlen(text) - 1] == ' ');
}

void fsl_csv_text(fsl_csv *csv, const char *text)
{
    start_field(csv);
    if (!text) return;
    bool quoted = needs_quotes(text);
    if (quoted) fputc('"', csv->stream);
    if (fsl_needs_formula_guard(text)) fputc('\'', csv->stream);
    for (; *text; text++) {
        if (*text == '"') fputc('"', csv->stream);
        fputc(*text, csv->stream);
    }
    if (quoted) fputc('"', csv->stream);
}

void fsl_csv_integer(fsl_csv *csv, long long value)
{
    start_field(csv);
    fprintf(csv->stream, "%lld", value);
}

void fsl_csv_real(fsl_csv *csv, double value)
{
    start_field(csv);
    if (isfinite(value)) fprintf(csv->stream, "%.7g", value);
}

void fsl_csv_end_row(fsl_csv *csv)
{
    fputc('\n', csv->stream);
    csv->in_row = false;
}
