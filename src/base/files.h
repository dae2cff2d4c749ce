/* Paths, whole-file reads, and writes that either finish or leave the old file as it was. */
#ifndef FSL_BASE_FILES_H
#define FSL_BASE_FILES_H

#include <stddef.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

/* The caller frees each returned path. */
char *fsl_path_join(const char *folder, const char *name, fsl_error *err);
char *fsl_path_beside(const char *path, const char *name, fsl_error *err); /* in the folder of `path` */
char *fsl_path_expand_home(const char *path, fsl_error *err);
char *fsl_path_absolute(const char *path, fsl_error *err); /* the path need not exist */

bool fsl_path_exists(const char *path);
bool fsl_path_is_folder(const char *path);

/* Whether two stats are of one file. Some FUSE and WSL drives give several files one inode number, so the
 * type, the size and the time of the last change must agree too. */
bool fsl_same_file(const struct stat *a, const struct stat *b);

/* Whether writing to both would write one file, which need not exist yet. */
bool fsl_paths_lead_to_one_file(const char *a, const char *b);

/* Makes the folder and any parents that are missing. */
bool fsl_folder_create(const char *path, fsl_error *err);

/* Reads a file of at most `limit` bytes; a missing or longer one is bad input. The caller frees *out. */
bool fsl_file_read(unsigned char **out, size_t *size, const char *path, size_t limit, fsl_error *err);

/* The same, then fsl_text_decode. */
bool fsl_file_read_text(char **out, const char *path, size_t limit, fsl_error *err);

/* Flushes and syncs; false sets errno. A drive that cannot sync, as some under FUSE and WSL, is no failure.
 */
bool fsl_file_sync(FILE *stream);

typedef enum {
    FSL_LOCK_TAKEN,
    FSL_LOCK_UNSUPPORTED, /* the file is open, but its drive has no locks; errno says why */
    FSL_LOCK_BUSY,
    FSL_LOCK_FAILED, /* to open it; errno says why */
} fsl_lock_result;

/* Opens the file for writing, or creates it, and locks it until *descriptor is closed. The kernel does that
 * when the process ends, however it ends, so no lock goes stale. Its holder may remove or rename the file. */
fsl_lock_result fsl_file_lock(int *descriptor, const char *path);

/* Renames the file to the first of path.1, path.2, ... that is free. The caller frees *aside either way. */
bool fsl_file_put_aside(char **aside, const char *path, fsl_error *err);

/* Write to `stream` without checking; the commit reports any failure. */
typedef struct {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for a pipe, a device or a standard stream, which is written directly */
    int lock;        /* on the temporary file */
} fsl_output_file;

/* A file that another command is writing is refused. */
bool fsl_output_open(fsl_output_file *file, const char *path, fsl_error *err);

/* For long files, where a full disk should show at once. On failure the file is discarded. */
bool fsl_output_write(fsl_output_file *file, const void *bytes, size_t size, fsl_error *err);

/* Reports the errno `cause` as a failure to write the file, discards it, and is false. */
bool fsl_output_failed(fsl_output_file *file, int cause, fsl_error *err);

/* Syncs, then renames over `path`. The file is closed either way. */
bool fsl_output_commit(fsl_output_file *file, fsl_error *err);

/* Accepts a zeroed or committed file, so it can stand on every way out. */
void fsl_output_discard(fsl_output_file *file);

/* Removes the temporary files of all open outputs. A signal handler may call it. */
void fsl_output_remove_unfinished(void);

/* Open, write and commit in one. */
bool fsl_file_write_text(const char *path, const char *text, fsl_error *err);

#endif
