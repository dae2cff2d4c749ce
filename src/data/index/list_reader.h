/* What the parsers of lists are given, and the entries that they give back. None of them looks at the files
 * that a list names. */
#ifndef FSL_DATA_INDEX_LIST_READER_H
#define FSL_DATA_INDEX_LIST_READER_H

#include <stddef.h>

#include "base/error.h"

enum { FSL_LIST_MAX_BYTES = 512 << 20, FSL_LIST_MAX_JSON_BYTES = 8 << 20, FSL_LIST_MAX_FIELD_BYTES = 4095 };
enum { FSL_LIST_FIELD_SIZE = FSL_LIST_MAX_FIELD_BYTES + 1 };

#define FSL_BOXES_ADVICE                                                                                     \
    "this is a detector's list of boxes, and fsltrain labels whole images; cut each box out, as Pillow's "   \
    "crop((xmin, ymin, xmax, ymax)) does, and save it in a folder for its class"

typedef struct {
    const char *path;       /* as it was written */
    const char *other_path; /* another reading of the entry, to try if that is not found; or NULL */
    const char *class_name; /* NULL for a file that is listed with none */
    bool is_folder;         /* of the class's images; else one image */
    bool may_be_header;     /* it is the first row, and nothing else says whether that names the columns */
    int turns;
    const char *group; /* NULL if the list has no column for it; likewise the next */
    const char *set;   /* such as "train" */
    bool is_box;       /* the list has columns for a box in the image */
} fsl_list_entry;

typedef struct {
    const char *name; /* of the list: it starts each error, and its extension hints at the format */
    bool (*add)(void *context, const fsl_list_entry *entry, fsl_error *err);
    void *context;
    const char *const *columns; /* the user's choice of the file's and the class's; or NULL */
    bool files_only;            /* the classes are not wanted, so they may be missing */
    const char *groups;         /* the user's choice of the group's column; or NULL */
} fsl_list_reader;

#endif
