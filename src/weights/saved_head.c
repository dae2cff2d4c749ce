#include "weights/saved_head.h"

#include <limits.h>
#include <string.h>

#include "base/accents.h"
#include "base/alloc.h"
#include "base/log.h"
#include "store/json_text.h"
#include "weights/parameter_io.h"

static bool find_layer(const fsl_stored_tensor *out[2], const fsl_tensor_file *file, const char *module,
                       int place)
{
    char weight[32] = "weight", bias[32] = "bias";
    if (place) {
        snprintf(weight, sizeof weight, "%d.weight", place);
        snprintf(bias, sizeof bias, "%d.bias", place);
    }
    out[FSL_ROLE_WEIGHT] = fsl_tensor_file_find(file, module, weight);
    out[FSL_ROLE_BIAS] = fsl_tensor_file_find(file, module, bias);
    return out[FSL_ROLE_WEIGHT] && out[FSL_ROLE_BIAS];
}

static size_t tensors_in(const fsl_tensor_file *file, const char *module)
{
    size_t count = 0;
    for (size_t i = 0; i < file->tensors.count; i++)
        count += strncmp(file->tensors.items[i].name, module, strlen(module)) == 0;
    return count;
}

/* A lone first layer of an nn.Sequential is not taken: something follows it, and no file says what. */
bool fsl_saved_head_find(const fsl_stored_tensor *out[2], const fsl_tensor_file *file, const char *module)
{
    enum { LAST_PLACE = 9 };
    for (int place = 0; place <= LAST_PLACE; place++)
        if (find_layer(out, file, module, place) && (!place || tensors_in(file, module) == 2)) return true;
    out[FSL_ROLE_WEIGHT] = out[FSL_ROLE_BIAS] = NULL;
    return false;
}

static bool is_sigmoid(const fsl_tensor_file *file, const fsl_stored_tensor *weight)
{
    return !file->ours && weight->shape.sizes[0] == 1;
}

size_t fsl_saved_head_classes(const fsl_tensor_file *file, const fsl_stored_tensor *weight)
{
    return is_sigmoid(file, weight) ? 2 : weight->shape.sizes[0];
}

/* The rows of the graph's parameter that the file holds, which are its last. */
static fsl_parameter stored_part(const fsl_graph *graph, int role, bool sigmoid)
{
    fsl_parameter part = graph->parameters[graph->classifier[role]];
    if (sigmoid && graph->classes == 2) {
        part.dims[0] = 1;
        part.count /= 2;
    }
    return part;
}

bool fsl_saved_head_fits(const fsl_stored_tensor *const head[2], const fsl_tensor_file *file,
                         const fsl_graph *graph)
{
    if (!head[FSL_ROLE_WEIGHT]) return false;
    if (fsl_saved_head_classes(file, head[FSL_ROLE_WEIGHT]) != (size_t)graph->classes) return false;
    for (int role = FSL_ROLE_WEIGHT; role <= FSL_ROLE_BIAS; role++) {
        fsl_parameter part = stored_part(graph, role, is_sigmoid(file, head[FSL_ROLE_WEIGHT]));
        if (!fsl_parameter_fits(&part, head[role])) return false;
    }
    return true;
}

static bool load_second_row(fsl_network *net, int parameter, fsl_tensor_file *file,
                            const fsl_stored_tensor *tensor, fsl_error *err)
{
    size_t row = fsl_stored_count(&tensor->shape);
    float *values = fsl_calloc(2 * row, sizeof *values, err);
    if (!values) return false;
    bool ok = fsl_read_finite(values + row, file, tensor, err);
    if (ok) ok = fsl_network_write(net, parameter, FSL_SLOT_VALUE, values, err);
    free(values);
    return ok;
}

bool fsl_saved_head_load(fsl_network *net, const fsl_stored_tensor *const head[2], fsl_tensor_file *file,
                         fsl_error *err)
{
    bool ok = true;
    for (int role = FSL_ROLE_WEIGHT; ok && role <= FSL_ROLE_BIAS; role++) {
        int parameter = fsl_network_graph(net)->classifier[role];
        ok = is_sigmoid(file, head[FSL_ROLE_WEIGHT])
                 ? load_second_row(net, parameter, file, head[role], err)
                 : fsl_parameter_load(net, parameter, FSL_SLOT_VALUE, file, head[role], err);
    }
    return ok;
}

/* False unless each row gets exactly one name. */
static bool name_rows(const char **names, json_t *rows, size_t classes)
{
    if (json_object_size(rows) != classes) return false;
    for (void *at = json_object_iter(rows); at; at = json_object_iter_next(rows, at)) {
        const json_t *value = json_object_iter_value(at);
        size_t row = (size_t)json_integer_value(value);
        if (!json_is_integer(value) || row >= classes || names[row]) return false;
        names[row] = json_object_iter_key(at);
    }
    return true;
}

static bool copy_names(char ***out, const char *const *names, size_t count, fsl_error *err)
{
    *out = fsl_calloc(count + 1, sizeof **out, err);
    if (!*out) return false;
    for (size_t i = 0; i < count; i++) {
        char composed[PATH_MAX];
        (*out)[i] = fsl_strdup(fsl_respell_accents(composed, names[i], FSL_ACCENTS_COMPOSED), err);
        if (!(*out)[i]) return false;
    }
    return true;
}

bool fsl_saved_head_read_names(char ***out, const fsl_tensor_file *file, size_t classes, fsl_error *err)
{
    *out = NULL;
    const char *text = fsl_tensor_file_metadata(file, FSL_CLASS_ROWS_KEY);
    if (!text || !classes) return true;
    json_t *rows = NULL;
    if (!fsl_json_decode(&rows, text, strlen(text), err) && err->status != FSL_BAD_INPUT) return false;
    const char **names = fsl_calloc(classes, sizeof *names, err);
    bool ok = names != NULL;
    if (ok && name_rows(names, rows, classes))
        ok = copy_names(out, names, classes, err);
    else if (ok)
        fsl_warn("%s: its " FSL_CLASS_ROWS_KEY
                 " does not give one name to each of its head's %zu classes, so "
                 "they go by their numbers",
                 file->path, classes);
    free(names);
    json_decref(rows);
    return ok;
}
