/* The types of setting that are names and paths. */
#include "config/settings.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "data/dataset.h"

static bool needs_no_quotes(const char *text)
{
    bool unused;
    if ((*text != '/' && !islower((unsigned char)*text)) || fsl_parse_bool(&unused, text)) return false;
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-", *at)) return false;
    return strcmp(text, "null") != 0;
}

/* YAML has no way to write a byte that is not UTF-8; it becomes the character with its number. */
static void add_text(fsl_buffer *yaml, const char *text)
{
    if (needs_no_quotes(text)) {
        fsl_buffer_add(yaml, "%s", text);
        return;
    }
    fsl_buffer_add(yaml, "\"");
    while (*text) {
        uint32_t code = (unsigned char)*text;
        size_t length = fsl_text_printable(text, &code);
        if (length && code > UCHAR_MAX)
            fsl_buffer_add(yaml, "%.*s", (int)length, text);
        else if (!length && (code < 0xa0 || code > UCHAR_MAX))
            fsl_buffer_add(yaml, "\\u%04x", code);
        else if (code > 0x7f)
            fsl_buffer_add(yaml, "%c%c", 0xc0 | code >> 6, 0x80 | (code & 0x3f));
        else
            fsl_buffer_add(yaml, "%s%c", code == '"' || code == '\\' ? "\\" : "", code);
        length = fsl_utf8_next(text, &code);
        text += FSL_MAX(length, 1);
    }
    fsl_buffer_add(yaml, "\"");
}

static bool check_text(const fsl_doc *node, fsl_error *err)
{
    if (!fsl_setting_scalar(node, err)) return false;
    if (!*node->text) return fsl_reject(err, "it is empty; give it a value or remove it");
    if (strlen(node->text) < PATH_MAX) return true;
    return fsl_reject(err, "it is over the limit of %d bytes", PATH_MAX - 1);
}

static bool parse_name(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    (void)setting;
    if (!check_text(node, err)) return false;
    *(char **)value = fsl_strdup(node->text, err);
    return *(char **)value != NULL;
}

static void write_name(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    if (*(char *const *)value) add_text(yaml, *(char *const *)value);
}

/* Unlike a name, it may be empty. */
static bool parse_text(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    (void)setting;
    if (!fsl_setting_scalar(node, err)) return false;
    *(char **)value = fsl_strdup(node->text, err);
    return *(char **)value != NULL;
}

static bool parse_device(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    if (!parse_name(value, node, setting, err)) return false;
    char *device = *(char **)value;
    for (char *at = device; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    size_t prefix = strlen("cuda:");
    bool numbered = strncmp(device, "cuda:", prefix) == 0 && device[prefix] &&
                    !device[prefix + strspn(device + prefix, "0123456789")];
    if (numbered || strcmp(device, "auto") == 0 || strcmp(device, "cpu") == 0 || strcmp(device, "cuda") == 0)
        return true;
    return fsl_reject(err, "'%.80s' is not one of auto, cpu, cuda, cuda:N", node->text);
}

/* A backslash is a Windows separator, unless something really has that name. */
static bool parse_path(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    (void)setting;
    char *path = check_text(node, err) ? fsl_path_expand_home(node->text, err) : NULL;
    *(char **)value = path;
    if (!path) return false;
    if (strchr(path, '\\') && !fsl_path_exists(path))
        for (char *at = path; (at = strchr(at, '\\'));)
            *at = '/';
    return true;
}

static void write_path(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    const char *path = *(char *const *)value;
    if (!path) return;
    fsl_error err;
    char *absolute = fsl_path_absolute(path, &err);
    if (!absolute) {
        yaml->out_of_memory = true;
        return;
    }
    /* "photos/" and "photos" must compare equal when a run is resumed. */
    for (size_t length = strlen(absolute); length > 1 && absolute[length - 1] == '/';)
        absolute[--length] = '\0';
    add_text(yaml, absolute);
    free(absolute);
}

/* A source or a model may be a built-in one's name. */
static bool is_path(const char *text, const fsl_setting *setting)
{
    if (!text) return false;
    if (setting->type == &fsl_type_source) return fsl_source_kind_of(text) == FSL_SOURCE_FILES;
    if (setting->type == &fsl_type_model) return strpbrk(text, "/.") != NULL;
    return true;
}

static void write_name_or_path(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    const char *text = *(char *const *)value;
    if (text) (is_path(text, setting) ? write_path : write_name)(yaml, value, setting);
}

static bool is_utf8_in_full(const char *path)
{
    char folder[PATH_MAX];
    return fsl_text_is_utf8(path) &&
           (*path == '/' || !getcwd(folder, sizeof folder) || fsl_text_is_utf8(folder));
}

fsl_text_list fsl_setting_paths(const void *value, const fsl_setting *setting)
{
    const fsl_setting_type *type = setting->type;
    if (type == &fsl_type_paths) return *(const fsl_text_list *)value;
    bool may_be_path = type == &fsl_type_path || type == &fsl_type_source || type == &fsl_type_model;
    return (fsl_text_list){(char **)value, may_be_path && is_path(*(char *const *)value, setting)};
}

bool fsl_setting_paths_are_utf8(const void *value, const fsl_setting *setting)
{
    fsl_text_list paths = fsl_setting_paths(value, setting);
    for (size_t i = 0; i < paths.count; i++)
        if (!is_utf8_in_full(paths.items[i])) return false;
    return true;
}

static void release_text(void *value)
{
    free(*(char **)value);
}

static const fsl_setting_type *item_type(const fsl_setting *setting)
{
    static const fsl_setting_type name = {.parse = parse_name, .write = write_name};
    return setting->type == &fsl_type_paths ? &fsl_type_path : &name;
}

static bool parse_list(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    fsl_text_list *list = value;
    const fsl_doc *items;
    size_t count;
    bool ok = fsl_setting_items(&items, &count, node, FSL_MAX_SETTING_ITEMS, err);
    if (ok) {
        list->items = fsl_calloc(count, sizeof *list->items, err);
        ok = list->items != NULL;
    }
    for (; ok && list->count < count; list->count++)
        ok = item_type(setting)->parse(&list->items[list->count], &items[list->count], setting, err);
    return ok;
}

static void write_list(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    const fsl_text_list *list = value;
    fsl_buffer_add(yaml, "[");
    for (size_t i = 0; i < list->count; i++) {
        if (i) fsl_buffer_add(yaml, ", ");
        item_type(setting)->write(yaml, &list->items[i], setting);
    }
    fsl_buffer_add(yaml, "]");
}

static void release_list(void *value)
{
    fsl_text_list *list = value;
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

const fsl_setting_type fsl_type_text = {sizeof(char *), true, parse_text, write_name, release_text};
const fsl_setting_type fsl_type_device = {sizeof(char *), true, parse_device, write_name, release_text};
const fsl_setting_type fsl_type_path = {sizeof(char *), true, parse_path, write_path, release_text};
const fsl_setting_type fsl_type_source = {sizeof(char *), true, parse_path, write_name_or_path, release_text};
const fsl_setting_type fsl_type_model = {sizeof(char *), true, parse_path, write_name_or_path, release_text};
const fsl_setting_type fsl_type_names = {sizeof(fsl_text_list), false, parse_list, write_list, release_list};
const fsl_setting_type fsl_type_globs = {sizeof(fsl_text_list), true, parse_list, write_list, release_list};
const fsl_setting_type fsl_type_paths = {sizeof(fsl_text_list), true, parse_list, write_list, release_list};
