/* Configs as runs and weight files keep them: written out, inherited from and compared. */
#include "config/config_parts.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

/* Empty for a key that is none or has no effect. */
static char *value_text(const fsl_config *config, const fsl_setting *setting, fsl_error *err)
{
    fsl_buffer yaml = {0};
    if (!setting->use || setting->use->holds(config))
        setting->type->write(&yaml, (const char *)config + setting->offset, setting);
    return fsl_buffer_finish(&yaml, err);
}

/* `previous` is the key written last. */
static void add_line(fsl_buffer *yaml, const char *key, const char *value, const char *previous)
{
    const char *dot = strchr(key, '.');
    if (dot && strncmp(key, previous, (size_t)(dot - key) + 1) != 0)
        fsl_buffer_add(yaml, "%.*s:\n", (int)(dot - key), key);
    fsl_buffer_add(yaml, "%s%s: %s\n", dot ? "  " : "", dot ? dot + 1 : key, value);
}

static bool is_worth_writing(const char *value, const fsl_setting *setting, fsl_config_keys keys)
{
    if (!*value || strcmp(value, "[]") == 0) return false;
    return keys != FSL_KEYS_OF_WEIGHTS || !setting->is_preference || strcmp(value, setting->fallback) != 0;
}

bool fsl_config_text(char **out, const fsl_config *config, fsl_config_keys keys, fsl_error *err)
{
    const fsl_setting *output = fsl_setting_of(config, &config->output);
    fsl_buffer yaml = {0};
    const char *previous = "";
    for (size_t i = 0; i < fsl_setting_count; i++) {
        const fsl_setting *setting = &fsl_settings[i];
        if (keys == FSL_KEYS_OF_WEIGHTS ? !setting->in_weights : setting == output) continue;
        char *value = value_text(config, setting, err);
        if (!value) {
            yaml.out_of_memory = true;
        } else if (is_worth_writing(value, setting, keys)) {
            add_line(&yaml, setting->key, value, previous);
            previous = setting->key;
        }
        free(value);
    }
    *out = fsl_buffer_finish(&yaml, err);
    return *out != NULL;
}

void fsl_config_warn_of_unwritable_paths(const fsl_config *config)
{
    for (size_t i = 0; i < fsl_setting_count; i++) {
        const void *member = (const char *)config + fsl_settings[i].offset;
        if (member != &config->output && !fsl_setting_paths_are_utf8(member, &fsl_settings[i]))
            fsl_warn(
                "%s: its full path is not UTF-8, which YAML cannot hold, so the run's config.yaml cannot "
                "rerun this job; rename the path, or keep this command",
                fsl_config_where(config, member).text);
    }
}

typedef struct {
    char *ours, *saved; /* both NULL where the values are the same */
} difference;

static void release_difference(difference *found)
{
    free(found->ours);
    free(found->saved);
    *found = (difference){0};
}

static bool compare(difference *found, const fsl_config *config, const fsl_config *saved,
                    const fsl_setting *setting, fsl_error *err)
{
    found->ours = value_text(config, setting, err);
    found->saved = value_text(saved, setting, err);
    bool ok = found->ours && found->saved;
    if (!ok || strcmp(found->ours, found->saved) == 0) release_difference(found);
    return ok;
}

static void swap_values(fsl_config *a, fsl_config *b, const fsl_setting *setting)
{
    char *left = (char *)a + setting->offset;
    char *right = (char *)b + setting->offset;
    for (size_t i = 0; i < setting->type->size; i++) {
        char byte = left[i];
        left[i] = right[i];
        right[i] = byte;
    }
}

static bool inherit_key(fsl_config *config, fsl_config *saved, const fsl_setting *setting, fsl_error *err)
{
    const void *member = (char *)config + setting->offset;
    if (!fsl_config_stated(config, member)) {
        swap_values(config, saved, setting);
        config->origins[setting - fsl_settings].kind = FSL_FROM_WEIGHTS;
        return true;
    }
    if (setting->is_preference) return true;
    difference found = {0};
    if (!compare(&found, config, saved, setting, err)) return false;
    if (found.ours)
        fsl_warn("%s is %s, but %s was made with %s", fsl_config_where(config, member).text, found.ours,
                 saved->path, found.saved);
    else if (member == &config->model.name)
        config->origins[setting - fsl_settings].kind = FSL_FROM_WEIGHTS;
    release_difference(&found);
    return true;
}

bool fsl_config_inherit(fsl_config *config, const char *text, const char *source, fsl_error *err)
{
    fsl_config saved = {0};
    bool ok = fsl_config_parse(&saved, text, source, err);
    if (ok) ok = fsl_config_resolve(&saved, err);
    for (size_t i = 0; ok && i < fsl_setting_count; i++)
        if (fsl_settings[i].in_weights && saved.origins[i].kind == FSL_FROM_FILE)
            ok = inherit_key(config, &saved, &fsl_settings[i], err);
    fsl_config_release(&saved);
    if (!ok) return false;
    return fsl_config_resolve(config, err);
}

static const char *shown(const char *value, const fsl_setting *setting)
{
    if (*value) return value;
    return setting->fallback || setting->derived ? "left to its default" : "none";
}

static bool reject_change(const difference *found, const char *source, const fsl_setting *setting,
                          fsl_error *err)
{
    fsl_error_set(err, FSL_BAD_INPUT,
                  "%s: the run was made with %s %s, and now it is %s; put it back, or choose a new output.\n"
                  "A resumed run may change only",
                  source, setting->key, shown(found->saved, setting), shown(found->ours, setting));
    size_t listed = 0;
    for (const fsl_setting *other = fsl_settings; other < fsl_settings + fsl_setting_count; other++)
        if (other->free_on_resume && other->offset != offsetof(fsl_config, output))
            fsl_error_append(err, "%s %s", listed++ ? "," : "", other->key);
    return false;
}

static size_t path_count(const fsl_config *config, const fsl_setting *setting)
{
    return fsl_setting_paths((const char *)config + setting->offset, setting).count;
}

void fsl_config_list_shared(fsl_buffer *lines, const fsl_config *config)
{
    for (const fsl_setting *setting = fsl_settings; setting < fsl_settings + fsl_setting_count; setting++) {
        if (setting->per_process) continue;
        fsl_error no_memory;
        char *value = value_text(config, setting, &no_memory);
        lines->out_of_memory |= !value;
        if (value)
            fsl_buffer_add(lines, "%s %s\n", setting->key,
                           path_count(config, setting) ? "set to a path" : shown(value, setting));
        free(value);
    }
}

/* A set cannot come, go or turn into a generated one, but a list's files may need a root that they did not.
 */
static bool is_move(const fsl_config *config, const fsl_config *saved, const fsl_setting *setting)
{
    return setting->locates_data &&
           (setting->type == &fsl_type_paths || (path_count(config, setting) && path_count(saved, setting)));
}

/* A run that blends knows the checksum of its first weights, and holds whichever file it is given to that. */
static bool is_known_by_checksum(const fsl_config *config, const fsl_config *saved,
                                 const fsl_setting *setting)
{
    return setting->offset == offsetof(fsl_config, model.weights) && fsl_config_blend(config) > 0 &&
           fsl_config_blend(saved) > 0;
}

/* With NULL for `moved`, a move is a change like any other. */
static bool check_resume(bool *moved, const fsl_config *config, const char *text, const char *source,
                         fsl_error *err)
{
    fsl_config saved = {0};
    bool ok = fsl_config_parse(&saved, text, source, err);
    if (ok) ok = fsl_config_resolve(&saved, err);
    for (const fsl_setting *setting = fsl_settings; ok && setting < fsl_settings + fsl_setting_count;
         setting++) {
        if (setting->free_on_resume || is_known_by_checksum(config, &saved, setting)) continue;
        difference found = {0};
        ok = compare(&found, config, &saved, setting, err);
        if (found.ours && moved && is_move(config, &saved, setting))
            *moved = true;
        else if (found.ours)
            ok = reject_change(&found, source, setting, err);
        release_difference(&found);
    }
    fsl_config_release(&saved);
    return ok;
}

bool fsl_config_check_resume(const fsl_config *config, const char *text, const char *source, fsl_error *err)
{
    return check_resume(NULL, config, text, source, err);
}

bool fsl_config_check_resume_elsewhere(bool *moved, const fsl_config *config, const char *text,
                                       const char *source, fsl_error *err)
{
    *moved = false;
    return check_resume(moved, config, text, source, err);
}
