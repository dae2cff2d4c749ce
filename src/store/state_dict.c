#include "store/state_dict.h"

#include "base/numbers.h"
#include "store/pickle.h"

enum { MAX_WRAPPERS = 2, MAX_NAME_BYTES = 512 };

/* Items of _rebuild_tensor_v2's arguments, and of a storage's persistent id. */
enum { TENSOR_STORAGE, TENSOR_OFFSET, TENSOR_SIZES, TENSOR_STRIDES, TENSOR_VIEW_FLAGS = 6 };
enum { STORAGE_TYPE = 1, STORAGE_KEY };

static const char *const wrapper_keys[] = {"params", "state_dict", "model", "model_state_dict"};

static const fsl_pickle_value *wrapped_dict(const fsl_pickle *pickle, const fsl_pickle_value *dict,
                                            const char *key)
{
    for (size_t i = 0; i < dict->count; i += 2)
        if (fsl_pickle_text_is(fsl_pickle_item(pickle, dict, i, FSL_PICKLE_TEXT), key))
            return fsl_pickle_item(pickle, dict, i + 1, FSL_PICKLE_DICT);
    return NULL;
}

static bool holds_tensors(const fsl_pickle *pickle, const fsl_pickle_value *dict)
{
    for (size_t i = 1; i < dict->count; i += 2)
        if (fsl_pickle_item(pickle, dict, i, FSL_PICKLE_TENSOR)) return true;
    return false;
}

/* The innermost wrapped dictionary that holds tensors, or else `dict` if it does, or else NULL. A wrapper's
 * key may also name something else, as in {"params": hyperparameters, "model": weights}. */
static const fsl_pickle_value *find_state_dict(const fsl_pickle *pickle, const fsl_pickle_value *dict,
                                               int depth)
{
    for (size_t k = 0; depth < MAX_WRAPPERS && k < FSL_COUNT(wrapper_keys); k++) {
        const fsl_pickle_value *inner = wrapped_dict(pickle, dict, wrapper_keys[k]);
        const fsl_pickle_value *found = inner ? find_state_dict(pickle, inner, depth + 1) : NULL;
        if (found) return found;
    }
    return holds_tensors(pickle, dict) ? dict : NULL;
}

static bool read_size(size_t *out, const fsl_pickle *pickle, const fsl_pickle_value *container, size_t index)
{
    const fsl_pickle_value *size = fsl_pickle_item(pickle, container, index, FSL_PICKLE_INTEGER);
    if (!size || size->integer < 0) return false;
    *out = (size_t)size->integer;
    return true;
}

static bool read_storage_number(size_t *out, const fsl_pickle_value *key)
{
    *out = 0;
    for (size_t i = 0; i < key->count; i++) {
        if (key->text[i] < '0' || key->text[i] > '9') return false;
        *out = fsl_size_add(fsl_size_mul(*out, 10), key->text[i] - '0');
    }
    return key->count > 0;
}

static bool read_tensor(fsl_stored_tensor *out, const fsl_pickle *pickle, const fsl_pickle_value *tensor)
{
    const fsl_pickle_value *storage = fsl_pickle_item(pickle, tensor, TENSOR_STORAGE, FSL_PICKLE_STORAGE);
    const fsl_pickle_value *type = fsl_pickle_item(pickle, storage, STORAGE_TYPE, FSL_PICKLE_STORAGE_TYPE);
    const fsl_pickle_value *key = fsl_pickle_item(pickle, storage, STORAGE_KEY, FSL_PICKLE_TEXT);
    const fsl_pickle_value *sizes = fsl_pickle_item(pickle, tensor, TENSOR_SIZES, FSL_PICKLE_TUPLE);
    const fsl_pickle_value *strides = fsl_pickle_item(pickle, tensor, TENSOR_STRIDES, FSL_PICKLE_TUPLE);
    const fsl_pickle_value *flags = fsl_pickle_item(pickle, tensor, TENSOR_VIEW_FLAGS, FSL_PICKLE_DICT);
    if (!type || !key || !sizes || sizes->count > FSL_STORE_MAX_RANK) return false;
    if (flags && flags->count) return false; /* a lazily negated view, whose bytes are not its values */
    *out = (fsl_stored_tensor){.type = (fsl_stored_type)type->integer, .shape.rank = (int)sizes->count};
    for (size_t d = 0; d < sizes->count; d++)
        if (!read_size(&out->shape.sizes[d], pickle, sizes, d) ||
            !read_size(&out->strides[d], pickle, strides, d))
            return false;
    if (!read_size(&out->offset, pickle, tensor, TENSOR_OFFSET)) return false;
    out->offset = fsl_size_mul(out->offset, fsl_stored_type_bytes(out->type));
    return read_storage_number(&out->storage, key);
}

static bool list_tensors(fsl_stored_tensors *tensors, const fsl_pickle *pickle, fsl_error *err)
{
    const fsl_pickle_value *root = &pickle->values[pickle->root];
    const fsl_pickle_value *dict = root->kind == FSL_PICKLE_DICT ? find_state_dict(pickle, root, 0) : NULL;
    if (!dict)
        return fsl_reject(err, "it holds no state dict, alone or under 'params', 'state_dict', 'model' or "
                               "'model_state_dict'; in "
                               "Python, save one with torch.save(model.state_dict(), path)");
    for (size_t i = 0; i < dict->count; i += 2) {
        const fsl_pickle_value *name = fsl_pickle_item(pickle, dict, i, FSL_PICKLE_TEXT);
        const fsl_pickle_value *value = fsl_pickle_item(pickle, dict, i + 1, FSL_PICKLE_TENSOR);
        if (!name || !value) continue;
        fsl_stored_tensor tensor;
        if (name->count > MAX_NAME_BYTES || !read_tensor(&tensor, pickle, value))
            return fsl_reject(
                err,
                "'%.*s' is not a plain tensor of at most %d dimensions with a name of at most %d "
                "bytes; save the file again",
                (int)FSL_MIN(name->count, MAX_NAME_BYTES), name->text, FSL_STORE_MAX_RANK, MAX_NAME_BYTES);
        if (!fsl_stored_tensors_add(tensors, &tensor, name->text, name->count, err)) return false;
    }
    return true;
}

bool fsl_state_dict_list(fsl_stored_tensors *tensors, const unsigned char *pickle, size_t size,
                         fsl_error *err)
{
    fsl_pickle parsed;
    bool ok = fsl_pickle_parse(&parsed, pickle, size, err) && list_tensors(tensors, &parsed, err);
    fsl_pickle_release(&parsed);
    return ok;
}
