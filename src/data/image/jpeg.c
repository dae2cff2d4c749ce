#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h> /* after jpeglib.h, whose settings decide its codes */

#include "base/numbers.h"
#include "data/image/exif.h"
#include "data/image/formats.h"

/* Each scan of a progressive file is a pass over the whole image. Encoders write about ten. */
enum { MAX_SCANS = 100 };

enum { MARGIN = 4 }; /* in pixels, around the part that is needed */

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, so that libjpeg's callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    fsl_decoding *decoding;
    fsl_orientation orientation;
    bool has_exif;
} jpeg_reader;

static void on_error(j_common_ptr jpeg)
{
    jpeg_reader *reader = (jpeg_reader *)jpeg;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    switch (jpeg->err->msg_code) {
    case JERR_OUT_OF_MEMORY: fsl_decoding_out_of_memory(reader->decoding); break;
    case JERR_IMAGE_TOO_BIG:
        fsl_decoding_begin(reader->decoding, &(fsl_image_header){.height = reader->jpeg.image_height,
                                                                 .width = reader->jpeg.image_width});
        break;
    case JERR_BAD_PRECISION:
        snprintf(message, sizeof message, "a %d-bit JPEG", reader->jpeg.data_precision);
        fsl_decoding_unsupported(reader->decoding, message);
        break;
    case JERR_SOF_UNSUPPORTED:
        fsl_decoding_unsupported(reader->decoding, "a lossless or hierarchical JPEG");
        break;
    default: fsl_decoding_damaged(reader->decoding, message);
    }
    longjmp(reader->escape, 1);
}

/* libjpeg only warns when pixels are lost, and makes them up. Pillow uses such a file unless it has no end,
 * and so do we. Its other warnings are harmless. */
static void on_message(j_common_ptr jpeg, int level)
{
    fsl_row_sink *sink = ((jpeg_reader *)jpeg)->decoding->sink;
    int code = jpeg->err->msg_code;
    if (level >= 0) return;
    if (code == JWRN_JPEG_EOF) on_error(jpeg);
    if (sink && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        sink->found.filled_in = true;
}

static void limit_scans(j_common_ptr jpeg)
{
    jpeg_reader *reader = (jpeg_reader *)jpeg;
    if (reader->jpeg.input_scan_number <= MAX_SCANS) return;
    fsl_error_set(reader->decoding->err, FSL_BAD_INPUT,
                  "it is over the limit of %d scans for a progressive JPEG; save it again", MAX_SCANS);
    longjmp(reader->escape, 1);
}

static uint8_t next_byte(j_decompress_ptr jpeg)
{
    if (!jpeg->src->bytes_in_buffer) jpeg->src->fill_input_buffer(jpeg);
    jpeg->src->bytes_in_buffer--;
    return *jpeg->src->next_input_byte++;
}

/* Read in place, since libjpeg would keep a copy of every such segment, however many there are. */
static boolean read_app1(j_decompress_ptr jpeg)
{
    static const char label[] = {'E', 'x', 'i', 'f', 0, 0};
    jpeg_reader *reader = (jpeg_reader *)jpeg;
    uint8_t segment[UINT16_MAX];
    size_t length = (size_t)next_byte(jpeg) << 8;
    length += next_byte(jpeg);
    size_t size = length < 2 ? 0 : length - 2;
    for (size_t i = 0; i < size; i++)
        segment[i] = next_byte(jpeg);
    if (!reader->has_exif && size >= sizeof label && memcmp(segment, label, sizeof label) == 0) {
        reader->orientation = fsl_exif_orientation(segment + sizeof label, size - sizeof label);
        reader->has_exif = true;
    }
    return TRUE;
}

/* Inks are stored inverted, as Adobe's programs write them and Pillow assumes. */
static void cmyk_to_rgb(uint8_t *row, size_t width)
{
    for (size_t x = 0; x < width; x++) {
        int paper = row[4 * x + 3];
        for (size_t c = 0; c < 3; c++)
            row[3 * x + c] = (uint8_t)((row[4 * x + c] * paper + 127) / 255);
    }
}

static size_t coefficient_bytes(const struct jpeg_decompress_struct *jpeg)
{
    size_t blocks = 0;
    for (int c = 0; c < jpeg->num_components; c++)
        blocks += (size_t)jpeg->comp_info[c].width_in_blocks * jpeg->comp_info[c].height_in_blocks;
    return blocks * sizeof(JBLOCK);
}

static void choose_scale(jpeg_reader *reader)
{
    j_decompress_ptr jpeg = &reader->jpeg;
    fsl_row_sink *sink = reader->decoding->sink;
    fsl_picture_shape stored = {(int)jpeg->image_height, (int)jpeg->image_width, 3};
    if (sink && sink->draft)
        jpeg->scale_denom = sink->draft(sink, fsl_picture_upright(stored, reader->orientation));
    jpeg_calc_output_dimensions(jpeg);
}

/* A progressive file is decoded whole anyway, and one that lacks scans is smoothed by its neighbouring
 * blocks. libjpeg-turbo before 3.0 gives noise if it crops and scales a rare sampling such as 4x2. */
static bool can_decode_a_part(const struct jpeg_decompress_struct *jpeg)
{
    return !jpeg->progressive_mode && jpeg->max_h_samp_factor <= 2 && jpeg->max_v_samp_factor <= 2;
}

/* Colours are interpolated between neighbours, so a margin keeps the needed pixels as they would be. Returns
 * the column at which rows now start. */
static size_t narrow_rows(j_decompress_ptr jpeg, fsl_pixel_box needed)
{
    JDIMENSION left = FSL_MAX(needed.left - MARGIN, 0);
    JDIMENSION width = FSL_MIN(needed.left + needed.width + MARGIN, (int)jpeg->output_width) - left;
    if (width < jpeg->output_width) jpeg_crop_scanline(jpeg, &left, &width);
    return left;
}

static bool read_rows(jpeg_reader *reader)
{
    j_decompress_ptr jpeg = &reader->jpeg;
    fsl_decoding *decoding = reader->decoding;
    size_t width = jpeg->output_width, pixel_bytes = jpeg->num_components;
    uint8_t *row = fsl_scratch_take(decoding->scratch, width * pixel_bytes, decoding->err);
    if (!row) return false;
    memset(row, 0, width * pixel_bytes);
    jpeg_start_decompress(jpeg);

    fsl_pixel_box needed = decoding->sink->needed;
    bool can_skip = can_decode_a_part(jpeg);
    uint8_t *part = row + (can_skip ? narrow_rows(jpeg, needed) * pixel_bytes : 0);
    int skipped = can_skip && needed.top > MARGIN ? (int)jpeg_skip_scanlines(jpeg, needed.top - MARGIN) : 0;
    for (int y = 0; y < needed.top + needed.height; y++) {
        if (y >= skipped) jpeg_read_scanlines(jpeg, &part, 1);
        if (jpeg->out_color_space == JCS_CMYK) cmyk_to_rgb(row, width);
        fsl_decoding_row(decoding, row);
    }
    return true;
}

static bool read_image(jpeg_reader *reader)
{
    j_decompress_ptr jpeg = &reader->jpeg;
    fsl_decoding *decoding = reader->decoding;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &reader->progress;
    jpeg_stdio_src(jpeg, decoding->file);
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, read_app1);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->data_precision != 8) ERREXIT1(jpeg, JERR_BAD_PRECISION, jpeg->data_precision);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return fsl_decoding_unsupported(decoding, "a JPEG that is not grey, RGB or CMYK");

    choose_scale(reader);
    fsl_image_header header = {.height = jpeg->output_height,
                               .width = jpeg->output_width,
                               .samples = jpeg->num_components == 1 ? 1 : 3,
                               .orientation = reader->orientation,
                               .held_bytes = jpeg_has_multiple_scans(jpeg) ? coefficient_bytes(jpeg) : 0};
    return fsl_decoding_begin(decoding, &header) && (!decoding->sink || read_rows(reader));
}

static bool read_guarded(jpeg_reader *reader)
{
    if (setjmp(reader->escape)) return false;
    return read_image(reader);
}

bool fsl_decode_jpeg(fsl_decoding *decoding)
{
    jpeg_reader reader = {.decoding = decoding, .progress.progress_monitor = limit_scans};
    reader.jpeg.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = on_error;
    reader.errors.emit_message = on_message;
    bool ok = read_guarded(&reader);
    jpeg_destroy_decompress(&reader.jpeg);
    return ok;
}
