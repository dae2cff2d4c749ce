#include "store/torch_legacy.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "store/plain_file.h"
#include "store/state_dict.h"
#include "store/torch_objects.h"

enum { MAGIC_NUMBER, PROTOCOL, SYSTEM, CONTENT, STORAGE_KEYS, PICKLES };
enum { FIRST_READ_BYTES = 256 << 10 };

typedef struct {
    size_t number, element_bytes;
    size_t start, bytes; /* in the file; `start` is 0 until it is found */
} storage;

typedef struct {
    int descriptor;
    size_t file_bytes;
    unsigned char *head; /* the file's first bytes, which the pickles borrow */
    fsl_pickle pickles[PICKLES];
    size_t pickle_bytes;
    storage *storages; /* by number, each once */
    size_t storage_count, storage_capacity;
} legacy_file;

static void release_pickles(legacy_file *f)
{
    for (int i = 0; i < PICKLES; i++)
        fsl_pickle_release(&f->pickles[i]);
    free(f->head);
}

static bool parse_head(legacy_file *f, size_t size, bool *cut_short, fsl_error *err)
{
    release_pickles(f);
    f->head = fsl_calloc(size, 1, err);
    f->pickle_bytes = 0;
    bool ok = f->head && fsl_read_at(f->descriptor, f->head, 0, size, err);
    for (fsl_pickle *pickle = f->pickles; ok && pickle < f->pickles + PICKLES; pickle++) {
        ok = fsl_pickle_parse(pickle, f->head + f->pickle_bytes, size - f->pickle_bytes, err);
        f->pickle_bytes += pickle->bytes;
        *cut_short = pickle->cut_short;
    }
    return ok;
}

/* Nothing says where the pickles end, so more of the file is read until they do. */
static bool read_pickles(legacy_file *f, fsl_error *err)
{
    for (size_t size = FIRST_READ_BYTES; size <= FSL_STORE_MAX_HEADER_BYTES; size *= 4) {
        bool cut_short = false;
        if (parse_head(f, FSL_MIN(size, f->file_bytes), &cut_short, err)) return true;
        if (!cut_short || size >= f->file_bytes) return false;
    }
    return fsl_reject(err, "its pickle is over the limit of %s; save the network's weights alone",
                      fsl_bytes_text(FSL_STORE_MAX_HEADER_BYTES).text);
}

static int by_number(const void *left, const void *right)
{
    size_t a = ((const storage *)left)->number, b = ((const storage *)right)->number;
    return (a > b) - (a < b);
}

static storage *find_storage(const legacy_file *f, size_t number)
{
    if (!f->storage_count) return NULL;
    return bsearch(&(storage){.number = number}, f->storages, f->storage_count, sizeof(storage), by_number);
}

/* Those inside unknown objects count too: each storage's length says where the next one starts. */
static bool list_storages(legacy_file *f, fsl_error *err)
{
    const fsl_pickle *content = &f->pickles[CONTENT];
    size_t mentions = 0;
    for (size_t i = 0; i < content->count; i++) {
        fsl_torch_storage found;
        if (!fsl_torch_storage_read(&found, content, &content->values[i])) continue;
        if (!FSL_RESERVE(f->storages, f->storage_capacity, mentions + 1, err)) return false;
        f->storages[mentions++] = (storage){.number = found.number, .element_bytes = found.element_bytes};
    }
    if (mentions) qsort(f->storages, mentions, sizeof(storage), by_number);
    for (size_t i = 0; i < mentions; i++)
        if (!i || f->storages[i].number != f->storages[f->storage_count - 1].number)
            f->storages[f->storage_count++] = f->storages[i];
    return true;
}

/* They follow in the order of the last pickle's keys, each after the count of its elements. */
static bool locate_storages(legacy_file *f, fsl_error *err)
{
    const fsl_pickle *pickle = &f->pickles[STORAGE_KEYS];
    const fsl_pickle_value *keys = &pickle->values[pickle->root];
    size_t at = f->pickle_bytes;
    for (size_t i = 0; i < keys->count; i++) {
        size_t number;
        bool has_number =
            fsl_torch_storage_number(&number, fsl_pickle_item(pickle, keys, i, FSL_PICKLE_TEXT));
        storage *next = has_number ? find_storage(f, number) : NULL;
        if (!next || next->start || !next->element_bytes)
            return fsl_reject(err, "it lists a storage of no known type; load it and save it again with a "
                                   "PyTorch of 1.6 or later");
        uint64_t elements = 0;
        next->start = at + sizeof elements;
        if (next->start <= f->file_bytes && !fsl_read_at(f->descriptor, &elements, at, sizeof elements, err))
            return false;
        next->bytes = fsl_size_mul(elements, next->element_bytes);
        at = fsl_size_add(next->start, next->bytes);
        if (at > f->file_bytes) return fsl_reject(err, "it is cut short" FSL_DAMAGED_ADVICE);
    }
    return true;
}

static bool locate_tensor(const legacy_file *f, fsl_stored_tensor *tensor, fsl_error *err)
{
    const storage *in = find_storage(f, tensor->storage);
    if (!in || !in->start || fsl_stored_end(tensor) > in->bytes)
        return fsl_reject(err, "the values of '%s' are missing or cut short" FSL_DAMAGED_ADVICE,
                          tensor->name);
    tensor->offset += in->start;
    return true;
}

bool fsl_torch_legacy_read(fsl_tensor_file *file, int descriptor, size_t file_bytes, fsl_error *err)
{
    legacy_file f = {.descriptor = descriptor, .file_bytes = file_bytes};
    bool ok = read_pickles(&f, err) && fsl_state_dict_list(&file->tensors, &f.pickles[CONTENT], err) &&
              list_storages(&f, err) && locate_storages(&f, err);
    for (size_t i = 0; ok && i < file->tensors.count; i++)
        ok = locate_tensor(&f, &file->tensors.items[i], err);
    if (ok) ok = fsl_state_dict_keep_classes(&file->metadata, &f.pickles[CONTENT], err);
    release_pickles(&f);
    free(f.storages);
    return ok && fsl_plain_file_open(&file->source, descriptor, 0, err);
}
