#include "store/shards.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "store/json_text.h"

enum { MAX_SHARDS = 256 };

/* A tensor's storage is MAX_SHARDS times that in its shard, plus the shard's number. */
typedef struct {
    fsl_byte_source source;
    fsl_tensor_file *files[MAX_SHARDS];
    size_t count;
} shards;

static bool read_shard(fsl_byte_source *self, void *to, size_t storage, size_t offset, size_t bytes,
                       fsl_error *err)
{
    fsl_byte_source *shard = ((shards *)self)->files[storage % MAX_SHARDS]->source;
    return shard->read(shard, to, storage / MAX_SHARDS, offset, bytes, err);
}

static void close_shards(fsl_byte_source *self)
{
    shards *all = (shards *)self;
    for (size_t i = 0; i < all->count; i++)
        fsl_tensor_file_close(all->files[i]);
    free(all);
}

bool fsl_is_shard_index(const char *path)
{
    return fnmatch("*.index.json", path, 0) == 0;
}

static bool open_shard(shards *all, const char *path, fsl_error *err)
{
    if (all->count == MAX_SHARDS)
        return fsl_reject(err, "it is over the limit of %d files; save the weights in fewer", MAX_SHARDS);
    if (!fsl_tensor_file_open(&all->files[all->count], path, err)) return false;
    all->count++;
    return true;
}

/* Gives the number of the shard of this name, which is opened when it is first asked for. */
static bool find_shard(size_t *number, fsl_tensor_file *whole, const char *name, fsl_error *err)
{
    shards *all = (shards *)whole->source;
    char *path = fsl_path_beside(whole->path, name, err);
    if (!path) return false;
    *number = 0;
    while (*number < all->count && strcmp(all->files[*number]->path, path) != 0)
        ++*number;
    bool ok = *number < all->count || open_shard(all, path, err);
    free(path);
    return ok;
}

static bool add_tensor(fsl_tensor_file *whole, const char *name, const char *shard_name, fsl_error *err)
{
    if (!shard_name || strchr(shard_name, '/'))
        return fsl_reject(err, "it names no file beside it for '%s'" FSL_DAMAGED_ADVICE, name);
    size_t number;
    if (!find_shard(&number, whole, shard_name, err)) return false;
    const fsl_stored_tensor *found = fsl_tensor_file_find(((shards *)whole->source)->files[number], "", name);
    if (!found)
        return fsl_reject(err, "%s lacks '%s', so it is from another save; download the folder again",
                          shard_name, name);
    fsl_stored_tensor tensor = *found;
    tensor.storage = tensor.storage * MAX_SHARDS + number;
    return fsl_stored_tensors_add(&whole->tensors, &tensor, name, strlen(name), err);
}

static bool add_tensors(fsl_tensor_file *whole, const char *text, fsl_error *err)
{
    json_t *index;
    if (!fsl_json_decode(&index, text, strlen(text), err)) return false;
    json_t *map = json_object_get(index, "weight_map");
    bool ok = json_is_object(map) || fsl_reject(err, "it has no weight_map" FSL_DAMAGED_ADVICE);
    for (void *at = json_object_iter(map); ok && at; at = json_object_iter_next(map, at))
        ok = add_tensor(whole, json_object_iter_key(at), json_string_value(json_object_iter_value(at)), err);
    json_decref(index);
    return ok && fsl_stored_tensors_sort(&whole->tensors, err);
}

static bool read_index(fsl_tensor_file *whole, const char *path, fsl_error *err)
{
    whole->path = fsl_strdup(path, err);
    shards *all = whole->path ? fsl_calloc(1, sizeof *all, err) : NULL;
    if (!all) return false;
    all->source = (fsl_byte_source){read_shard, close_shards};
    whole->source = &all->source;
    char *text;
    if (!fsl_file_read_text(&text, path, FSL_STORE_MAX_HEADER_BYTES, err)) return false;
    bool ok = add_tensors(whole, text, err);
    free(text);
    return ok || fsl_context(err, "%s", path);
}

bool fsl_shards_open(fsl_tensor_file **out, const char *index_path, fsl_error *err)
{
    *out = fsl_calloc(1, sizeof **out, err);
    if (*out && read_index(*out, index_path, err)) return true;
    fsl_tensor_file_close(*out);
    *out = NULL;
    return false;
}
