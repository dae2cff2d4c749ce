#include "data/image/heif.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include <libheif/heif.h>

#include "base/numbers.h"
#include "data/image/formats.h"

#define LIBRARY "libheif.so.1"

/* The planes of one image, its RGB, and a copy while it is turned. */
enum { HELD_BYTES_A_PIXEL = 12 };

#define FUNCTIONS(X)                                                                                         \
    X(get_version)                                                                                           \
    X(get_version_number)                                                                                    \
    X(have_decoder_for_format)                                                                               \
    X(context_alloc)                                                                                         \
    X(context_free)                                                                                          \
    X(context_read_from_reader)                                                                              \
    X(context_get_primary_image_handle)                                                                      \
    X(image_handle_release)                                                                                  \
    X(image_handle_get_width)                                                                                \
    X(image_handle_get_height)                                                                               \
    X(image_handle_has_alpha_channel)                                                                        \
    X(decode_image)                                                                                          \
    X(image_release)                                                                                         \
    X(image_get_width)                                                                                       \
    X(image_get_height)                                                                                      \
    X(image_get_plane)

static struct {
    bool loaded;
#define DECLARE(name) __typeof__(heif_##name) *(name);
    FUNCTIONS(DECLARE)
    /* Versions before 1.13 lack these. */
    struct heif_error (*init)(void *parameters);
    void (*context_set_max_decoding_threads)(struct heif_context *context, int threads);
    int (*image_handle_is_premultiplied_alpha)(const struct heif_image_handle *handle);
} heif;

static bool find_function(void *function_address, void *library, const char *name)
{
    void *found = dlsym(library, name);
    memcpy(function_address, &found, sizeof found);
    return found;
}

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) return;
#define FIND(name) find_function(&heif.name, library, "heif_" #name)
#define REQUIRE(name) heif.loaded &= FIND(name);
    heif.loaded = true;
    FUNCTIONS(REQUIRE)
    FIND(context_set_max_decoding_threads);
    FIND(image_handle_is_premultiplied_alpha);
    if (heif.loaded && FIND(init)) heif.init(NULL);
}

static bool is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return heif.loaded;
}

const char *fsl_heif_version(void)
{
    return is_loaded() ? heif.get_version() : LIBRARY " is not installed";
}

static int64_t position(void *decoding)
{
    return ftello(((fsl_decoding *)decoding)->file);
}

static int read_bytes(void *bytes, size_t size, void *decoding)
{
    return fread(bytes, 1, size, ((fsl_decoding *)decoding)->file) != size;
}

static int seek(int64_t to, void *decoding)
{
    return fseeko(((fsl_decoding *)decoding)->file, to, SEEK_SET);
}

static enum heif_reader_grow_status has_size(int64_t size, void *decoding)
{
    return (uint64_t)size <= ((fsl_decoding *)decoding)->file_size ? heif_reader_grow_status_size_reached
                                                                   : heif_reader_grow_status_size_beyond_eof;
}

static bool succeeded(fsl_decoding *decoding, struct heif_error result)
{
    if (result.code == heif_error_Ok) return true;
    if (result.code != heif_error_Unsupported_feature && result.code != heif_error_Unsupported_filetype)
        return fsl_decoding_damaged(decoding, result.message);
    return fsl_reject(decoding->err, "libheif %s cannot read it (%s); upgrade libheif, or convert the image",
                      heif.get_version(), result.message);
}

/* Before 1.18, libheif takes the items that recent phones add for HDR for faults in the file's structure. */
static bool read_structure(fsl_decoding *decoding, struct heif_context *context,
                           const struct heif_reader *reader)
{
    enum { KNOWS_RECENT_PHONES = 1 << 24 | 18 << 16 };
    struct heif_error result = heif.context_read_from_reader(context, reader, decoding, NULL);
    bool is_about_items = result.code == heif_error_Invalid_input &&
                          (result.subcode == heif_suberror_Unspecified ||
                           result.subcode == heif_suberror_Nonexisting_item_referenced);
    if (!is_about_items || heif.get_version_number() >= KNOWS_RECENT_PHONES)
        return succeeded(decoding, result);
    return fsl_reject(
        decoding->err,
        "libheif %s cannot read it (%s), and the photos of recent phones need libheif 1.18 or later; "
        "install that, or export the photo as JPEG",
        heif.get_version(), result.message);
}

/* libheif turns and crops the image as the file says, so an orientation in its EXIF data is not to be used.
 */
static bool read_image(fsl_decoding *decoding, const struct heif_image_handle *handle)
{
    bool alpha = heif.image_handle_has_alpha_channel(handle);
    int height = heif.image_handle_get_height(handle), width = heif.image_handle_get_width(handle);
    fsl_image_header header = {height, width, .samples = 3 + alpha,
                               .premultiplied = heif.image_handle_is_premultiplied_alpha &&
                                                heif.image_handle_is_premultiplied_alpha(handle)};
    header.held_bytes = fsl_size_mul(header.height * header.width, HELD_BYTES_A_PIXEL);
    if (!fsl_decoding_begin(decoding, &header)) return false;
    if (!decoding->sink) return true;

    struct heif_image *image = NULL;
    enum heif_chroma layout = alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB;
    if (!succeeded(decoding, heif.decode_image(handle, &image, heif_colorspace_RGB, layout, NULL)))
        return false;
    int stride;
    uint8_t *pixels = heif.image_get_plane(image, heif_channel_interleaved, &stride);
    bool whole = pixels && heif.image_get_height(image, heif_channel_interleaved) == height &&
                 heif.image_get_width(image, heif_channel_interleaved) == width;
    for (ptrdiff_t y = 0; whole && y < height; y++)
        fsl_decoding_row(decoding, pixels + y * stride);
    heif.image_release(image);
    return whole || fsl_decoding_damaged(decoding, "its pixels are not of the size that it states");
}

static bool require_codec(fsl_decoding *decoding)
{
    if (!is_loaded())
        return fsl_reject(decoding->err,
                          "its format is %s, which needs " LIBRARY
                          "; install that (apt install libheif1), or "
                          "convert the image to JPEG or PNG",
                          decoding->format);
    bool is_avif = strcmp(decoding->format, "AVIF") == 0;
    return heif.have_decoder_for_format(is_avif ? heif_compression_AV1 : heif_compression_HEVC) ||
           fsl_reject(decoding->err,
                      "its format is %s, for which this libheif has no decoder; install one (apt install "
                      "libheif-plugin-%s), or convert the image to JPEG or PNG",
                      decoding->format, is_avif ? "dav1d" : "libde265");
}

bool fsl_decode_heif(fsl_decoding *decoding)
{
    static const struct heif_reader reader = {.reader_api_version = 1,
                                              .get_position = position,
                                              .read = read_bytes,
                                              .seek = seek,
                                              .wait_for_file_size = has_size};
    if (!require_codec(decoding)) return false;
    struct heif_context *context = heif.context_alloc();
    if (!context) return fsl_decoding_out_of_memory(decoding);
    /* The loader's own threads take an image each. */
    if (heif.context_set_max_decoding_threads) heif.context_set_max_decoding_threads(context, 0);
    struct heif_image_handle *handle = NULL;
    bool ok = read_structure(decoding, context, &reader) &&
              succeeded(decoding, heif.context_get_primary_image_handle(context, &handle)) &&
              read_image(decoding, handle);
    if (handle) heif.image_handle_release(handle);
    heif.context_free(context);
    return ok;
}
