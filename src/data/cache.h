/* Decoded images, kept in one block of fixed size. It fills once and evicts nothing: samplers draw evenly,
 * so no other choice of images would be asked for more often. Any thread may call it. */
#ifndef FSL_DATA_CACHE_H
#define FSL_DATA_CACHE_H

#include "base/error.h"
#include "data/image/picture.h"

typedef struct fsl_cache fsl_cache;

/* For up to `count` pictures of `least` to `most` bytes. It takes what they can need, within `budget`. */
bool fsl_cache_create(fsl_cache **out, size_t budget, size_t count, size_t least, size_t most,
                      fsl_error *err);
void fsl_cache_free(fsl_cache *cache);

/* One file may be kept in several variants. Pixels that are found stay in place, and must not be changed. */
bool fsl_cache_find(fsl_cache *cache, const char *path, int variant, fsl_picture *out);

/* Keeps a copy if there is room. `path` must outlive the cache. */
void fsl_cache_offer(fsl_cache *cache, const char *path, int variant, fsl_picture picture);

#endif
