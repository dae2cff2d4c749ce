#include "data/image/decoding.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/numbers.h"
#include "base/units.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    size_t free_bytes;
} shared_memory;

static shared_memory shared;

static void free_all_shares(void)
{
    shared = (shared_memory){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, FSL_DECODE_SHARED_BYTES};
}

/* A child process has none of the threads that hold a share. */
static void start_sharing(void)
{
    free_all_shares();
    pthread_atfork(NULL, NULL, free_all_shares);
}

static void take_share(size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_sharing);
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

bool fsl_decoding_out_of_memory(fsl_decoding *decoding)
{
    return fsl_fail(decoding->err,
                    "out of memory while reading this %s; close other programs, or scale it down",
                    decoding->format);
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
    decoding->header = *header;
    fsl_row_sink *sink = decoding->sink;
    if (!sink) return true;
    if (header->held_bytes > FSL_DECODE_THREAD_BYTES) {
        decoding->shared_bytes = FSL_MIN(header->held_bytes, FSL_DECODE_SHARED_BYTES);
        take_share(decoding->shared_bytes);
    }
    sink->found.depth = header->depth;
    fsl_picture_shape stored = {(int)header->height, (int)header->width,
                                header->samples < 3 || sink->grey ? 1 : 3};
    sink->needed = (fsl_pixel_box){.height = stored.height, .width = stored.width};
    return sink->begin(sink, stored, header->orientation, decoding->err);
}

static void lay_on_white(uint8_t *row, const fsl_image_header *header)
{
    int colours = header->samples - 1;
    const uint8_t *pixel = row;
    for (size_t x = 0; x < header->width; x++, pixel += colours + 1) {
        int alpha = pixel[colours];
        for (int c = 0; c < colours; c++) {
            int own = header->premultiplied ? FSL_MIN(pixel[c], alpha) : (pixel[c] * alpha + 127) / 255;
            *row++ = (uint8_t)(own + 255 - alpha);
        }
    }
}

void fsl_decoding_row(fsl_decoding *decoding, uint8_t *row)
{
    const fsl_image_header *header = &decoding->header;
    if (header->samples % 2 == 0) lay_on_white(row, header);
    if (header->samples >= 3 && decoding->sink->grey)
        for (size_t x = 0, width = header->width; x < width; x++)
            row[x] = fsl_luma(row + 3 * x);
    decoding->sink->row(decoding->sink, row);
}

void fsl_decoding_end(fsl_decoding *decoding)
{
    fsl_scratch *scratch = decoding->scratch;
    if (scratch && scratch->capacity > FSL_DECODE_THREAD_BYTES) fsl_scratch_release(scratch);
    if (decoding->shared_bytes) return_share(decoding->shared_bytes);
}
