#include "job/sources.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/log.h"
#include "base/option.h"
#include "data/doubts.h"
#include "data/groups.h"
#include "data/overlap.h"
#include "data/split.h"
#include "job/learnt.h"
#include "job/origins.h"

enum { LEAST_RANDOM_IMAGES = 32, FILES_NAMED = 5 };

static fsl_value_range range_of(const fsl_config *config)
{
    const fsl_short_list *range = &config->data.range;
    return range->count ? (fsl_value_range){range->items[0], range->items[1]} : (fsl_value_range){0};
}

static fsl_dataset_options options_for(const fsl_config *config, fsl_set_role role)
{
    int for_episodes =
        FSL_MAX(config->episode.shots + config->episode.queries, config->eval.shots + config->eval.queries);
    const fsl_text_list *columns = &config->data.columns;
    return (fsl_dataset_options){.roots = (const char *const *)config->data.root.items,
                                 .root_count = config->data.root.count,
                                 .threads = config->threads,
                                 .role = role,
                                 .random_classes = config->data.classes,
                                 .random_images = FSL_MAX(for_episodes, LEAST_RANDOM_IMAGES),
                                 .class_depth = config->data.class_depth,
                                 .columns = columns->count ? (const char *const *)columns->items : NULL,
                                 .range = range_of(config),
                                 .groups =
                                     config->data.groups && *config->data.groups ? config->data.groups : NULL,
                                 .exclude = (const char *const *)config->data.exclude.items,
                                 .exclude_count = config->data.exclude.count,
                                 .by_split_column = true,
                                 .rows = role};
}

static fsl_dataset_options options_of_set(const fsl_sources *sources, const fsl_config *config,
                                          fsl_set_role role)
{
    fsl_dataset_options options = options_for(config, role);
    options.keeps_old_reading = sources->keeps_old_reading;
    return options;
}

static bool open_source(fsl_dataset **out, const fsl_config *config, const char *source,
                        fsl_dataset_options options, bool must_be_readable, fsl_error *err)
{
    if (!fsl_dataset_open(out, source, &options, err)) return false;
    if (!must_be_readable || config->data.damaged == FSL_SKIP || fsl_dataset_require_readable(*out, err))
        return true;
    fsl_dataset_free(*out);
    *out = NULL;
    return false;
}

static bool warn_of_skipped_files(const fsl_dataset *set, fsl_error *err)
{
    size_t count = fsl_dataset_omitted(set, FSL_OMITTED_UNREADABLE);
    if (!count) return true;
    fsl_buffer list = {0};
    for (size_t i = 0, named = 0; i < set->omission_count && named < FILES_NAMED; i++)
        if (set->omissions[i].kind == FSL_OMITTED_UNREADABLE)
            fsl_buffer_add(&list, "%s%s", named++ ? ", " : "", set->omissions[i].path);
    char *paths = fsl_buffer_finish(&list, err);
    if (!paths) return false;
    fsl_warn("%s: %zu unreadable file%s left out: %s%s; `fsltrain data` lists each with its cause", set->name,
             count, count == 1 ? " is" : "s are", paths, count > FILES_NAMED ? ", ..." : "");
    free(paths);
    return true;
}

/* Batches depend on which images a set has, so damage that is to be skipped must be found before the first.
 */
static bool skip_damaged(fsl_dataset *set, const fsl_config *config, const fsl_monitor *monitor,
                         fsl_error *err)
{
    if (config->data.damaged != FSL_SKIP) return true;
    fsl_dataset_options options = options_for(config, FSL_SET_TRAIN);
    if (!fsl_dataset_verify(set, &options, monitor, err)) return false;
    return set->count ? warn_of_skipped_files(set, err) : fsl_dataset_require_readable(set, err);
}

static void warn_of_cropping(const fsl_dataset *set, const fsl_config *config, bool trains)
{
    fsl_transform transform =
        trains ? fsl_sources_training_loader(config).transform : fsl_sources_extractor(config).transform;
    fsl_warn_of_cropping(set, &transform);
}

static bool keep_if(bool ok, fsl_dataset **set)
{
    if (!ok) {
        fsl_dataset_free(*set);
        *set = NULL;
    }
    return ok;
}

bool fsl_sources_open_one(fsl_dataset **out, const fsl_config *config, const char *source, fsl_error *err)
{
    *out = NULL;
    char *folder;
    fsl_dataset_options options = options_for(config, FSL_SET_TEST);
    options.rows = FSL_SET_TRAIN;
    bool ok = fsl_source_for_role(&folder, source, FSL_SET_TRAIN, options, err);
    if (ok) ok = open_source(out, config, folder, options, true, err);
    if (ok) ok = skip_damaged(*out, config, NULL, err);
    if (ok) warn_of_cropping(*out, config, false);
    free(folder);
    return keep_if(ok, out);
}

bool fsl_sources_open_paths(fsl_dataset **out, const fsl_config *config, const char *const *paths,
                            size_t count, fsl_error *err)
{
    fsl_dataset_options options = options_for(config, FSL_SET_TEST);
    bool ok = fsl_dataset_of_paths(out, paths, count, &options, err);
    if (ok) ok = skip_damaged(*out, config, NULL, err);
    return keep_if(ok, out);
}

static bool hold_out(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *whole, double share,
                     fsl_error *err)
{
    if (!fsl_dataset_hold_out(parts, whole, share, err)) return false;
    const fsl_dataset *test = parts[FSL_SET_TEST];
    const char *units = fsl_dataset_has_groups(whole) ? "groups" : "images";
    if (!test)
        fsl_warn("the classes have too few %s to hold any back, so all are trained on and there is no score; "
                 "state data.test",
                 units);
    else if (test->class_count < whole->class_count)
        fsl_note("%zu of %zu classes have too few %s to hold any back",
                 whole->class_count - test->class_count, whole->class_count, units);
    return true;
}

static bool open_carved(fsl_sources *out, const fsl_config *config, const fsl_set_origins *origins,
                        fsl_sources_use use, fsl_error *err)
{
    const char *source = NULL;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        if (origins->carved[role]) source = origins->sources[role];
    if (!source) return true;
    fsl_dataset *whole = NULL;
    const fsl_short_list *split = &config->data.split;
    fsl_dataset_options options = options_of_set(out, config, FSL_SET_TRAIN);
    options.by_split_column = !split->count;
    bool ok = open_source(&whole, config, source, options, use != FSL_SOURCES_TO_INSPECT, err);
    if (ok)
        ok = split->count ? fsl_dataset_split(out->sets, whole, split->items, config->data.split_by, err)
                          : hold_out(out->sets, whole, config->data.holdout, err);
    fsl_dataset_free(whole);
    for (fsl_set_role role = 0; ok && role < FSL_SET_COUNT; role++) {
        out->held_back[role] =
            origins->carved[role] && (!split->count || config->data.split_by == FSL_SPLIT_BY_IMAGE);
        if (!out->sets[role] || origins->carved[role]) continue;
        if (origins->sources[role])
            fsl_warn("%s is stated, so its share of data.split is not used", fsl_set_key(role));
        fsl_dataset_free(out->sets[role]);
        out->sets[role] = NULL;
    }
    return ok || fsl_context(err, "%s", fsl_set_key(FSL_SET_TRAIN));
}

static bool require_sets(const fsl_sources *sources, const fsl_config *config, fsl_sources_use use,
                         fsl_error *err)
{
    static const char choices[] = "a folder with a folder of images for each class, a list, or `glyphs`";
    fsl_set_role role = use == FSL_SOURCES_TO_TEST ? FSL_SET_TEST : FSL_SET_TRAIN;
    const char *key = fsl_set_key(role);
    if (sources->sets[role]) return true;
    if (use == FSL_SOURCES_TO_INSPECT && (sources->sets[FSL_SET_VAL] || sources->sets[FSL_SET_TEST]))
        return true;
    if (config->data.train && config->data.split.count)
        return fsl_reject(err, "%s: it leaves nothing for %s; give that set a share",
                          fsl_config_where(config, &config->data.split).text, key);
    return fsl_reject(err, "%s is not set; add %s %s=SOURCE, where a source is %s", key,
                      FSL_OPTION("settings"), key, choices);
}

static bool warn_of_overlap(const fsl_sources *sources, fsl_set_role role, fsl_error *err)
{
    fsl_overlap shared;
    if (!fsl_dataset_overlap(&shared, sources->sets[FSL_SET_TRAIN], sources->sets[role], err)) return false;
    if (shared.count)
        fsl_warn(
            "%zu image%s of %s %s also in the training set, which flatters the score: %s is the same as %s",
            shared.count, shared.count == 1 ? "" : "s",
            role == FSL_SET_VAL ? "the validation set" : "the test set", shared.count == 1 ? "is" : "are",
            shared.second, shared.first);
    return true;
}

static bool open_sets(fsl_sources *out, const fsl_config *config, const fsl_set_origins *origins,
                      fsl_sources_use use, fsl_error *err)
{
    if (!open_carved(out, config, origins, use, err)) return false;
    bool inspects = use == FSL_SOURCES_TO_INSPECT;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++) {
        fsl_dataset **set = &out->sets[role];
        bool is_whole = origins->sources[role] && !origins->carved[role];
        bool ok = !is_whole || open_source(set, config, origins->sources[role],
                                           options_of_set(out, config, role), !inspects, err);
        if (ok && *set && !inspects) ok = skip_damaged(*set, config, NULL, err);
        if (!ok) return fsl_context(err, "%s", fsl_set_key(role));
    }
    return true;
}

static bool warn_of_similar_names(const fsl_dataset *set, const fsl_dataset *training, fsl_error *err)
{
    const char **names = fsl_calloc(training->class_count, sizeof *names, err);
    if (!names) return false;
    for (size_t i = 0; i < training->class_count; i++)
        names[i] = training->classes[i].name;
    bool ok = fsl_warn_of_similar_names(set, names, training->class_count, "the training set", err);
    free(names);
    return ok;
}

/* What is said of the first set's shapes would only be repeated of the others. */
static bool warn_of_sets(const fsl_sources *sources, const fsl_config *config, fsl_error *err)
{
    const fsl_dataset *training = sources->sets[FSL_SET_TRAIN];
    const fsl_dataset *first = training ? training : sources->sets[FSL_SET_TEST];
    if (first) warn_of_cropping(first, config, training != NULL);
    for (fsl_set_role role = FSL_SET_VAL; training && role < FSL_SET_COUNT; role++) {
        if (!sources->sets[role]) continue;
        if (!warn_of_overlap(sources, role, err)) return false;
        if (!fsl_warn_of_shared_groups(sources->sets[role], training, "training", err)) return false;
        if (!warn_of_similar_names(sources->sets[role], training, err)) return false;
    }
    return true;
}

bool fsl_sources_open_as(fsl_sources *out, const fsl_config *config, fsl_sources_use use,
                         bool keeps_old_reading, fsl_error *err)
{
    *out = (fsl_sources){.keeps_old_reading = keeps_old_reading};
    bool all = use != FSL_SOURCES_TO_TEST;
    fsl_set_origins origins;
    bool ok = fsl_set_origins_find(&origins, config, options_of_set(out, config, FSL_SET_TRAIN),
                                   (bool[FSL_SET_COUNT]){all, all, true}, err);
    if (ok) ok = open_sets(out, config, &origins, use, err);
    fsl_set_origins_release(&origins);
    if (!ok || !require_sets(out, config, use, err)) return false;
    return warn_of_sets(out, config, err);
}

bool fsl_sources_open(fsl_sources *out, const fsl_config *config, fsl_sources_use use, fsl_error *err)
{
    return fsl_sources_open_as(out, config, use, false, err);
}

bool fsl_sources_verify(fsl_sources *sources, const fsl_config *config, const fsl_monitor *monitor,
                        fsl_error *err)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++) {
        fsl_dataset_options options = options_for(config, role);
        if (sources->sets[role] && !fsl_dataset_verify(sources->sets[role], &options, monitor, err))
            return false;
    }
    return true;
}

void fsl_sources_release(fsl_sources *sources)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        fsl_dataset_free(sources->sets[role]);
    *sources = (fsl_sources){0};
}

static fsl_transform plain_transform(const fsl_config *config)
{
    return (fsl_transform){.height = config->data.image_size.height,
                           .width = config->data.image_size.width,
                           .channels = config->data.channels,
                           .fit = config->data.resize,
                           .margin = config->data.margin,
                           .range = range_of(config),
                           .draft = config->data.draft};
}

fsl_extractor fsl_sources_extractor(const fsl_config *config)
{
    return (fsl_extractor){.transform = plain_transform(config), .threads = config->threads};
}

fsl_loader_settings fsl_sources_training_loader(const fsl_config *config)
{
    fsl_loader_settings settings = {
        .sampler = {.kind = fsl_config_is_episodic(config) ? FSL_SAMPLE_EPISODES : FSL_SAMPLE_SHUFFLED,
                    .balanced = config->train.balance,
                    .seed = config->seed,
                    .batch_size = config->train.batch_size,
                    .episode = {config->episode.ways, config->episode.shots, config->episode.queries}},
        .transform = plain_transform(config),
        .threads = config->threads};
    unsigned augment = config->data.augment;
    settings.transform.augment =
        (fsl_augmentation){.crop = augment & FSL_AUGMENT_CROP,
                           .flip = augment & FSL_AUGMENT_FLIP,
                           .vflip = augment & FSL_AUGMENT_VFLIP,
                           .rot90 = augment & FSL_AUGMENT_ROT90,
                           .jitter = augment & FSL_AUGMENT_JITTER,
                           .crop_area = {config->data.crop_area.items[0], config->data.crop_area.items[1]}};
    return settings;
}
