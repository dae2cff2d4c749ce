/* A data set is an index: its classes, and for each image a path or a recipe. It holds no pixels. */
#ifndef FSL_DATA_DATASET_H
#define FSL_DATA_DATASET_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/monitor.h"
#include "data/image/picture.h"

enum { FSL_DATASET_MAX_IMAGES = 1 << 24 };

typedef enum { FSL_SOURCE_FILES, FSL_SOURCE_GLYPHS, FSL_SOURCE_RANDOM } fsl_source_kind;
typedef enum { FSL_SET_TRAIN, FSL_SET_VAL, FSL_SET_TEST, FSL_SET_COUNT } fsl_set_role;

typedef struct {
    char *name;          /* with its accents composed */
    size_t first, count; /* its images, in `items` */
    int turns;           /* quarter turns anticlockwise, given to each image */
    uint64_t draw;       /* a hash of its name as the source spells it, which decides its part of a split */
} fsl_class;

typedef struct {
    char *path;      /* NULL if the image is generated */
    int32_t label;   /* its class; -1 in a list of paths */
    uint32_t key;    /* equal for equal images: a checksum of a file's start, or a generated image's number */
    uint32_t size;   /* of its file, in bytes */
    uint32_t pixels; /* as it is stored */
    uint16_t name_at;  /* where in `path` the part below the source starts */
    uint16_t group_at; /* 0, or where the name of its group follows `path` in that allocation (groups.h) */
    uint16_t width;    /* upright; 0 if it is unknown */
    bool grey;
    bool deep; /* it has 9 to 16 bits */
} fsl_item;

/* A file's path below its source or data.root, which stays the same when the set is moved. */
static inline const char *fsl_item_name(const fsl_item *item)
{
    const char *name = item->path + item->name_at;
    return name + (*name == '/');
}

typedef enum {
    FSL_OMITTED_STRAY,      /* no image, or met before: harmless */
    FSL_OMITTED_UNREADABLE, /* meant as an image, but missing, damaged or of a format that we cannot read */
    FSL_OMITTED_KINDS
} fsl_omission_kind;

typedef struct {
    fsl_omission_kind kind;
    char *path;
    char *reason; /* for an unreadable file, the cause and the way out */
} fsl_omission;

typedef struct fsl_given_image fsl_given_image; /* given.h */

typedef struct {
    char *name; /* for messages: the source as it was given */
    fsl_source_kind kind;
    fsl_class *classes; /* in byte order of their names; none is empty */
    size_t class_count;
    fsl_item *items; /* class by class, in byte order of their paths */
    size_t count;
    fsl_omission *omissions; /* files that were met and left out */
    size_t omission_count;
    size_t *episode_classes; /* the classes that episodes draw from, or NULL for all */
    size_t episode_class_count;
    bool by_own_list; /* its folder's metadata, or a column for the split, says which images it has */
    const fsl_given_image *given; /* NULL, or what to read in place of each item's path; borrowed */
} fsl_dataset;

typedef struct {
    const char *const *roots; /* folders that a list's entries are looked up in first */
    size_t root_count;
    int threads;                          /* for reading headers; 0 is 1 */
    fsl_set_role role;                    /* `glyphs` has other classes for each role */
    size_t random_classes, random_images; /* the size of `random`; images are per class */
    int class_depth; /* folders this far below the source are the classes; with 0, each folder of images is */
    const char *const *columns; /* a list's column of files and its column of classes, or NULL */
    fsl_value_range range;
    const char *groups;         /* a list's column, or else a regular expression; or NULL */
    const char *const *exclude; /* globs */
    size_t exclude_count;
    bool by_split_column; /* a list that has a column for the split gives only its `rows` */
    fsl_set_role rows;
    /* For a run that began before a folder's metadata and a column for the split were heeded. They are passed
     * over, with a warning. */
    bool keeps_old_reading;
} fsl_dataset_options;

/* The set that a folder of this name holds, or FSL_SET_COUNT. */
fsl_set_role fsl_set_role_named(const char *name, size_t length);

/* "training", "validation" or "test". */
const char *fsl_set_word(fsl_set_role role);

/* "glyphs", "random", or else files. */
fsl_source_kind fsl_source_kind_of(const char *source);

/* Indexes a folder, a CSV, JSON or text list, "glyphs" or "random", and reads each file's header.
 * Unreadable files become omissions: call fsl_dataset_require_readable before relying on the set. */
bool fsl_dataset_open(fsl_dataset **out, const char *source, const fsl_dataset_options *options,
                      fsl_error *err);

/* Refuses a set that left out an unreadable file, and names the first few. */
bool fsl_dataset_require_readable(const fsl_dataset *set, fsl_error *err);

/* Decodes each file in full, and omits those that fail as if their headers had. That can empty the set. */
bool fsl_dataset_verify(fsl_dataset *set, const fsl_dataset_options *options, const fsl_monitor *monitor,
                        fsl_error *err);

/* Files, folders and lists as a set with no classes, in the order given; a folder's files are sorted and its
 * strays skipped. Missing and unreadable files stay in, for the loader to report one by one. */
bool fsl_dataset_of_paths(fsl_dataset **out, const char *const *paths, size_t count,
                          const fsl_dataset_options *options, fsl_error *err);

void fsl_dataset_free(fsl_dataset *set);

size_t fsl_dataset_omitted(const fsl_dataset *set, fsl_omission_kind kind);

/* The class of this name, or -1. */
int32_t fsl_dataset_find_class(const fsl_dataset *set, const char *name);

/* The first class with the fewest images. The set has a class. */
const fsl_class *fsl_dataset_smallest_class(const fsl_dataset *set);

/* Leaves the classes of fewer images out of episodes. They stay in the set. */
bool fsl_dataset_limit_episodes(fsl_dataset *set, size_t least_images, fsl_error *err);

/* The classes that episodes draw from, and the first of them with the fewest images, or NULL. */
size_t fsl_dataset_episode_classes(const fsl_dataset *set);
const fsl_class *fsl_dataset_episode_class(const fsl_dataset *set, size_t index);
const fsl_class *fsl_dataset_smallest_episode_class(const fsl_dataset *set);

#endif
