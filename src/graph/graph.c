#include "graph/graph.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/document.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "graph/head.h"
#include "graph/model_file.h"
#include "graph/ops.h"

static bool check_outputs(const fsl_graph *graph, const char *path, fsl_error *err)
{
    bool used[FSL_MAX_LAYERS + 1] = {false};
    for (int i = 0; i < graph->layer_count; i++)
        for (int k = 0; k < 2; k++)
            if (graph->layers[i].inputs[k] != FSL_NONE) used[graph->layers[i].inputs[k]] = true;
    for (int i = 0; i < graph->layer_count - 1; i++)
        if (!used[i])
            return fsl_reject(err,
                              "%s: nothing reads the layer '%s'; remove it, or name it in a later 'from'",
                              path, graph->layers[i].name);
    fsl_shape last = graph->layers[graph->layer_count - 1].shape;
    if (last.height != 1 || last.width != 1)
        return fsl_reject(err,
                          "%s: the last layer gives %dx%dx%d, not a vector; end with average_pool or flatten",
                          path, last.height, last.width, last.channels);
    return true;
}

static int add_parameter(fsl_graph *graph, int layer, fsl_role role, const fsl_parameter_spec *spec)
{
    if (spec->dims[0] == 0) return FSL_NONE;
    fsl_parameter *parameter = &graph->parameters[graph->parameter_count];
    *parameter = (fsl_parameter){
        .role = role, .layer = layer, .count = 1, .start = spec->start, .trained = role <= FSL_ROLE_BIAS};
    snprintf(parameter->name, sizeof parameter->name, "%s%s%s",
             layer == FSL_NONE ? graph->head_name : graph->layers[layer].name, spec->suffix ? "." : "",
             spec->suffix ? spec->suffix : "");
    for (; parameter->rank < FSL_MAX_RANK && spec->dims[parameter->rank]; parameter->rank++) {
        parameter->dims[parameter->rank] = spec->dims[parameter->rank];
        parameter->count *= (size_t)spec->dims[parameter->rank];
    }
    return graph->parameter_count++;
}

static void add_layer_parameters(fsl_graph *graph, int index)
{
    fsl_layer *layer = &graph->layers[index];
    const fsl_op_def *op = fsl_op_definition(layer->op);
    fsl_parameter_spec specs[FSL_ROLE_COUNT] = {0};
    if (op->parameters) op->parameters(specs, graph, layer);
    for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++)
        layer->parameters[role] = add_parameter(graph, index, role, &specs[role]);
}

static bool add_head_parameters(fsl_graph *graph, fsl_error *err)
{
    fsl_parameter_spec specs[FSL_ROLE_COUNT] = {0};
    if (graph->head && graph->head->parameters)
        graph->head->parameters(specs, graph->classes, graph->feature_width);
    for (fsl_role role = 0; role < FSL_ROLE_COUNT; role++) {
        int index = graph->classifier[role] = add_parameter(graph, FSL_NONE, role, &specs[role]);
        if (index != FSL_NONE && graph->parameters[index].count > FSL_MAX_TENSOR_ELEMENTS)
            return fsl_reject(
                err, "%s: a %s head of %d classes on %d features has more than %d weights; use fewer",
                graph->name, graph->head->label, graph->classes, graph->feature_width,
                FSL_MAX_TENSOR_ELEMENTS);
    }
    return true;
}

static bool add_parameters(fsl_graph *graph, fsl_error *err)
{
    graph->parameters =
        fsl_calloc((size_t)graph->layer_count + 1, FSL_ROLE_COUNT * sizeof(fsl_parameter), err);
    if (!graph->parameters) return false;
    for (int i = 0; i < graph->layer_count; i++)
        add_layer_parameters(graph, i);
    return add_head_parameters(graph, err);
}

/* A parameter that has its layer's own name could be taken for another layer's. */
static bool check_parameter_names(const fsl_graph *graph, const char *path, fsl_error *err)
{
    const fsl_parameter *end = graph->parameters + graph->parameter_count;
    for (const fsl_parameter *p = graph->parameters; p < end; p++) {
        if (p->layer == FSL_NONE || strcmp(p->name, graph->layers[p->layer].name) != 0) continue;
        for (const fsl_parameter *other = graph->parameters; other < end; other++)
            if (other != p && strcmp(other->name, p->name) == 0)
                return fsl_reject(err, "%s: two parameters are named '%s'; rename that layer", path, p->name);
    }
    return true;
}

static bool is_within(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static bool freeze(fsl_graph *graph, const char *name, fsl_error *err)
{
    if (strcmp(name, FSL_HEAD_NAME) == 0) name = graph->head_name;
    bool found = strcmp(name, graph->head_name) == 0;
    for (int i = 0; i < graph->parameter_count; i++)
        if (is_within(graph->parameters[i].name, name)) {
            graph->parameters[i].trained = false;
            found = true;
        }
    fsl_suggestion suggestion = {.word = name};
    for (int i = 0; i < graph->layer_count; i++) {
        found |= is_within(graph->layers[i].name, name);
        fsl_suggest(&suggestion, graph->layers[i].name);
    }
    if (found) return true;
    if (suggestion.best)
        return fsl_reject(err, "model.freeze: %s has no layer '%s'; did you mean '%s'?", graph->name, name,
                          suggestion.best);
    return fsl_reject(err, "model.freeze: %s has no layer '%s'; 'fsltrain plan --layers' lists them",
                      graph->name, name);
}

static char *model_name(const char *path, fsl_error *err)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return fsl_strndup(name, dot && dot != name ? (size_t)(dot - name) : strlen(name), err);
}

static bool build(fsl_graph *graph, const char *path, const fsl_graph_options *options, fsl_error *err)
{
    if (fsl_shape_elements(options->input) > FSL_MAX_TENSOR_ELEMENTS)
        return fsl_reject(err, "an image of more than %d values is too large; lower data.image_size",
                          FSL_MAX_TENSOR_ELEMENTS);
    if (!fsl_model_file_read(graph, path, options->input, err) || !check_outputs(graph, path, err))
        return false;
    graph->feature_width = graph->layers[graph->layer_count - 1].shape.channels;
    graph->precision = options->precision;
    graph->head = options->head;
    graph->classes = options->head && !options->head->episodic ? options->classes : 0;
    graph->frozen_statistics = options->freeze_bn;
    graph->clip_norm = options->clip_norm;
    for (fsl_layer *layer = graph->layers; layer < graph->layers + graph->layer_count; layer++)
        if (layer->op == FSL_OP_LAYER_NORM && options->norm_epsilon > 0)
            layer->epsilon = options->norm_epsilon;
    if (!add_parameters(graph, err) || !check_parameter_names(graph, path, err)) return false;
    for (fsl_parameter *p = graph->parameters; p < graph->parameters + graph->parameter_count; p++)
        p->decays = !options->spare_biases || (p->role == FSL_ROLE_WEIGHT && p->rank > 1);
    for (size_t i = 0; i < options->freeze_count; i++)
        if (!freeze(graph, options->freeze[i], err)) return false;
    return true;
}

bool fsl_graph_parse(fsl_graph **out, const char *name, const char *text, const fsl_graph_options *options,
                     fsl_error *err)
{
    *out = NULL;
    fsl_graph *graph = fsl_calloc(1, sizeof *graph, err);
    if (!graph) return false;
    graph->name = model_name(name, err);
    graph->source = graph->name ? fsl_strdup(text, err) : NULL;
    if (!graph->source || !build(graph, name, options, err)) {
        fsl_graph_free(graph);
        return false;
    }
    *out = graph;
    return true;
}

static bool reject_model(const char *model, fsl_error *err)
{
    fsl_suggestion suggestion = {.word = model};
    fsl_error_set(err, FSL_BAD_INPUT, "'%s' is neither a model file nor a built-in model (", model);
    for (size_t i = 0; fsl_builtin_model_name(i); i++) {
        fsl_error_append(err, "%s%s", i ? ", " : "", fsl_builtin_model_name(i));
        fsl_suggest(&suggestion, fsl_builtin_model_name(i));
    }
    fsl_error_append(err, ")");
    if (suggestion.best) fsl_error_append(err, "; did you mean '%s'?", suggestion.best);
    return false;
}

bool fsl_graph_load(fsl_graph **out, const char *model, const fsl_graph_options *options, fsl_error *err)
{
    *out = NULL;
    const char *builtin = fsl_builtin_model_text(model);
    if (builtin) return fsl_graph_parse(out, model, builtin, options, err);
    if (!fsl_path_exists(model)) return reject_model(model, err);
    char *text;
    if (!fsl_file_read_text(&text, model, FSL_DOCUMENT_MAX_BYTES, err)) return false;
    bool ok = fsl_graph_parse(out, model, text, options, err);
    free(text);
    return ok;
}

void fsl_graph_free(fsl_graph *graph)
{
    if (!graph) return;
    free(graph->name);
    free(graph->source);
    free(graph->layers);
    free(graph->parameters);
    free(graph);
}

size_t fsl_graph_largest_parameter(const fsl_graph *graph)
{
    size_t most = 0;
    for (int i = 0; i < graph->parameter_count; i++)
        most = FSL_MAX(most, graph->parameters[i].count);
    return most;
}

size_t fsl_graph_trained_count(const fsl_graph *graph)
{
    size_t total = 0;
    for (int i = 0; i < graph->parameter_count; i++)
        total += graph->parameters[i].trained ? graph->parameters[i].count : 0;
    return total;
}
