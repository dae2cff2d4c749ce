#include "data/index/lists.h"

#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "data/dataset.h"
#include "data/index/csv_list.h"
#include "data/index/json_list.h"
#include "data/index/line_list.h"

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

static bool is_named_as_table(const char *path)
{
    return has_extension(path, "csv") || has_extension(path, "tsv");
}

static bool is_named_as_json_lines(const char *path)
{
    return has_extension(path, "jsonl") || has_extension(path, "ndjson");
}

/* In one document, no line that ends an object is followed by one that starts another. */
static bool is_json_lines(const fsl_list_reader *reader, const char *text)
{
    return is_named_as_json_lines(reader->name) ||
           (text[strspn(text, " \t\n")] == '{' && strstr(text, "}\n{"));
}

static bool is_json(const fsl_list_reader *reader, const char *text)
{
    return has_extension(reader->name, "json") || text[strspn(text, " \t\n")] == '{';
}

bool fsl_list_has_columns(const fsl_list_reader *reader, const char *text)
{
    return is_json_lines(reader, text) || is_json(reader, text) || fsl_csv_list_has_columns(reader, text);
}

bool fsl_list_named(const char *path)
{
    return is_named_as_table(path) || is_named_as_json_lines(path) || has_extension(path, "json") ||
           has_extension(path, "txt") || has_extension(path, "lst") || has_extension(path, "list");
}

const char *const fsl_metadata_names[2] = {"metadata.csv", "metadata.jsonl"};

bool fsl_is_metadata(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < FSL_COUNT(fsl_metadata_names); i++)
        if (strcmp(slash ? slash + 1 : path, fsl_metadata_names[i]) == 0) return true;
    return false;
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
    if (is_json_lines(reader, text)) return fsl_json_lines_parse(reader, text, err);
    if (is_json(reader, text)) return fsl_json_list_parse(reader, text, err);
    if (fsl_csv_list_has_columns(reader, text)) return fsl_csv_list_parse(reader, text, err);
    if (fsl_line_names_file(text, 0)) return fsl_file_lines_parse(reader, text, err);
    bool has_unknown_header = !reader->files_only && fsl_line_names_file(text, 1);
    if (reader->columns || has_unknown_header || is_named_as_table(reader->name))
        return fsl_csv_list_parse(reader, text, err); /* which says what it lacks */
    return fsl_folder_lines_parse(reader, text, err);
}
