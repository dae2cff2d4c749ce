/* JSON through Jansson, for values that Jansson alone would refuse and lists too long to hold. */
#ifndef FSL_REPORT_JSON_H
#define FSL_REPORT_JSON_H

#include <stdio.h>

#include "base/json_parse.h"

/* For printing. 15 digits give 0.1 as 0.1, and are more than any figure of ours has. */
enum { FSL_JSON_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) };

/* Like Jansson's own constructors and fsl_json_text, these give NULL only for lack of memory. Every function
 * below that is given a value takes it over and accepts that NULL, so a whole expression needs one check. */
json_t *fsl_json_real(double value); /* null unless it is finite */
json_t *fsl_json_size(size_t value);

/* A field of an object: NaN, or 0, unless it holds such a number. */
double fsl_json_number(const json_t *object, const char *key);
int fsl_json_int(const json_t *object, const char *key);

typedef struct {
    const char *key;
    json_t *value;
} fsl_json_field;

json_t *fsl_json_object(const fsl_json_field *fields, size_t count);
bool fsl_json_put(json_t *object, const fsl_json_field *fields, size_t count, fsl_error *err);
bool fsl_json_append(json_t *array, json_t *value, fsl_error *err);

/* FSL_JSON_PUT(object, err, {"plan", fsl_json_text(name)}, {"fits", json_boolean(fits)}) */
#define FSL_JSON_FIELDS(...)                                                                                 \
    (fsl_json_field[]){__VA_ARGS__}, sizeof((fsl_json_field[]){__VA_ARGS__}) / sizeof(fsl_json_field)
#define FSL_JSON_OBJECT(...) fsl_json_object(FSL_JSON_FIELDS(__VA_ARGS__))
#define FSL_JSON_PUT(object, err, ...) fsl_json_put(object, FSL_JSON_FIELDS(__VA_ARGS__), err)

/* Prints one object, whose first field may be a list that is written item by item. */
typedef struct {
    FILE *file;
    size_t items;
} fsl_json_stream;

bool fsl_json_stream_item(fsl_json_stream *stream, const char *list_key, json_t *item, fsl_error *err);

/* Adds the fields of `object`, which it only borrows, and closes the whole. */
bool fsl_json_stream_finish(fsl_json_stream *stream, json_t *object, fsl_error *err);

#endif
