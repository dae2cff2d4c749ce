/* Reads a pickle as data. Nothing in it is run or looked up: a call is only recorded, and only if it names
 * one of the few functions that a state dict needs. */
#ifndef FSL_STORE_PICKLE_H
#define FSL_STORE_PICKLE_H

#include "store/tensor.h"

enum { FSL_PICKLE_MAX_VALUES = 1 << 20 };

typedef enum {
    FSL_PICKLE_OTHER, /* a value that no state dict depends on: None, a float, bytes */
    FSL_PICKLE_INTEGER,
    FSL_PICKLE_TEXT,
    FSL_PICKLE_TUPLE,
    FSL_PICKLE_LIST,         /* its items are not kept */
    FSL_PICKLE_DICT,         /* items: key, value, key, value */
    FSL_PICKLE_FUNCTION,     /* `integer` is the reader's own */
    FSL_PICKLE_STORAGE_TYPE, /* `integer` is an fsl_stored_type */
    FSL_PICKLE_STORAGE,      /* items: those of its persistent id */
    FSL_PICKLE_TENSOR,       /* items: the arguments of torch._utils._rebuild_tensor_v2 */
} fsl_pickle_kind;

typedef uint32_t fsl_pickle_id;

typedef struct {
    fsl_pickle_kind kind;
    int64_t integer;
    const char *text; /* in the pickle's bytes, and not terminated */
    fsl_pickle_id *items;
    size_t count, capacity; /* `count` is also a text's length */
} fsl_pickle_value;

/* Values refer to each other by index, and may form cycles. */
typedef struct {
    fsl_pickle_value *values;
    size_t count, capacity;
    fsl_pickle_id root;
} fsl_pickle;

/* The caller releases *out, on failure too. It borrows `bytes`. */
bool fsl_pickle_parse(fsl_pickle *out, const unsigned char *bytes, size_t size, fsl_error *err);
void fsl_pickle_release(fsl_pickle *pickle);

/* A container's item if it has that index and the item is of that kind, else NULL. Accepts a NULL one. */
const fsl_pickle_value *fsl_pickle_item(const fsl_pickle *pickle, const fsl_pickle_value *container,
                                        size_t index, fsl_pickle_kind kind);

bool fsl_pickle_text_is(const fsl_pickle_value *value, const char *text);

#endif
