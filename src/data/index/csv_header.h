/* Which columns of a table hold the file, the class, the group and the set. */
#ifndef FSL_DATA_INDEX_CSV_HEADER_H
#define FSL_DATA_INDEX_CSV_HEADER_H

#include <stdint.h>

#include "data/index/csv_fields.h"

/* The first two are in the order of data.columns. */
typedef enum {
    FSL_COLUMN_FILE,
    FSL_COLUMN_CLASS,
    FSL_COLUMN_GROUP,
    FSL_COLUMN_SET,
    FSL_COLUMN_BOX,
    FSL_COLUMN_ROLES
} fsl_column_role;

#define FSL_NO_COLUMN SIZE_MAX

typedef struct {
    fsl_csv_cursor start, rows;       /* at the header, and at the first row */
    size_t columns[FSL_COLUMN_ROLES]; /* all but the file may have FSL_NO_COLUMN */
    size_t width;
    bool by_number;        /* the columns were not found by name, so the first row may be a header or not */
    bool in_class_folders; /* EasyFSL's form, in which a file lies in the folder that its class names */
    bool repeated[FSL_COLUMN_ROLES]; /* two columns have that name */
} fsl_csv_header;

/* The header is the first line that names the columns, and it shows the separator. Titles come before it. */
bool fsl_csv_header_find(fsl_csv_header *out, const fsl_list_reader *reader, const char *text);

/* For records that name their own fields. Offer each name in turn; `columns` then has the best for each role.
 */
typedef struct {
    size_t columns[FSL_COLUMN_ROLES];
    int ranks[FSL_COLUMN_ROLES];
    bool repeated[FSL_COLUMN_ROLES];
} fsl_column_choice;

fsl_column_choice fsl_no_columns(void);
void fsl_offer_column(fsl_column_choice *choice, const fsl_list_reader *reader, const char *name,
                      size_t column);

/* Whether `field` is one of the usual names of a column of files. */
bool fsl_csv_names_files(const char *field);

#endif
