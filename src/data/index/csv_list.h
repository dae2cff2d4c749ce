/* Lists of images and their classes, as programs and spreadsheets save them. */
#ifndef FSL_DATA_INDEX_CSV_LIST_H
#define FSL_DATA_INDEX_CSV_LIST_H

#include "data/index/lists.h"

bool fsl_csv_list_has_header(const char *text);
bool fsl_csv_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err);

#endif
