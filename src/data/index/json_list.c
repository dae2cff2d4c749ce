#include "data/index/json_list.h"

#include <string.h>

#include "base/json_parse.h"
#include "base/numbers.h"
#include "base/units.h"
#include "data/index/csv_header.h"

typedef struct {
    const char *key;
    const json_t *items; /* NULL if the document has no list of that key */
} column;

static column column_of(const json_t *document, const char *key)
{
    const json_t *items = json_object_get(document, key);
    return (column){key, json_is_array(items) ? items : NULL};
}

/* Text without the blanks around it, or a whole number's digits. Anything else leaves `out` empty. */
static void copy_value(char *out, const json_t *value)
{
    if (json_is_integer(value)) {
        snprintf(out, FSL_LIST_FIELD_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return;
    }
    const char *text = json_is_string(value) && json_string_length(value) < FSL_LIST_FIELD_SIZE
                           ? json_string_value(value)
                           : "";
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && strchr(" \t", text[length - 1]))
        length--;
    snprintf(out, FSL_LIST_FIELD_SIZE, "%.*s", (int)length, text);
}

static bool read_field(char *out, const fsl_list_reader *reader, column from, size_t index, fsl_error *err)
{
    copy_value(out, json_array_get(from.items, index));
    return *out || fsl_reject(err, "%s: item %zu of %s is no text of 1 to %d bytes; write one in quotes",
                              reader->name, index + 1, from.key, FSL_LIST_MAX_FIELD_BYTES);
}

static bool require_pair(const fsl_list_reader *reader, column a, column b, fsl_error *err)
{
    if (!a.items || !b.items)
        return fsl_reject(err,
                          "%s: it has no list `%s`; a JSON list holds class_names and class_roots, or "
                          "image_names, image_labels and label_names",
                          reader->name, a.items ? b.key : a.key);
    return json_array_size(a.items) == json_array_size(b.items) ||
           fsl_reject(err, "%s: it has %zu %s and %zu %s; give as many of one as of the other", reader->name,
                      json_array_size(a.items), a.key, json_array_size(b.items), b.key);
}

static bool add_folders(const fsl_list_reader *reader, const json_t *document, fsl_error *err)
{
    column names = column_of(document, "class_names"), roots = column_of(document, "class_roots");
    bool ok = require_pair(reader, names, roots, err);
    for (size_t i = 0; ok && i < json_array_size(names.items); i++) {
        char name[FSL_LIST_FIELD_SIZE], root[FSL_LIST_FIELD_SIZE];
        ok =
            read_field(name, reader, names, i, err) && read_field(root, reader, roots, i, err) &&
            reader->add(reader->context, &(fsl_list_entry){root, .class_name = name, .is_folder = true}, err);
    }
    return ok;
}

/* A label that is a number is an index into the names, if there are any. */
static bool read_class(char *out, const fsl_list_reader *reader, column labels, column names, size_t image,
                       fsl_error *err)
{
    const json_t *label = json_array_get(labels.items, image);
    if (!names.items || !json_is_integer(label)) return read_field(out, reader, labels, image, err);
    size_t index = (size_t)json_integer_value(label);
    if (index >= json_array_size(names.items))
        return fsl_reject(
            err, "%s: item %zu of %s is %" JSON_INTEGER_FORMAT ", and there are %zu %s; count them from 0",
            reader->name, image + 1, labels.key, json_integer_value(label), json_array_size(names.items),
            names.key);
    return read_field(out, reader, names, index, err);
}

static bool add_files(const fsl_list_reader *reader, const json_t *document, column paths, fsl_error *err)
{
    column labels = column_of(document, "image_labels"), names = column_of(document, "label_names");
    bool ok = reader->files_only || require_pair(reader, paths, labels, err);
    for (size_t i = 0; ok && i < json_array_size(paths.items); i++) {
        char path[FSL_LIST_FIELD_SIZE], name[FSL_LIST_FIELD_SIZE];
        fsl_list_entry entry = {path, .class_name = reader->files_only ? NULL : name};
        ok = read_field(path, reader, paths, i, err) &&
             (reader->files_only || read_class(name, reader, labels, names, i, err)) &&
             reader->add(reader->context, &entry, err);
    }
    return ok;
}

/* A record's value may also be a list of one, a truth value, or a whole number that pandas has made a float.
 */
static void copy_record_value(char *out, const json_t *value)
{
    if (json_array_size(value) == 1) value = json_array_get(value, 0);
    if (json_is_boolean(value))
        snprintf(out, FSL_LIST_FIELD_SIZE, "%s", json_is_true(value) ? "true" : "false");
    else if (json_is_real(value))
        snprintf(out, FSL_LIST_FIELD_SIZE, "%.15g", json_real_value(value));
    else
        copy_value(out, value);
}

/* Returns the problem, or NULL. */
static const char *read_record(char fields[FSL_COLUMN_ROLES][FSL_LIST_FIELD_SIZE], fsl_column_choice *choice,
                               const fsl_list_reader *reader, json_t *record)
{
    *choice = fsl_no_columns();
    for (int role = 0; role < FSL_COLUMN_ROLES; role++)
        fields[role][0] = '\0';
    const char *key;
    const json_t *value;
    size_t place = 0;
    json_object_foreach(record, key, value)
    {
        fsl_offer_column(choice, reader, key, place);
        for (int role = 0; role < FSL_COLUMN_ROLES; role++)
            if (choice->columns[role] == place) copy_record_value(fields[role], value);
        place++;
    }
    if (!*fields[FSL_COLUMN_FILE])
        return "it has no file under a usual name such as `file_name`; add it, or set data.columns=[file, "
               "class]";
    if (*fields[FSL_COLUMN_CLASS] || reader->files_only) return NULL;
    if (choice->columns[FSL_COLUMN_BOX] != FSL_NO_COLUMN) return FSL_BOXES_ADVICE;
    return "it has no single class under a usual name such as `label`; add it, or set data.columns=[file, "
           "class]";
}

/* `place` is what stands between the list's name and `number` in a message. */
static bool add_record(const fsl_list_reader *reader, json_t *record, const char *place, size_t number,
                       fsl_error *err)
{
    char fields[FSL_COLUMN_ROLES][FSL_LIST_FIELD_SIZE];
    fsl_column_choice choice;
    const char *problem = read_record(fields, &choice, reader, record);
    if (problem) return fsl_reject(err, "%s%s%zu: %s", reader->name, place, number, problem);
    const size_t *columns = choice.columns;
    fsl_list_entry entry = {
        fields[FSL_COLUMN_FILE], .class_name = *fields[FSL_COLUMN_CLASS] ? fields[FSL_COLUMN_CLASS] : NULL,
        .group = columns[FSL_COLUMN_GROUP] != FSL_NO_COLUMN ? fields[FSL_COLUMN_GROUP] : NULL,
        .set = columns[FSL_COLUMN_SET] != FSL_NO_COLUMN ? fields[FSL_COLUMN_SET] : NULL,
        .is_box = columns[FSL_COLUMN_BOX] != FSL_NO_COLUMN};
    return reader->add(reader->context, &entry, err);
}

/* `text` starts on `first_line`. The caller releases *out. */
static bool parse(json_t **out, const fsl_list_reader *reader, const char *text, size_t size,
                  size_t first_line, fsl_error *err)
{
    if (size > FSL_LIST_MAX_JSON_BYTES)
        return fsl_reject(err, "%s: it is over the limit of %s for a JSON list; use a CSV or text list",
                          reader->name, fsl_bytes_text(FSL_LIST_MAX_JSON_BYTES).text);
    int line;
    if (fsl_json_parse(out, &line, text, size, err)) return true;
    if (err->status != FSL_BAD_INPUT) return fsl_context(err, "%s", reader->name);
    return fsl_reject(err, "%s:%zu: this is not valid JSON (%s); mend it, and save it as UTF-8", reader->name,
                      first_line + FSL_MAX(line, 1) - 1, err->message);
}

bool fsl_json_lines_parse(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    bool ok = true;
    for (size_t line = 1; ok && *text; line++) {
        size_t length = strcspn(text, "\n");
        json_t *record = NULL;
        if (strspn(text, " \t") < length)
            ok =
                parse(&record, reader, text, length, line, err) && add_record(reader, record, ":", line, err);
        json_decref(record);
        text += length + (text[length] == '\n');
    }
    return ok;
}

static bool add_records(const fsl_list_reader *reader, const json_t *records, fsl_error *err)
{
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!add_record(reader, json_array_get(records, i), ": record ", i + 1, err)) return false;
    return true;
}

bool fsl_json_list_parse(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    json_t *document;
    if (!parse(&document, reader, text, strlen(text), 1, err)) return false;
    column paths = column_of(document, "image_names");
    bool ok;
    if (json_is_object(json_array_get(document, 0)))
        ok = add_records(reader, document, err);
    else if (column_of(document, "images").items && column_of(document, "annotations").items) /* COCO's */
        ok = fsl_reject(err, "%s: " FSL_BOXES_ADVICE, reader->name);
    else if (paths.items && !column_of(document, "class_roots").items)
        ok = add_files(reader, document, paths, err);
    else
        ok = add_folders(reader, document, err);
    json_decref(document);
    return ok;
}
