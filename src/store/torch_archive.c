#include "store/torch_archive.h"

#include <stdio.h>
#include <string.h>
#include <zip.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "store/state_dict.h"

typedef struct {
    fsl_byte_source source;
    zip_t *zip;
    char folder[512];
    bool *verified; /* by entry: its checksum has been compared */

    zip_file_t *open; /* the entry read last, or NULL */
    size_t open_index, position;
} archive;

static bool zip_failed(zip_error_t *problem, fsl_error *err)
{
    if (zip_error_code_zip(problem) == ZIP_ER_MEMORY)
        return fsl_fail(err, "out of memory while reading it; close other programs and retry");
    return fsl_reject(err, "cannot read it as a zip archive (%s)" FSL_DAMAGED_ADVICE,
                      zip_error_strerror(problem));
}

static void close_entry(archive *a)
{
    if (a->open) zip_fclose(a->open);
    a->open = NULL;
}

static bool open_entry(archive *a, size_t index, fsl_error *err)
{
    close_entry(a);
    a->open = zip_fopen_index(a->zip, index, 0);
    a->open_index = index;
    a->position = 0;
    return a->open || zip_failed(zip_get_error(a->zip), err);
}

static bool read_next(archive *a, void *to, size_t bytes, fsl_error *err)
{
    zip_int64_t got = zip_fread(a->open, to, bytes);
    if (got < 0) return zip_failed(zip_file_get_error(a->open), err);
    a->position += got;
    return (size_t)got == bytes || fsl_reject(err, "an entry is shorter than it says" FSL_DAMAGED_ADVICE);
}

static bool read_up_to(archive *a, size_t offset, fsl_error *err)
{
    char skipped[64 << 10];
    while (a->position < offset)
        if (!read_next(a, skipped, FSL_MIN(sizeof skipped, offset - a->position), err)) return false;
    return true;
}

/* libzip compares the checksum when a read meets the end. torch.save can be told to leave it 0. */
static bool verify_entry(archive *a, const zip_stat_t *entry, fsl_error *err)
{
    if (a->verified[entry->index] || !entry->crc) return true;
    char beyond;
    if (!open_entry(a, entry->index, err) || !read_up_to(a, entry->size, err)) return false;
    if (zip_fread(a->open, &beyond, 1) < 0) return zip_failed(zip_file_get_error(a->open), err);
    close_entry(a);
    a->verified[entry->index] = true;
    return true;
}

/* torch.save does not compress. An archive that was packed again can only be read forwards. */
static bool seek_entry(archive *a, const zip_stat_t *entry, size_t offset, fsl_error *err)
{
    bool stored = entry->comp_method == ZIP_CM_STORE;
    bool usable = a->open && a->open_index == entry->index && (stored || a->position <= offset);
    if (!usable && !open_entry(a, entry->index, err)) return false;
    if (!stored || a->position == offset) return read_up_to(a, offset, err);
    a->position = offset;
    return zip_fseek(a->open, (zip_int64_t)offset, SEEK_SET) == 0 ||
           zip_failed(zip_file_get_error(a->open), err);
}

static bool read_entry(fsl_byte_source *self, void *to, size_t index, size_t offset, size_t bytes,
                       fsl_error *err)
{
    archive *a = (archive *)self;
    zip_stat_t entry;
    if (zip_stat_index(a->zip, index, 0, &entry) != 0) return zip_failed(zip_get_error(a->zip), err);
    return verify_entry(a, &entry, err) && seek_entry(a, &entry, offset, err) && read_next(a, to, bytes, err);
}

static void close_archive(fsl_byte_source *self)
{
    archive *a = (archive *)self;
    close_entry(a);
    if (a->zip) zip_discard(a->zip);
    free(a->verified);
    free(a);
}

static bool find_entry(const archive *a, zip_stat_t *entry, const char *name)
{
    char path[sizeof a->folder + 32];
    snprintf(path, sizeof path, "%s%s", a->folder, name);
    return zip_stat(a->zip, path, 0, entry) == 0;
}

/* The folder is named after the file as it was first saved. */
static bool find_pickle(archive *a, zip_stat_t *pickle, fsl_error *err)
{
    const char *first = zip_get_name(a->zip, 0, 0);
    if (first) snprintf(a->folder, sizeof a->folder, "%.*s/", (int)strcspn(first, "/"), first);
    zip_stat_t constants;
    if (find_entry(a, &constants, "constants.pkl"))
        return fsl_reject(err, "it is a TorchScript program; in Python, save its weights with "
                               "torch.save(torch.jit.load(path).state_dict(), new_path)");
    if (!find_entry(a, pickle, "data.pkl"))
        return fsl_reject(err, "it is a zip archive that torch.save did not write; unpack it, and give the "
                               "weight file inside");
    if (pickle->size > FSL_STORE_MAX_HEADER_BYTES)
        return fsl_reject(err, "its pickle is over the limit of %s; save the network's weights alone",
                          fsl_bytes_text(FSL_STORE_MAX_HEADER_BYTES).text);
    return true;
}

static bool check_byte_order(archive *a, fsl_error *err)
{
    zip_stat_t entry;
    char order[sizeof "little"] = {0};
    if (!find_entry(a, &entry, "byteorder")) return true;
    if (entry.size < sizeof order && !read_entry(&a->source, order, entry.index, 0, entry.size, err))
        return false;
    return strcmp(order, "little") == 0 ||
           fsl_reject(err, "it is not little-endian; load it and save it again on this machine");
}

/* Turns a tensor's storage from the number in its name into the index of its entry. */
static bool locate_storage(const archive *a, fsl_stored_tensor *tensor, fsl_error *err)
{
    char name[32];
    snprintf(name, sizeof name, "data/%zu", tensor->storage);
    zip_stat_t entry;
    if (!find_entry(a, &entry, name) || fsl_stored_end(tensor) > FSL_MIN(entry.size, (size_t)INT64_MAX))
        return fsl_reject(err, "the values of '%s' are missing or cut short" FSL_DAMAGED_ADVICE,
                          tensor->name);
    tensor->storage = entry.index;
    return true;
}

static bool open_zip(archive *a, const char *path, fsl_error *err)
{
    int code = 0;
    a->zip = zip_open(path, ZIP_RDONLY, &code);
    if (!a->zip) {
        zip_error_t problem;
        zip_error_init_with_code(&problem, code);
        zip_failed(&problem, err);
        zip_error_fini(&problem);
        return false;
    }
    a->verified = fsl_calloc(zip_get_num_entries(a->zip, 0), sizeof *a->verified, err);
    return a->verified != NULL;
}

bool fsl_torch_archive_read(fsl_tensor_file *file, fsl_error *err)
{
    archive *a = fsl_calloc(1, sizeof *a, err);
    if (!a) return false;
    a->source = (fsl_byte_source){read_entry, close_archive};
    file->source = &a->source;
    zip_stat_t entry;
    if (!open_zip(a, file->path, err) || !find_pickle(a, &entry, err) || !check_byte_order(a, err))
        return false;
    unsigned char *bytes = fsl_calloc(entry.size, 1, err);
    fsl_pickle pickle = {0};
    bool ok = bytes && read_entry(&a->source, bytes, entry.index, 0, entry.size, err) &&
              fsl_pickle_parse(&pickle, bytes, entry.size, err) &&
              fsl_state_dict_list(&file->tensors, &pickle, err);
    if (ok) ok = fsl_state_dict_keep_classes(&file->metadata, &pickle, err);
    fsl_pickle_release(&pickle);
    free(bytes);
    for (size_t i = 0; ok && i < file->tensors.count; i++)
        ok = locate_storage(a, &file->tensors.items[i], err);
    return ok;
}
