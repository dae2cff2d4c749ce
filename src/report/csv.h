/* CSV as RFC 4180 has it, with LF line ends. Whoever owns the stream checks it for errors. */
#ifndef FSL_REPORT_CSV_H
#define FSL_REPORT_CSV_H

#include <stdio.h>

#include "base/error.h"

/* fsl_csv csv = {.stream = file.stream}; */
typedef struct {
    FILE *stream;
    bool in_row;
} fsl_csv;

/* NULL is an empty field. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void fsl_csv_text(fsl_csv *csv, const char *text);
void fsl_csv_integer(fsl_csv *csv, long long value);
void fsl_csv_real(fsl_csv *csv, double value); /* 7 significant digits; empty unless it is finite */
void fsl_csv_end_row(fsl_csv *csv);

#endif
