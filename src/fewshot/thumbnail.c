#include "fewshot/thumbnail.h"

#include <setjmp.h>

#include <jpeglib.h>

#include "base/alloc.h"

enum { LONGER_SIDE = 144, QUALITY = 80 };

/* More than any JPEG of that size takes. */
enum { JPEG_BYTES = 8 * LONGER_SIDE * LONGER_SIDE };

bool fsl_thumbnails_start(fsl_thumbnails *thumbnails, const fsl_dataset *set, const fsl_transform *transform,
                          fsl_error *err)
{
    *thumbnails = (fsl_thumbnails){.transform = *transform};
    fsl_transform *small = &thumbnails->transform;
    int longer = FSL_MAX(transform->height, transform->width);
    if (longer > LONGER_SIDE) {
        small->height = FSL_MAX(transform->height * LONGER_SIDE / longer, 1);
        small->width = FSL_MAX(transform->width * LONGER_SIDE / longer, 1);
    }
    thumbnails->renderer = (fsl_renderer){.set = set, .transform = small};
    thumbnails->pixels = fsl_calloc(fsl_transform_bytes(small), 1, err);
    if (!thumbnails->pixels) return false;
    thumbnails->jpeg = fsl_calloc(JPEG_BYTES, 1, err);
    if (!thumbnails->jpeg) return false;
    if (!fsl_renderer_cache(&thumbnails->renderer.cache, set, small, 0, err)) return false;
    return fsl_renderer_prepare(&thumbnails->renderer, err);
}

void fsl_thumbnails_release(fsl_thumbnails *thumbnails)
{
    fsl_cache_free(thumbnails->renderer.cache);
    fsl_renderer_release(&thumbnails->renderer);
    free(thumbnails->pixels);
    free(thumbnails->jpeg);
    *thumbnails = (fsl_thumbnails){0};
}

typedef struct {
    struct jpeg_compress_struct jpeg; /* first, so that a callback can cast it back */
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    unsigned char *bytes;
    unsigned long size;
} encoder;

static void give_up(j_common_ptr jpeg)
{
    longjmp(((encoder *)jpeg)->escape, 1);
}

static bool compress(encoder *out, const fsl_thumbnails *thumbnails)
{
    const fsl_transform *shape = &thumbnails->transform;
    struct jpeg_compress_struct *jpeg = &out->jpeg;
    jpeg->err = jpeg_std_error(&out->errors);
    out->errors.error_exit = give_up;
    if (setjmp(out->escape)) return false;
    jpeg_create_compress(jpeg);
    jpeg_mem_dest(jpeg, &out->bytes, &out->size);
    jpeg->image_width = shape->width;
    jpeg->image_height = shape->height;
    jpeg->input_components = shape->channels;
    jpeg->in_color_space = shape->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, QUALITY, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    for (size_t row = 0; row < (size_t)shape->height; row++)
        jpeg_write_scanlines(jpeg, &(JSAMPROW){thumbnails->pixels + row * shape->width * shape->channels}, 1);
    jpeg_finish_compress(jpeg);
    return true;
}

static void write_base64(FILE *stream, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t given = FSL_MIN(size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < given ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc(i <= given ? digits[bits >> (18 - 6 * i) & 63] : '=', stream);
    }
}

bool fsl_thumbnail_write(FILE *html, fsl_thumbnails *thumbnails, size_t item, fsl_error *err)
{
    fsl_random unused = {0}; /* by a transform with no augmentation */
    if (!fsl_render(&thumbnails->renderer, thumbnails->pixels, item, &unused, err)) return false;
    encoder out = {.bytes = thumbnails->jpeg, .size = JPEG_BYTES};
    bool ok = compress(&out, thumbnails);
    jpeg_destroy_compress(&out.jpeg);
    if (!ok) return fsl_fail(err, "out of memory while making a picture; close other programs and retry");
    fputs("<img alt=\"\" src=\"data:image/jpeg;base64,", html);
    write_base64(html, out.bytes, out.size);
    fputs("\">", html);
    return true;
}
