#include "data/image/formats.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

typedef struct {
    size_t offset;
    const char *bytes;
    size_t size;
    fsl_image_format format;
} signature;

#define AT(offset, bytes) offset, bytes, sizeof(bytes) - 1

/* The first match counts. */
static const signature signatures[] = {
    {AT(0, "\x89PNG"), {"PNG", fsl_decode_png}},
    {AT(0, "\xff\xd8\xff"), {"JPEG", fsl_decode_jpeg}},
    {AT(0, "II*\0\x10\0\0\0CR"), {"a camera's raw image", NULL}},
    {AT(0, "II*\0"), {"TIFF", fsl_decode_tiff}},
    {AT(0, "MM\0*"), {"TIFF", fsl_decode_tiff}},
    {AT(0, "II+\0"), {"TIFF", fsl_decode_tiff}},
    {AT(0, "MM\0+"), {"TIFF", fsl_decode_tiff}},
    {AT(0, "GIF87a"), {"a GIF", NULL}},
    {AT(0, "GIF89a"), {"a GIF", NULL}},
    {AT(8, "WEBPVP8"), {"a WebP image", NULL}},
    {AT(4, "ftyphei"), {"a HEIC image", NULL}},
    {AT(4, "ftyphev"), {"a HEIC image", NULL}},
    {AT(4, "ftypmif1"), {"a HEIC image", NULL}},
    {AT(4, "ftypmsf1"), {"a HEIC image", NULL}},
    {AT(4, "ftypavi"), {"an AVIF image", NULL}},
    {AT(4, "ftypcrx"), {"a camera's raw image", NULL}},
    {AT(0, "\0\0\0\x0cjP  "), {"a JPEG 2000 image", NULL}},
    {AT(0, "\xff\x4f\xff\x51"), {"a JPEG 2000 image", NULL}},
    {AT(0, "\0\0\0\x0cJXL "), {"a JPEG XL image", NULL}},
    {AT(0, "\xff\x0a"), {"a JPEG XL image", NULL}},
    {AT(0, "8BPS\0"), {"a Photoshop image", NULL}},
    {AT(0, "\x76\x2f\x31\x01"), {"an OpenEXR image", NULL}},
};

/* Text can start with "BM" too, but has no zeros where the size of the header stands. */
static bool is_bmp(const uint8_t *start)
{
    return memcmp(start, "BM", 2) == 0 && start[14] && memcmp(start + 15, "\0\0\0", 3) == 0;
}

static bool is_netpbm(const uint8_t *start)
{
    return start[0] == 'P' && start[1] >= '1' && start[1] <= '6' && isspace(start[2]) &&
           (isdigit(start[3]) || start[3] == '#');
}

fsl_image_format fsl_image_format_of(const uint8_t *start)
{
    for (const signature *known = signatures; known < signatures + FSL_COUNT(signatures); known++)
        if (memcmp(start + known->offset, known->bytes, known->size) == 0) return known->format;
    if (is_bmp(start)) return (fsl_image_format){"BMP", fsl_decode_bmp};
    return (fsl_image_format){is_netpbm(start) ? "a Netpbm image" : NULL, NULL};
}

bool fsl_image_named(const char *path)
{
    static const char *const extensions[] = {
        "png", "jpg", "jpeg", "jpe", "jfif", "bmp", "tif", "tiff", "gif", "webp", "heic", "heif", "avif",
        "jp2", "jxl", "pbm",  "pgm", "ppm",  "pnm", "tga", "dcm",  "psd", "exr",  "raf",  "rw2",  "orf",
    };
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < FSL_COUNT(extensions); i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0) return true;
    return false;
}
