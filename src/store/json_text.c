#include "store/json_text.h"

#include "store/tensor.h"

json_t *fsl_json_extended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

/* Jansson takes some 200 bytes for the 3 of "{},", so these are counted before it sees them. */
static size_t count_containers(const char *text, size_t size)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else if (!quoted)
            count += text[i] == '{' || text[i] == '[';
    }
    return count;
}

bool fsl_json_decode(json_t **out, const char *text, size_t size, fsl_error *err)
{
    enum { MAX_CONTAINERS = 4 * FSL_STORE_MAX_TENSORS }; /* a tensor takes 3 */
    *out = NULL;
    if (count_containers(text, size) > MAX_CONTAINERS)
        return fsl_reject(
            err, "its JSON is over the limit of %d lists and objects; check that it is the right file",
            MAX_CONTAINERS);
    int line;
    if (fsl_json_parse(out, &line, text, size, err)) return true;
    return err->status == FSL_BAD_INPUT &&
           fsl_reject(err, "its JSON is malformed (%s)" FSL_DAMAGED_ADVICE, err->message);
}
