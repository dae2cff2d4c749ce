/* fsltrain data: what the data sets hold, what is wrong with them, and a batch as the network sees it. */
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "data/preview.h"
#include "job/sources.h"
#include "report/table.h"

enum { LISTED_BY_DEFAULT = 20 };

static const char *const set_names[FSL_SET_COUNT] = {"train", "val", "test"};

typedef struct {
    size_t least, most;
} class_sizes;

static class_sizes measure_classes(const fsl_dataset *set)
{
    class_sizes sizes = {.least = set->class_count ? fsl_dataset_smallest_class(set)->count : 0};
    for (size_t i = 0; i < set->class_count; i++)
        sizes.most = FSL_MAX(sizes.most, set->classes[i].count);
    return sizes;
}

static json_t *classes_json(const fsl_dataset *set, fsl_error *err)
{
    json_t *list = json_array();
    for (size_t i = 0; list && i < set->class_count; i++) {
        json_t *row = FSL_JSON_OBJECT({"name", fsl_json_text(set->classes[i].name)},
                                      {"images", fsl_json_size(set->classes[i].count)});
        if (fsl_json_append(list, row, err)) continue;
        json_decref(list);
        return NULL;
    }
    return list;
}

/* Classes with fewer images than this are those that data.small_classes left out of episodes. */
static size_t least_in_episodes(const fsl_dataset *set)
{
    const fsl_class *smallest = fsl_dataset_smallest_episode_class(set);
    return smallest ? smallest->count : SIZE_MAX;
}

static json_t *small_classes_json(const fsl_dataset *set, fsl_error *err)
{
    json_t *list = json_array();
    size_t least = least_in_episodes(set);
    for (size_t i = 0; list && i < set->class_count; i++) {
        if (set->classes[i].count >= least || fsl_json_append(list, fsl_json_text(set->classes[i].name), err))
            continue;
        json_decref(list);
        return NULL;
    }
    return list;
}

static json_t *omissions_json(const fsl_dataset *set, fsl_omission_kind kind, fsl_error *err)
{
    json_t *list = json_array();
    for (size_t i = 0; list && i < set->omission_count; i++) {
        const fsl_omission *file = &set->omissions[i];
        if (file->kind != kind) continue;
        json_t *row =
            FSL_JSON_OBJECT({"path", fsl_json_text(file->path)}, {"reason", fsl_json_text(file->reason)});
        if (fsl_json_append(list, row, err)) continue;
        json_decref(list);
        return NULL;
    }
    return list;
}

static json_t *episode_json(fsl_episode_shape shape)
{
    if (!shape.ways) return json_null();
    return FSL_JSON_OBJECT({"ways", json_integer(shape.ways)}, {"shots", json_integer(shape.shots)},
                           {"queries", json_integer(shape.queries)});
}

static json_t *set_json(const fsl_dataset *set, fsl_episode_shape episode, fsl_error *err)
{
    if (!set) return json_null();
    class_sizes sizes = measure_classes(set);
    return FSL_JSON_OBJECT({"source", fsl_json_text(set->name)}, {"classes", fsl_json_size(set->class_count)},
                           {"images", fsl_json_size(set->count)},
                           {"smallest_class", fsl_json_size(sizes.least)},
                           {"largest_class", fsl_json_size(sizes.most)},
                           {"skipped", fsl_json_size(fsl_dataset_omitted(set, FSL_OMITTED_STRAY))},
                           {"damaged", fsl_json_size(fsl_dataset_omitted(set, FSL_OMITTED_UNREADABLE))},
                           {"episode", episode_json(episode)}, {"per_class", classes_json(set, err)},
                           {"small_classes", small_classes_json(set, err)},
                           {"skipped_files", omissions_json(set, FSL_OMITTED_STRAY, err)},
                           {"damaged_files", omissions_json(set, FSL_OMITTED_UNREADABLE, err)});
}

static void print_rest(size_t count, size_t limit)
{
    if (count > limit) printf("    and %zu more, which --all lists\n", count - limit);
}

static bool print_classes(const fsl_dataset *set, size_t limit, fsl_error *err)
{
    class_sizes sizes = measure_classes(set);
    printf("  %zu class%s, %zu image%s, %zu", set->class_count, set->class_count == 1 ? "" : "es", set->count,
           set->count == 1 ? "" : "s", sizes.least);
    if (sizes.most > sizes.least) printf(" to %zu", sizes.most);
    printf(" in each\n");
    fsl_table table = {.align = "lr", .indent = 4};
    for (size_t i = 0; i < FSL_MIN(set->class_count, limit); i++) {
        fsl_table_cell(&table, "%s", set->classes[i].name);
        fsl_table_cell(&table, "%zu", set->classes[i].count);
    }
    if (!fsl_table_print(&table, stdout, err)) return false;
    print_rest(set->class_count, limit);
    return true;
}

static void print_small_classes(const fsl_dataset *set, size_t limit)
{
    size_t count = set->class_count - fsl_dataset_episode_classes(set);
    size_t least = least_in_episodes(set);
    if (count) printf("  %zu too small for episodes\n", count);
    for (size_t i = 0, shown = 0; i < set->class_count && shown < limit; i++) {
        if (set->classes[i].count >= least) continue;
        fputs("    ", stdout);
        fsl_text_print(stdout, set->classes[i].name);
        putchar('\n');
        shown++;
    }
    print_rest(count, limit);
}

static void print_omissions(const fsl_dataset *set, fsl_omission_kind kind, size_t limit)
{
    size_t count = fsl_dataset_omitted(set, kind);
    printf("  %zu %s\n", count, kind == FSL_OMITTED_STRAY ? "skipped" : "damaged or unreadable");
    for (size_t i = 0, shown = 0; i < set->omission_count && shown < limit; i++) {
        if (set->omissions[i].kind != kind) continue;
        fputs("    ", stdout);
        fsl_text_print(stdout, set->omissions[i].path);
        fputs(": ", stdout);
        fsl_text_print(stdout, set->omissions[i].reason);
        putchar('\n');
        shown++;
    }
    print_rest(count, limit);
}

static bool print_set(const fsl_sources *sources, fsl_set_role role, size_t limit, fsl_error *err)
{
    const fsl_dataset *set = sources->sets[role];
    fsl_episode_shape episode = sources->episodes[role];
    printf("%s: ", set_names[role]);
    fsl_text_print(stdout, set->name);
    putchar('\n');
    if (!print_classes(set, limit, err)) return false;
    size_t ways = fsl_dataset_episode_classes(set), least = least_in_episodes(set);
    if (ways < 2 || least < 2)
        printf("  serves no episode, which takes 2 classes and 2 images in each\n");
    else
        printf("  serves episodes of up to %zu ways, with shots + queries up to %zu\n", ways, least);
    if (episode.ways)
        printf("  this job's are %d-way %d-shot %d-query\n", episode.ways, episode.shots, episode.queries);
    print_small_classes(set, limit);
    print_omissions(set, FSL_OMITTED_STRAY, limit);
    print_omissions(set, FSL_OMITTED_UNREADABLE, limit);
    return true;
}

static bool report(const fsl_call *call, const fsl_sources *sources, fsl_error *err)
{
    size_t limit = fsl_call_flag(call, "--all") ? SIZE_MAX : LISTED_BY_DEFAULT;
    bool ok = true;
    for (fsl_set_role role = 0; ok && role < FSL_SET_COUNT; role++) {
        if (call->json)
            ok = FSL_JSON_PUT(call->json, err,
                              {set_names[role], set_json(sources->sets[role], sources->episodes[role], err)});
        else if (sources->sets[role])
            ok = print_set(sources, role, limit, err);
    }
    return ok;
}

/* The first batch of training or, with no training set, an episode of another. A set that serves no episode
 * can still be looked at. */
static bool write_preview(const fsl_call *call, const fsl_sources *sources, const char *path, fsl_error *err)
{
    fsl_set_role role = FSL_SET_TRAIN;
    while (!sources->sets[role])
        role++;
    if (!sources->sets[role]->count) return fsl_dataset_require_readable(sources->sets[role], err);
    fsl_loader_settings settings = fsl_sources_training_loader(&call->config);
    settings.sampler.episode = sources->episodes[role];
    settings.sampler.kind = settings.sampler.episode.ways ? FSL_SAMPLE_EPISODES : FSL_SAMPLE_SHUFFLED;
    if (role != FSL_SET_TRAIN) settings.transform.augment = (fsl_augmentation){0};
    fsl_loader *loader;
    fsl_batch batch;
    bool ok = fsl_loader_start(&loader, sources->sets[role], &settings, err);
    if (ok) ok = fsl_loader_next(loader, &batch, err);
    if (ok) ok = fsl_preview_write(path, &batch, &settings, err);
    fsl_loader_free(loader);
    if (ok) fsl_note("wrote %s", path);
    if (!ok) return false;
    if (!call->json) return true;
    return FSL_JSON_PUT(call->json, err, {"preview", fsl_json_text(path)});
}

static bool require_readable(const fsl_sources *sources, fsl_error *err)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        if (sources->sets[role] && !fsl_dataset_require_readable(sources->sets[role], err)) return false;
    return true;
}

/* What would stop training is told last, so that the report is whole. */
static bool inspect(fsl_call *call, fsl_sources *sources, fsl_error *err)
{
    if (!fsl_sources_verify(sources, &call->config, call->caller.monitor, err)) return false;
    fsl_error misfit;
    bool fits = fsl_sources_fit_episodes(sources, &call->config, &misfit);
    const char *preview = fsl_call_flag(call, "--preview");
    if (!report(call, sources, err)) return false;
    if (preview && !write_preview(call, sources, preview, err)) return false;
    if (call->config.data.damaged == FSL_STOP && !require_readable(sources, err)) return false;
    if (!fits) *err = misfit;
    return fits;
}

static bool run(fsl_call *call, fsl_error *err)
{
    fsl_sources sources;
    bool ok = fsl_sources_open(&sources, &call->config, FSL_SOURCES_TO_INSPECT, err);
    if (ok) ok = fsl_outputs_spare_sets(&call->caller, sources.sets, err);
    if (ok) ok = inspect(call, &sources, err);
    fsl_sources_release(&sources);
    return ok;
}

const fsl_command fsl_command_data = {
    .name = "data",
    .summary = "check the data sets: classes, counts, skipped and damaged files",
    .example = "fsltrain data --set data.train=photos --preview batch.png",
    .flags = {{.name = "--preview",
               .value = "FILE.png",
               .help = "draw the first batch as the network sees it",
               .use = FSL_WRITES_IMAGE},
              {.name = "--all", .help = "list every class and file, not only the first 20"}},
    .run = run,
};
