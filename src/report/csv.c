#include "report/csv.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

static void start_field(fsl_csv *csv)
{
    if (csv->in_row) fputc(',', csv->stream);
    csv->in_row = true;
}

/* A class that is named -1 is only a number. */
static bool is_formula(const char *text)
{
    double number;
    const char *first = text + strspn(text, " ");
    return *first && strchr("=+-@\t\r\n", *first) && !fsl_parse_real(&number, text);
}

void fsl_csv_text(fsl_csv *csv, const char *text)
{
    start_field(csv);
    if (!text) return;
    bool quoted = strpbrk(text, ",;\"\t\r\n") != NULL; /* some spreadsheets split at ; and tabs */
    if (quoted) fputc('"', csv->stream);
    if (is_formula(text)) fputc('\'', csv->stream);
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
