/* The text of CSV, JSON and plain lists, as entries. Nothing here looks at the files that they name. */
#ifndef FSL_DATA_INDEX_LISTS_H
#define FSL_DATA_INDEX_LISTS_H

#include <stddef.h>

#include "base/error.h"

enum { FSL_LIST_MAX_BYTES = 512 << 20, FSL_LIST_MAX_JSON_BYTES = 8 << 20, FSL_LIST_MAX_FIELD_BYTES = 4095 };

typedef struct {
    const char *class_name;
    const char *path; /* as it was written */
    bool is_folder;   /* of the class's images; else one image */
    int turns;
} fsl_list_entry;

typedef struct {
    const char *name; /* of the list: it starts each error, and its extension hints at the format */
    bool (*add)(void *context, const fsl_list_entry *entry, fsl_error *err);
    void *context;
} fsl_list_reader;

/* `text` is what fsl_text_decode gives. */
bool fsl_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err);

/* The length of a class's name without its "/rot090" or the like, whose turns go to *turns. */
size_t fsl_list_unturned_length(const char *name, int *turns);

#endif
