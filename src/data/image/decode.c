#include "data/image/decode.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/units.h"
#include "data/image/formats.h"

bool fsl_image_open(FILE **out, size_t *size, const char *path, fsl_error *err)
{
    *out = NULL;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat info;
    bool opened = descriptor >= 0 && fstat(descriptor, &info) == 0;
    if (opened && !S_ISREG(info.st_mode)) {
        close(descriptor);
        return fsl_reject(err, "it is not a regular file; give the path of an image");
    }
    if (opened && (*out = fdopen(descriptor, "rb"))) {
        *size = (size_t)info.st_size;
        return true;
    }
    int cause = errno;
    if (descriptor >= 0) close(descriptor);
    if (cause == ENOMEM || cause == EMFILE || cause == ENFILE)
        return fsl_fail(err, "cannot open it (%s); close other programs and retry", strerror(cause));
    return fsl_reject(err, "cannot open it (%s); check the path, or restore the file", strerror(cause));
}

static bool run_decoder(fsl_decoding *decoding)
{
    FILE *file = decoding->file;
    uint8_t start[FSL_SIGNATURE_BYTES] = {0};
    errno = 0;
    if (fseek(file, 0, SEEK_SET) != 0 || !fread(start, 1, sizeof start, file) ||
        fseek(file, 0, SEEK_SET) != 0)
        return fsl_reject(decoding->err, "cannot read it (%s); replace or remove it",
                          decoding->file_size ? strerror(errno) : "it is empty");
    fsl_image_format format = fsl_image_format_of(start);
    if (!format.name)
        return fsl_reject(decoding->err,
                          "its content is not " FSL_IMAGE_FORMATS "; convert, replace or remove it");
    decoding->format = format.name;
    if (!format.decode) return fsl_decoding_unsupported(decoding, format.name);
    if (decoding->file_size > FSL_IMAGE_MAX_FILE_BYTES)
        return fsl_reject(decoding->err, "it is over the limit of %s for an image; scale it down",
                          fsl_bytes_text(FSL_IMAGE_MAX_FILE_BYTES).text);
    bool ok = format.decode(decoding);
    fsl_decoding_end(decoding);
    return ok;
}

bool fsl_image_inspect(fsl_image_header *out, FILE *file, size_t size, fsl_error *err)
{
    fsl_decoding decoding = {.file = file, .file_size = size, .err = err};
    bool ok = run_decoder(&decoding);
    *out = decoding.header;
    return ok;
}

bool fsl_image_decode(FILE *file, size_t size, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err)
{
    fsl_image_findings *found = &sink->found;
    *found = (fsl_image_findings){.least = INFINITY, .most = -INFINITY};
    if (!run_decoder(&(fsl_decoding){file, size, .sink = sink, .scratch = scratch, .err = err})) return false;
    return found->depth != FSL_DEPTH_NEEDS_RANGE || fsl_value_range_is_set(sink->range) ||
           fsl_reject(
               err,
               "its values, from %g to %g, are signed, floating-point or of 32 bits, so nothing says which "
               "is black and which white; set data.range=[low, high] for the whole set",
               found->least, found->most);
}

/* A file is read again in every epoch, and on any thread. */
static void warn_of_lost_pixels(const char *path)
{
    enum { MOST_NAMED = 20 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t named[MOST_NAMED];
    static size_t count;
    uint64_t hash = fsl_hash_text(path);
    pthread_mutex_lock(&lock);
    bool is_new = count < MOST_NAMED;
    for (size_t i = 0; i < count; i++)
        is_new &= named[i] != hash;
    if (is_new) {
        named[count++] = hash;
        fsl_warn("%s: " FSL_LOST_PIXELS "%s", path,
                 count == MOST_NAMED ? "; further ones are not named" : "");
    }
    pthread_mutex_unlock(&lock);
}

bool fsl_image_decode_path(const char *path, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err)
{
    FILE *file;
    size_t size;
    if (!fsl_image_open(&file, &size, path, err)) return false;
    fsl_image_header header;
    bool ok =
        sink ? fsl_image_decode(file, size, sink, scratch, err) : fsl_image_inspect(&header, file, size, err);
    fclose(file);
    if (ok && sink && sink->found.filled_in) warn_of_lost_pixels(path);
    return ok;
}

static bool accept_shape(fsl_row_sink *sink, fsl_picture_shape stored, fsl_orientation orientation,
                         fsl_error *err)
{
    (void)sink, (void)stored, (void)orientation, (void)err;
    return true;
}

static void drop_row(fsl_row_sink *sink, const uint8_t *pixels)
{
    (void)sink, (void)pixels;
}

bool fsl_image_examine(fsl_image_findings *out, const char *path, fsl_value_range range, fsl_error *err)
{
    fsl_row_sink nowhere = {.begin = accept_shape, .row = drop_row, .range = range};
    fsl_scratch scratch = {0};
    bool ok = fsl_image_decode_path(path, &nowhere, &scratch, err);
    fsl_scratch_release(&scratch);
    *out = nowhere.found;
    return ok;
}
