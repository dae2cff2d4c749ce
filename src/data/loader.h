/* Threads that prepare the next batch while the caller works on this one. Batch k depends only on the
 * set, the sampler, the transform and k: not on the threads, the cache or the first batch. */
#ifndef FSL_DATA_LOADER_H
#define FSL_DATA_LOADER_H

#include "base/share.h"
#include "data/cache.h"
#include "data/dataset.h"
#include "data/sampler.h"
#include "data/transform.h"

typedef struct {
    fsl_sampler sampler; /* its seed also fixes the augmentation */
    fsl_transform transform;
    uint64_t first_batch;  /* a resumed run starts at its step */
    fsl_rank process;      /* it loads only its share of each batch */
    int threads;           /* 0 is 1 */
    size_t cache_bytes;    /* for decoded files; an ordered pass keeps none */
    fsl_cache *kept_cache; /* optional, and used in its place: the caller's, which outlasts one pass */
} fsl_loader_settings;

/* This process's share. Valid until the next call on its loader. */
typedef struct {
    size_t count;          /* 0 once an ordered pass has no more for this process */
    const uint8_t *pixels; /* [count][height][width][channels] */
    const int32_t *labels; /* [count] */
    const size_t *items;   /* [count]: each image's place in the set */
    /* [count], and all NULL except in an ordered pass: there, an unreadable image is black and has its
     * "path: cause; way out" here. */
    char *const *errors;
} fsl_batch;

typedef struct fsl_loader fsl_loader;

/* The most that a loader of such a source holds: its queue, its cache and its threads' working memory. */
size_t fsl_loader_host_bytes(const fsl_loader_settings *settings, fsl_source_kind source);

/* Checks the sampler against the set. `set` and the sampler's picks must outlive the loader. Its threads
 * block every signal. */
bool fsl_loader_start(fsl_loader **out, const fsl_dataset *set, const fsl_loader_settings *settings,
                      fsl_error *err);

/* Waits for the next batch. Except in an ordered pass, an unreadable image fails the batch that holds it,
 * and none before it, so the caller can save its work. After a failure, only free the loader. */
bool fsl_loader_next(fsl_loader *loader, fsl_batch *out, fsl_error *err);

/* Seconds that fsl_loader_next has spent waiting, in all. */
double fsl_loader_waited(const fsl_loader *loader);

void fsl_loader_free(fsl_loader *loader);

#endif
