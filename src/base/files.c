#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"

char *fsl_path_join(const char *folder, const char *name, fsl_error *err)
{
    size_t length = strlen(folder);
    return fsl_format(err, "%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "", name);
}

char *fsl_path_beside(const char *path, const char *name, fsl_error *err)
{
    const char *slash = strrchr(path, '/');
    return fsl_format(err, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

char *fsl_path_expand_home(const char *path, fsl_error *err)
{
    const char *home = getenv("HOME");
    bool at_home = home && path[0] == '~' && (path[1] == '/' || !path[1]);
    return at_home ? fsl_format(err, "%s%s", home, path + 1) : fsl_strdup(path, err);
}

char *fsl_path_absolute(const char *path, fsl_error *err)
{
    if (path[0] == '/') return fsl_strdup(path, err);
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) {
        fsl_error_set(err, FSL_FAILED, "%s: cannot find the working directory (%s); give an absolute path",
                      path, strerror(errno));
        return NULL;
    }
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    return fsl_path_join(folder, path, err);
}

bool fsl_path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool fsl_path_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool fsl_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_mode == b->st_mode &&
           a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Gives the last name in `path`, or NULL if its folder is missing. */
static const char *resolve_folder(char folder[PATH_MAX], const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char given[PATH_MAX];
    snprintf(given, sizeof given, "%.*s.", (int)(name - path), path);
    return realpath(given, folder) ? name : NULL;
}

bool fsl_paths_lead_to_one_file(const char *a, const char *b)
{
    struct stat file_a, file_b;
    if (stat(a, &file_a) == 0) return stat(b, &file_b) == 0 && fsl_same_file(&file_a, &file_b);
    char folder_a[PATH_MAX], folder_b[PATH_MAX];
    const char *name_a = resolve_folder(folder_a, a), *name_b = resolve_folder(folder_b, b);
    return name_a && name_b && strcmp(name_a, name_b) == 0 && strcmp(folder_a, folder_b) == 0;
}

bool fsl_folder_create(const char *path, fsl_error *err)
{
    char *prefix = fsl_strdup(path, err);
    if (!prefix) return false;
    int cause = *path ? 0 : ENOENT;
    for (size_t end = 1; !cause && path[end - 1]; end++) {
        if (path[end] && path[end] != '/') continue;
        prefix[end] = '\0';
        if (mkdir(prefix, 0777) != 0) cause = errno == EEXIST ? ENOTDIR : errno;
        if (fsl_path_is_folder(prefix)) cause = 0;
        prefix[end] = path[end];
    }
    free(prefix);
    if (!cause) return true;
    return fsl_fail(err, "%s: cannot make this folder (%s); choose another place", path, strerror(cause));
}

/* Reads to the end, since the size that a pipe or a /proc file states is not its length. */
static bool read_stream(unsigned char **bytes, size_t *size, FILE *stream, size_t limit, fsl_error *err)
{
    struct stat info;
    size_t stated = fstat(fileno(stream), &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    size_t capacity = 0;
    while (stated <= limit && *size <= limit && !feof(stream)) {
        if (!fsl_reserve(bytes, &capacity, FSL_MAX(stated, *size) + 1, 1, err)) return false;
        *size += fread(*bytes + *size, 1, capacity - *size, stream);
        if (ferror(stream)) return fsl_reject(err, "cannot read it (%s); check the path", strerror(errno));
    }
    if (stated > limit || *size > limit)
        return fsl_reject(err, "it is over the limit of %s for such a file; check that it is the right one",
                          fsl_bytes_text(limit).text);
    return true;
}

bool fsl_file_read(unsigned char **out, size_t *size, const char *path, size_t limit, fsl_error *err)
{
    *out = NULL;
    *size = 0;
    FILE *stream = fopen(path, "rbe");
    if (!stream) return fsl_reject(err, "%s: cannot open it (%s); check the path", path, strerror(errno));
    bool ok = read_stream(out, size, stream, limit, err);
    fclose(stream);
    if (ok) return true;
    free(*out);
    *out = NULL;
    return fsl_context(err, "%s", path);
}

bool fsl_file_read_text(char **out, const char *path, size_t limit, fsl_error *err)
{
    *out = NULL;
    unsigned char *bytes;
    size_t size;
    if (!fsl_file_read(&bytes, &size, path, limit, err)) return false;
    bool ok = fsl_text_decode(out, bytes, size, err);
    if (!ok) fsl_error_prefix(err, "%s", path);
    free(bytes);
    return ok;
}

bool fsl_file_sync(FILE *stream)
{
    if (fflush(stream) != 0) return false;
    return fsync(fileno(stream)) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

static bool is_still_named(int descriptor, const char *path)
{
    struct stat held, named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && fsl_same_file(&held, &named);
}

fsl_lock_result fsl_file_lock(int *descriptor, const char *path)
{
    /* The last holder may remove the file between our open and our lock. That does not happen time after
     * time, so a lasting mismatch is a drive whose inode numbers mean nothing. */
    enum { ATTEMPTS = 8 };
    for (int attempt = 1;; attempt++) {
        if ((*descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) < 0) return FSL_LOCK_FAILED;
        bool locked = flock(*descriptor, LOCK_EX | LOCK_NB) == 0;
        if (!locked && errno != EWOULDBLOCK) return FSL_LOCK_UNSUPPORTED;
        if (locked && (attempt == ATTEMPTS || is_still_named(*descriptor, path))) return FSL_LOCK_TAKEN;
        close(*descriptor);
        *descriptor = -1;
        if (!locked) return FSL_LOCK_BUSY;
    }
}

bool fsl_file_put_aside(char **aside, const char *path, fsl_error *err)
{
    *aside = NULL;
    for (int number = 1; !*aside || fsl_path_exists(*aside); number++) {
        free(*aside);
        if (!(*aside = fsl_format(err, "%s.%d", path, number))) return false;
    }
    if (rename(path, *aside) == 0) return true;
    return fsl_fail(err, "%s: cannot rename it (%s); choose another place", path, strerror(errno));
}
