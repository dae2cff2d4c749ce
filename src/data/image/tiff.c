#include <pthread.h>

#include <tiffio.h>

#include "base/numbers.h"
#include "data/image/exif.h"
#include "data/image/formats.h"

enum { MESSAGE_BYTES = 1024 };

/* libtiff's handlers belong to the process, and are not always told which file failed. */
static _Thread_local char last_error[MESSAGE_BYTES];

/* libtiff passes over a field that it cannot read, even a palette. */
static _Thread_local bool read_past_end;

__attribute__((format(printf, 2, 0))) static void on_error(const char *module, const char *format,
                                                           va_list args)
{
    (void)module;
    vsnprintf(last_error, sizeof last_error, format, args);
}

static void set_handlers(void)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
}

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

/* libtiff multiplies colours by their alpha, but not greys. Once that is done, white is added. */
static void hand_on_row(fsl_decoding *decoding, uint32_t *packed, bool multiplied)
{
    uint8_t *row = (uint8_t *)packed;
    uint8_t *sample = row;
    for (int x = 0; x < decoding->width; x++) {
        uint32_t abgr = packed[x];
        uint32_t white = 255 - TIFFGetA(abgr);
        if (!multiplied) abgr = (TIFFGetR(abgr) * TIFFGetA(abgr) + 127) / 255;
        for (int c = 0; c < decoding->samples; c++, abgr >>= 8)
            *sample++ = (uint8_t)FSL_MIN(255, (abgr & 0xff) + white);
    }
    fsl_decoding_row(decoding, row);
}

/* A band is whole strips or tiles, or each would be unpacked many times. */
static uint32_t band_rows(const TIFFRGBAImage *image)
{
    uint32_t rows = 0;
    TIFFGetFieldDefaulted(image->tif, TIFFIsTiled(image->tif) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                          &rows);
    return FSL_MAX(1, FSL_MIN(rows, image->height));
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

static bool read_image(fsl_decoding *decoding, TIFFRGBAImage *image)
{
    uint32_t rows = band_rows(image);
    size_t band_bytes = fsl_size_mul((size_t)rows * image->width, sizeof(uint32_t));
    size_t block_bytes = TIFFIsTiled(image->tif) ? TIFFTileSize64(image->tif) : TIFFStripSize64(image->tif);
    bool grey = image->photometric == PHOTOMETRIC_MINISBLACK || image->photometric == PHOTOMETRIC_MINISWHITE;
    fsl_image_header header = {.height = image->height,
                               .width = image->width,
                               .samples = grey ? 1 : 3,
                               .orientation = fsl_orientation_of_code(image->orientation),
                               .held_bytes = fsl_size_add(band_bytes, fsl_size_mul(block_bytes, 2))};
    if (!fsl_decoding_begin(decoding, &header) || !check_blocks(decoding, image->tif)) return false;
    if (!decoding->sink) return true;

    uint32_t *band = fsl_scratch_take(decoding->scratch, band_bytes, decoding->err);
    if (!band) return false;
    bool multiplied = !grey || !image->isContig || image->alpha != EXTRASAMPLE_UNASSALPHA;
    image->req_orientation = image->orientation; /* rows as they are stored */
    for (uint32_t top = 0; top < image->height; top += rows) {
        uint32_t count = FSL_MIN(rows, image->height - top);
        image->row_offset = (int)top;
        if (!TIFFRGBAImageGet(image, band, image->width, count))
            return fsl_decoding_damaged(decoding, last_error);
        for (size_t y = 0; y < count; y++)
            hand_on_row(decoding, band + y * image->width, multiplied);
    }
    return true;
}

/* A raw photo's first image is a thumbnail, which must not pass for the photo. */
static bool is_raw_photo(TIFF *tiff)
{
    uint32_t kind = 0;
    return TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind) && (kind & FILETYPE_REDUCEDIMAGE);
}

static bool read_file(fsl_decoding *decoding, TIFF *tiff)
{
    if (read_past_end) return fsl_decoding_damaged(decoding, "it ends early");
    if (is_raw_photo(tiff)) return fsl_decoding_unsupported(decoding, "a camera's raw image");
    char refusal[MESSAGE_BYTES] = "";
    TIFFRGBAImage image;
    if (!TIFFRGBAImageBegin(&image, tiff, true, refusal)) {
        char kind[2 * MESSAGE_BYTES];
        snprintf(kind, sizeof kind, "an unusual TIFF (%s)", refusal);
        return fsl_decoding_unsupported(decoding, kind);
    }
    bool ok = read_image(decoding, &image);
    TIFFRGBAImageEnd(&image);
    return ok;
}

bool fsl_decode_tiff(fsl_decoding *decoding)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    snprintf(last_error, sizeof last_error, "its data is not valid");
    read_past_end = false;
    TIFF *tiff = TIFFClientOpen("TIFF", "rm", decoding, read_bytes, write_nothing, seek, leave_open,
                                file_size, NULL, NULL);
    if (!tiff) return fsl_decoding_damaged(decoding, last_error);
    bool ok = read_file(decoding, tiff);
    TIFFClose(tiff);
    return ok;
}
