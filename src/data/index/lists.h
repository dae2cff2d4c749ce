/* Parses a CSV, JSON or text list, whichever it is. */
#ifndef FSL_DATA_INDEX_LISTS_H
#define FSL_DATA_INDEX_LISTS_H

#include "data/index/list_reader.h"

/* `text` is what fsl_text_decode gives. */
bool fsl_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err);

/* Whether it is a table or JSON, and not bare lines. */
bool fsl_list_has_columns(const fsl_list_reader *reader, const char *text);

/* Whether the extension is one that lists have. */
bool fsl_list_named(const char *path);

/* The names that Hugging Face gives a folder's own list. Its entries lie beside it. */
extern const char *const fsl_metadata_names[2];
bool fsl_is_metadata(const char *path);

#endif
