#include "config/config.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/option.h"
#include "config/config_parts.h"

static void clear_value(fsl_config *config, const fsl_setting *setting)
{
    void *value = (char *)config + setting->offset;
    if (setting->type->release) setting->type->release(value);
    memset(value, 0, setting->type->size);
    config->origins[setting - fsl_settings] = (fsl_origin){0};
}

static bool set_value(fsl_config *config, const fsl_setting *setting, const fsl_doc *node, fsl_error *err)
{
    clear_value(config, setting);
    return setting->type->parse((char *)config + setting->offset, node, setting, err);
}

static bool set_default(fsl_config *config, const fsl_setting *setting, fsl_error *err)
{
    clear_value(config, setting);
    fsl_doc node = {.kind = FSL_DOC_SCALAR, .text = (char *)setting->fallback};
    if (!setting->fallback) return true;
    return set_value(config, setting, &node, err);
}

static bool has_no_default(const fsl_setting *setting)
{
    return !setting->fallback && !setting->derived;
}

/* `null` takes any key back to its default. So do Python's None and a blank, where the default is none. */
static bool assign(fsl_config *config, const fsl_setting *setting, const fsl_doc *node, fsl_origin origin,
                   fsl_error *err)
{
    bool is_null = node->kind == FSL_DOC_NULL;
    if (is_null && !(node->text && *node->text) && !has_no_default(setting))
        return fsl_reject(err, "%s has no value; give one, or remove the key", setting->key);
    if (is_null ||
        (has_no_default(setting) && node->kind == FSL_DOC_SCALAR && strcasecmp(node->text, "none") == 0))
        return set_default(config, setting, err);
    if (!set_value(config, setting, node, err)) return fsl_context(err, "%s", setting->key);
    config->origins[setting - fsl_settings] = origin;
    return true;
}

typedef struct {
    fsl_config *config;
    fsl_origin_kind source;
    int line;                         /* of the node in hand */
    int lines_seen[FSL_MAX_SETTINGS]; /* YAML cannot tell that `train.lr` repeats `lr` under `train` */
} reader;

static bool read_map(reader *in, const char *section, const fsl_doc *map, fsl_error *err);

static bool read_key(reader *in, const char *key, const fsl_doc *node, fsl_error *err)
{
    in->line = node->line;
    const fsl_setting *setting = fsl_setting_find(key);
    if (!setting) {
        if (node->kind == FSL_DOC_NULL && fsl_setting_is_section(key)) return true;
        /* Looking inside a misspelt section too gives a whole key to suggest. */
        bool holds_keys = node->kind == FSL_DOC_MAP && (node->count || fsl_setting_is_section(key));
        return holds_keys ? read_map(in, key, node, err) : fsl_setting_reject_key(key, err);
    }
    int *seen = &in->lines_seen[setting - fsl_settings];
    if (*seen) return fsl_reject(err, "%s is repeated from line %d; remove one of them", key, *seen);
    *seen = node->line;
    return assign(in->config, setting, node, (fsl_origin){in->source, node->line}, err);
}

static bool read_map(reader *in, const char *section, const fsl_doc *map, fsl_error *err)
{
    for (size_t i = 0; i < map->count; i++) {
        char key[128]; /* one that is cut short is far longer than any of ours */
        snprintf(key, sizeof key, "%s%s%s", section ? section : "", section ? "." : "", map->items[i].key);
        if (!read_key(in, key, &map->items[i], err)) return false;
    }
    return true;
}

bool fsl_config_parse(fsl_config *config, const char *text, const char *name, fsl_error *err)
{
    config->path = name;
    for (size_t i = 0; i < fsl_setting_count; i++)
        if (!set_default(config, &fsl_settings[i], err)) return false;
    if (!*text) return true;
    fsl_doc root;
    if (!fsl_doc_parse(&root, text, name, err)) return false;
    reader in = {.config = config, .source = FSL_FROM_FILE, .line = root.line};
    bool ok = root.kind == FSL_DOC_NULL;
    if (root.kind == FSL_DOC_MAP)
        ok = read_map(&in, NULL, &root, err);
    else if (!ok)
        fsl_error_set(err, FSL_BAD_INPUT, "this is not a config; write YAML lines such as 'seed: 1'");
    fsl_doc_release(&root);
    if (ok) return true;
    return fsl_context(err, "%s:%d", name, in.line);
}

static bool is_in_brackets(const char *value)
{
    return *value == '[' && value[strlen(value) - 1] == ']';
}

/* A shell takes the quotes out of ["*.png"], and what is left is no YAML. */
static bool is_list_of_bare_globs(const char *key, const char *value)
{
    const fsl_setting *setting = fsl_setting_find(key);
    return setting && setting->type == &fsl_type_globs && is_in_brackets(value) && !strpbrk(value, "\"'");
}

static bool read_bare_globs(reader *in, const char *key, char *value, fsl_error *err)
{
    fsl_doc list = {.kind = FSL_DOC_LIST, .items = fsl_calloc(strlen(value), sizeof *list.items, err)};
    if (!list.items) return false;
    value[strlen(value) - 1] = '\0';
    for (char *rest, *glob = strtok_r(value + 1, ",", &rest); glob; glob = strtok_r(NULL, ",", &rest)) {
        for (size_t length = strlen(glob); length && glob[length - 1] == ' '; length--)
            glob[length - 1] = '\0';
        list.items[list.count++] = (fsl_doc){.kind = FSL_DOC_SCALAR, .text = glob + strspn(glob, " ")};
    }
    bool ok = read_key(in, key, &list, err);
    free(list.items);
    return ok;
}

static bool is_taken_as_typed(const char *key, const char *value)
{
    const fsl_setting *setting = fsl_setting_find(key);
    if (!setting || !setting->type->is_text) return false;
    if (!*value) return setting->type == &fsl_type_text;
    if (strchr("\"'", *value)) return false;
    bool is_list = (setting->type == &fsl_type_paths && *value == '[') ||
                   (setting->type == &fsl_type_globs && is_in_brackets(value));
    return !is_list && strcasecmp(value, "null") != 0 && strcmp(value, "~") != 0;
}

static bool read_set_value(fsl_config *config, const char *key, char *value, fsl_error *err)
{
    reader in = {.config = config, .source = FSL_FROM_SET};
    fsl_doc node = {.kind = FSL_DOC_SCALAR, .text = value};
    if (is_taken_as_typed(key, value)) return read_key(&in, key, &node, err);
    if (is_list_of_bare_globs(key, value)) return read_bare_globs(&in, key, value, err);
    if (!fsl_doc_parse(&node, value, key, err)) return false;
    bool ok = read_key(&in, key, &node, err);
    fsl_doc_release(&node);
    return ok;
}

static bool read_set(fsl_config *config, const char *set, fsl_error *err)
{
    size_t key_length = strcspn(set, "=");
    if (!set[key_length])
        return fsl_reject(err, "%s %s: write key=value, such as train.lr=0.01", FSL_OPTION("settings"), set);
    char *key = fsl_strdup(set, err);
    if (!key) return false;
    key[key_length] = '\0';
    bool ok = read_set_value(config, key, key + key_length + 1, err);
    free(key);
    if (ok) return true;
    return fsl_context(err, "%s", FSL_OPTION("settings"));
}

static bool read_keys(fsl_config *config, fsl_error *err)
{
    bool ok = fsl_config_parse(config, config->text ? config->text : "", config->path, err);
    for (size_t i = 0; ok && i < config->set_count; i++)
        ok = read_set(config, config->sets[i], err);
    if (!ok) return false;
    return fsl_config_resolve(config, err);
}

bool fsl_config_change_file(fsl_config *config, const char *path, fsl_error *err)
{
    free(config->text);
    config->text = NULL;
    config->path = path;
    if (path) {
        if (!fsl_file_read_text(&config->text, path, FSL_DOCUMENT_MAX_BYTES, err)) return false;
    }
    return read_keys(config, err);
}

static bool load(fsl_config *config, fsl_error *err)
{
    if (!fsl_config_change_file(config, config->path, err)) return false;
    fsl_config_warn_of_unused(config);
    return true;
}

bool fsl_config_load(fsl_config *config, const char *path, const char *const *sets, size_t set_count,
                     fsl_error *err)
{
    *config = (fsl_config){.path = path, .sets = sets, .set_count = set_count};
    return load(config, err);
}

bool fsl_config_load_for_own_loss(fsl_config *config, const char *path, const char *const *sets,
                                  size_t set_count, fsl_error *err)
{
    *config = (fsl_config){.has_own_loss = true, .path = path, .sets = sets, .set_count = set_count};
    return load(config, err);
}

bool fsl_config_copy(fsl_config *copy, const fsl_config *config, fsl_error *err)
{
    *copy = (fsl_config){.has_own_loss = config->has_own_loss,
                         .path = config->path,
                         .sets = config->sets,
                         .set_count = config->set_count};
    if (config->text) {
        copy->text = fsl_strdup(config->text, err);
        if (!copy->text) return false;
    }
    return read_keys(copy, err);
}

void fsl_config_release(fsl_config *config)
{
    for (size_t i = 0; i < fsl_setting_count; i++)
        clear_value(config, &fsl_settings[i]);
    free(config->text);
    config->text = NULL;
}
