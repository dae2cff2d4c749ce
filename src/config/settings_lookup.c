#include "config/settings.h"

#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/option.h"
#include "base/text.h"

const fsl_setting *fsl_setting_find(const char *key)
{
    for (size_t i = 0; i < fsl_setting_count; i++)
        if (strcmp(fsl_settings[i].key, key) == 0) return &fsl_settings[i];
    return NULL;
}

static bool is_in_section(const char *key, const char *section, size_t length)
{
    return strncmp(key, section, length) == 0 && key[length] == '.';
}

bool fsl_setting_is_section(const char *key)
{
    for (size_t i = 0; i < fsl_setting_count; i++)
        if (is_in_section(fsl_settings[i].key, key, strlen(key))) return true;
    return false;
}

static const char *last_part(const char *key)
{
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

/* What PyTorch scripts and EasyFSL call our keys. */
static const char *key_for_foreign_name(const char *name)
{
    static const char *const names[][2] = {
        {"learning_rate", "train.lr"},  {"epochs", "train.steps"},    {"n_epochs", "train.steps"},
        {"iterations", "train.steps"},  {"n_way", "episode.ways"},    {"n_shot", "episode.shots"},
        {"n_query", "episode.queries"}, {"query", "episode.queries"}, {"n_tasks", "eval.episodes"},
        {"backbone", "model.name"},     {"arch", "model.name"},       {"pretrained", "model.weights"},
        {"num_workers", "threads"},     {"n_workers", "threads"},     {"num_classes", "data.classes"},
        {"batch", "train.batch_size"},  {"size", "data.image_size"},  {"validation", "data.val"},
    };
    for (size_t i = 0; i < FSL_COUNT(names); i++)
        if (strcasecmp(name, names[i][0]) == 0) return names[i][1];
    return NULL;
}

/* A misspelling of a whole key, another tool's name for one, or a key under the wrong section. */
static const char *key_meant(const char *key)
{
    fsl_suggestion whole = {.word = key};
    fsl_suggestion part = {.word = last_part(key)};
    const char *by_part = NULL;
    for (size_t i = 0; i < fsl_setting_count; i++) {
        const char *candidate = fsl_settings[i].key;
        fsl_suggest(&whole, candidate);
        fsl_suggest(&part, last_part(candidate));
        if (part.best == last_part(candidate)) by_part = candidate;
    }
    const char *foreign = key_for_foreign_name(part.word);
    bool last_part_is_known = foreign || (by_part && part.distance == 0);
    if (whole.best && whole.distance <= (last_part_is_known ? 1 : 2)) return whole.best;
    if (foreign) return foreign;
    return by_part ? by_part : whole.best;
}

static void append_keys_of(fsl_error *err, const char *section, size_t length)
{
    size_t listed = 0;
    for (size_t i = 0; i < fsl_setting_count; i++)
        if (is_in_section(fsl_settings[i].key, section, length))
            fsl_error_append(err, "%s%s", listed++ ? ", " : "; its keys are ", fsl_settings[i].key);
}

bool fsl_setting_reject_key(const char *key, fsl_error *err)
{
    const char *meant = key_meant(key);
    if (fsl_setting_is_section(key)) {
        fsl_error_set(err, FSL_BAD_INPUT, "'%s' is a section and takes no value of its own", key);
        append_keys_of(err, key, strlen(key));
        return false;
    }
    if (meant) return fsl_reject(err, "unknown key '%s'; did you mean '%s'?", key, meant);
    return fsl_reject(err, "unknown key '%s'; 'fsltrain --keys' lists them all", key);
}

const char *fsl_setting_default(const fsl_setting *setting)
{
    if (setting->fallback) return setting->fallback;
    return setting->derived ? setting->derived : "none";
}

const char *fsl_config_choice(const fsl_config *config, const void *member)
{
    return fsl_setting_of(config, member)->choices[*(const int *)member];
}

int fsl_config_find_choice(const fsl_config *config, const void *member, const char *text)
{
    return fsl_setting_find_choice(fsl_setting_of(config, member), text);
}

fsl_config_place fsl_config_where(const fsl_config *config, const void *member)
{
    const fsl_setting *setting = fsl_setting_of(config, member);
    fsl_origin origin = config->origins[setting - fsl_settings];
    fsl_config_place place;
    if (origin.kind == FSL_FROM_FILE)
        snprintf(place.text, sizeof place.text, "%.440s:%d: %s", config->path, origin.line, setting->key);
    else if (origin.kind == FSL_FROM_SET)
        snprintf(place.text, sizeof place.text, "%s %s", FSL_OPTION("settings"), setting->key);
    else
        snprintf(place.text, sizeof place.text, "%s", setting->key);
    return place;
}
