#include "data/preview.h"

#include <math.h>
#include <png.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"

enum { LARGEST_SIDE = 4096, GAP = 2, WIDE_GAP = 10, BACKGROUND = 128 };

typedef struct {
    size_t rows, columns;
    size_t support_columns; /* 0 unless it shows an episode */
    size_t height, width;
    uint8_t *pixels;
} sheet;

static sheet lay_out(size_t count, const fsl_loader_settings *settings)
{
    const fsl_episode_shape *episode = &settings->sampler.episode;
    size_t cell_height = settings->transform.height + GAP;
    size_t cell_width = settings->transform.width + GAP;
    size_t most_columns = FSL_MAX(2, LARGEST_SIDE / cell_width);
    sheet s = {0};
    if (settings->sampler.kind == FSL_SAMPLE_EPISODES) {
        s.rows = episode->ways;
        s.support_columns = FSL_MIN((size_t)episode->shots, most_columns / 2);
        s.columns = FSL_MIN(s.support_columns + episode->queries, most_columns);
    } else {
        s.columns = FSL_MIN((size_t)ceil(sqrt((double)count)), most_columns);
        s.rows = FSL_CEIL_DIV(count, s.columns);
    }
    s.rows = FSL_MIN(s.rows, FSL_MAX(1, LARGEST_SIDE / cell_height));
    s.height = s.rows * cell_height + GAP;
    s.width = s.columns * cell_width + GAP + (s.support_columns ? WIDE_GAP : 0);
    return s;
}

static size_t image_at(const sheet *s, const fsl_episode_shape *episode, size_t row, size_t column)
{
    if (!s->support_columns) return row * s->columns + column;
    if (column < s->support_columns) return row * episode->shots + column;
    return (size_t)episode->ways * episode->shots + row * episode->queries + column - s->support_columns;
}

static void paste(sheet *s, const uint8_t *image, const fsl_transform *transform, size_t row, size_t column)
{
    size_t top = GAP + row * (transform->height + GAP);
    size_t left = GAP + column * (transform->width + GAP);
    if (s->support_columns && column >= s->support_columns) left += WIDE_GAP;
    size_t row_bytes = (size_t)transform->width * transform->channels;
    for (size_t y = 0; y < (size_t)transform->height; y++)
        memcpy(s->pixels + ((top + y) * s->width + left) * transform->channels, image + y * row_bytes,
               row_bytes);
}

static bool write_png(const char *path, const sheet *s, int channels, fsl_error *err)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)s->width,
                       .height = (png_uint_32)s->height,
                       .format = channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
    fsl_output_file file;
    if (!fsl_output_open(&file, path, err)) return false;
    /* The commit has the better message for a failed write. */
    bool ok = png_image_write_to_stdio(&image, file.stream, 0, s->pixels, 0, NULL) || ferror(file.stream)
                  ? fsl_output_commit(&file, err)
                  : fsl_fail(err, "%s: cannot make the PNG (%s); try a smaller batch", path, image.message);
    fsl_output_discard(&file);
    return ok;
}

bool fsl_preview_write(const char *path, const fsl_batch *batch, const fsl_loader_settings *settings,
                       fsl_error *err)
{
    const fsl_transform *transform = &settings->transform;
    sheet s = lay_out(batch->count, settings);
    if (!(s.pixels = fsl_calloc(s.height * s.width, transform->channels, err))) return false;
    memset(s.pixels, BACKGROUND, s.height * s.width * transform->channels);
    for (size_t row = 0; row < s.rows; row++)
        for (size_t column = 0; column < s.columns; column++) {
            size_t image = image_at(&s, &settings->sampler.episode, row, column);
            if (image < batch->count)
                paste(&s, batch->pixels + image * fsl_transform_bytes(transform), transform, row, column);
        }
    bool ok = write_png(path, &s, transform->channels, err);
    free(s.pixels);
    return ok;
}
