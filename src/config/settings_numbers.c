/* The types of setting that are numbers, switches and choices. */
#include "config/settings.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"

bool fsl_setting_scalar(const fsl_doc *node, fsl_error *err)
{
    if (node->kind == FSL_DOC_SCALAR) return true;
    if (node->kind == FSL_DOC_NULL) return fsl_reject(err, "an item is empty; give it a value or remove it");
    return fsl_reject(err, "give one value, not a %s", node->kind == FSL_DOC_LIST ? "list" : "map");
}

bool fsl_setting_items(const fsl_doc **items, size_t *count, const fsl_doc *node, size_t most, fsl_error *err)
{
    *items = node->kind == FSL_DOC_LIST ? node->items : node;
    *count = node->kind == FSL_DOC_LIST ? node->count : 1;
    if (node->kind == FSL_DOC_MAP) return fsl_reject(err, "give a list such as [a, b], not a map");
    if (*count <= most) return true;
    return fsl_reject(err, "the list has %zu items; give at most %zu", *count, most);
}

static bool reject_number(const char *text, const char *kind, const fsl_setting *setting, fsl_error *err)
{
    fsl_error_set(err, FSL_BAD_INPUT, "'%.80s' is not a %s from %.10g to %.10g", text, kind, setting->least,
                  setting->most);
    if (strchr(text, ','))
        fsl_error_append(err,
                         "; write a fraction with a point, thousands with no comma, and a list as [a, b]");
    return false;
}

static bool parse_int64(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    int64_t *number = value;
    if (!fsl_setting_scalar(node, err)) return false;
    bool valid = fsl_parse_integer(number, node->text) && (double)*number >= setting->least &&
                 (double)*number <= setting->most;
    if (valid) return true;
    return reject_number(node->text, "whole number", setting, err);
}

static void write_int64(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    fsl_buffer_add(yaml, "%" PRId64, *(const int64_t *)value);
}

static bool parse_int(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    int64_t wide;
    if (!parse_int64(&wide, node, setting, err)) return false;
    *(int *)value = (int)wide;
    return true;
}

static void write_int(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    fsl_buffer_add(yaml, "%d", *(const int *)value);
}

static bool parse_real(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    double *number = value;
    if (!fsl_setting_scalar(node, err)) return false;
    bool valid = fsl_parse_real(number, node->text) && *number >= setting->least && *number <= setting->most;
    if (valid) return true;
    return reject_number(node->text, "number", setting, err);
}

/* The fewest digits that read back as the same number. */
static void write_real(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    double number = *(const double *)value;
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    /* PyYAML reads 1e-05 as text, and 1.0e-05 as a number. */
    size_t mantissa = strcspn(text, "e");
    bool needs_point = text[mantissa] && !strchr(text, '.');
    fsl_buffer_add(yaml, "%.*s%s%s", (int)mantissa, text, needs_point ? ".0" : "", text + mantissa);
}

static void write_optional_int(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    if (*(const int *)value) write_int(yaml, value, setting);
}

static void write_optional_real(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    if (*(const double *)value != 0) write_real(yaml, value, setting);
}

static bool parse_switch(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    (void)setting;
    if (!fsl_setting_scalar(node, err)) return false;
    bool is_digit = strcmp(node->text, "0") == 0 || strcmp(node->text, "1") == 0;
    if (is_digit) *(bool *)value = node->text[0] == '1';
    if (is_digit || fsl_parse_bool(value, node->text)) return true;
    return fsl_reject(err, "'%.80s' is neither true nor false", node->text);
}

static void write_switch(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    fsl_buffer_add(yaml, "%s", *(const bool *)value ? "true" : "false");
}

/* Where a size has no default, 0 stands for none and cannot be given. */
static bool parse_bytes(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    if (!fsl_setting_scalar(node, err)) return false;
    if (fsl_parse_bytes(value, node->text) && (*(size_t *)value || setting->derived)) return true;
    return fsl_reject(err, "'%.80s' is not a size; write one such as 512 MiB or 8 GB", node->text);
}

static void write_bytes(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    size_t bytes = *(const size_t *)value;
    if (bytes % FSL_MIB)
        fsl_buffer_add(yaml, "%zu", bytes);
    else if (bytes)
        fsl_buffer_add(yaml, "%zu MiB", bytes / FSL_MIB);
}

fsl_choice_list fsl_setting_choices(const fsl_setting *setting)
{
    fsl_choice_list list = {""};
    for (size_t i = 0; setting->choices && setting->choices[i]; i++) {
        size_t length = strlen(list.text);
        snprintf(list.text + length, sizeof list.text - length, "%s%s", i ? ", " : "", setting->choices[i]);
    }
    return list;
}

int fsl_setting_find_choice(const fsl_setting *setting, const char *text)
{
    for (const char *const *pair = setting->aliases; pair && *pair; pair += 2)
        if (strcasecmp(text, pair[0]) == 0) text = pair[1];
    for (int i = 0; setting->choices[i]; i++)
        if (strcasecmp(text, setting->choices[i]) == 0) return i;
    return -1;
}

static bool parse_choice(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    if (!fsl_setting_scalar(node, err)) return false;
    int choice = fsl_setting_find_choice(setting, node->text);
    if (choice >= 0) {
        memcpy(value, &choice, sizeof choice);
        return true;
    }
    fsl_suggestion suggestion = {.word = node->text};
    for (int i = 0; setting->choices[i]; i++)
        fsl_suggest(&suggestion, setting->choices[i]);
    fsl_error_set(err, FSL_BAD_INPUT, "'%.80s' is not one of %s", node->text,
                  fsl_setting_choices(setting).text);
    if (suggestion.best) fsl_error_append(err, "; did you mean '%s'?", suggestion.best);
    return false;
}

static void write_choice(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    fsl_buffer_add(yaml, "%s", setting->choices[*(const int *)value]);
}

static bool parse_choices(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    const fsl_doc *items;
    size_t count;
    if (!fsl_setting_items(&items, &count, node, FSL_MAX_SETTING_ITEMS, err)) return false;
    for (size_t i = 0; i < count; i++) {
        int choice;
        if (!parse_choice(&choice, &items[i], setting, err)) {
            if (node->kind == FSL_DOC_SCALAR) fsl_error_append(err, " (write several as [a, b])");
            return false;
        }
        *(unsigned *)value |= 1U << choice;
    }
    return true;
}

static void write_choices(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    size_t written = 0;
    fsl_buffer_add(yaml, "[");
    for (size_t i = 0; setting->choices[i]; i++)
        if (*(const unsigned *)value >> i & 1)
            fsl_buffer_add(yaml, "%s%s", written++ ? ", " : "", setting->choices[i]);
    fsl_buffer_add(yaml, "]");
}

static bool parse_sides(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    fsl_image_sides *sides = value;
    const fsl_doc *items;
    size_t count;
    if (!fsl_setting_items(&items, &count, node, 2, err)) return false;
    if (!count) return fsl_reject(err, "the list is empty; give one side, or [height, width]");
    if (parse_int(&sides->height, &items[0], setting, err) &&
        parse_int(&sides->width, &items[count - 1], setting, err))
        return true;
    fsl_error_append(err, "; give one side, or [height, width]");
    return false;
}

static void write_sides(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    const fsl_image_sides *sides = value;
    if (sides->height == sides->width)
        write_int(yaml, &sides->height, setting);
    else
        fsl_buffer_add(yaml, "[%d, %d]", sides->height, sides->width);
}

static bool parse_reals(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    fsl_short_list *list = value;
    const fsl_doc *items;
    bool ok = fsl_setting_items(&items, &list->count, node, FSL_COUNT(list->items), err);
    for (size_t i = 0; ok && i < list->count; i++)
        ok = parse_real(&list->items[i], &items[i], setting, err);
    return ok;
}

static void write_reals(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    const fsl_short_list *list = value;
    for (size_t i = 0; i < list->count; i++) {
        if (list->count > 1) fsl_buffer_add(yaml, "%s", i ? ", " : "[");
        write_real(yaml, &list->items[i], setting);
    }
    if (list->count > 1) fsl_buffer_add(yaml, "]");
}

static bool parse_ints(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err)
{
    fsl_int_list *list = value;
    const fsl_doc *items;
    bool ok = fsl_setting_items(&items, &list->count, node, FSL_MAX_SETTING_ITEMS, err);
    if (ok) {
        list->items = fsl_calloc(list->count, sizeof *list->items, err);
        ok = list->items != NULL;
    }
    for (size_t i = 0; ok && i < list->count; i++)
        ok = parse_int(&list->items[i], &items[i], setting, err);
    return ok;
}

static void write_ints(fsl_buffer *yaml, const void *value, const fsl_setting *setting)
{
    (void)setting;
    const fsl_int_list *list = value;
    fsl_buffer_add(yaml, "[");
    for (size_t i = 0; i < list->count; i++)
        fsl_buffer_add(yaml, "%s%d", i ? ", " : "", list->items[i]);
    fsl_buffer_add(yaml, "]");
}

static void release_ints(void *value)
{
    free(((fsl_int_list *)value)->items);
}

#define TYPE(name, value_type) .size = sizeof(value_type), .parse = parse_##name, .write = write_##name

const fsl_setting_type fsl_type_switch = {TYPE(switch, bool)};
const fsl_setting_type fsl_type_int = {TYPE(int, int)};
const fsl_setting_type fsl_type_seed = {TYPE(int64, int64_t)};
const fsl_setting_type fsl_type_real = {TYPE(real, double)};
const fsl_setting_type fsl_type_optional_int = {
    .size = sizeof(int), .parse = parse_int, .write = write_optional_int};
const fsl_setting_type fsl_type_optional_real = {
    .size = sizeof(double), .parse = parse_real, .write = write_optional_real};
const fsl_setting_type fsl_type_bytes = {TYPE(bytes, size_t)};
const fsl_setting_type fsl_type_choice = {TYPE(choice, int)};
const fsl_setting_type fsl_type_choices = {TYPE(choices, unsigned)};
const fsl_setting_type fsl_type_sides = {TYPE(sides, fsl_image_sides)};
const fsl_setting_type fsl_type_reals = {TYPE(reals, fsl_short_list)};
const fsl_setting_type fsl_type_ints = {TYPE(ints, fsl_int_list), .release = release_ints};
