/* JSON as stored files hold it, with Jansson's failures as our errors. */
#ifndef FSL_STORE_JSON_TEXT_H
#define FSL_STORE_JSON_TEXT_H

#include "base/json_parse.h"

/* Appends `item` and returns the array; or, for lack of memory, releases both and returns NULL. */
json_t *fsl_json_extended(json_t *array, json_t *item);

/* fsl_json_parse, for text that no person wrote. */
bool fsl_json_decode(json_t **out, const char *text, size_t size, fsl_error *err);

#endif
