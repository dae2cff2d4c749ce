/* The fields of CSV text, as programs and spreadsheets save them. */
#ifndef FSL_DATA_INDEX_CSV_FIELDS_H
#define FSL_DATA_INDEX_CSV_FIELDS_H

#include "data/index/list_reader.h"

typedef struct {
    const char *at;
    size_t line;
    char separator; /* a space stands for any number of them */
    bool row_ended;
    const char *problem; /* after a failure: its cause and the way out */
} fsl_csv_cursor;

/* Reads the next field, without its quotes, the blanks around it and a guard against formulas, and moves past
 * its separator. */
bool fsl_csv_read_field(fsl_csv_cursor *cursor, char field[FSL_LIST_FIELD_SIZE]);

#endif
