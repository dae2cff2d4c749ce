#include "base/json_parse.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"

/* When its token buffer cannot grow, Jansson's parser drops a character and goes on, and may then overrun
 * the heap. So once an allocation has failed, every later one of that parse fails too. */
static _Thread_local bool is_parsing, exhausted;

static void *allocate(size_t bytes)
{
    fsl_error unused;
    void *memory = exhausted ? NULL : fsl_calloc(bytes, 1, &unused);
    exhausted = is_parsing && !memory;
    return memory;
}

void fsl_json_use_our_allocator(void)
{
    json_set_alloc_funcs(allocate, free);
}

bool fsl_json_parse(json_t **out, int *line, const char *text, size_t size, fsl_error *err)
{
    json_error_t problem;
    is_parsing = true;
    *out = json_loadb(text, size, JSON_REJECT_DUPLICATES, &problem);
    bool lacked_memory = exhausted || (!*out && !*problem.text);
    is_parsing = exhausted = false;
    *line = problem.line;
    if (*out && !lacked_memory) return true;
    json_decref(*out);
    *out = NULL;
    return lacked_memory ? fsl_json_out_of_memory(err) : fsl_reject(err, "%s", problem.text);
}

bool fsl_json_encode(char **out, const json_t *value, size_t flags, fsl_error *err)
{
    *out = NULL;
    size_t length = value ? json_dumpb(value, NULL, 0, flags) : 0;
    char *text = length ? fsl_calloc(length + 1, 1, err) : NULL;
    if (!text || json_dumpb(value, text, length, flags) != length) {
        free(text);
        return fsl_json_out_of_memory(err);
    }
    *out = text;
    return true;
}

json_t *fsl_json_text(const char *text)
{
    if (!text) return json_null();
    enum { ESCAPE_LENGTH = 4 };
    fsl_error unused;
    char *valid = fsl_calloc(strlen(text) + 1, ESCAPE_LENGTH, &unused);
    if (!valid) return NULL;
    for (char *end = valid; *text;) {
        uint32_t code;
        size_t length = fsl_utf8_next(text, &code);
        if (length)
            end = mempcpy(end, text, length);
        else
            end += snprintf(end, ESCAPE_LENGTH + 1, "\\x%02x", (unsigned char)*text);
        text += FSL_MAX(length, 1);
    }
    json_t *value = json_string(valid);
    free(valid);
    return value;
}
