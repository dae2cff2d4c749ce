#include "data/fingerprint.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "data/given.h"
#include "data/image/decode.h"
#include "data/index/probe.h"
#include "data/threads.h"

enum { DIGITS = 16, KEY_SHIFT = 32 };

void fsl_fingerprints_release(fsl_fingerprints *list)
{
    free(list->items);
    *list = (fsl_fingerprints){0};
}

static bool make_room(fsl_fingerprints *list, size_t count, fsl_error *err)
{
    *list = (fsl_fingerprints){.items = fsl_calloc(count, sizeof *list->items, err)};
    if (list->items) list->count = count;
    return list->items != NULL;
}

static int rising(const void *left, const void *right)
{
    fsl_fingerprint a = *(const fsl_fingerprint *)left, b = *(const fsl_fingerprint *)right;
    return (a > b) - (a < b);
}

static int by_key(const void *left, const void *right)
{
    fsl_fingerprint a = *(const fsl_fingerprint *)left >> KEY_SHIFT,
                    b = *(const fsl_fingerprint *)right >> KEY_SHIFT;
    return rising(&a, &b);
}

static bool has(fsl_fingerprints sorted, fsl_fingerprint wanted, int (*order)(const void *, const void *))
{
    return sorted.count && bsearch(&wanted, sorted.items, sorted.count, sizeof wanted, order);
}

static fsl_fingerprint upper_half(const fsl_item *item)
{
    return (fsl_fingerprint)item->key << KEY_SHIFT;
}

static uLong checksum_and_close(FILE *file)
{
    uLong checksum = 0;
    uint8_t block[1 << 14];
    while (!feof(file) && !ferror(file))
        checksum = crc32_z(checksum, block, fread(block, 1, sizeof block, file));
    fclose(file);
    return checksum;
}

/* A file that has gone since it was indexed is the loader's to report. */
static fsl_fingerprint fingerprint_of(const fsl_item *item)
{
    fsl_error ignored;
    FILE *file;
    size_t size;
    if (!item->path || !fsl_image_open(&file, &size, item->path, &ignored)) return 0;
    return upper_half(item) | checksum_and_close(file);
}

fsl_fingerprint fsl_fingerprint_of_given(const fsl_given_image *image)
{
    fsl_error ignored;
    FILE *file;
    size_t size;
    if (image->pixels || !fsl_given_open(&file, &size, image, &ignored)) return 0;
    uint8_t start[FSL_KEY_BYTES];
    fsl_item item = {.key = fsl_read_key(start, file, size)};
    rewind(file);
    return upper_half(&item) | checksum_and_close(file);
}

/* The number of an item in each place of the list becomes that item's fingerprint. */
typedef struct {
    const fsl_dataset *set;
    fsl_fingerprint *places;
} reading;

static bool read_one(void *context, size_t index, fsl_error *err)
{
    (void)err;
    const reading *job = context;
    job->places[index] = fingerprint_of(&job->set->items[job->places[index]]);
    return true;
}

static bool read_items(fsl_fingerprints list, const fsl_dataset *set, int threads, fsl_error *err)
{
    if (!list.count) return true;
    return fsl_parallel_for(list.count, threads, read_one, &(reading){set, list.items}, err);
}

bool fsl_fingerprints_of(fsl_fingerprints *out, const fsl_dataset *set, int threads, fsl_error *err)
{
    if (!make_room(out, set->count, err)) return false;
    for (size_t item = 0; item < set->count; item++)
        out->items[item] = item;
    return read_items(*out, set, threads, err);
}

/* Leaves each once, and no 0. */
static void sort(fsl_fingerprints *list)
{
    qsort(list->items, list->count, sizeof *list->items, rising);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] != (kept ? list->items[kept - 1] : 0)) list->items[kept++] = list->items[i];
    list->count = kept;
}

/* Keys are hashes, so the lowest are a fair sample. */
bool fsl_fingerprints_sample(fsl_fingerprints *out, const fsl_dataset *set, size_t most, int threads,
                             fsl_error *err)
{
    if (!make_room(out, set->kind == FSL_SOURCE_FILES ? set->count : 0, err)) return false;
    for (size_t item = 0; item < out->count; item++)
        out->items[item] = upper_half(&set->items[item]) | item;
    qsort(out->items, out->count, sizeof *out->items, rising);
    out->count = FSL_MIN(out->count, most);
    for (size_t i = 0; i < out->count; i++)
        out->items[i] &= UINT32_MAX;
    if (!read_items(*out, set, threads, err)) return false;
    sort(out);
    return true;
}

bool fsl_fingerprints_extend(fsl_fingerprints *sorted, fsl_fingerprints more, size_t most, fsl_error *err)
{
    size_t capacity = sorted->count;
    if (!FSL_RESERVE(sorted->items, capacity, sorted->count + more.count, err)) return false;
    fsl_fingerprints own = *sorted;
    for (size_t i = 0; i < more.count && sorted->count < most; i++)
        if (!has(own, more.items[i], rising)) sorted->items[sorted->count++] = more.items[i];
    return true;
}

bool fsl_fingerprints_encode(char **out, fsl_fingerprints list, fsl_error *err)
{
    *out = NULL;
    if (!list.count) return true;
    *out = fsl_calloc(list.count * DIGITS + 1, 1, err);
    if (!*out) return false;
    for (size_t i = 0; i < list.count; i++)
        snprintf(*out + i * DIGITS, DIGITS + 1, "%016" PRIx64, list.items[i]);
    return true;
}

bool fsl_fingerprints_decode(fsl_fingerprints *out, const char *text, fsl_error *err)
{
    *out = (fsl_fingerprints){0};
    if (!text) return true;
    size_t length = strlen(text);
    if (length % DIGITS || strspn(text, "0123456789abcdef") != length)
        return fsl_reject(err, "its fingerprints of images are damaged; restore it from a copy");
    if (!make_room(out, length / DIGITS, err)) return false;
    for (size_t i = 0; i < out->count; i++) {
        char digits[DIGITS + 1] = {0};
        memcpy(digits, text + i * DIGITS, DIGITS);
        out->items[i] = strtoull(digits, NULL, 16);
    }
    return true;
}

static bool find_among_sorted(fsl_known_images *out, fsl_fingerprints known, const fsl_dataset *set,
                              int threads, fsl_error *err)
{
    fsl_fingerprints suspects;
    if (!make_room(&suspects, set->count, err)) return false;
    suspects.count = 0;
    for (size_t item = 0; item < set->count; item++)
        if (has(known, upper_half(&set->items[item]), by_key)) suspects.items[suspects.count++] = item;
    bool ok = read_items(suspects, set, threads, err);
    for (size_t item = 0, suspect = 0; ok && item < set->count; item++) {
        if (!has(known, upper_half(&set->items[item]), by_key)) continue;
        if (!has(known, suspects.items[suspect++], rising)) continue;
        if (!out->count) out->example = set->items[item].path;
        out->count++;
    }
    fsl_fingerprints_release(&suspects);
    return ok;
}

bool fsl_fingerprints_find(fsl_known_images *out, fsl_fingerprints known, const fsl_dataset *set, int threads,
                           fsl_error *err)
{
    *out = (fsl_known_images){0};
    if (!known.count || set->kind != FSL_SOURCE_FILES) return true;
    fsl_fingerprints sorted = {fsl_duplicate(known.items, known.count, sizeof *known.items, err),
                               known.count};
    if (!sorted.items) return false;
    sort(&sorted);
    bool ok = find_among_sorted(out, sorted, set, threads, err);
    fsl_fingerprints_release(&sorted);
    return ok;
}
