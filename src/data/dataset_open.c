/* Builds the index of a source. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/dataset.h"
#include "data/doubts.h"
#include "data/glyphs.h"
#include "data/groups.h"
#include "data/image/decode.h"
#include "data/index/depth.h"
#include "data/index/exclude.h"
#include "data/index/folders.h"
#include "data/index/listed.h"
#include "data/index/lists.h"
#include "data/index/metadata.h"
#include "data/index/nesting.h"
#include "data/index/packs.h"
#include "data/index/probe.h"

/* An image's number is `first_number` + its class's number × `numbers_per_class` + its own. */
typedef struct {
    const char *word;
    size_t first_class, classes, images, first_number, numbers_per_class;
} generated_set;

static bool add_generated(fsl_builder *builder, generated_set plan, fsl_error *err)
{
    if (fsl_size_mul(plan.classes, plan.images) > FSL_DATASET_MAX_IMAGES)
        return fsl_reject(err,
                          "%s: %zu classes of %zu images are over the limit of %d images; lower data.classes",
                          builder->set->name, plan.classes, plan.images, FSL_DATASET_MAX_IMAGES);
    int digits = snprintf(NULL, 0, "%zu", FSL_MAX(plan.first_class + plan.classes - 1, 1000));
    for (size_t number = plan.first_class; number < plan.first_class + plan.classes; number++) {
        char name[64];
        snprintf(name, sizeof name, "%s%0*zu", plan.word, digits, number);
        if (!fsl_builder_class(builder, name, 0, err)) return false;
        for (size_t i = 0; i < plan.images; i++)
            if (!fsl_builder_image(builder, NULL,
                                   (uint32_t)(plan.first_number + number * plan.numbers_per_class + i), err))
                return false;
    }
    return fsl_builder_finish(builder, false, err);
}

static generated_set plan_generated(fsl_source_kind kind, const fsl_dataset_options *options)
{
    static const generated_set glyphs[FSL_SET_COUNT] = {
        [FSL_SET_TRAIN] = {"glyph", 0, 500, FSL_GLYPH_DRAWINGS, 0, FSL_GLYPH_DRAWINGS},
        [FSL_SET_VAL] = {"glyph", 500, 30, 30, 0, FSL_GLYPH_DRAWINGS},
        [FSL_SET_TEST] = {"glyph", 530, 60, 30, 0, FSL_GLYPH_DRAWINGS},
    };
    if (kind == FSL_SOURCE_GLYPHS) return glyphs[options->role];
    return (generated_set){.word = "noise",
                           .classes = options->random_classes,
                           .images = options->random_images,
                           .first_number = (size_t)options->role * FSL_DATASET_MAX_IMAGES,
                           .numbers_per_class = options->random_images};
}

/* The walk gives the folders above the classes a class with no name. */
static bool omit_loose_images(fsl_builder *builder, size_t *loose, fsl_error *err)
{
    fsl_dataset *set = builder->set;
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < set->count; i++) {
        fsl_item item = set->items[i];
        if (!*set->classes[item.label].name) {
            ok = ok &&
                 fsl_builder_omit(builder, FSL_OMITTED_STRAY, item.path, "it is in no class's folder", err);
            free(item.path);
        } else {
            set->items[kept++] = item;
        }
    }
    *loose = set->count - kept;
    set->count = kept;
    return ok;
}

static bool add_folder(fsl_builder *builder, const char *folder, const fsl_metadata *metadata,
                       const fsl_dataset_options *options, fsl_error *err)
{
    size_t loose;
    int depth = options->class_depth;
    builder->name_at = strlen(folder);
    if (!fsl_folder_walk(builder, folder, (fsl_walk){FSL_WALK_CLASSES, depth}, err) ||
        !fsl_drop_excluded(builder, 0, options, err) || !fsl_probe_files(builder, false, options, err) ||
        !omit_loose_images(builder, &loose, err))
        return false;
    if (loose && !builder->set->count && depth > 1)
        return fsl_reject(err, "%s: it has no images in folders %d deep; lower data.class_depth", folder,
                          depth);
    if (loose && !builder->set->count)
        return fsl_reject(err,
                          "%s: its images are in no class; move each class's images into a folder inside it, "
                          "or give the folder above",
                          folder);
    if (loose)
        fsl_warn("%s: %zu image%s in no class's folder and left out", folder, loose,
                 loose == 1 ? " is" : "s are");
    if (metadata->survey.mixes_classes)
        fsl_warn("%s: its folders are read as the classes, though %s has others; to use those, give that "
                 "file as the source",
                 folder, metadata->path);
    if (metadata->survey.has_groups && !fsl_listed_add_groups(builder, metadata->path, options, err))
        return false;
    if (!fsl_builder_finish(builder, false, err)) return false;
    if (!depth) fsl_report_nesting(builder->set);
    return true;
}

static bool add_files(fsl_builder *builder, const char *source, const fsl_dataset_options *options,
                      fsl_error *err)
{
    if (!fsl_path_exists(source))
        return fsl_reject(
            err, "%s: there is no such folder or list; check the path, or use `glyphs` or `random`", source);
    fsl_metadata metadata;
    if (!fsl_metadata_find(&metadata, source, options, err)) return false;
    if (metadata.gives_classes) source = metadata.path;
    builder->set->by_own_list = metadata.gives_classes;
    if (fsl_path_is_folder(source)) return add_folder(builder, source, &metadata, options, err);
    bool names_folders;
    return fsl_listed_add(builder, &names_folders, source, options, err) &&
           fsl_probe_files(builder, !names_folders, options, err) &&
           fsl_builder_finish(builder, names_folders, err);
}

/* A download that was never unpacked holds no images either. */
static bool refuse_empty(const fsl_dataset *set, const char *advice, fsl_error *err)
{
    enum { MOST_LOOKED_AT = 100 };
    for (size_t i = 0; i < set->omission_count; i++)
        if (strcmp(set->omissions[i].reason, FSL_EXCLUDED_REASON) == 0)
            advice = "data.exclude leaves them out, so narrow it";
    for (size_t i = 0; i < FSL_MIN(set->omission_count, MOST_LOOKED_AT); i++)
        if (!fsl_require_unpacked(set->omissions[i].path, err))
            return fsl_context(err, "%s holds no images", set->name);
    return fsl_dataset_require_readable(set, err) &&
           fsl_reject(err, "%s: it holds no images; %s", set->name, advice);
}

static bool hand_over(fsl_dataset **out, fsl_dataset *set, const fsl_dataset_options *options, bool ok,
                      fsl_error *err)
{
    ok =
        ok && (fsl_value_range_is_set(options->range) || fsl_warn_of_unused_bits(set, options->threads, err));
    if (!ok) fsl_dataset_free(set);
    *out = ok ? set : NULL;
    return ok;
}

bool fsl_dataset_open(fsl_dataset **out, const char *source, const fsl_dataset_options *options,
                      fsl_error *err)
{
    fsl_source_kind kind = fsl_source_kind_of(source);
    fsl_builder builder;
    bool ok = fsl_builder_begin(&builder, source, kind, err) &&
              (kind == FSL_SOURCE_FILES ? add_files(&builder, source, options, err)
                                        : add_generated(&builder, plan_generated(kind, options), err));
    if (ok && !builder.set->count)
        ok = refuse_empty(builder.set, "a source has a folder of " FSL_IMAGE_FORMATS " files for each class",
                          err);
    if (ok) ok = fsl_dataset_find_groups(builder.set, options, err);
    if (ok) ok = fsl_warn_of_doubtful_classes(builder.set, err);
    return hand_over(out, builder.set, options, ok, err);
}

bool fsl_dataset_verify(fsl_dataset *set, const fsl_dataset_options *options, const fsl_monitor *monitor,
                        fsl_error *err)
{
    if (set->kind != FSL_SOURCE_FILES) return true;
    fsl_builder builder = {set, set->class_count, set->count, set->omission_count, 0};
    if (!fsl_probe_pixels(&builder, options, monitor, err)) return false;
    return !set->class_count || fsl_builder_finish(&builder, false, err);
}

static bool add_path(fsl_builder *builder, const char *path, const fsl_dataset_options *options,
                     fsl_error *err)
{
    if (fsl_path_is_folder(path)) {
        size_t first = builder->set->count;
        builder->name_at = strlen(path);
        if (!fsl_folder_walk(builder, path, (fsl_walk){FSL_WALK_ALL, 0}, err) ||
            !fsl_drop_excluded(builder, first, options, err) || !fsl_probe_drop_strays(builder, first, err))
            return false;
        fsl_builder_sort_paths(builder, first);
        return true;
    }
    fsl_error no_image;
    bool is_list =
        fsl_list_named(path) && fsl_path_exists(path) && !fsl_image_decode_path(path, NULL, NULL, &no_image);
    if (is_list) return fsl_listed_add_files(builder, path, options, err);
    builder->name_at = 0;
    return fsl_require_unpacked(path, err) && fsl_builder_image(builder, path, 0, err);
}

bool fsl_dataset_of_paths(fsl_dataset **out, const char *const *paths, size_t count,
                          const fsl_dataset_options *options, fsl_error *err)
{
    fsl_builder builder;
    bool ok = fsl_builder_begin(&builder, count == 1 ? paths[0] : "the given paths", FSL_SOURCE_FILES, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_path(&builder, paths[i], options, err);
    if (ok && !builder.set->count)
        ok = refuse_empty(builder.set, "give " FSL_IMAGE_FORMATS " files, or folders or lists of them", err);
    ok = ok && fsl_probe_depths(builder.set, options->threads, err);
    return hand_over(out, builder.set, options, ok, err);
}
