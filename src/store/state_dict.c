#include "store/state_dict.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "store/json_text.h"
#include "store/torch_objects.h"

enum { MAX_DEPTH = 64 };

typedef struct {
    const fsl_pickle *pickle;
    fsl_stored_tensors *tensors;
    bool *visited; /* by value. A container is listed once, which also ends cycles */
    int depth;
    char name[FSL_STORE_MAX_NAME_BYTES + 1]; /* of the value in hand; a longer one is cut */
    fsl_error *err;
} walk;

/* Where a value lies, as lengths of the walk's name. */
typedef struct {
    size_t container_length, length;
} place;

static bool add_tensor(walk *w, const fsl_pickle_value *arguments, place at)
{
    fsl_stored_tensor tensor;
    if (at.length > FSL_STORE_MAX_NAME_BYTES || !fsl_torch_tensor_read(&tensor, w->pickle, arguments))
        return fsl_reject(
            w->err, "'%.*s' is not a plain tensor with a name of at most %d bytes; save the file again",
            (int)FSL_MIN(at.length, FSL_STORE_MAX_NAME_BYTES), w->name, FSL_STORE_MAX_NAME_BYTES);
    tensor.key_at = at.container_length;
    return fsl_stored_tensors_add(w->tensors, &tensor, w->name, at.length, w->err);
}

/* A key that is neither text nor a number is known by its position, as a list's items are. */
static place name_item(walk *w, size_t length, const fsl_pickle_value *key, size_t position)
{
    size_t start = FSL_MIN(length, FSL_STORE_MAX_NAME_BYTES);
    if (length) w->name[start++] = '.';
    char *to = w->name + start;
    size_t room = sizeof w->name - start;
    if (key->kind == FSL_PICKLE_TEXT) {
        memcpy(to, key->text, FSL_MIN(key->count, room));
        return (place){start, start + key->count};
    }
    int digits = key->kind == FSL_PICKLE_INTEGER ? snprintf(to, room, "%" PRId64, key->integer)
                                                 : snprintf(to, room, "%zu", position);
    return (place){start, start + digits};
}

static bool visit(walk *w, fsl_pickle_id id, place at);

static bool visit_item(walk *w, size_t length, fsl_pickle_id key, size_t position, fsl_pickle_id value)
{
    return !value || visit(w, value, name_item(w, length, &w->pickle->values[key], position));
}

/* Python 2 made an OrderedDict from a list of pairs, where Python 3 fills an empty one. */
static bool visit_python2_pairs(walk *w, const fsl_pickle_value *object, size_t length)
{
    const fsl_pickle *pickle = w->pickle;
    if (!fsl_pickle_name_is(pickle, &pickle->values[object->maker], "collections", "OrderedDict"))
        return true;
    fsl_pickle_id list = fsl_pickle_item_id(&pickle->values[object->arguments], 0);
    const fsl_pickle_value *pairs = &pickle->values[list];
    if (pairs->kind != FSL_PICKLE_LIST || w->visited[list]) return true;
    w->visited[list] = true;
    for (size_t i = 0; i < pairs->count; i++) {
        const fsl_pickle_value *pair = &pickle->values[pairs->items[i]];
        if (!visit_item(w, length, fsl_pickle_item_id(pair, 0), i, fsl_pickle_item_id(pair, 1))) return false;
    }
    return true;
}

static bool visit_items(walk *w, const fsl_pickle_value *value, size_t length)
{
    bool ok = true;
    if (value->kind == FSL_PICKLE_LIST || value->kind == FSL_PICKLE_TUPLE)
        for (size_t i = 0; ok && i < value->count; i++)
            ok = visit_item(w, length, 0, i, value->items[i]);
    if (value->kind == FSL_PICKLE_DICT || value->kind == FSL_PICKLE_OBJECT)
        for (size_t i = 0; ok && i < value->count; i += 2)
            ok = visit_item(w, length, value->items[i], i / 2, value->items[i + 1]);
    return ok && visit_python2_pairs(w, value, length);
}

static bool visit(walk *w, fsl_pickle_id id, place at)
{
    const fsl_pickle_value *value = &w->pickle->values[id];
    const fsl_pickle_value *arguments = fsl_torch_tensor_arguments(w->pickle, value);
    if (arguments) return add_tensor(w, arguments, at);
    if (w->visited[id] || w->depth == MAX_DEPTH) return true;
    w->visited[id] = true;
    w->depth++;
    bool ok = visit_items(w, value, at.length);
    w->depth--;
    return ok;
}

/* An nn.Module is an object whose attributes include `_parameters`. The outermost one is made first. */
static const fsl_pickle_value *first_module(const fsl_pickle *pickle)
{
    enum { ATTRIBUTES_SEARCHED = 32 };
    for (const fsl_pickle_value *value = pickle->values; value < pickle->values + pickle->count; value++)
        for (size_t i = 0; value->state && i < ATTRIBUTES_SEARCHED; i++)
            if (fsl_pickle_text_is(
                    fsl_pickle_item(pickle, &pickle->values[value->state], 2 * i, FSL_PICKLE_TEXT),
                    "_parameters"))
                return value;
    return NULL;
}

static bool no_state_dict(const fsl_pickle *pickle, fsl_error *err)
{
    return fsl_reject(err, "it holds %s; in Python, save one with torch.save(model.state_dict(), path)",
                      first_module(pickle) ? "a whole nn.Module, which only its own code can rebuild, and no "
                                             "state dict"
                                           : "no state dict");
}

bool fsl_state_dict_list(fsl_stored_tensors *tensors, const fsl_pickle *pickle, fsl_error *err)
{
    walk w = {pickle, tensors, fsl_calloc(pickle->count, sizeof *w.visited, err), .err = err};
    bool ok = w.visited && visit(&w, pickle->root, (place){0});
    free(w.visited);
    return ok && (tensors->count || no_state_dict(pickle, err));
}

static const fsl_pickle_value *find_class_rows(const fsl_pickle *pickle)
{
    for (const fsl_pickle_value *value = pickle->values; value < pickle->values + pickle->count; value++) {
        if (value->kind != FSL_PICKLE_DICT && value->kind != FSL_PICKLE_OBJECT) continue;
        for (size_t i = 0; i + 1 < value->count; i += 2) {
            if (!fsl_pickle_text_is(&pickle->values[value->items[i]], FSL_CLASS_ROWS_KEY)) continue;
            const fsl_pickle_value *rows = &pickle->values[value->items[i + 1]];
            if (rows->kind == FSL_PICKLE_DICT || rows->kind == FSL_PICKLE_OBJECT) return rows;
        }
    }
    return NULL;
}

/* An entry that is not a name and a number is left out, and whoever reads the rest finds them too few. */
static bool add_class_row(json_t *rows, const fsl_pickle_value *key, const fsl_pickle_value *row,
                          fsl_error *err)
{
    if (!row || (key->kind != FSL_PICKLE_TEXT && key->kind != FSL_PICKLE_INTEGER)) return true;
    char *name = key->kind == FSL_PICKLE_TEXT ? fsl_strndup(key->text, key->count, err)
                                              : fsl_format(err, "%" PRId64, key->integer);
    if (!name) return false;
    bool ok = true;
    if (fsl_text_is_utf8(name)) ok = json_object_set_new(rows, name, json_integer(row->integer)) == 0;
    free(name);
    return ok || fsl_json_out_of_memory(err);
}

bool fsl_state_dict_keep_classes(json_t **metadata, const fsl_pickle *pickle, fsl_error *err)
{
    const fsl_pickle_value *found = find_class_rows(pickle);
    if (!found) return true;
    json_t *rows = json_object();
    if (!rows) return fsl_json_out_of_memory(err);
    char *text = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < found->count; i += 2)
        ok = add_class_row(rows, &pickle->values[found->items[i]],
                           fsl_pickle_item(pickle, found, i + 1, FSL_PICKLE_INTEGER), err);
    if (ok) ok = fsl_json_encode(&text, rows, JSON_COMPACT, err);
    if (ok) *metadata = json_pack("{s:s}", FSL_CLASS_ROWS_KEY, text);
    if (ok && !*metadata) ok = fsl_json_out_of_memory(err);
    free(text);
    json_decref(rows);
    return ok;
}
