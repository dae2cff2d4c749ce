#include "data/overlap.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "data/image/decode.h"

typedef struct {
    uint64_t hash; /* the item's key, and later that of its whole content */
    uint64_t side; /* its set or its class */
    const fsl_item *item;
} record;

static int by_hash(const void *left, const void *right)
{
    const record *a = left;
    const record *b = right;
    if (a->hash != b->hash) return a->hash < b->hash ? -1 : 1;
    if (a->side != b->side) return a->side < b->side ? -1 : 1;
    return strcmp(a->item->path, b->item->path);
}

/* Keeps the records, each once, whose hash is on several sides. Returns how many. */
static size_t keep_shared(record *records, size_t count)
{
    qsort(records, count, sizeof *records, by_hash);
    size_t kept = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && records[end].hash == records[first].hash;)
            end++;
        if (records[first].side == records[end - 1].side) continue;
        for (size_t i = first; i < end; i++)
            if (!kept || by_hash(&records[i], &records[kept - 1]) != 0) records[kept++] = records[i];
    }
    return kept;
}

/* A file that has gone since it was indexed is the loader's to report, and matches only itself here. */
static uint64_t hash_content(const char *path)
{
    fsl_error ignored;
    FILE *file;
    size_t size;
    if (!fsl_image_open(&file, &size, path, &ignored)) return fsl_hash_text(path);
    uint64_t hash = size;
    uint8_t block[1 << 14];
    while (!feof(file) && !ferror(file))
        hash = fsl_hash_bytes(hash, block, fread(block, 1, sizeof block, file));
    fclose(file);
    return hash;
}

/* The same by whole contents, of which it reads only those whose keys match. */
static size_t keep_shared_contents(record *records, size_t count)
{
    count = keep_shared(records, count);
    for (size_t i = 0; i < count; i++)
        records[i].hash = hash_content(records[i].item->path);
    return keep_shared(records, count);
}

bool fsl_dataset_overlap(fsl_overlap *out, const fsl_dataset *first, const fsl_dataset *second,
                         fsl_error *err)
{
    *out = (fsl_overlap){0};
    if (first->kind != FSL_SOURCE_FILES || second->kind != FSL_SOURCE_FILES) return true;
    size_t count = first->count + second->count;
    record *records = fsl_calloc(count, sizeof *records, err);
    if (!records) return false;
    for (size_t i = 0; i < count; i++) {
        const fsl_item *item = i < first->count ? &first->items[i] : &second->items[i - first->count];
        records[i] = (record){item->key, i >= first->count, item};
    }
    count = keep_shared_contents(records, count);
    for (size_t i = 1; i < count; i++)
        if (records[i].side && !out->count++)
            *out = (fsl_overlap){1, records[i - 1].item->path, records[i].item->path};
    free(records);
    return true;
}

bool fsl_dataset_conflicts(fsl_conflicts *out, const fsl_dataset *set, fsl_error *err)
{
    *out = (fsl_conflicts){0};
    if (set->kind != FSL_SOURCE_FILES) return true;
    record *records = fsl_calloc(set->count, sizeof *records, err);
    if (!records) return false;
    for (size_t i = 0; i < set->count; i++)
        records[i] = (record){set->items[i].key, set->classes[set->items[i].label].draw, &set->items[i]};
    size_t count = keep_shared_contents(records, set->count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && records[end].hash == records[first].hash)
            end++;
        const fsl_item *a = records[first].item, *b = records[end - 1].item;
        const fsl_item *lower = a->label < b->label ? a : b, *higher = a->label < b->label ? b : a;
        if (out->count == 0) *out = (fsl_conflicts){.first = lower, .second = higher};
        out->count++;
        out->in_same_classes += lower->label == out->first->label && higher->label == out->second->label;
    }
    free(records);
    return true;
}
