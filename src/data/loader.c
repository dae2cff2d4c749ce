/* Two slots take turns: the caller reads one while the threads fill the other, a few images each at a time.
 * A deeper queue would only cost memory, since one batch is much like the next. */
#include "data/loader.h"

#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/system.h"
#include "data/image/decode.h"
#include "data/render.h"
#include "data/threads.h"

enum { SLOTS = 2, LONGEST_RUN = 16 };

typedef struct {
    uint8_t *pixels;
    int32_t *labels;
    size_t *items;
    char **errors;
    size_t done;
    size_t failed_place; /* the first, so that the error does not depend on the threads; or SIZE_MAX */
    fsl_error failure;
} slot;

typedef struct {
    fsl_loader *loader;
    pthread_t thread;
    fsl_renderer renderer;
} worker;

struct fsl_loader {
    const fsl_dataset *set;
    fsl_loader_settings settings;
    fsl_cache *own_cache;
    worker *workers;
    size_t worker_count, running, slot_images;
    double waited;

    pthread_mutex_t lock; /* over what follows, and each slot's `done` and failure */
    pthread_cond_t slot_free, batch_ready;
    slot slots[SLOTS];
    uint64_t wanted;     /* the batch that the caller gets next */
    uint64_t first_kept; /* the earliest batch that still has its slot */
    uint64_t filling;    /* the first image that no thread has taken is in this batch, */
    size_t next_place;   /* at this place */
    bool stopping;
};

static bool is_ordered(const fsl_loader_settings *settings)
{
    return settings->sampler.kind == FSL_SAMPLE_IN_ORDER;
}

static size_t cache_budget(const fsl_loader_settings *settings)
{
    return is_ordered(settings) || settings->kept_cache ? 0 : settings->cache_bytes;
}

size_t fsl_loader_host_bytes(const fsl_loader_settings *settings, fsl_source_kind source)
{
    size_t images = fsl_share_of(fsl_sampler_batch_size(&settings->sampler), settings->process).count;
    size_t per_image =
        fsl_transform_bytes(&settings->transform) + sizeof(int32_t) + sizeof(size_t) + sizeof(char *);
    size_t bytes = fsl_size_mul(fsl_size_mul(images, SLOTS), per_image);
    size_t threads = fsl_thread_count(settings->threads, images);
    bytes =
        fsl_size_add(bytes, sizeof(fsl_loader) + threads * fsl_renderer_bytes(&settings->transform, source));
    if (source != FSL_SOURCE_FILES) return bytes;
    return fsl_size_add(fsl_size_add(bytes, cache_budget(settings)), FSL_DECODE_SHARED_BYTES);
}

static fsl_share_range share_of(const fsl_loader_settings *settings, const fsl_dataset *set, uint64_t batch)
{
    return fsl_share_of(fsl_sampler_count(&settings->sampler, set, batch), settings->process);
}

static size_t count_of(const fsl_loader *loader, uint64_t batch)
{
    return share_of(&loader->settings, loader->set, batch).count;
}

static bool load_image(worker *self, uint64_t batch, size_t place, fsl_error *err)
{
    const fsl_loader_settings *settings = &self->loader->settings;
    slot *to = &self->loader->slots[batch % SLOTS];
    size_t place_in_whole = share_of(settings, self->loader->set, batch).first + place;
    fsl_sample sample = fsl_sampler_at(&settings->sampler, self->loader->set, batch, place_in_whole);
    to->labels[place] = sample.label;
    to->items[place] = sample.item;
    free(to->errors[place]);
    to->errors[place] = NULL;

    size_t bytes = fsl_transform_bytes(&settings->transform);
    uint8_t *pixels = to->pixels + place * bytes;
    fsl_random random = fsl_random_for(settings->sampler.seed, "augment",
                                       batch * fsl_sampler_batch_size(&settings->sampler) + place_in_whole);
    if (fsl_render(&self->renderer, pixels, sample.item, &random, err)) return true;
    if (!is_ordered(settings) || err->status != FSL_BAD_INPUT) return false;
    memset(pixels, 0, bytes);
    to->errors[place] = fsl_strdup(err->message, err);
    return to->errors[place];
}

/* Takes the next few images of the batch being filled. The lock is held on entry and on return. */
static void load_run(worker *self)
{
    fsl_loader *loader = self->loader;
    uint64_t batch = loader->filling;
    size_t count = count_of(loader, batch);
    size_t first = loader->next_place;
    size_t end = first + FSL_MIN(FSL_CEIL_DIV(count - first, 4 * loader->worker_count), LONGEST_RUN);
    loader->next_place = end % count;
    loader->filling += end == count;
    pthread_mutex_unlock(&loader->lock);

    fsl_error err;
    size_t place = first;
    while (place < end && load_image(self, batch, place, &err))
        place++;

    pthread_mutex_lock(&loader->lock);
    slot *to = &loader->slots[batch % SLOTS];
    if (place < end && place < to->failed_place) {
        to->failed_place = place;
        to->failure = err;
    }
    to->done += end - first;
    if (to->done == count) pthread_cond_signal(&loader->batch_ready);
}

static void *work(void *argument)
{
    worker *self = argument;
    fsl_loader *loader = self->loader;
    pthread_mutex_lock(&loader->lock);
    while (!loader->stopping && count_of(loader, loader->filling)) {
        if (loader->filling < loader->first_kept + SLOTS)
            load_run(self);
        else
            pthread_cond_wait(&loader->slot_free, &loader->lock);
    }
    pthread_mutex_unlock(&loader->lock);
    return NULL;
}

static bool make_slots(fsl_loader *loader, fsl_error *err)
{
    size_t images = loader->slot_images;
    size_t bytes = fsl_size_mul(images, fsl_transform_bytes(&loader->settings.transform));
    for (slot *s = loader->slots; s < loader->slots + SLOTS; s++) {
        s->failed_place = SIZE_MAX;
        if (!(s->pixels = fsl_alloc_aligned(bytes, 64, err)) ||
            !(s->labels = fsl_calloc(images, sizeof *s->labels, err)) ||
            !(s->items = fsl_calloc(images, sizeof *s->items, err)) ||
            !(s->errors = fsl_calloc(images, sizeof *s->errors, err)))
            return false;
    }
    return true;
}

static bool start_workers(fsl_loader *loader, fsl_error *err)
{
    size_t count = fsl_thread_count(loader->settings.threads, loader->slot_images);
    if (!(loader->workers = fsl_calloc(count, sizeof *loader->workers, err))) return false;
    loader->worker_count = count;
    for (worker *w = loader->workers; w < loader->workers + count; w++) {
        w->loader = loader;
        w->renderer = (fsl_renderer){.set = loader->set,
                                     .transform = &loader->settings.transform,
                                     .cache = loader->settings.kept_cache ? loader->settings.kept_cache
                                                                          : loader->own_cache};
        if (!fsl_renderer_prepare(&w->renderer, err)) return false;
    }
    for (worker *w = loader->workers; w < loader->workers + count; w++, loader->running++)
        if (!fsl_thread_start(&w->thread, work, w, err)) return false;
    return true;
}

bool fsl_loader_start(fsl_loader **out, const fsl_dataset *set, const fsl_loader_settings *settings,
                      fsl_error *err)
{
    *out = NULL;
    assert(fsl_sampler_batch_size(&settings->sampler) && fsl_transform_bytes(&settings->transform));
    if (!fsl_sampler_check(&settings->sampler, set, err)) return false;
    fsl_loader *loader = fsl_calloc(1, sizeof *loader, err);
    if (!loader) return false;
    *loader = (fsl_loader){.set = set,
                           .settings = *settings,
                           .slot_images = share_of(settings, set, settings->first_batch).count,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .slot_free = PTHREAD_COND_INITIALIZER,
                           .batch_ready = PTHREAD_COND_INITIALIZER,
                           .wanted = settings->first_batch,
                           .first_kept = settings->first_batch,
                           .filling = settings->first_batch};
    if (!make_slots(loader, err) ||
        !fsl_renderer_cache(&loader->own_cache, set, &settings->transform, cache_budget(settings), err) ||
        !start_workers(loader, err)) {
        fsl_loader_free(loader);
        return false;
    }
    *out = loader;
    return true;
}

bool fsl_loader_next(fsl_loader *loader, fsl_batch *out, fsl_error *err)
{
    double asked = fsl_now();
    pthread_mutex_lock(&loader->lock);
    if (loader->first_kept < loader->wanted) {
        loader->slots[loader->first_kept++ % SLOTS].done = 0;
        pthread_cond_broadcast(&loader->slot_free);
    }
    slot *from = &loader->slots[loader->wanted % SLOTS];
    size_t count = count_of(loader, loader->wanted++);
    while (from->done < count)
        pthread_cond_wait(&loader->batch_ready, &loader->lock);
    pthread_mutex_unlock(&loader->lock);
    loader->waited += fsl_now() - asked;

    if (from->failed_place != SIZE_MAX) {
        *err = from->failure;
        return false;
    }
    *out = (fsl_batch){count, from->pixels, from->labels, from->items, from->errors};
    return true;
}

double fsl_loader_waited(const fsl_loader *loader)
{
    return loader->waited;
}

void fsl_loader_free(fsl_loader *loader)
{
    if (!loader) return;
    pthread_mutex_lock(&loader->lock);
    loader->stopping = true;
    pthread_cond_broadcast(&loader->slot_free);
    pthread_mutex_unlock(&loader->lock);
    for (size_t i = 0; i < loader->worker_count; i++) {
        if (i < loader->running) pthread_join(loader->workers[i].thread, NULL);
        fsl_renderer_release(&loader->workers[i].renderer);
    }
    for (slot *s = loader->slots; s < loader->slots + SLOTS; s++) {
        for (size_t i = 0; s->errors && i < loader->slot_images; i++)
            free(s->errors[i]);
        free(s->errors);
        free(s->items);
        free(s->labels);
        free(s->pixels);
    }
    pthread_cond_destroy(&loader->batch_ready);
    pthread_cond_destroy(&loader->slot_free);
    pthread_mutex_destroy(&loader->lock);
    fsl_cache_free(loader->own_cache);
    free(loader->workers);
    free(loader);
}
