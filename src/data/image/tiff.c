#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/image/exif.h"
#include "data/image/formats.h"
#include "data/image/tiff_pixels.h"

enum { MESSAGE_BYTES = 1024 };

static _Thread_local char last_error[MESSAGE_BYTES];

/* libtiff passes over a field that it cannot read, even a palette. */
static _Thread_local bool read_past_end;

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t size)
{
    tmsize_t got = (tmsize_t)fread(bytes, 1, size, ((fsl_decoding *)handle)->file);
    read_past_end |= got < size;
    return got;
}

static tmsize_t write_nothing(thandle_t handle, void *bytes, tmsize_t size)
{
    (void)handle, (void)bytes, (void)size;
    return -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    FILE *file = ((fsl_decoding *)handle)->file;
    return fseeko(file, (off_t)offset, whence) == 0 ? (toff_t)ftello(file) : (toff_t)-1;
}

static int leave_open(thandle_t handle)
{
    (void)handle;
    return 0;
}

static toff_t file_size(thandle_t handle)
{
    return ((fsl_decoding *)handle)->file_size;
}

static bool check_blocks(fsl_decoding *decoding, TIFF *tiff)
{
    uint32_t blocks = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    for (uint32_t i = 0; i < blocks; i++) {
        uint64_t size = TIFFGetStrileByteCount(tiff, i);
        if (!size || fsl_size_add(TIFFGetStrileOffset(tiff, i), size) > decoding->file_size)
            return fsl_decoding_damaged(decoding, "it ends early");
    }
    return true;
}

/* A raw photo's first image is a thumbnail, which must not pass for the photo. */
static bool is_raw_photo(TIFF *tiff)
{
    uint32_t kind = 0;
    return TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind) && (kind & FILETYPE_REDUCEDIMAGE);
}

/* ImageJ and OME give each of a microscope's channels a page, and say so in the first page's description. */
static long channels_in_pages(TIFF *tiff)
{
    const char *text = NULL;
    uint16_t bands = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &bands);
    if (bands != 1 || !TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) || TIFFLastDirectory(tiff))
        return 1;
    const char *key = strstr(text, "<OME") ? " SizeC=\"" : strstr(text, "ImageJ=") ? "\nchannels=" : NULL;
    const char *found = key ? strstr(text, key) : NULL;
    return found ? strtol(found + strlen(key), NULL, 10) : 1;
}

/* Whether each page of an array with these axes is a whole grey picture, as in "ZYX". */
static bool is_stack(const char *axes)
{
    size_t count = strcspn(axes, "\"");
    return count >= 2 && strncmp(axes + count - 2, "YX", 2) == 0 && strcspn(axes, "CS") >= count;
}

/* tifffile cuts an array that it does not take for RGB into grey pages along its last two axes, and describes
 * it as {"shape": [88, 120, 5], "axes": "YXC"}. The first page is then one band, or only one row. */
static bool check_array(fsl_decoding *decoding, TIFF *tiff, double page_values)
{
    static const char shape_key[] = "\"shape\": [", axes_key[] = "\"axes\": \"";
    const char *text = NULL;
    uint16_t bands = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &bands);
    if (bands != 1 || !TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) || *text != '{') return true;
    const char *shape = strstr(text, shape_key), *axes = strstr(text, axes_key);
    if (!shape || (axes && is_stack(axes + strlen(axes_key)))) return true;
    shape += strlen(shape_key);
    char *end;
    double values = (double)strtol(shape, &end, 10);
    while (*end == ',')
        values *= (double)strtol(end + 1, &end, 10);
    if (values <= page_values) return true;
    return fsl_reject(
        decoding->err,
        "it is an array of shape [%.*s], whose bands lie on several pages, and a network takes 1 or 3 "
        "bands; save the ones that matter as a grey or an RGB image",
        (int)(end - shape), shape);
}

/* A JPEG inside is told to give RGB itself. A file that does not say is grey, or a fax. */
static uint16_t colour_space(TIFF *tiff)
{
    uint16_t photometric, compression = 0, layout = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &layout);
    if (!TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric)) {
        bool is_fax = compression == COMPRESSION_CCITTFAX3 || compression == COMPRESSION_CCITTFAX4 ||
                      compression == COMPRESSION_CCITTRLE || compression == COMPRESSION_CCITTRLEW;
        return is_fax ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_MINISBLACK;
    }
    if (photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        layout == PLANARCONFIG_CONTIG && TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        return PHOTOMETRIC_RGB;
    return photometric;
}

static bool has_plain_samples(TIFF *tiff, uint16_t photometric)
{
    uint16_t inks = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_INKSET, &inks);
    return photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE ||
           photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_PALETTE ||
           fsl_tiff_is_lab(photometric) || (photometric == PHOTOMETRIC_SEPARATED && inks == INKSET_CMYK);
}

static bool read_file(fsl_decoding *decoding, TIFF *tiff)
{
    if (read_past_end) return fsl_decoding_damaged(decoding, "it ends early");
    if (is_raw_photo(tiff)) return fsl_decoding_unsupported(decoding, "a camera's raw image");
    long channels = channels_in_pages(tiff);
    if (channels > 1)
        return fsl_reject(
            decoding->err,
            "it has %ld channels on pages of their own; save the ones that matter as a grey or an RGB image",
            channels);
    uint32_t height = 0, width = 0;
    uint16_t orientation = 0, compression = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ORIENTATION, &orientation);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    if (!TIFFIsCODECConfigured(compression))
        return fsl_decoding_unsupported(decoding, "a TIFF of an unusual compression");
    if (!check_array(decoding, tiff, (double)height * width)) return false;
    if (!check_blocks(decoding, tiff)) return false;

    fsl_tiff image = {
        decoding, tiff, {height, width, .orientation = fsl_orientation_of_code(orientation)}, last_error};
    uint16_t photometric = colour_space(tiff);
    return has_plain_samples(tiff, photometric) ? fsl_tiff_read_samples(&image, photometric)
                                                : fsl_tiff_read_converted(&image);
}

#if TIFFLIB_VERSION >= 20221213 /* 4.5 */
/* `kept` is NULL for a warning. Unless this gives 1, the process's own handler is called too. */
__attribute__((format(printf, 4, 0))) static int on_message(TIFF *tiff, void *kept, const char *module,
                                                            const char *format, va_list args)
{
    (void)tiff, (void)module;
    if (kept) vsnprintf(kept, MESSAGE_BYTES, format, args);
    return 1;
}

static TIFF *open_tiff(fsl_decoding *decoding)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, last_error);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    TIFF *tiff = TIFFClientOpenExt("TIFF", "rm", decoding, read_bytes, write_nothing, seek, leave_open,
                                   file_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}
#else
__attribute__((format(printf, 2, 0))) static void on_error(const char *module, const char *format,
                                                           va_list args)
{
    (void)module;
    vsnprintf(last_error, sizeof last_error, format, args);
}

/* An older libtiff has only the process's handlers. */
static TIFF *open_tiff(fsl_decoding *decoding)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
    return TIFFClientOpen("TIFF", "rm", decoding, read_bytes, write_nothing, seek, leave_open, file_size,
                          NULL, NULL);
}
#endif

bool fsl_decode_tiff(fsl_decoding *decoding)
{
    snprintf(last_error, sizeof last_error, "its data is not valid");
    read_past_end = false;
    TIFF *tiff = open_tiff(decoding);
    if (!tiff) return fsl_decoding_damaged(decoding, last_error);
    bool ok = read_file(decoding, tiff);
    TIFFClose(tiff);
    return ok;
}
