#include "data/render.h"

#include <string.h>

#include "data/given.h"
#include "data/glyphs.h"
#include "data/image/augment.h"
#include "data/image/decode.h"
#include "data/image/framing.h"

/* A codec's tables and rows, and the thread's stack. */
enum { CODEC_BYTES = 512 << 10, STACK_BYTES = 32 << 10 };

static fsl_picture_shape target_shape(const fsl_transform *transform)
{
    return (fsl_picture_shape){transform->height, transform->width, transform->channels};
}

/* Random crops are cut from a copy this large, in which even a 16th of the image has the target's pixels. */
static size_t crop_base_pixels(const fsl_transform *transform)
{
    return FSL_MAX(256 * FSL_KIB, 16 * (size_t)transform->height * transform->width);
}

typedef struct {
    size_t base, cropped, decoding, resampling;
} scratch_sizes;

static scratch_sizes size_scratch(const fsl_transform *transform, fsl_source_kind source)
{
    bool files = source == FSL_SOURCE_FILES;
    bool crop = transform->augment.crop;
    return (scratch_sizes){
        .base = files && crop ? crop_base_pixels(transform) * transform->channels
                              : fsl_transform_bytes(transform),
        .cropped = crop ? fsl_transform_bytes(transform) : 0,
        .decoding = files ? FSL_DECODE_THREAD_BYTES : 0,
        .resampling = files || crop ? fsl_resample_usual_bytes(target_shape(transform)) : 0,
    };
}

size_t fsl_renderer_bytes(const fsl_transform *transform, fsl_source_kind source)
{
    scratch_sizes sizes = size_scratch(transform, source);
    return sizes.base + sizes.cropped + sizes.decoding + sizes.resampling + STACK_BYTES +
           (source == FSL_SOURCE_FILES ? CODEC_BYTES : 0);
}

/* Classes that are turns of one folder share their files, and so their cached pictures. */
static bool has_each_turn(const fsl_dataset *set)
{
    size_t by_turns[4] = {0};
    for (size_t i = 0; i < set->class_count; i++)
        by_turns[set->classes[i].turns] += set->classes[i].count;
    return set->class_count && by_turns[0] == by_turns[1] && by_turns[0] == by_turns[2] &&
           by_turns[0] == by_turns[3];
}

static fsl_cache_demand cache_demand(const fsl_dataset *set, const fsl_transform *transform)
{
    fsl_cache_demand demand = {0};
    bool crop = transform->augment.crop, shares_files = has_each_turn(set);
    /* A turned image is scaled to the turned size, which is another picture unless that is a square. */
    size_t variants =
        !crop && transform->height != transform->width && (transform->augment.rot90 || shares_files) ? 2 : 1;
    for (size_t i = 0; set->kind == FSL_SOURCE_FILES && i < set->count; i++) {
        const fsl_item *item = &set->items[i];
        if (shares_files && set->classes[item->label].turns) continue;
        size_t pixels = crop ? FSL_MIN(item->pixels, crop_base_pixels(transform))
                             : (size_t)transform->height * transform->width;
        demand.count += variants;
        demand.pixel_bytes += variants * pixels * (item->grey ? 1 : transform->channels);
    }
    return demand;
}

size_t fsl_renderer_cache_bytes(const fsl_dataset *set, const fsl_transform *transform)
{
    return fsl_cache_bytes(cache_demand(set, transform));
}

bool fsl_renderer_cache(fsl_cache **out, const fsl_dataset *set, const fsl_transform *transform,
                        size_t budget, fsl_error *err)
{
    return fsl_cache_create(out, budget, budget ? cache_demand(set, transform) : (fsl_cache_demand){0}, err);
}

bool fsl_renderer_prepare(fsl_renderer *renderer, fsl_error *err)
{
    scratch_sizes sizes = size_scratch(renderer->transform, renderer->set->kind);
    return fsl_scratch_take(&renderer->base, sizes.base, err) &&
           fsl_scratch_take(&renderer->cropped, sizes.cropped, err) &&
           fsl_scratch_take(&renderer->decoding, sizes.decoding, err) &&
           fsl_scratch_take(&renderer->resampling, sizes.resampling, err);
}

void fsl_renderer_release(fsl_renderer *renderer)
{
    fsl_scratch_release(&renderer->base);
    fsl_scratch_release(&renderer->cropped);
    fsl_scratch_release(&renderer->decoding);
    fsl_scratch_release(&renderer->resampling);
}

/* One image on its way to its base picture. */
typedef struct {
    fsl_row_sink sink;
    fsl_renderer *renderer;
    fsl_random *random;
    fsl_picture base; /* at first the renderer's buffer, with the shape that is wanted in the end */
    bool is_cropped;  /* it is only the random crop of the base picture */
    fsl_resampler resampler;
} loading;

/* With less than twice the pixels that a side needs, the JPEG decoder's own scaling would show. */
static int choose_draft(fsl_row_sink *sink, fsl_picture_shape upright)
{
    enum { MOST_DIVISOR = 8, SPARE = 2 };
    const loading *image = (loading *)sink;
    const fsl_transform *transform = image->renderer->transform;
    fsl_picture_shape wanted = image->base.shape;
    double excess;
    if (transform->augment.crop) {
        double least_crop = transform->augment.crop_area[0] * upright.height * upright.width;
        excess = sqrt(least_crop / wanted.height / wanted.width);
    } else {
        fsl_framing framing = fsl_framing_fit(upright, wanted, transform->fit, transform->margin);
        excess = fmin(upright.height / (double)framing.height, upright.width / (double)framing.width);
    }
    int divisor = MOST_DIVISOR;
    while (divisor > 1 && excess < SPARE * divisor)
        divisor /= 2;
    return divisor;
}

/* A base picture that will not be cached is needed only within its crop, so the rest is not decoded. */
static fsl_framing frame_for_crop(loading *image, fsl_picture_shape upright)
{
    const fsl_transform *transform = image->renderer->transform;
    fsl_framing framing = fsl_framing_reduce(upright, crop_base_pixels(transform));
    fsl_picture_shape *shape = &image->base.shape;
    *shape = (fsl_picture_shape){(int)framing.height, (int)framing.width, upright.channels};
    image->is_cropped = !fsl_cache_has_room(image->renderer->cache, fsl_picture_bytes(*shape));
    if (!image->is_cropped) return framing;
    fsl_pixel_box box = fsl_random_box(image->random, *shape, transform->augment.crop_area);
    *shape = (fsl_picture_shape){box.height, box.width, upright.channels};
    return (fsl_framing){framing.height, framing.width, box.top, box.left};
}

static bool begin_base(fsl_row_sink *sink, fsl_picture_shape stored, fsl_orientation orientation,
                       fsl_error *err)
{
    loading *image = (loading *)sink;
    const fsl_transform *transform = image->renderer->transform;
    fsl_picture_shape upright = fsl_picture_upright(stored, orientation);
    image->base.shape.channels = stored.channels;
    fsl_framing framing = transform->augment.crop ? frame_for_crop(image, upright)
                                                  : fsl_framing_fit(upright, image->base.shape,
                                                                    transform->fit, transform->margin);
    if (!fsl_resample_begin(&image->resampler, image->base, stored, orientation, framing,
                            &image->renderer->resampling, err))
        return false;
    sink->needed = fsl_resample_needs(&image->resampler);
    /* A score or a label must not come from a file that is cut short, so only a random crop stops early. */
    if (!image->is_cropped) sink->needed.height = stored.height - sink->needed.top;
    return true;
}

static void add_base_row(fsl_row_sink *sink, const uint8_t *pixels)
{
    fsl_resample_row(&((loading *)sink)->resampler, pixels);
}

static bool load_file(loading *image, const fsl_item *item, fsl_error *err)
{
    const char *path = item->path;
    fsl_renderer *renderer = image->renderer;
    const fsl_transform *transform = renderer->transform;
    int variant = !transform->augment.crop && image->base.shape.height != transform->height;
    if (fsl_cache_find(renderer->cache, path, variant, &image->base)) return true;
    image->sink = (fsl_row_sink){transform->channels == 1, begin_base, add_base_row, transform->range,
                                 .draft = transform->draft ? choose_draft : NULL};
    const fsl_dataset *set = renderer->set;
    fsl_given_image file = set->given ? set->given[item - set->items] : (fsl_given_image){.path = path};
    if (!fsl_given_decode(&file, path, &image->sink, &renderer->decoding, err))
        return fsl_context(err, "%s", path);
    if (!image->is_cropped) fsl_cache_offer(renderer->cache, path, variant, image->base);
    return true;
}

static void fill_with_noise(fsl_picture picture, uint32_t number)
{
    fsl_random random = fsl_random_for(0, "noise", number);
    size_t bytes = fsl_picture_bytes(picture.shape);
    size_t whole = bytes - bytes % sizeof(uint64_t);
    for (size_t at = 0; at < whole; at += sizeof(uint64_t))
        memcpy(picture.pixels + at, &(uint64_t){fsl_random_bits(&random)}, sizeof(uint64_t));
    memcpy(picture.pixels + whole, &(uint64_t){fsl_random_bits(&random)}, bytes - whole);
}

static bool load_base(loading *image, const fsl_item *item, fsl_error *err)
{
    fsl_source_kind kind = image->renderer->set->kind;
    if (kind == FSL_SOURCE_FILES) return load_file(image, item, err);
    if (kind == FSL_SOURCE_GLYPHS) {
        image->base.shape.channels = 1;
        fsl_glyph_draw(image->base, item->key);
    } else {
        fill_with_noise(image->base, item->key);
    }
    return true;
}

static fsl_orientation choose_orientation(const fsl_augmentation *augment, int turns, fsl_random *random)
{
    if (augment->rot90) turns += (int)fsl_random_below(random, 4);
    bool flip = augment->flip && fsl_random_below(random, 2);
    bool vflip = augment->vflip && fsl_random_below(random, 2);
    return fsl_orientation_of_turns(turns, flip, vflip);
}

bool fsl_render(fsl_renderer *renderer, uint8_t *pixels, size_t item, fsl_random *random, fsl_error *err)
{
    const fsl_augmentation *augment = &renderer->transform->augment;
    const fsl_item *image = &renderer->set->items[item];
    int turns = image->label < 0 ? 0 : renderer->set->classes[image->label].turns;
    fsl_orientation orientation = choose_orientation(augment, turns, random);
    fsl_picture target = {target_shape(renderer->transform), pixels};
    fsl_picture_shape unturned = fsl_picture_upright(target.shape, orientation);

    loading loaded = {.renderer = renderer, .random = random, .base = {unturned, renderer->base.bytes}};
    if (!load_base(&loaded, image, err)) return false;
    fsl_picture picture = loaded.base;
    if (augment->crop) {
        fsl_picture cropped = {{unturned.height, unturned.width, picture.shape.channels},
                               renderer->cropped.bytes};
        fsl_pixel_box whole = {.height = picture.shape.height, .width = picture.shape.width};
        fsl_pixel_box box =
            loaded.is_cropped ? whole : fsl_random_box(random, picture.shape, augment->crop_area);
        if (!fsl_resize_box(cropped, picture, box, &renderer->resampling, err)) return false;
        picture = cropped;
    }
    fsl_copy_oriented(target, picture, orientation);
    if (augment->jitter) fsl_jitter(target, random);
    return true;
}
