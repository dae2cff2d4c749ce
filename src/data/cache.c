#include "data/cache.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/numbers.h"

typedef struct {
    const char *path; /* NULL while the entry is empty */
    int variant;
    fsl_picture picture;
} entry;

struct fsl_cache {
    pthread_mutex_t lock;
    entry *entries; /* open addressing, at most half full; the pixels follow in the same block */
    size_t entry_count, pictures_left;
    uint8_t *next_pixels;
    size_t bytes_left;
};

size_t fsl_cache_bytes(fsl_cache_demand demand)
{
    return fsl_size_add(demand.pixel_bytes, 2 * demand.count * sizeof(entry));
}

bool fsl_cache_create(fsl_cache **out, size_t budget, fsl_cache_demand demand, fsl_error *err)
{
    *out = NULL;
    size_t bytes = FSL_MIN(budget, fsl_cache_bytes(demand));
    /* A cache that is too small holds a share of the pictures, taken to be of the usual size. */
    size_t pictures = bytes ? bytes / (fsl_cache_bytes(demand) / demand.count) : 0;
    pictures = FSL_MIN(pictures, demand.count);
    size_t table_bytes = 2 * pictures * sizeof(entry);
    size_t pixel_bytes = bytes - table_bytes;
    fsl_cache *cache = fsl_calloc(1, sizeof *cache, err);
    entry *entries = cache ? fsl_alloc_aligned(table_bytes + pixel_bytes, 64, err) : NULL;
    if (!entries) {
        free(cache);
        return false;
    }
    /* Touched now, so that a run's memory at its first step is its memory at its last. */
    memset(entries, 0, table_bytes + pixel_bytes);
    *cache = (fsl_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .entries = entries,
                         .entry_count = 2 * pictures,
                         .pictures_left = pictures,
                         .next_pixels = (uint8_t *)entries + table_bytes,
                         .bytes_left = pixel_bytes};
    *out = cache;
    return true;
}

void fsl_cache_free(fsl_cache *cache)
{
    if (!cache) return;
    pthread_mutex_destroy(&cache->lock);
    free(cache->entries);
    free(cache);
}

/* The picture's entry, or the empty one where it belongs. */
static entry *entry_for(fsl_cache *cache, const char *path, int variant)
{
    for (size_t at = fsl_hash_text(path) % cache->entry_count;; at = (at + 1) % cache->entry_count) {
        entry *found = &cache->entries[at];
        if (!found->path || (found->variant == variant && strcmp(found->path, path) == 0)) return found;
    }
}

bool fsl_cache_find(fsl_cache *cache, const char *path, int variant, fsl_picture *out)
{
    if (!cache->entry_count) return false;
    pthread_mutex_lock(&cache->lock);
    entry found = *entry_for(cache, path, variant);
    pthread_mutex_unlock(&cache->lock);
    if (found.path) *out = found.picture;
    return found.path;
}

bool fsl_cache_has_room(fsl_cache *cache, size_t bytes)
{
    pthread_mutex_lock(&cache->lock);
    bool has_room = cache->pictures_left && bytes <= cache->bytes_left;
    pthread_mutex_unlock(&cache->lock);
    return has_room;
}

void fsl_cache_offer(fsl_cache *cache, const char *path, int variant, fsl_picture picture)
{
    size_t bytes = fsl_picture_bytes(picture.shape);
    pthread_mutex_lock(&cache->lock);
    entry *place =
        cache->pictures_left && bytes <= cache->bytes_left ? entry_for(cache, path, variant) : NULL;
    if (place && !place->path) {
        memcpy(cache->next_pixels, picture.pixels, bytes);
        *place = (entry){path, variant, {picture.shape, cache->next_pixels}};
        cache->next_pixels += bytes;
        cache->bytes_left -= bytes;
        cache->pictures_left--;
    }
    pthread_mutex_unlock(&cache->lock);
}
