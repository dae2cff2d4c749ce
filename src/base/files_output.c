/* The part of files.h that writes a file under another name, and renames it when it is whole. */
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/numbers.h"

/* For a signal handler. No command has nearly this many outputs open at once. */
static _Atomic(const char *) unfinished[16];

static void replace_unfinished(const char *old, const char *new)
{
    for (size_t i = 0; i < FSL_COUNT(unfinished); i++) {
        const char *expected = old;
        if (atomic_compare_exchange_strong(&unfinished[i], &expected, new)) return;
    }
}

void fsl_output_remove_unfinished(void)
{
    for (size_t i = 0; i < FSL_COUNT(unfinished); i++) {
        const char *path = unfinished[i];
        if (path) unlink(path);
    }
}

bool fsl_output_failed(fsl_output_file *file, int cause, fsl_error *err)
{
    const char *way_out = cause == ENOSPC || cause == EDQUOT ? "free some space" : "choose another place";
    fsl_error_set(err, FSL_FAILED, "%s: cannot write it (%s); %s", file->path, strerror(cause), way_out);
    fsl_output_discard(file);
    return false;
}

/* A growing log's size and time cannot be compared, and inode numbers may repeat, so paths decide. */
static bool is_open_as(const char *link, int descriptor)
{
    struct stat target, open_file;
    if (stat(link, &target) != 0 || fstat(descriptor, &open_file) != 0 || open_file.st_dev != target.st_dev ||
        open_file.st_ino != target.st_ino)
        return false;
    char own_link[32], path[PATH_MAX], own_path[PATH_MAX];
    snprintf(own_link, sizeof own_link, "/proc/self/fd/%d", descriptor);
    return !realpath(link, path) || !realpath(own_link, own_path) || strcmp(path, own_path) == 0;
}

/* The descriptor behind a link such as /dev/stdout, or -1. Its file may be a log that must not be replaced.
 */
static int standard_descriptor(const char *link)
{
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (is_open_as(link, descriptor)) return descriptor;
    return -1;
}

static bool open_descriptor(fsl_output_file *file, int descriptor, fsl_error *err)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && (file->stream = fdopen(copy, "wb"))) return true;
    int cause = errno;
    if (copy >= 0) close(copy);
    return fsl_output_failed(file, cause, err);
}

/* The lock keeps two commands with one output from writing into one temporary file. Where there are no locks,
 * each takes a name of its own, which a kill -9 would leave behind for good. */
static fsl_lock_result claim_temporary(char **name, int *lock, const char *path, fsl_error *err)
{
    if (!(*name = fsl_format(err, "%s.partial", path))) return FSL_LOCK_FAILED;
    fsl_lock_result result = fsl_file_lock(lock, *name);
    if (result != FSL_LOCK_UNSUPPORTED) return result;
    close(*lock);
    unlink(*name);
    free(*name);
    if (!(*name = fsl_format(err, "%s.%ld.partial", path, (long)getpid()))) return FSL_LOCK_FAILED;
    return fsl_file_lock(lock, *name);
}

/* A file that is replaced keeps its group and its mode, as one that is written over would. Some drives have
 * neither. */
static void take_access_of_target(const fsl_output_file *file, mode_t added)
{
    struct stat old;
    if (stat(file->path, &old) != 0) return;
    mode_t mode = old.st_mode & ACCESSPERMS;
    /* If the group must be another, it gets no more than everybody. */
    if (fchown(file->lock, (uid_t)-1, old.st_gid) != 0) mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(file->lock, mode | added);
}

static bool open_temporary(fsl_output_file *file, fsl_error *err)
{
    char *name;
    fsl_lock_result result = claim_temporary(&name, &file->lock, file->path, err);
    if (result == FSL_LOCK_FAILED || result == FSL_LOCK_BUSY) {
        if (result == FSL_LOCK_BUSY)
            fsl_error_set(err, FSL_BAD_INPUT,
                          "%s: another command is writing it; wait for that one, or choose another name",
                          file->path);
        else if (name)
            fsl_output_failed(file, errno, err);
        free(name);
        fsl_output_discard(file);
        return false;
    }
    file->temporary = name;
    replace_unfinished(NULL, name);
    take_access_of_target(file, S_IWUSR); /* so that what a kill leaves can be written over */
    /* A killed command may have left bytes there. Only an ordinary file can be cut. */
    if (ftruncate(file->lock, 0) != 0 && errno != EINVAL) return fsl_output_failed(file, errno, err);
    return open_descriptor(file, file->lock, err);
}

static void release_temporary(fsl_output_file *file)
{
    close(file->lock);
    free(file->temporary);
    file->temporary = NULL;
}

bool fsl_output_open(fsl_output_file *file, const char *path, fsl_error *err)
{
    *file = (fsl_output_file){0};
    struct stat info;
    bool direct = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    bool is_link = lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
    int descriptor = is_link ? standard_descriptor(path) : -1;
    /* A link is followed, so that the rename replaces its target and not the link. */
    char target[PATH_MAX];
    file->path = fsl_strdup(is_link && !direct && realpath(path, target) ? target : path, err);
    if (!file->path) return false;
    if (descriptor >= 0) {
        fflush(NULL); /* what the process has already written there comes first */
        return open_descriptor(file, descriptor, err);
    }
    if (!direct) return open_temporary(file, err);
    file->stream = fopen(path, "wbe");
    if (file->stream) return true;
    return fsl_output_failed(file, errno, err);
}

bool fsl_output_write(fsl_output_file *file, const void *bytes, size_t size, fsl_error *err)
{
    if (fwrite(bytes, 1, size, file->stream) == size) return true;
    return fsl_output_failed(file, errno, err);
}

/* Makes the rename itself survive a power cut. Some file systems cannot sync a folder. */
static void sync_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash) slash[1] = '\0';
    int folder = open(slash ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

bool fsl_output_commit(fsl_output_file *file, fsl_error *err)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return fsl_output_failed(file, errno ? errno : EIO, err);
    if (file->temporary && !fsl_file_sync(file->stream)) return fsl_output_failed(file, errno, err);
    int closed = fclose(file->stream);
    file->stream = NULL;
    if (closed != 0) return fsl_output_failed(file, errno, err);
    if (file->temporary) {
        take_access_of_target(file, 0);
        replace_unfinished(file->temporary, NULL);
        if (rename(file->temporary, file->path) != 0) return fsl_output_failed(file, errno, err);
        sync_parent(file->temporary);
        release_temporary(file);
    }
    fsl_output_discard(file);
    return true;
}

void fsl_output_discard(fsl_output_file *file)
{
    if (file->stream) fclose(file->stream);
    if (file->temporary) {
        replace_unfinished(file->temporary, NULL);
        unlink(file->temporary);
        release_temporary(file);
    }
    free(file->path);
    *file = (fsl_output_file){0};
}

bool fsl_file_write_text(const char *path, const char *text, fsl_error *err)
{
    fsl_output_file file;
    if (!fsl_output_open(&file, path, err)) return false;
    if (!fsl_output_write(&file, text, strlen(text), err)) return false;
    return fsl_output_commit(&file, err);
}
