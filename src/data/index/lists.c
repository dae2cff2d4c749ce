#include "data/index/lists.h"

#include <string.h>
#include <strings.h>

#include "base/json_parse.h"
#include "base/units.h"
#include "data/dataset.h"
#include "data/index/csv_list.h"

enum { FIELD_BYTES = FSL_LIST_MAX_FIELD_BYTES + 1 };

size_t fsl_list_unturned_length(const char *name, int *turns)
{
    static const char endings[4][8] = {"/rot000", "/rot090", "/rot180", "/rot270"};
    size_t length = strlen(name);
    size_t ending = strlen(endings[0]);
    for (*turns = 0; length > ending && *turns < 4; ++*turns)
        if (strcmp(name + length - ending, endings[*turns]) == 0) return length - ending;
    *turns = 0;
    return length;
}

/* A line without the blanks, quotes and slashes around it, and with forward slashes. */
static void tidy_line(char *out, const char *line, size_t length)
{
    while (length && strchr(" \t\"/\\", line[length - 1]))
        length--;
    const char *end = line + length;
    while (line < end && strchr(" \t\"", *line))
        line++;
    if (end - line > 2 && line[0] == '.' && strchr("/\\", line[1])) line += 2;
    for (; line < end; line++)
        *out++ = (char)(*line == '\\' ? '/' : *line);
    *out = '\0';
}

static bool parse_lines(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    for (size_t line = 1; *text; line++) {
        size_t length = strcspn(text, "\n");
        if (length > FSL_LIST_MAX_FIELD_BYTES)
            return fsl_reject(err,
                              "%s:%zu: this line is over the limit of %d bytes; give one class folder a line",
                              reader->name, line, FSL_LIST_MAX_FIELD_BYTES);
        char name[FIELD_BYTES];
        char folder[FIELD_BYTES];
        tidy_line(name, text, length);
        text += length + (text[length] == '\n');
        if (!*name || *name == '#') continue;
        fsl_list_entry entry = {.class_name = name, .path = folder, .is_folder = true};
        size_t folder_length = fsl_list_unturned_length(name, &entry.turns);
        memcpy(folder, name, folder_length);
        folder[folder_length] = '\0';
        if (!reader->add(reader->context, &entry, err)) return false;
    }
    return true;
}

/* Text without the blanks around it, or a whole number's digits. Anything else gives "". */
static void json_field(char *out, const json_t *value)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && strchr(" \t", text[length - 1]))
        length--;
    if (json_is_integer(value))
        snprintf(out, FIELD_BYTES, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        snprintf(out, FIELD_BYTES, "%.*s", length < FIELD_BYTES ? (int)length : 0, text);
}

static bool add_json_classes(const fsl_list_reader *reader, const json_t *document, fsl_error *err)
{
    const json_t *names = json_object_get(document, "class_names");
    const json_t *roots = json_object_get(document, "class_roots");
    if (!json_is_array(names) || !json_is_array(roots))
        return fsl_reject(
            err,
            "%s: it has no list `%s`; EasyFSL's form is {\"class_names\": [...], \"class_roots\": [...]}",
            reader->name, json_is_array(names) ? "class_roots" : "class_names");
    if (json_array_size(names) != json_array_size(roots))
        return fsl_reject(err, "%s: it has %zu class_names and %zu class_roots; give one root for each name",
                          reader->name, json_array_size(names), json_array_size(roots));
    for (size_t i = 0; i < json_array_size(names); i++) {
        char name[FIELD_BYTES];
        char root[FIELD_BYTES];
        json_field(name, json_array_get(names, i));
        json_field(root, json_array_get(roots, i));
        if (!*name || !*root)
            return fsl_reject(err, "%s: item %zu of %s is no text of 1 to %d bytes; write one in quotes",
                              reader->name, i + 1, *name ? "class_roots" : "class_names",
                              FSL_LIST_MAX_FIELD_BYTES);
        fsl_list_entry entry = {.class_name = name, .path = root, .is_folder = true};
        if (!reader->add(reader->context, &entry, err)) return false;
    }
    return true;
}

static bool parse_json(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    if (strlen(text) > FSL_LIST_MAX_JSON_BYTES)
        return fsl_reject(err, "%s: it is over the limit of %s for a JSON list; use a CSV or text list",
                          reader->name, fsl_bytes_text(FSL_LIST_MAX_JSON_BYTES).text);
    json_t *document;
    int line;
    if (!fsl_json_parse(&document, &line, text, strlen(text), err)) {
        if (err->status != FSL_BAD_INPUT) return fsl_context(err, "%s", reader->name);
        return fsl_reject(err, "%s:%d: this is not valid JSON (%s); mend it, and save it as UTF-8",
                          reader->name, line, err->message);
    }
    bool ok = add_json_classes(reader, document, err);
    json_decref(document);
    return ok;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

static bool has_too_many_lines(const char *text)
{
    size_t lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines > FSL_DATASET_MAX_IMAGES;
}

bool fsl_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    if (has_too_many_lines(text))
        return fsl_reject(err, "%s: it is over the limit of %d lines for a list; use a part of it",
                          reader->name, FSL_DATASET_MAX_IMAGES);
    if (has_extension(reader->name, "json") || text[strspn(text, " \t\n")] == '{')
        return parse_json(reader, text, err);
    if (has_extension(reader->name, "csv") || has_extension(reader->name, "tsv") ||
        fsl_csv_list_has_header(text))
        return fsl_csv_list_parse(reader, text, err);
    return parse_lines(reader, text, err);
}
