#include "fewshot/features.h"

#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "data/loader.h"

/* A training batch can be huge, and a queue of such batches would gain nothing. */
enum { LARGEST_BATCH = 256 };

static fsl_loader_settings loader_settings(const fsl_extractor *extractor, size_t batch_size)
{
    return (fsl_loader_settings){
        .sampler = {.kind = FSL_SAMPLE_IN_ORDER,
                    .batch_size =
                        FSL_MIN(batch_size, (size_t)LARGEST_BATCH * fsl_rank_count(extractor->process))},
        .process = extractor->process,
        .transform = extractor->transform,
        .threads = extractor->threads,
        .kept_cache = extractor->cache};
}

size_t fsl_extractor_host_bytes(const fsl_extractor *extractor, fsl_source_kind source, size_t batch_size,
                                size_t outputs)
{
    fsl_loader_settings settings = loader_settings(extractor, batch_size);
    size_t whole = settings.sampler.batch_size, row = outputs * sizeof(float);
    size_t mirrors = extractor->flip ? fsl_share_of(whole, extractor->process).count : 0;
    size_t held = fsl_size_add(fsl_size_mul(whole + mirrors, row),
                               fsl_size_mul(mirrors, fsl_transform_bytes(&extractor->transform)));
    return fsl_size_add(fsl_loader_host_bytes(&settings, source), held);
}

/* A row for each image of a whole batch. With `flip`, room follows for the mirrors of this process's share.
 */
typedef struct {
    float *values;
    size_t width; /* 0 for logits that are not asked for */
} outputs;

typedef struct {
    const fsl_extractor *extractor;
    const fsl_feature_pass *pass;
    fsl_sampler sampler;
    fsl_loader *loader;
    outputs features, logits;
    uint8_t *mirrored;
    fsl_progress progress;
} extraction;

static float *row_of(outputs rows, size_t place)
{
    return rows.values + place * rows.width;
}

/* `error` is NULL, or why the image is unreadable. */
static bool hand_over(const extraction *run, size_t item, size_t place, const char *error, fsl_error *err)
{
    fsl_embedded image = {item, row_of(run->features, place), row_of(run->logits, place), error};
    if (error && !run->pass->takes_errors) return fsl_reject(err, "%s", error);
    if (!error && !(fsl_all_finite(image.features, run->features.width) &&
                    fsl_all_finite(image.logits, run->logits.width)))
        return fsl_diverged(err,
                            "the network's output is not finite, so its weights have diverged; train with a "
                            "lower train.lr, or use other weights");
    return run->pass->take(run->pass->context, &image, err);
}

static void mirror(uint8_t *to, const uint8_t *from, size_t images, const fsl_transform *transform)
{
    size_t width = transform->width, channels = transform->channels;
    for (size_t row = 0; row < images * transform->height; row++)
        for (size_t column = 0; column < width; column++)
            for (size_t channel = 0; channel < channels; channel++)
                *to++ = from[(row * width + width - 1 - column) * channels + channel];
}

static bool embed(const extraction *run, const uint8_t *pixels, size_t count, size_t place, fsl_error *err)
{
    return fsl_network_embed(run->extractor->network, pixels, (int)count, row_of(run->features, place),
                             run->logits.width ? row_of(run->logits, place) : NULL, err);
}

static void average_with_following(outputs rows, fsl_share_range own)
{
    float *values = row_of(rows, own.first);
    for (size_t i = 0, half = own.count * rows.width; i < half; i++)
        values[i] = (values[i] + values[half + i]) / 2;
}

static bool embed_share(const extraction *run, const uint8_t *pixels, fsl_share_range own, fsl_error *err)
{
    if (own.count == 0) return true;
    if (!embed(run, pixels, own.count, own.first, err)) return false;
    if (!run->extractor->flip) return true;
    mirror(run->mirrored, pixels, own.count, &run->extractor->transform);
    if (!embed(run, run->mirrored, own.count, own.first + own.count, err)) return false;
    average_with_following(run->features, own);
    average_with_following(run->logits, own);
    return true;
}

/* As a sum with zeros, which is exact. */
static bool gather(fsl_group *group, outputs rows, fsl_share_range own, size_t count, fsl_error *err)
{
    size_t end = own.first + own.count;
    memset(rows.values, 0, own.first * rows.width * sizeof(float));
    memset(row_of(rows, end), 0, (count - end) * rows.width * sizeof(float));
    if (!rows.width) return true;
    return fsl_group_reduce(group, rows.values, count * rows.width, FSL_SUM_FLOATS, err);
}

static bool gather_batch(const extraction *run, const fsl_batch *batch, fsl_share_range own, size_t count,
                         fsl_error *err)
{
    fsl_group *group = fsl_network_group(run->extractor->network);
    assert(!run->pass->takes_errors);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->errors[i]) return fsl_reject(err, "%s", batch->errors[i]);
    if (!gather(group, run->features, own, count, err)) return false;
    return gather(group, run->logits, own, count, err);
}

static bool extract_batch(const extraction *run, uint64_t index, fsl_error *err)
{
    const fsl_extractor *extractor = run->extractor;
    size_t count = fsl_sampler_count(&run->sampler, run->pass->set, index);
    fsl_share_range own = fsl_share_of(count, extractor->process);
    bool is_shared = extractor->process.ranks > 1;
    fsl_batch batch;
    bool ok = fsl_loader_next(run->loader, &batch, err);
    if (ok) ok = fsl_may_go_on(extractor->monitor, err);
    if (ok) ok = embed_share(run, batch.pixels, own, err);
    if (ok && is_shared) ok = gather_batch(run, &batch, own, count, err);
    for (size_t place = 0; ok && place < count; place++)
        ok = hand_over(run, fsl_sampler_at(&run->sampler, run->pass->set, index, place).item, place,
                       is_shared ? NULL : batch.errors[place], err);
    return ok;
}

bool fsl_extract(const fsl_extractor *extractor, const fsl_feature_pass *pass, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(extractor->network);
    fsl_loader_settings settings = loader_settings(extractor, fsl_network_batch(extractor->network).images);
    settings.sampler.picks = pass->picks;
    settings.sampler.pick_count = pass->pick_count;
    size_t total = pass->picks ? pass->pick_count : pass->set->count, whole = settings.sampler.batch_size;
    extraction run = {.extractor = extractor,
                      .pass = pass,
                      .sampler = settings.sampler,
                      .features.width = graph->feature_width,
                      .logits.width = pass->logits ? graph->classes : 0,
                      .progress =
                          fsl_progress_start(extractor->monitor, extractor->label, "image", 0, total)};
    size_t mirrors = extractor->flip ? fsl_share_of(whole, extractor->process).count : 0,
           rows = whole + mirrors;
    run.features.values = fsl_calloc(rows * run.features.width, sizeof(float), err);
    run.logits.values = fsl_calloc(rows * run.logits.width, sizeof(float), err);
    run.mirrored = fsl_calloc(mirrors, fsl_transform_bytes(&extractor->transform), err);
    bool ok = run.features.values && run.logits.values && run.mirrored;
    if (ok) ok = fsl_loader_start(&run.loader, pass->set, &settings, err);
    for (size_t done = 0; ok && done < total; done += whole) {
        if (done) fsl_progress_update(&run.progress, done, NULL);
        ok = extract_batch(&run, done / whole, err);
    }
    fsl_progress_end(&run.progress);
    fsl_loader_free(run.loader);
    free(run.mirrored);
    free(run.logits.values);
    free(run.features.values);
    return ok;
}
