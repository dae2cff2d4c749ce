/* JSON lists: EasyFSL's of class folders, that of files and labels which many papers' code uses, and records,
 * one to a line or in an array, which are read as a table's rows are. */
#ifndef FSL_DATA_INDEX_JSON_LIST_H
#define FSL_DATA_INDEX_JSON_LIST_H

#include "data/index/list_reader.h"

bool fsl_json_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err);
bool fsl_json_lines_parse(const fsl_list_reader *reader, const char *text, fsl_error *err);

#endif
