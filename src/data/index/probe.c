#include "data/index/probe.h"

#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "data/hash.h"
#include "data/image/formats.h"
#include "data/threads.h"

enum { KEY_BYTES = 4096 };
static const char NO_IMAGE[] = "it is not an image";

typedef struct {
    bool is_repeat; /* of the path before it, as in a list of turned classes */
    bool is_stray;
    char *damage;
} verdict;

typedef struct {
    fsl_dataset *set;
    verdict *verdicts;
    bool files_are_promised;
} probing;

/* `is_image` goes by the content alone. */
static bool inspect(fsl_item *item, bool *is_image, fsl_error *err)
{
    FILE *file;
    size_t size;
    *is_image = false;
    if (!fsl_image_open(&file, &size, item->path, err)) return false;
    uint8_t start[KEY_BYTES] = {0};
    item->key = (uint32_t)fsl_hash_bytes(size, start, fread(start, 1, sizeof start, file));
    *is_image = fsl_image_format_of(start).name;
    bool ok = fsl_image_decode(file, size, NULL, NULL, err);
    fclose(file);
    return ok;
}

static bool probe_file(void *context, size_t index, fsl_error *err)
{
    probing *job = context;
    fsl_item *item = &job->set->items[index];
    verdict *found = &job->verdicts[index];
    bool is_image;
    if (found->is_repeat || inspect(item, &is_image, err)) return true;
    if (err->status != FSL_BAD_INPUT) return fsl_context(err, "%s", item->path);
    found->is_stray = !is_image && !job->files_are_promised && !fsl_image_named(item->path);
    return found->is_stray || (found->damage = fsl_strdup(err->message, err));
}

static bool apply_verdicts(fsl_builder *builder, const verdict *verdicts, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t kept = 0;
    bool ok = true;
    bool sound = true;
    for (size_t i = 0; i < set->count; i++) {
        fsl_item item = set->items[i];
        const verdict *found = &verdicts[i];
        if (!found->is_repeat) sound = !found->is_stray && !found->damage;
        if (found->is_stray)
            ok = ok && fsl_builder_omit(builder, FSL_OMITTED_STRAY, item.path, NO_IMAGE, err);
        if (found->damage)
            ok = ok && fsl_builder_omit(builder, FSL_OMITTED_UNREADABLE, item.path, found->damage, err);
        if (sound && found->is_repeat) item.key = set->items[kept - 1].key;
        if (sound)
            set->items[kept++] = item;
        else
            free(item.path);
    }
    set->count = kept;
    return ok;
}

bool fsl_probe_files(fsl_builder *builder, bool files_are_promised, int threads, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t count = set->count;
    probing job = {set, fsl_calloc(count, sizeof(verdict), err), files_are_promised};
    if (!job.verdicts) return false;
    fsl_builder_sort_paths(builder, 0);
    for (size_t i = 1; i < count; i++)
        job.verdicts[i].is_repeat = strcmp(set->items[i].path, set->items[i - 1].path) == 0;
    bool ok =
        fsl_parallel_for(count, threads, probe_file, &job, err) && apply_verdicts(builder, job.verdicts, err);
    for (size_t i = 0; i < count; i++)
        free(job.verdicts[i].damage);
    free(job.verdicts);
    return ok;
}

static bool may_be_image(fsl_item *item)
{
    fsl_error ignored;
    bool is_image;
    return fsl_image_named(item->path) || inspect(item, &is_image, &ignored) || is_image ||
           fsl_path_is_folder(item->path);
}

bool fsl_probe_drop_strays(fsl_builder *builder, size_t first, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t kept = first;
    bool ok = true;
    for (size_t i = first; i < set->count; i++) {
        if (may_be_image(&set->items[i])) {
            set->items[kept++] = set->items[i];
        } else {
            ok = ok && fsl_builder_omit(builder, FSL_OMITTED_STRAY, set->items[i].path, NO_IMAGE, err);
            free(set->items[i].path);
        }
    }
    set->count = kept;
    return ok;
}
