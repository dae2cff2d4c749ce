#include "report/json.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

json_t *fsl_json_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *fsl_json_size(size_t value)
{
    return json_integer((json_int_t)FSL_MIN(value, (size_t)INT64_MAX));
}

bool fsl_json_put(json_t *object, const fsl_json_field *fields, size_t count, fsl_error *err)
{
    bool ok = object != NULL;
    for (size_t i = 0; i < count; i++) /* on to the end, since a failed call still takes its value */
        ok = json_object_set_new(object, fields[i].key, fields[i].value) == 0 && ok;
    if (ok) return true;
    return fsl_json_out_of_memory(err);
}

double fsl_json_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

int fsl_json_int(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

json_t *fsl_json_object(const fsl_json_field *fields, size_t count)
{
    fsl_error unused;
    json_t *object = json_object();
    if (fsl_json_put(object, fields, count, &unused)) return object;
    json_decref(object);
    return NULL;
}

bool fsl_json_append(json_t *array, json_t *value, fsl_error *err)
{
    if (json_array_append_new(array, value) == 0) return true;
    return fsl_json_out_of_memory(err);
}

/* The stream's owner checks it for errors, so a dump fails only for lack of memory. */
static int write_text(const char *text, size_t length, void *file)
{
    fwrite(text, 1, length, file);
    return 0;
}

bool fsl_json_stream_item(fsl_json_stream *stream, const char *list_key, json_t *item, fsl_error *err)
{
    char *text = json_dumps(item, FSL_JSON_FLAGS);
    json_decref(item);
    if (!text) return fsl_json_out_of_memory(err);
    if (stream->items++)
        fprintf(stream->file, ",\n    %s", text);
    else
        fprintf(stream->file, "{\n  \"%s\": [\n    %s", list_key, text);
    free(text);
    return true;
}

bool fsl_json_stream_finish(fsl_json_stream *stream, json_t *object, fsl_error *err)
{
    size_t flags = FSL_JSON_FLAGS | JSON_INDENT(2);
    if (stream->items) {
        fputs(json_object_size(object) ? "\n  ]," : "\n  ]\n", stream->file);
        flags |= JSON_EMBED;
    }
    bool ok = json_dump_callback(object, write_text, stream->file, flags) == 0;
    fputs(stream->items ? "}\n" : "\n", stream->file);
    if (ok) return true;
    return fsl_json_out_of_memory(err);
}
