/* Device memory and pinned memory, kept apart from the host's. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "cuda/standin/internal.h"

enum { PAGE = 4096, DEVICE_ALIGNMENT = 256 };

/* Only the start of a large allocation is filled with NaN, so that the rest costs nothing until it is used.
 */
static const size_t most_filled = 64 * FSL_MIB;

/* A device allocation has a page that is never accessible on each side, and ends against the second. */
typedef struct {
    char *start;
    size_t bytes;
    char *pages; /* NULL for pinned memory */
    size_t page_bytes;
} allocation;

static allocation allocations[64];

static allocation *find(const void *start, size_t bytes)
{
    for (size_t i = 0; i < FSL_COUNT(allocations); i++) {
        allocation *known = &allocations[i];
        uintptr_t offset = (uintptr_t)start - (uintptr_t)known->start;
        if (known->start && offset <= known->bytes && bytes <= known->bytes - offset) return known;
    }
    return NULL;
}

static void remember(allocation made)
{
    size_t slot = 0;
    while (allocations[slot].start)
        if (++slot == FSL_COUNT(allocations)) abort();
    allocations[slot] = made;
    standin.live_objects++;
}

bool standin_on_device(const void *start, size_t bytes)
{
    const allocation *found = find(start, bytes);
    return found && found->pages;
}

bool standin_device_offset(size_t *offset, size_t *allocated, const void *start)
{
    const allocation *found = find(start, 1);
    if (!found || !found->pages) return false;
    *offset = (size_t)((const char *)start - found->start);
    *allocated = found->bytes;
    return true;
}

bool standin_is_pinned(const void *start, size_t bytes)
{
    const allocation *found = find(start, bytes);
    return found && !found->pages;
}

size_t standin_allocated_bytes(void)
{
    size_t bytes = STANDIN_CONTEXT_BYTES;
    for (size_t i = 0; i < FSL_COUNT(allocations); i++)
        if (allocations[i].pages) bytes += allocations[i].bytes;
    return bytes;
}

static size_t free_bytes(void)
{
    return standin_card_bytes() - standin_held_by_others() - standin_allocated_bytes();
}

void standin_expose_memory(bool exposed)
{
    for (size_t i = 0; i < FSL_COUNT(allocations); i++)
        if (allocations[i].pages && mprotect(allocations[i].pages, allocations[i].page_bytes,
                                             exposed ? PROT_READ | PROT_WRITE : PROT_NONE) != 0)
            abort();
}

static bool overlap(const standin_operand *a, const standin_operand *b)
{
    uintptr_t a_start = (uintptr_t)a->start;
    uintptr_t b_start = (uintptr_t)b->start;
    return b->bytes && a_start < b_start + b->bytes && b_start < a_start + a->bytes;
}

bool standin_check_operands(const char *call, const standin_operand *operands, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const standin_operand *operand = &operands[i];
        if (operand->bytes == 0) continue;
        if (!STANDIN_RULE(standin_on_device(operand->start, operand->bytes),
                          "%s: the %zu bytes of %s are not all in device memory", call, operand->bytes,
                          operand->name) ||
            !STANDIN_RULE((uintptr_t)operand->start % operand->alignment == 0,
                          "%s: %s is not aligned to %zu bytes", call, operand->name, operand->alignment))
            return false;
        for (size_t j = 0; j < count && operand->written; j++)
            if (!STANDIN_RULE(i == j || !overlap(operand, &operands[j]), "%s: %s overlaps %s", call,
                              operand->name, operands[j].name))
                return false;
    }
    return true;
}

/* A word is taken for a host pointer if it is an address that the process has mapped, in the range where
 * Linux puts programs, heaps and stacks. No size, stride or pair of numbers in an argument is one. */
void standin_check_argument(const void *argument, size_t bytes)
{
    const uintptr_t lowest_address = (uintptr_t)1 << 46;
    for (size_t at = 0; at + sizeof(char *) <= bytes; at += sizeof(char *)) {
        char *word;
        memcpy(&word, (const char *)argument + at, sizeof word);
        if ((uintptr_t)word < lowest_address || standin_on_device(word, 0)) continue;
        unsigned char resident;
        if (mincore(word - (uintptr_t)word % PAGE, PAGE, &resident) == 0)
            standin_violation("a kernel was given a host pointer, at byte %zu of an argument", at);
    }
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    if (!standin_enter(__func__)) return cudaErrorUnknown;
    *free = free_bytes();
    *total = standin_card_bytes();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    if (!standin_enter(__func__)) return cudaErrorUnknown;
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    if (size > free_bytes()) return cudaErrorMemoryAllocation;
    size_t page_bytes = fsl_round_up(size, PAGE);
    char *mapping = mmap(NULL, page_bytes + 2 * (size_t)PAGE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return cudaErrorMemoryAllocation;
    char *pages = mapping + PAGE;
    (void)madvise(pages, page_bytes, MADV_HUGEPAGE); /* protecting small pages would take most of the time */
    *devPtr = pages + page_bytes - fsl_round_up(size, DEVICE_ALIGNMENT);
    remember((allocation){*devPtr, size, pages, page_bytes});
    standin_expose_memory(true);
    memset(*devPtr, 0xff, FSL_MIN(size, most_filled));
    standin_expose_memory(false);
    standin.device_allocations++;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    if (!standin_enter(__func__)) return cudaErrorUnknown;
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    if (standin.refuses_to_pin) return cudaErrorMemoryAllocation;
    *ptr = standin_alloc(size);
    remember((allocation){.start = *ptr, .bytes = size});
    return cudaSuccess;
}

static cudaError_t release(void *start, bool on_device)
{
    if (!standin_outside_capture("freeing memory")) return cudaErrorStreamCaptureUnsupported;
    standin_finish_all_work();
    allocation *found = find(start, 1);
    if (!STANDIN_RULE(found && found->start == start && (found->pages != NULL) == on_device,
                      "memory was freed by the wrong call, or twice"))
        return cudaErrorInvalidValue;
    if (on_device)
        munmap(found->pages - PAGE, found->page_bytes + 2 * (size_t)PAGE);
    else
        free(start);
    *found = (allocation){0};
    standin.live_objects--;
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    return release(devPtr, true);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return release(ptr, false);
}
