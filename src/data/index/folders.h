/* Finds the files in folders. Which of them are images is decided later, by their content. */
#ifndef FSL_DATA_INDEX_FOLDERS_H
#define FSL_DATA_INDEX_FOLDERS_H

#include <dirent.h>

#include "data/index/builder.h"

typedef enum {
    FSL_WALK_CLASSES, /* each folder is a class, named by its path below the top, whose own name is "" */
    FSL_WALK_ALL,     /* every file below the top */
    FSL_WALK_TOP,     /* the top's own files */
} fsl_walk_kind;

typedef struct {
    fsl_walk_kind kind;
    int class_depth; /* if it is set: deeper folders are part of a class, and those above are named "" too */
} fsl_walk;

/* Links are followed, and no folder is read twice. */
bool fsl_folder_walk(fsl_builder *builder, const char *top, fsl_walk how, fsl_error *err);

/* The length of the first `class_depth` names of a path. A depth of 0, or a shorter path, gives all of it. */
size_t fsl_folder_class_length(const char *path, int class_depth);

/* The name of the next folder in `folder` that is not hidden, or NULL. */
const char *fsl_next_folder(DIR *stream, const char *folder);

/* Those that it would give. SIZE_MAX if the folder cannot be listed, so that reading it reports why. */
size_t fsl_count_folders(const char *folder);

/* Hidden files, and what desktops, archivers and file servers leave about. */
bool fsl_name_is_litter(const char *name);
#define FSL_LITTER_REASON "it is hidden, or the system's"

#endif
