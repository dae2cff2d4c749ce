/* A hash of text that is the same on every machine, since splits of a data set rest on it. */
#ifndef FSL_BASE_HASH_H
#define FSL_BASE_HASH_H

#include <string.h>

#include "base/random.h"

static inline uint64_t fsl_hash_mix(uint64_t value)
{
    return fsl_random_bits(&(fsl_random){value});
}

/* FNV-1a, continued from `hash`, then mixed. */
static inline uint64_t fsl_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return fsl_hash_mix(hash);
}

static inline uint64_t fsl_hash_text(const char *text)
{
    return fsl_hash_bytes(0, text, strlen(text));
}

#endif
