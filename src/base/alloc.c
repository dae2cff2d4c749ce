#include "base/alloc.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static atomic_size_t allocations;
static atomic_size_t failing_allocation;

size_t fsl_alloc_count(void)
{
    return allocations;
}

void fsl_alloc_fail_at(size_t nth)
{
    failing_allocation = nth ? allocations + nth : 0;
}

static bool may_allocate(size_t bytes)
{
    return ++allocations != failing_allocation && bytes <= PTRDIFF_MAX;
}

static void *checked(void *memory, size_t bytes, fsl_error *err)
{
    if (!memory)
        fsl_error_set(err, FSL_FAILED,
                      "out of memory while asking for %zu bytes; close other programs and retry", bytes);
    return memory;
}

void *fsl_calloc(size_t count, size_t size, fsl_error *err)
{
    size_t bytes = fsl_size_mul(count, size);
    return checked(may_allocate(bytes) ? calloc(bytes ? bytes : 1, 1) : NULL, bytes, err);
}

void *fsl_alloc_aligned(size_t bytes, size_t alignment, fsl_error *err)
{
    void *memory = NULL;
    if (!may_allocate(bytes) || posix_memalign(&memory, alignment, bytes ? bytes : 1) != 0) memory = NULL;
    return checked(memory, bytes, err);
}

void *fsl_duplicate(const void *items, size_t count, size_t size, fsl_error *err)
{
    void *copy = fsl_calloc(count, size, err);
    if (copy && count) memcpy(copy, items, count * size);
    return copy;
}

char *fsl_strndup(const char *text, size_t length, fsl_error *err)
{
    char *copy = fsl_calloc(fsl_size_add(length, 1), 1, err);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

char *fsl_strdup(const char *text, fsl_error *err)
{
    return fsl_strndup(text, strlen(text), err);
}

char *fsl_format(fsl_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t bytes = length < 0 ? SIZE_MAX : (size_t)length + 1;
    char *text = fsl_calloc(bytes, 1, err);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, bytes, format, args);
    va_end(args);
    return text;
}

bool fsl_reserve(void *items_address, size_t *capacity, size_t needed, size_t size, fsl_error *err)
{
    if (needed <= *capacity) return true;
    size_t grown = FSL_MAX(FSL_MAX(needed, 8), fsl_size_mul(*capacity, 2));
    size_t bytes = fsl_size_mul(grown, size);
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = checked(may_allocate(bytes) ? realloc(items, bytes ? bytes : 1) : NULL, bytes, err);
    if (!items) return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}
