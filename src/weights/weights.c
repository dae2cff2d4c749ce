#include "weights/weights.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"
#include "graph/head.h"
#include "store/name_list.h"
#include "store/shards.h"
#include "weights/parameter_io.h"
#include "weights/saved_head.h"
#include "weights/weight_names.h"

#define MODEL_KEY "fsltrain.model"
#define MODEL_TEXT_KEY "fsltrain.model_file"
#define SETTINGS_KEY "fsltrain.settings"
#define HEAD_KEY "fsltrain.head"
#define HEAD_NAME_KEY "fsltrain.head_name"
#define CLASSES_KEY "fsltrain.classes"
#define TRAINED_ON_KEY "fsltrain.trained_on"

static bool describe_classes(fsl_safetensors_writer *writer, const char *const *names, int count,
                             fsl_error *err)
{
    char *text;
    bool ok =
        fsl_name_list_encode(&text, names, count, err) && fsl_safetensors_set(writer, CLASSES_KEY, text, err);
    free(text);
    return ok;
}

bool fsl_weights_describe(fsl_safetensors_writer *writer, const fsl_graph *graph,
                          const fsl_weights_notes *notes, fsl_error *err)
{
    if (notes->trained_on) {
        if (!fsl_safetensors_set(writer, TRAINED_ON_KEY, notes->trained_on, err)) return false;
    }
    if (graph->classes && strcmp(graph->head_name, FSL_HEAD_NAME) != 0) {
        if (!fsl_safetensors_set(writer, HEAD_NAME_KEY, graph->head_name, err)) return false;
    }
    return fsl_safetensors_set(writer, MODEL_KEY, graph->name, err) &&
           fsl_safetensors_set(writer, MODEL_TEXT_KEY, graph->source, err) &&
           fsl_safetensors_set(writer, SETTINGS_KEY, notes->settings, err) &&
           fsl_safetensors_set(writer, HEAD_KEY, graph->head->name, err) &&
           fsl_describe_patch_grid(writer, graph, err) &&
           (!graph->classes || describe_classes(writer, notes->class_names, graph->classes, err));
}

bool fsl_weights_save(fsl_network *net, const char *path, const fsl_weights_notes *notes, fsl_error *err)
{
    fsl_safetensors_writer *writer;
    bool ok = fsl_safetensors_create(&writer, path, err) &&
              fsl_weights_describe(writer, fsl_network_graph(net), notes, err) &&
              fsl_parameters_write(writer, net, FSL_SAVE_WEIGHTS, err) && fsl_safetensors_commit(writer, err);
    fsl_safetensors_free(writer);
    return ok;
}

static bool read_notes(fsl_weights *weights, fsl_error *err)
{
    const fsl_tensor_file *file = weights->file;
    if (!file->ours)
        return fsl_saved_head_read_names(&weights->class_names, file, (size_t)weights->classes, err);
    weights->model_text = fsl_tensor_file_metadata(file, MODEL_TEXT_KEY);
    weights->settings = fsl_tensor_file_metadata(file, SETTINGS_KEY);
    weights->trained_on = fsl_tensor_file_metadata(file, TRAINED_ON_KEY);
    if (!weights->model_text || !weights->settings)
        return fsl_reject(err, "%s: its metadata lacks the model or the settings" FSL_DAMAGED_ADVICE,
                          file->path);
    const char *classes = fsl_tensor_file_metadata(file, CLASSES_KEY);
    return !weights->classes || !classes ||
           fsl_name_list_decode(&weights->class_names, classes, weights->classes, err) ||
           fsl_context(err, "%s: " CLASSES_KEY, file->path);
}

/* The weight of the linear head in one of our files, or NULL. */
static const fsl_stored_tensor *own_head(const fsl_tensor_file *file)
{
    const char *name = fsl_tensor_file_metadata(file, HEAD_NAME_KEY);
    char module[FSL_NAME_SIZE + 1];
    snprintf(module, sizeof module, "%s.", name ? name : FSL_HEAD_NAME);
    const fsl_stored_tensor *head[2];
    if (!fsl_saved_head_find(head, file, module)) return NULL;
    return head[FSL_ROLE_WEIGHT]->shape.rank == 2 ? head[FSL_ROLE_WEIGHT] : NULL;
}

bool fsl_weights_open_at(fsl_weights **out, const char *path, const char *prefix, fsl_error *err)
{
    *out = NULL;
    fsl_weights *weights = fsl_calloc(1, sizeof *weights, err);
    if (!weights) return false;
    if (!(fsl_is_shard_index(path) ? fsl_shards_open : fsl_tensor_file_open)(&weights->file, path, err))
        goto fail;
    if (prefix && !(weights->prefix = fsl_strdup(prefix, err))) goto fail;
    const fsl_stored_tensor *head =
        weights->file->ours ? own_head(weights->file) : fsl_weight_names_guess_head(weights->file, prefix);
    if (head && head->shape.sizes[0] <= FSL_MAX_TENSOR_ELEMENTS)
        weights->classes = (int)fsl_saved_head_classes(weights->file, head);
    if (!read_notes(weights, err)) goto fail;
    *out = weights;
    return true;
fail:
    fsl_weights_close(weights);
    return false;
}

bool fsl_weights_open(fsl_weights **out, const char *path, fsl_error *err)
{
    return fsl_weights_open_at(out, path, NULL, err);
}

void fsl_weights_close(fsl_weights *weights)
{
    if (!weights) return;
    fsl_name_list_free(weights->class_names);
    fsl_tensor_file_close(weights->file);
    free(weights->prefix);
    free(weights);
}

bool fsl_weights_fit_classifier(const fsl_weights *weights, const fsl_graph *graph)
{
    fsl_name_match match;
    fsl_error ignored; /* loading will tell of a backbone that does not fit */
    if (!graph->classes || !fsl_weight_names_match(&match, weights->file, graph, weights->prefix, &ignored))
        return false;
    const fsl_stored_tensor *head[2];
    fsl_placement_head(head, &match.at, weights->file, graph);
    return fsl_saved_head_fits(head, weights->file, graph);
}

bool fsl_weights_check(const fsl_weights *weights, const fsl_graph *graph, fsl_error *err)
{
    fsl_name_match match;
    return fsl_weight_names_match(&match, weights->file, graph, weights->prefix, err);
}

static void warn_of_the_rest(const fsl_name_match *match, const fsl_tensor_file *file, const fsl_graph *graph,
                             bool has_head)
{
    fsl_leftovers leftovers = fsl_placement_leftovers(&match->at, file, graph);
    if (match->others.count)
        fsl_warn("%s: the backbone under '%s' is used; model.prefix chooses another: %s", file->path,
                 match->at.prefix, match->others.text);
    else if (leftovers.unused.count)
        fsl_warn("%s: %zu tensor%s outside the backbone %s not used: %s%s", file->path,
                 leftovers.unused.count, leftovers.unused.count == 1 ? "" : "s",
                 leftovers.unused.count == 1 ? "is" : "are", leftovers.unused.text,
                 has_head ? "" : "; " FSL_SAVED_HEAD_RULE);
}

static bool read_parameter(float *to, const fsl_weights *weights, const fsl_placement *at,
                           const fsl_graph *graph, int index, fsl_error *err)
{
    fsl_parameter_source source = fsl_placement_find(at, weights->file, graph->parameters[index].name);
    return fsl_parameter_source_read(to, &source, weights->file, graph, &graph->parameters[index], err);
}

static bool load_parameter(fsl_network *net, int index, const fsl_weights *weights, const fsl_placement *at,
                           fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    const fsl_parameter *parameter = &graph->parameters[index];
    fsl_parameter_source source = fsl_placement_find(at, weights->file, parameter->name);
    if (fsl_parameter_source_fit(&source, weights->file, graph, parameter) == FSL_SOURCE_IN_COLOUR)
        fsl_note("%s: the three colours of '%s' are summed for data.channels=1. Their average data.mean and "
                 "data.std suit that best: 0.449 and 0.226 for ImageNet's",
                 weights->file->path, source.parts[0]->name);
    float *values = fsl_calloc(parameter->count, sizeof *values, err);
    bool ok = values && read_parameter(values, weights, at, graph, index, err);
    if (ok) ok = fsl_network_write(net, index, FSL_SLOT_VALUE, values, err);
    free(values);
    return ok;
}

bool fsl_weights_load(const fsl_weights *weights, fsl_network *net, bool with_classifier, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    fsl_name_match match;
    if (!fsl_weight_names_match(&match, weights->file, graph, weights->prefix, err)) return false;
    warn_of_the_rest(&match, weights->file, graph, weights->classes > 0);
    const fsl_stored_tensor *head[2];
    fsl_placement_head(head, &match.at, weights->file, graph);
    assert(!with_classifier || fsl_saved_head_fits(head, weights->file, graph));
    for (int i = 0; i < graph->parameter_count; i++) {
        if (graph->parameters[i].layer == FSL_NONE) continue;
        if (!load_parameter(net, i, weights, &match.at, err)) return false;
    }
    return with_classifier ? fsl_saved_head_load(net, head, weights->file, err) : true;
}

bool fsl_weights_checksum(uint64_t *out, const fsl_weights *weights, const fsl_graph *graph, fsl_error *err)
{
    fsl_name_match match;
    float *values = fsl_calloc(fsl_parameter_io_bytes(graph), 1, err);
    bool ok = values && fsl_weight_names_match(&match, weights->file, graph, weights->prefix, err);
    *out = 0;
    for (int i = 0; ok && i < graph->parameter_count; i++) {
        const fsl_parameter *parameter = &graph->parameters[i];
        if (parameter->layer == FSL_NONE) continue;
        ok = read_parameter(values, weights, &match.at, graph, i, err);
        *out = fsl_hash_bytes(*out, values, parameter->count * sizeof *values);
    }
    free(values);
    return ok;
}

/* This holds two copies of the parameter for a moment. */
static bool blend_parameter(fsl_network *net, int index, const fsl_weights *weights, const fsl_placement *at,
                            double share, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    size_t count = graph->parameters[index].count;
    float *values = fsl_calloc(2 * count, sizeof *values, err);
    if (!values) return false;
    float *target = values + count;
    bool ok = read_parameter(target, weights, at, graph, index, err);
    if (ok) ok = fsl_network_read(net, index, FSL_SLOT_VALUE, values, err);
    for (size_t i = 0; ok && i < count; i++)
        values[i] = (float)(values[i] + share * ((double)target[i] - values[i]));
    if (ok) ok = fsl_network_write(net, index, FSL_SLOT_VALUE, values, err);
    free(values);
    return ok;
}

bool fsl_weights_blend(const fsl_weights *weights, fsl_network *net, double share, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    fsl_name_match match;
    bool ok = fsl_weight_names_match(&match, weights->file, graph, weights->prefix, err);
    for (int i = 0; ok && i < graph->parameter_count; i++)
        if (graph->parameters[i].layer != FSL_NONE)
            ok = blend_parameter(net, i, weights, &match.at, share, err);
    return ok;
}
