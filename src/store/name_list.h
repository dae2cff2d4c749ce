/* A list of names as one metadata value: a JSON array of strings. Folder names need not be UTF-8, which
 * JSON demands, so any other name is an array of its bytes. */
#ifndef FSL_STORE_NAME_LIST_H
#define FSL_STORE_NAME_LIST_H

#include <stddef.h>

#include "base/error.h"

/* The caller frees *out. */
bool fsl_name_list_encode(char **out, const char *const *names, size_t count, fsl_error *err);

/* Refuses a list that does not have `count` names. The caller frees *out with fsl_name_list_free. */
bool fsl_name_list_decode(char ***out, const char *text, size_t count, fsl_error *err);

/* Accepts NULL. */
void fsl_name_list_free(char **names);

#endif
