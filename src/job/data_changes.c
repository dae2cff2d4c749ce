#include "job/data_changes.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/log.h"
#include "train/run_folder.h"
#include "train/set_record.h"

static const char *const set_names[FSL_SET_COUNT] = {"training", "validation", "test"};

typedef struct {
    fsl_dataset *const *sets;
    const char *path;    /* of the record */
    const char *way_out; /* of a leak, besides putting the data back */
    fsl_set_record then, now;
    bool same_source; /* else class names and checksums may agree by chance, and only whole matches count */
} comparison;

static bool has_files(const fsl_dataset *set)
{
    return set && set->kind == FSL_SOURCE_FILES;
}

typedef struct {
    char text[PATH_MAX + 16];
} source_text;

/* The key counts too: all of a folder is another set than a share of it. */
static source_text test_source(const fsl_config *config)
{
    const char *source = config->data.test ? config->data.test : config->data.train;
    char real[PATH_MAX];
    source_text out;
    snprintf(out.text, sizeof out.text, "%s=%s", config->data.test ? "data.test" : "data.train",
             source && realpath(source, real) ? real : "");
    return out;
}

/* *found is false without a record that can be read. */
static bool compare(comparison *c, bool *found, fsl_error *err)
{
    *found = false;
    if (!fsl_path_exists(c->path)) return true;
    if (!fsl_set_record_read(&c->then, c->path, err)) {
        if (err->status != FSL_BAD_INPUT) return false;
        fsl_warn("%s, so changes to the run's data cannot be found", err->message);
        return true;
    }
    *found = true;
    return fsl_set_record_of(&c->now, c->sets, err);
}

static void release_comparison(comparison *c)
{
    fsl_set_record_release(&c->then);
    fsl_set_record_release(&c->now);
}

/* What was in both from the start, as duplicates are, or every class after a split by image, is no change. */
static bool is_newly_scored(const comparison *c, fsl_image_hashes image, fsl_sameness kind)
{
    bool in[FSL_RECORDED_SETS];
    for (int set = 0; set < FSL_RECORDED_SETS; set++)
        in[set] = fsl_hash_set_has(&c->then.sets[set][kind], image.by[kind]);
    return (in[FSL_SET_TRAIN] || in[FSL_SET_ONCE_TRAINED]) && !in[FSL_SET_VAL] && !in[FSL_SET_TEST];
}

static bool scored_unseen_classes(const comparison *c, fsl_set_role role)
{
    const fsl_hash_set *scored = &c->then.sets[role][FSL_SAME_CLASS];
    return scored->count && !fsl_hash_set_shared(scored, &c->then.sets[FSL_SET_TRAIN][FSL_SAME_CLASS]);
}

static bool reject_leak(const comparison *c, fsl_set_role role, const char *what, const char *name,
                        fsl_error *err)
{
    return fsl_reject(err,
                      "the run trained on %s '%s', which is now in the %s set and would flatter "
                      "its score. Put the data back as %s lists it, or %s",
                      what, name, set_names[role], c->path, c->way_out);
}

static bool refuse_leaks(const comparison *c, fsl_set_role role, fsl_error *err)
{
    const fsl_dataset *set = c->sets[role];
    if (!has_files(set)) return true;
    bool by_class = c->same_source && scored_unseen_classes(c, role);
    for (const fsl_item *item = set->items; item < set->items + set->count; item++) {
        fsl_image_hashes image = fsl_hash_image(set, item);
        if (by_class && is_newly_scored(c, image, FSL_SAME_CLASS))
            return reject_leak(c, role, "the class", set->classes[item->label].name, err);
        if (is_newly_scored(c, image, FSL_SAME_FILE) ||
            (c->same_source && is_newly_scored(c, image, FSL_SAME_CONTENT)))
            return reject_leak(c, role, "the image", item->path, err);
    }
    return true;
}

/* Gives whether it has. */
static bool warn_if_changed(const comparison *c, fsl_set_role role)
{
    const fsl_hash_set *then = c->then.sets[role], *now = c->now.sets[role];
    size_t files = fsl_hash_set_shared(&then[FSL_SAME_FILE], &now[FSL_SAME_FILE]);
    size_t classes = fsl_hash_set_shared(&then[FSL_SAME_CLASS], &now[FSL_SAME_CLASS]);
    if (files == then[FSL_SAME_FILE].count && files == now[FSL_SAME_FILE].count) return false;
    fsl_warn("the %s set has changed since %s was written (classes: %zu new, %zu gone; images: %zu new, %zu "
             "gone), so %s",
             set_names[role], c->path, now[FSL_SAME_CLASS].count - classes,
             then[FSL_SAME_CLASS].count - classes, now[FSL_SAME_FILE].count - files,
             then[FSL_SAME_FILE].count - files,
             role == FSL_SET_TRAIN ? "the run will differ from an unbroken one"
                                   : "its score is not comparable with earlier ones");
    return true;
}

static bool refuse_other_data(const comparison *c, fsl_set_role role, fsl_error *err)
{
    const fsl_hash_set *recorded = &c->then.sets[role][FSL_SAME_CONTENT];
    size_t found = 0;
    for (fsl_set_role other = 0; other < FSL_SET_COUNT; other++)
        found += fsl_hash_set_shared(recorded, &c->now.sets[other][FSL_SAME_CONTENT]);
    if (2 * found >= recorded->count) return true;
    return fsl_reject(
        err,
        "the data's path has changed, and only %zu of the %zu images that %s lists for the %s set are "
        "there; give the path of the run's own data, or choose a new output",
        found, recorded->count, c->path, set_names[role]);
}

static bool check_sets(fsl_record_state *out, const comparison *c, bool moved, fsl_error *err)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        if (moved && !refuse_other_data(c, role, err)) return false;
    if (!refuse_leaks(c, FSL_SET_VAL, err)) return false;
    if (!refuse_leaks(c, FSL_SET_TEST, err)) return false;
    bool changed = false;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        changed |= warn_if_changed(c, role);
    if (moved && !changed) fsl_note("the data has moved, and holds what %s lists", c->path);
    *out = moved || changed ? FSL_RECORD_OUTDATED : FSL_RECORD_HOLDS;
    return true;
}

bool fsl_check_resumed_data(fsl_record_state *out, const fsl_sources *sources, const char *record_path,
                            bool moved, fsl_error *err)
{
    comparison c = {.sets = sources->sets,
                    .path = record_path,
                    .way_out = "start a run with another output",
                    .same_source = true};
    bool found;
    *out = FSL_RECORD_NONE;
    bool ok = compare(&c, &found, err);
    if (ok && found) ok = check_sets(out, &c, moved, err);
    release_comparison(&c);
    return ok;
}

/* The record that lies beside a run's model or checkpoint. */
static bool name_record(char path[PATH_MAX], const char *weights)
{
    const char *slash = strrchr(weights, '/'), *name = slash ? slash + 1 : weights;
    snprintf(path, PATH_MAX, "%.*s%s", (int)(name - weights), weights, fsl_run_file_name(FSL_RUN_SETS));
    return strcmp(name, fsl_run_file_name(FSL_RUN_MODEL)) == 0 ||
           strcmp(name, fsl_run_file_name(FSL_RUN_CHECKPOINT)) == 0;
}

/* The first release wrote no record, and did not have this key, which every later config.yaml holds. */
static bool is_of_first_release(bool *out, const char *record_path, fsl_error *err)
{
    char path[PATH_MAX], *text;
    int folder = (int)(strlen(record_path) - strlen(fsl_run_file_name(FSL_RUN_SETS)));
    snprintf(path, sizeof path, "%.*s%s", folder, record_path, fsl_run_file_name(FSL_RUN_CONFIG));
    *out = false;
    if (!fsl_file_read_text(&text, path, FSL_MIB, err)) return err->status == FSL_BAD_INPUT;
    *out = !strstr(text, "\ndistributed:");
    free(text);
    return true;
}

bool fsl_sources_open_for_run(fsl_sources *out, const fsl_config *config, fsl_sources_use use,
                              const char *weights, bool is_same_job, fsl_error *err)
{
    char path[PATH_MAX];
    bool by_own_list, keeps_old_reading = false;
    uint64_t source;
    if (weights && name_record(path, weights)) {
        if (fsl_set_record_peek(&by_own_list, &source, path))
            keeps_old_reading =
                !by_own_list && (is_same_job || source == fsl_hash_text(test_source(config).text));
        else if (is_same_job && !is_of_first_release(&keeps_old_reading, path, err))
            return false;
    }
    return fsl_sources_open_as(out, config, use, keeps_old_reading, err);
}

bool fsl_check_test_data(const fsl_sources *sources, const fsl_config *config, const char *weights,
                         fsl_error *err)
{
    char path[PATH_MAX];
    if (!has_files(sources->sets[FSL_SET_TEST]) || !name_record(path, weights)) return true;
    comparison c = {.sets = sources->sets, .path = path, .way_out = "name another set in data.test"};
    bool found, ok = compare(&c, &found, err);
    c.same_source = c.then.test_source == fsl_hash_text(test_source(config).text);
    /* Without data.test, the set is carved from data.train, which may be the run's data in a new place. */
    if (ok && found && (c.same_source || !config->data.test)) ok = refuse_leaks(&c, FSL_SET_TEST, err);
    if (ok && found && c.same_source) warn_if_changed(&c, FSL_SET_TEST);
    release_comparison(&c);
    return ok;
}

bool fsl_record_data(const fsl_sources *sources, const fsl_config *config, const char *record_path,
                     fsl_record_state state, fsl_error *err)
{
    bool any_files = false;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        any_files |= has_files(sources->sets[role]);
    if (!any_files || state == FSL_RECORD_HOLDS) return true;
    return fsl_set_record_write(record_path, sources->sets, test_source(config).text,
                                state == FSL_RECORD_OUTDATED, err);
}
