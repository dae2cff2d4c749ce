#include "data/image/decode.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/units.h"
#include "data/image/formats.h"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    size_t free_bytes;
} shared = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, FSL_DECODE_SHARED_BYTES};

static void take_share(size_t bytes)
{
    pthread_mutex_lock(&shared.lock);
    while (shared.free_bytes < bytes)
        pthread_cond_wait(&shared.returned, &shared.lock);
    shared.free_bytes -= bytes;
    pthread_mutex_unlock(&shared.lock);
}

static void return_share(size_t bytes)
{
    pthread_mutex_lock(&shared.lock);
    shared.free_bytes += bytes;
    pthread_cond_broadcast(&shared.returned);
    pthread_mutex_unlock(&shared.lock);
}

bool fsl_decoding_damaged(fsl_decoding *decoding, const char *cause)
{
    return fsl_reject(decoding->err, "this %s is damaged (%s); replace or remove it", decoding->format,
                      cause);
}

bool fsl_decoding_unsupported(fsl_decoding *decoding, const char *kind)
{
    return fsl_reject(decoding->err,
                      "it is %s, which fsltrain cannot read; convert it with ImageMagick's "
                      "`mogrify -format png FILE` and move the original away",
                      kind);
}

bool fsl_decoding_begin(fsl_decoding *decoding, const fsl_image_header *header)
{
    if (!header->height || !header->width) return fsl_decoding_damaged(decoding, "it has no pixels");
    if (FSL_MAX(header->height, header->width) > FSL_IMAGE_MAX_SIDE ||
        header->height * header->width > FSL_IMAGE_MAX_PIXELS)
        return fsl_reject(decoding->err,
                          "its %" PRIu64 "x%" PRIu64 " pixels are over the limit of %d a side and %d in all; "
                          "scale it down",
                          header->width, header->height, FSL_IMAGE_MAX_SIDE, FSL_IMAGE_MAX_PIXELS);
    if (header->held_bytes > FSL_DECODE_MAX_BYTES)
        return fsl_reject(decoding->err, "unpacking it takes %s at once, over the limit of %s; scale it down",
                          fsl_bytes_text(header->held_bytes).text, fsl_bytes_text(FSL_DECODE_MAX_BYTES).text);
    fsl_row_sink *sink = decoding->sink;
    if (!sink) return true;
    if (header->held_bytes > FSL_DECODE_THREAD_BYTES) {
        decoding->shared_bytes = FSL_MIN(header->held_bytes, FSL_DECODE_SHARED_BYTES);
        take_share(decoding->shared_bytes);
    }
    decoding->width = (int)header->width;
    decoding->samples = header->samples;
    fsl_picture_shape stored = {(int)header->height, decoding->width,
                                header->samples < 3 || sink->grey ? 1 : 3};
    return sink->begin(sink, stored, header->orientation, decoding->err);
}

static void lay_on_white(uint8_t *row, int width, int colours)
{
    const uint8_t *pixel = row;
    for (int x = 0; x < width; x++, pixel += colours + 1) {
        int alpha = pixel[colours];
        for (int c = 0; c < colours; c++)
            *row++ = (uint8_t)((pixel[c] * alpha + 255 * (255 - alpha) + 127) / 255);
    }
}

void fsl_decoding_row(fsl_decoding *decoding, uint8_t *row)
{
    if (decoding->samples % 2 == 0) lay_on_white(row, decoding->width, decoding->samples - 1);
    if (decoding->samples >= 3 && decoding->sink->grey)
        for (size_t x = 0; x < (size_t)decoding->width; x++)
            row[x] = fsl_luma(row + 3 * x);
    decoding->sink->row(decoding->sink, row);
}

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

bool fsl_image_decode(FILE *file, size_t size, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err)
{
    uint8_t start[FSL_SIGNATURE_BYTES] = {0};
    errno = 0;
    if (fseek(file, 0, SEEK_SET) != 0 || !fread(start, 1, sizeof start, file) ||
        fseek(file, 0, SEEK_SET) != 0)
        return fsl_reject(err, "cannot read it (%s); replace or remove it",
                          size ? strerror(errno) : "it is empty");
    fsl_image_format format = fsl_image_format_of(start);
    if (!format.name)
        return fsl_reject(err, "its content is not PNG, JPEG, BMP or TIFF; convert, replace or remove it");
    fsl_decoding decoding = {
        .file = file, .file_size = size, .format = format.name, .sink = sink, .scratch = scratch, .err = err};
    if (!format.decode) return fsl_decoding_unsupported(&decoding, format.name);
    if (size > FSL_IMAGE_MAX_FILE_BYTES)
        return fsl_reject(err, "it is over the limit of %s for an image; scale it down",
                          fsl_bytes_text(FSL_IMAGE_MAX_FILE_BYTES).text);
    bool ok = format.decode(&decoding);
    if (scratch && scratch->capacity > FSL_DECODE_THREAD_BYTES) fsl_scratch_release(scratch);
    if (decoding.shared_bytes) return_share(decoding.shared_bytes);
    return ok;
}

bool fsl_image_decode_path(const char *path, fsl_row_sink *sink, fsl_scratch *scratch, fsl_error *err)
{
    FILE *file;
    size_t size;
    if (!fsl_image_open(&file, &size, path, err)) return false;
    bool ok = fsl_image_decode(file, size, sink, scratch, err);
    fclose(file);
    return ok;
}
