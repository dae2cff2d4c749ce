/* Columns aligned for a terminal. */
#ifndef FSL_REPORT_TABLE_H
#define FSL_REPORT_TABLE_H

#include <stdio.h>

#include "base/error.h"

enum { FSL_TABLE_MAX_COLUMNS = 24 };

/* fsl_table table = {.align = "lrr"}; has one left-aligned and two right-aligned columns. */
typedef struct {
    const char *align;
    int indent;
    char **cells;
    size_t count, capacity;
    bool out_of_memory;
} fsl_table;

/* Cells fill each row from the left; a heading is a row like any other. The print reports any failure. */
void fsl_table_cell(fsl_table *table, const char *format, ...) FSL_PRINTF(2);
void fsl_table_texts(fsl_table *table, const char *const *texts, size_t count);
#define FSL_TABLE_CELLS(table, ...)                                                                          \
    fsl_table_texts(table, (const char *[]){__VA_ARGS__},                                                    \
                    sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

/* Prints the table with control characters escaped, and releases it either way. */
bool fsl_table_print(fsl_table *table, FILE *stream, fsl_error *err);

#endif
