/* Every heap allocation goes through here, so that tests can count them and make any one fail.
 * All results are released with free(). On failure each sets `err` and returns NULL or false. */
#ifndef FSL_BASE_ALLOC_H
#define FSL_BASE_ALLOC_H

#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"

/* Zeroed. Never NULL on success, even for a count of 0. */
void *fsl_calloc(size_t count, size_t size, fsl_error *err);

/* Not zeroed. `alignment` is a power of two, at least sizeof(void *). */
void *fsl_alloc_aligned(size_t bytes, size_t alignment, fsl_error *err);

/* A copy of `count` items. */
void *fsl_duplicate(const void *items, size_t count, size_t size, fsl_error *err);

char *fsl_strdup(const char *text, fsl_error *err);
char *fsl_strndup(const char *text, size_t length, fsl_error *err);
char *fsl_format(fsl_error *err, const char *format, ...) FSL_PRINTF(2);

/* Grows the array whose pointer is at `items_address` to hold `needed` items, doubling `*capacity`.
 * New items are not zeroed. On failure the array is unchanged. */
bool fsl_reserve(void *items_address, size_t *capacity, size_t needed, size_t size, fsl_error *err);
#define FSL_RESERVE(items, capacity, needed, err)                                                            \
    fsl_reserve(&(items), &(capacity), needed, sizeof *(items), err)

/* Allocations so far, on all threads. */
size_t fsl_alloc_count(void);

/* For tests: the nth allocation from now fails, once. 0 cancels. */
void fsl_alloc_fail_at(size_t nth);

#endif
