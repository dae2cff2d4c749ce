#include "data/index/probe.h"

#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "data/image/decode.h"
#include "data/image/formats.h"
#include "data/threads.h"

enum { FILES_TO_A_REPORT = 128 };
static const char NO_IMAGE[] = "it is not an image";

typedef struct {
    bool is_repeat; /* of the path before it, as in a list of turned classes */
    bool is_stray;
    char *damage;
} verdict;

typedef struct {
    fsl_item *items;
    verdict *verdicts;
    const fsl_dataset_options *options;
    bool files_are_promised;
} probing;

uint32_t fsl_read_key(uint8_t start[FSL_KEY_BYTES], FILE *file, size_t size)
{
    return (uint32_t)fsl_hash_bytes(size, start, fread(start, 1, FSL_KEY_BYTES, file));
}

/* `is_image` goes by the content alone. */
static bool inspect(fsl_item *item, bool *is_image, fsl_depth *depth, fsl_error *err)
{
    FILE *file;
    size_t size;
    *is_image = false;
    if (!fsl_image_open(&file, &size, item->path, err)) return false;
    uint8_t start[FSL_KEY_BYTES] = {0};
    item->key = fsl_read_key(start, file, size);
    item->size = (uint32_t)size;
    *is_image = fsl_image_format_of(start).name;
    fsl_image_header header;
    bool ok = fsl_image_inspect(&header, file, size, err);
    *depth = header.depth;
    item->pixels = (uint32_t)(header.height * header.width);
    item->width = ok ? (uint16_t)(header.orientation.transpose ? header.height : header.width) : 0;
    item->grey = header.samples < 3;
    item->deep = ok && header.depth == FSL_DEPTH_DEEP;
    fclose(file);
    return ok;
}

/* A file's own faults are findings. Any other, such as a lack of memory, ends the search. */
static bool note_damage(verdict *found, const char *path, fsl_error *err)
{
    if (err->status != FSL_BAD_INPUT) return fsl_context(err, "%s", path);
    found->damage = found->is_stray ? NULL : fsl_strdup(err->message, err);
    return found->is_stray || found->damage;
}

static bool probe_header(void *context, size_t index, fsl_error *err)
{
    probing *job = context;
    fsl_item *item = &job->items[index];
    verdict *found = &job->verdicts[index];
    bool is_image;
    fsl_depth depth;
    if (found->is_repeat) return true;
    if (inspect(item, &is_image, &depth, err)) {
        /* Such a file is refused with its values, for which it has to be read. */
        fsl_value_range range = job->options->range;
        bool lacks_range = depth == FSL_DEPTH_NEEDS_RANGE && !fsl_value_range_is_set(range);
        if (!lacks_range || fsl_image_examine(&(fsl_image_findings){0}, item->path, range, err)) return true;
    }
    found->is_stray =
        !is_image && !job->files_are_promised && !fsl_image_named(item->path, strlen(item->path));
    return note_damage(found, item->path, err);
}

static bool probe_pixels(void *context, size_t index, fsl_error *err)
{
    probing *job = context;
    const char *path = job->items[index].path;
    verdict *found = &job->verdicts[index];
    return found->is_repeat || fsl_image_examine(&(fsl_image_findings){0}, path, job->options->range, err) ||
           note_damage(found, path, err);
}

static fsl_item with_findings_of(fsl_item item, fsl_item inspected)
{
    inspected.path = item.path;
    inspected.label = item.label;
    inspected.name_at = item.name_at;
    inspected.group_at = item.group_at;
    return inspected;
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
        if (sound && found->is_repeat) item = with_findings_of(item, set->items[kept - 1]);
        if (sound)
            set->items[kept++] = item;
        else
            free(item.path);
    }
    set->count = kept;
    return ok;
}

static bool probe_all(fsl_builder *builder, probing job, bool (*probe)(void *, size_t, fsl_error *),
                      const fsl_monitor *monitor, fsl_error *err)
{
    fsl_item *items = builder->set->items;
    size_t count = builder->set->count;
    int threads = job.options->threads;
    verdict *verdicts = fsl_calloc(count, sizeof *verdicts, err);
    if (!verdicts) return false;
    if (builder->set->class_count) fsl_builder_sort_paths(builder, 0);
    for (size_t i = 1; i < count; i++)
        verdicts[i].is_repeat = strcmp(items[i].path, items[i - 1].path) == 0;
    size_t round = monitor ? FILES_TO_A_REPORT * fsl_thread_count(threads, count) : count;
    fsl_progress progress = fsl_progress_start(monitor, "check", "image", 0, count);
    bool ok = true;
    for (size_t done = 0; ok && done < count; done += round) {
        fsl_progress_update(&progress, done, NULL);
        job.items = items + done;
        job.verdicts = verdicts + done;
        ok = fsl_may_go_on(monitor, err) &&
             fsl_parallel_for(FSL_MIN(round, count - done), threads, probe, &job, err);
    }
    fsl_progress_end(&progress);
    ok = ok && apply_verdicts(builder, verdicts, err);
    for (size_t i = 0; i < count; i++)
        free(verdicts[i].damage);
    free(verdicts);
    return ok;
}

bool fsl_probe_files(fsl_builder *builder, bool files_are_promised, const fsl_dataset_options *options,
                     fsl_error *err)
{
    return probe_all(builder, (probing){.options = options, .files_are_promised = files_are_promised},
                     probe_header, NULL, err);
}

bool fsl_probe_pixels(fsl_builder *builder, const fsl_dataset_options *options, const fsl_monitor *monitor,
                      fsl_error *err)
{
    return probe_all(builder, (probing){.options = options}, probe_pixels, monitor, err);
}

static bool probe_depth(void *items, size_t index, fsl_error *err)
{
    bool is_image;
    fsl_depth depth;
    return inspect((fsl_item *)items + index, &is_image, &depth, err) || err->status == FSL_BAD_INPUT;
}

bool fsl_probe_depths(fsl_dataset *set, int threads, fsl_error *err)
{
    return fsl_parallel_for(set->count, threads, probe_depth, set->items, err);
}

static bool may_be_image(fsl_item *item)
{
    fsl_error ignored;
    bool is_image;
    fsl_depth depth;
    return fsl_image_named(item->path, strlen(item->path)) || inspect(item, &is_image, &depth, &ignored) ||
           is_image || fsl_path_is_folder(item->path);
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
