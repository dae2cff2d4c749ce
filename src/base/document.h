/* A YAML document as a tree with line numbers, for configs and model files. */
#ifndef FSL_BASE_DOCUMENT_H
#define FSL_BASE_DOCUMENT_H

#include <stddef.h>

#include "base/error.h"

enum {
    FSL_DOCUMENT_MAX_BYTES = 1 << 20,
    FSL_DOCUMENT_MAX_DEPTH = 32,
    FSL_DOCUMENT_MAX_KEYS = 1000,    /* in one map */
    FSL_DOCUMENT_MAX_NODES = 100000, /* counted after aliases are expanded */
};

typedef enum { FSL_DOC_NULL, FSL_DOC_SCALAR, FSL_DOC_LIST, FSL_DOC_MAP } fsl_doc_kind;

typedef struct fsl_doc {
    fsl_doc_kind kind;
    int line;
    char *key;  /* set on the items of a map */
    char *text; /* a scalar's text; for a null, as it was written */
    struct fsl_doc *items;
    size_t count;
} fsl_doc;

/* Parses UTF-8 `text`; `name` starts each error. Aliases and `<<` merges are expanded, and a repeated key
 * is refused. Empty text gives a null. The caller releases *out, on success only. */
bool fsl_doc_parse(fsl_doc *out, const char *text, const char *name, fsl_error *err);
void fsl_doc_release(fsl_doc *doc);

/* The map's item with this key, or NULL. */
const fsl_doc *fsl_doc_find(const fsl_doc *map, const char *key);

#endif
