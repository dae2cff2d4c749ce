/* Jansson's parser and printer, made safe when memory runs out. */
#ifndef FSL_BASE_JSON_PARSE_H
#define FSL_BASE_JSON_PARSE_H

#include <jansson.h>

#include "base/error.h"

/* Makes Jansson allocate through base/alloc.h. That holds for the whole process, so it is for a program's
 * `main` and not for the library. */
void fsl_json_use_our_allocator(void);

/* An array or an object with no repeated key; the caller releases *out. Bad syntax is FSL_BAD_INPUT, with
 * the cause alone as its message and its line in *line. */
bool fsl_json_parse(json_t **out, int *line, const char *text, size_t size, fsl_error *err);

/* Text by Jansson's `flags`, which the caller frees. A NULL `value` stands for lack of memory. */
bool fsl_json_encode(char **out, const json_t *value, size_t flags, fsl_error *err);

/* In place of json_string, which refuses what is not UTF-8, as a file's name may be: such a byte becomes the
 * text \xNN. NULL gives null, and the result is NULL only for lack of memory. */
json_t *fsl_json_text(const char *text);

/* Records that Jansson ran out of memory, and is false. */
static inline bool fsl_json_out_of_memory(fsl_error *err)
{
    return fsl_fail(err, "out of memory while handling JSON; close other programs and retry");
}

#endif
