/* JSON to and from text, with Jansson's failures as our errors. */
#ifndef FSL_STORE_JSON_TEXT_H
#define FSL_STORE_JSON_TEXT_H

#include <jansson.h>

#include "base/error.h"

/* Appends `item` and returns the array; or, for lack of memory, releases both and returns NULL. */
json_t *fsl_json_extended(json_t *array, json_t *item);

/* Compact text, which the caller frees. A NULL `value` stands for lack of memory. */
bool fsl_json_encode(char **out, const json_t *value, fsl_error *err);

/* An array or an object with no repeated key. The caller releases *out. Main thread only. */
bool fsl_json_decode(json_t **out, const char *text, size_t size, fsl_error *err);

/* Records that Jansson ran out of memory, and is false. */
bool fsl_json_out_of_memory(fsl_error *err);

#endif
