/* A block is a strip or a tile. A row of blocks is unpacked into a stripe of 8-bit pixels, whose rows are
 * then handed on. */
#include <string.h>

#include "base/numbers.h"
#include "data/image/lab.h"
#include "data/image/samples.h"
#include "data/image/tiff_pixels.h"

enum { NO_ALPHA = -1, INKS = 4 };

typedef struct {
    fsl_tiff *image;
    uint16_t photometric;
    fsl_sample_type type;
    int bands;        /* samples to a stored pixel */
    int colour_bands; /* the first of them: 1 for grey or a palette, 3, or the 4 inks */
    int alpha_band;
    bool in_planes; /* each band has blocks of its own */
    uint16_t *palette[3];
    int palette_shift;
    uint32_t block_width, block_height;
    size_t block_row_bytes;
    size_t pixel_bytes; /* in the stripe: the colours, then alpha */
    uint8_t *block, *stripe;
} reader;

static bool read_sample_type(reader *r)
{
    uint16_t bits = 0, format = 0;
    TIFFGetFieldDefaulted(r->image->tiff, TIFFTAG_BITSPERSAMPLE, &bits);
    TIFFGetFieldDefaulted(r->image->tiff, TIFFTAG_SAMPLEFORMAT, &format);
    r->type = (fsl_sample_type){format == SAMPLEFORMAT_INT      ? FSL_SAMPLE_SIGNED
                                : format == SAMPLEFORMAT_IEEEFP ? FSL_SAMPLE_FLOAT
                                                                : FSL_SAMPLE_UNSIGNED,
                                bits};
    bool is_complex = format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP;
    bool is_lab = fsl_tiff_is_lab(r->photometric);
    bool is_known = is_lab ? r->type.kind != FSL_SAMPLE_FLOAT && (bits == 8 || bits == 16)
                           : fsl_sample_type_is_known(r->type);
    if (!is_complex && is_known) return true;
    char kind[64];
    snprintf(kind, sizeof kind, "a TIFF of %s%d-bit %ssamples", is_complex ? "complex " : "", bits,
             is_lab ? "L*a*b* " : "");
    return fsl_decoding_unsupported(r->image->decoding, kind);
}

/* A band that is marked as anything but alpha may be infrared, a mask or a height. OpenCV marks none, and its
 * fourth is alpha, as Pillow takes it too. */
static void find_alpha(reader *r)
{
    uint16_t count = 0, *meanings = NULL;
    bool is_marked = TIFFGetField(r->image->tiff, TIFFTAG_EXTRASAMPLES, &count, &meanings);
    bool is_rgba = r->photometric == PHOTOMETRIC_RGB && r->bands == 4 &&
                   fsl_sample_depth(r->type) != FSL_DEPTH_NEEDS_RANGE;
    r->alpha_band = is_rgba && !is_marked ? 3 : NO_ALPHA;
    for (int i = 0; i < count && r->alpha_band == NO_ALPHA; i++) {
        if (meanings[i] != EXTRASAMPLE_ASSOCALPHA && meanings[i] != EXTRASAMPLE_UNASSALPHA) continue;
        r->alpha_band = r->bands - count + i;
        r->image->header.premultiplied = meanings[i] == EXTRASAMPLE_ASSOCALPHA;
    }
}

static bool read_bands(reader *r)
{
    uint16_t bands = 0, layout = 0;
    TIFFGetFieldDefaulted(r->image->tiff, TIFFTAG_SAMPLESPERPIXEL, &bands);
    TIFFGetFieldDefaulted(r->image->tiff, TIFFTAG_PLANARCONFIG, &layout);
    r->bands = bands;
    r->in_planes = layout == PLANARCONFIG_SEPARATE;
    find_alpha(r);
    int opaque_bands = r->bands - (r->alpha_band != NO_ALPHA);
    switch (r->photometric) {
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_RGB: r->colour_bands = 3; break;
    case PHOTOMETRIC_SEPARATED: r->colour_bands = INKS; break;
    case PHOTOMETRIC_PALETTE: r->colour_bands = 1; break;
    default: r->colour_bands = opaque_bands == 3 ? 3 : 1;
    }
    bool is_grey = r->photometric == PHOTOMETRIC_MINISBLACK || r->photometric == PHOTOMETRIC_MINISWHITE;
    if (is_grey && opaque_bands > r->colour_bands)
        return fsl_reject(
            r->image->decoding->err,
            "it has %d bands, and a network takes 1 or 3; save the ones that matter as a grey or "
            "an RGB image",
            opaque_bands);
    if (opaque_bands < r->colour_bands || (r->alpha_band != NO_ALPHA && r->alpha_band < r->colour_bands))
        return fsl_decoding_damaged(r->image->decoding, "it has too few bands for its colours");
    return true;
}

static bool read_palette(reader *r)
{
    if (fsl_sample_depth(r->type) == FSL_DEPTH_NEEDS_RANGE ||
        !TIFFGetField(r->image->tiff, TIFFTAG_COLORMAP, &r->palette[0], &r->palette[1], &r->palette[2]))
        return fsl_decoding_damaged(r->image->decoding, "no palette");
    /* Its entries should have 16 bits, but some programs write 8. */
    for (size_t i = 0; i < (size_t)1 << r->type.bits; i++)
        if ((r->palette[0][i] | r->palette[1][i] | r->palette[2][i]) > UINT8_MAX) r->palette_shift = 8;
    return true;
}

static void read_block_shape(reader *r)
{
    TIFF *tiff = r->image->tiff;
    if (TIFFIsTiled(tiff)) {
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &r->block_width);
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &r->block_height);
    } else {
        r->block_width = (uint32_t)r->image->header.width;
        TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &r->block_height);
        r->block_height = (uint32_t)FSL_MIN(r->block_height, r->image->header.height);
    }
    r->block_row_bytes =
        FSL_CEIL_DIV((size_t)r->block_width * (r->in_planes ? 1 : r->bands) * r->type.bits, 8);
}

static void look_up_colours(const reader *r, uint8_t *to, const fsl_samples *from)
{
    for (size_t i = 0; i < from->count; i++)
        for (size_t c = 0; c < 3; c++)
            to[i * r->pixel_bytes + c] =
                (uint8_t)(r->palette[c][fsl_samples_index(from, i)] >> r->palette_shift);
}

/* These have a scale of their own, which no range changes. In CIELab, a* and b* are signed. */
static void copy_lab(const reader *r, uint8_t *to, const fsl_samples *from, int band)
{
    unsigned sign = r->photometric == PHOTOMETRIC_CIELAB && band > 0 ? 0x80 : 0;
    for (size_t i = 0; i < from->count; i++)
        to[i * r->pixel_bytes + band] = (uint8_t)(fsl_samples_index(from, i) >> (r->type.bits - 8) ^ sign);
}

/* From the block in hand, which starts at column `left`, into the stripe. */
static void convert_band(const reader *r, int band, size_t left, size_t rows)
{
    size_t width = r->image->header.width;
    fsl_samples from = {r->type, r->block, r->in_planes ? 0 : band, r->in_planes ? 1 : r->bands,
                        FSL_MIN(r->block_width, width - left)};
    for (size_t y = 0; y < rows; y++, from.bytes += r->block_row_bytes) {
        uint8_t *to = r->stripe + (y * width + left) * r->pixel_bytes;
        if (band == r->alpha_band)
            fsl_samples_to_alpha(to + r->pixel_bytes - 1, r->pixel_bytes, &from);
        else if (r->palette[0])
            look_up_colours(r, to, &from);
        else if (fsl_tiff_is_lab(r->photometric))
            copy_lab(r, to, &from, band);
        else
            fsl_samples_to_colours(to + band, r->pixel_bytes, &from, r->image->decoding->sink);
    }
}

static bool read_block(const reader *r, uint32_t left, uint32_t top, uint16_t plane, size_t rows)
{
    TIFF *tiff = r->image->tiff;
    tmsize_t bytes = (tmsize_t)(r->block_row_bytes * (TIFFIsTiled(tiff) ? r->block_height : rows));
    tmsize_t got =
        TIFFIsTiled(tiff)
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), r->block, bytes)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), r->block, bytes);
    return got == bytes || fsl_decoding_damaged(r->image->decoding, r->image->cause);
}

static bool read_stripe(const reader *r, uint32_t top, size_t rows)
{
    for (size_t left = 0; left < r->image->header.width; left += r->block_width)
        for (int band = 0; band < r->bands; band++) {
            if (band >= r->colour_bands && band != r->alpha_band) continue;
            if ((r->in_planes || band == 0) && !read_block(r, (uint32_t)left, top, (uint16_t)band, rows))
                return false;
            convert_band(r, band, left, rows);
        }
    return true;
}

/* With no colour profile, and rounded as Pillow rounds. */
static void inks_to_rgb(const reader *r, uint8_t *row)
{
    const uint8_t *inks = row;
    for (size_t x = 0; x < r->image->header.width; x++, inks += r->pixel_bytes) {
        int paper = 255 - inks[3];
        for (int c = 0; c < 3; c++)
            *row++ = (uint8_t)(paper - (inks[c] * paper + 127) / 255);
        if (r->alpha_band != NO_ALPHA) *row++ = inks[INKS];
    }
}

static void hand_on_row(const reader *r, uint8_t *row)
{
    if (r->photometric == PHOTOMETRIC_SEPARATED) inks_to_rgb(r, row);
    for (size_t x = 0; fsl_tiff_is_lab(r->photometric) && x < r->image->header.width; x++)
        fsl_lab_to_rgb(row + x * r->pixel_bytes);
    for (size_t x = 0; r->photometric == PHOTOMETRIC_MINISWHITE && x < r->image->header.width; x++)
        for (int c = 0; c < r->colour_bands; c++)
            row[x * r->pixel_bytes + c] ^= 0xff;
    fsl_decoding_row(r->image->decoding, row);
}

bool fsl_tiff_read_samples(fsl_tiff *image, uint16_t photometric)
{
    reader r = {.image = image, .photometric = photometric};
    bool has_palette = photometric == PHOTOMETRIC_PALETTE;
    if (!read_sample_type(&r) || !read_bands(&r) || (has_palette && !read_palette(&r))) return false;
    read_block_shape(&r);
    if (!r.block_width || !r.block_height) return fsl_decoding_damaged(image->decoding, "it has no pixels");

    fsl_image_header *header = &image->header;
    int colours = has_palette ? 3 : r.colour_bands;
    r.pixel_bytes = colours + (r.alpha_band != NO_ALPHA);
    size_t row_bytes = header->width * r.pixel_bytes;
    size_t block_bytes = fsl_size_mul(r.block_row_bytes, r.block_height);
    size_t own_bytes =
        fsl_size_add(block_bytes, fsl_size_mul(row_bytes, FSL_MIN(r.block_height, header->height)));
    header->samples = FSL_MIN(colours, 3) + (r.alpha_band != NO_ALPHA);
    header->depth = has_palette || fsl_tiff_is_lab(photometric) ? FSL_DEPTH_PLAIN : fsl_sample_depth(r.type);
    header->held_bytes = fsl_size_add(own_bytes, block_bytes); /* libtiff holds the packed block */
    if (!fsl_decoding_begin(image->decoding, header)) return false;
    if (!image->decoding->sink) return true;

    if (!(r.block = fsl_scratch_take(image->decoding->scratch, own_bytes, image->decoding->err)))
        return false;
    r.stripe = r.block + block_bytes;
    for (size_t top = 0; top < header->height; top += r.block_height) {
        size_t rows = FSL_MIN(r.block_height, header->height - top);
        if (!read_stripe(&r, (uint32_t)top, rows)) return false;
        for (size_t y = 0; y < rows; y++)
            hand_on_row(&r, r.stripe + y * row_bytes);
    }
    return true;
}
