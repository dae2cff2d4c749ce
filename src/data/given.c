#include "data/given.h"

#include <string.h>

#include "base/log.h"
#include "data/image/decode.h"
#include "data/index/builder.h"

enum { MOST_CHANNELS = 4 };

static bool check_image(const fsl_given_image *image, fsl_error *err)
{
    if ((image->path != NULL) + (image->bytes != NULL) + (image->pixels != NULL) != 1)
        return fsl_reject(err, "give it one of a path, a file's bytes and pixels");
    if (!image->pixels) return true;
    if (!image->height || !image->width) return fsl_reject(err, "it has no pixels");
    if (image->channels >= 1 && image->channels <= MOST_CHANNELS) return true;
    return fsl_reject(err,
                      "its shape is [%zu, %zu, %zu], and an image is [height, width, channels] with 1 to %d "
                      "channels; put the channels last",
                      image->height, image->width, image->channels, MOST_CHANNELS);
}

bool fsl_dataset_of_given(fsl_dataset **out, const fsl_given_image *images, size_t count, fsl_error *err)
{
    fsl_builder builder = {0};
    bool ok = fsl_builder_begin(&builder, "images", FSL_SOURCE_FILES, err);
    *out = builder.set;
    if (!ok) return false;
    builder.set->given = images;
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "images[%zu]", i);
        if (!check_image(&images[i], err)) return fsl_context(err, "%s", name);
        if (!fsl_builder_image(&builder, images[i].path ? images[i].path : name, 0, err)) return false;
    }
    return true;
}

static void gather_row(uint8_t *row, const fsl_given_image *image, size_t y)
{
    const uint8_t *first = image->pixels + (ptrdiff_t)y * image->row_stride;
    if (image->channel_stride == 1 && image->pixel_stride == (ptrdiff_t)image->channels) {
        memcpy(row, first, image->width * image->channels);
        return;
    }
    for (size_t x = 0; x < image->width; x++)
        for (size_t c = 0; c < image->channels; c++)
            *row++ = first[(ptrdiff_t)x * image->pixel_stride + (ptrdiff_t)c * image->channel_stride];
}

/* They go the way of a decoder's rows, and so come out as a file of the same pixels would. */
static bool pass_pixels(fsl_decoding *decoding, const fsl_given_image *image)
{
    fsl_image_header header = {
        .height = image->height, .width = image->width, .samples = (int)image->channels};
    if (!fsl_decoding_begin(decoding, &header)) return false;
    uint8_t *row = fsl_scratch_take(decoding->scratch, image->width * image->channels, decoding->err);
    if (!row) return false;
    for (size_t y = 0; y < image->height; y++) {
        gather_row(row, image, y);
        fsl_decoding_row(decoding, row);
    }
    return true;
}

bool fsl_given_open(FILE **out, size_t *size, const fsl_given_image *image, fsl_error *err)
{
    if (image->path) return fsl_image_open(out, size, image->path, err);
    if (!image->size) return fsl_reject(err, "it has no bytes; give those of an image's file");
    *size = image->size;
    *out = fmemopen((void *)image->bytes, image->size, "rb");
    return *out || fsl_fail(err, "out of memory while reading it; close other programs and retry");
}

bool fsl_given_decode(const fsl_given_image *image, const char *name, fsl_row_sink *sink,
                      fsl_scratch *scratch, fsl_error *err)
{
    if (image->path) return fsl_image_decode_path(image->path, sink, scratch, err);
    if (image->pixels)
        return pass_pixels(&(fsl_decoding){.format = "array", .sink = sink, .scratch = scratch, .err = err},
                           image);
    FILE *file;
    size_t size;
    if (!fsl_given_open(&file, &size, image, err)) return false;
    bool ok = fsl_image_decode(file, size, sink, scratch, err);
    fclose(file);
    if (ok && sink->found.filled_in) fsl_warn("%s: " FSL_LOST_PIXELS, name);
    return ok;
}
