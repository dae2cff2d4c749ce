#include "weights/weight_names.h"
#include "weights/saved_head.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static void compare_parameter(fsl_key_list *missing, fsl_key_list *misshapen,
                              const fsl_parameter_source *source, const fsl_parameter *parameter)
{
    fsl_stored_shape shape = fsl_parameter_part_shape(parameter, source->count);
    for (int part = 0; part < source->count; part++) {
        const fsl_stored_tensor *tensor = source->parts[part];
        if (!tensor) {
            fsl_key_list_add(missing, parameter->name, "");
            return;
        }
        if (tensor->type != FSL_STORED_OTHER && fsl_stored_shapes_equal(&shape, &tensor->shape)) continue;
        char detail[128];
        snprintf(detail, sizeof detail, " (%.40s%s, not %.40s)",
                 fsl_stored_shape_describe(&tensor->shape).text,
                 tensor->type == FSL_STORED_OTHER ? " of no float type" : "",
                 fsl_stored_shape_describe(&shape).text);
        fsl_key_list_add(misshapen, tensor->name, detail);
    }
}

bool fsl_builtin_fits(const fsl_tensor_file *file, const char *model, fsl_shape image, const char *prefix)
{
    fsl_graph *graph;
    fsl_error ignored; /* whoever goes on to load the weights gets the error */
    if (!fsl_graph_load(&graph, model, &(fsl_graph_options){.input = image}, &ignored)) {
        /* Every built-in model takes this size, and a square grid of position embeddings fits at any. */
        fsl_graph_options usual = {.input = {224, 224, image.channels}};
        if (!fsl_graph_load(&graph, model, &usual, &ignored)) return false;
    }
    bool fits = fsl_placements_fitting(file, graph, prefix).count;
    fsl_graph_free(graph);
    return fits;
}

const char *fsl_only_builtin_fitting(const fsl_tensor_file *file, fsl_shape image, const char *prefix)
{
    const char *fitting = NULL;
    for (size_t i = 0; fsl_builtin_model_name(i); i++) {
        if (!fsl_builtin_fits(file, fsl_builtin_model_name(i), image, prefix)) continue;
        if (fitting) return NULL;
        fitting = fsl_builtin_model_name(i);
    }
    return fitting;
}

static bool has_tensor(const fsl_tensor_file *file, const char *pattern)
{
    for (size_t i = 0; i < file->tensors.count; i++)
        if (fnmatch(pattern, file->tensors.items[i].name, 0) == 0) return true;
    return false;
}

fsl_vit_names fsl_plain_vit_names(const fsl_tensor_file *file)
{
    if (has_tensor(file, "*.layernorm_before.weight")) return FSL_VIT_OF_TRANSFORMERS;
    bool is_plain = has_tensor(file, "*blocks.0.attn.qkv.weight") && !has_tensor(file, "*.ls1.gamma");
    return is_plain ? FSL_VIT_OF_TIMM : FSL_NO_PLAIN_VIT;
}

static void append_advice(fsl_error *err, const fsl_tensor_file *file, fsl_shape image, const char *prefix)
{
    for (size_t i = 0; fsl_builtin_model_name(i); i++) {
        const char *model = fsl_builtin_model_name(i);
        fsl_shape other = {image.height, image.width, image.channels == 1 ? 3 : 1};
        if (fsl_builtin_fits(file, model, image, prefix)) {
            fsl_error_append(err, "; they fit %s, so set model.name=%s", model, model);
            return;
        }
        if (fsl_builtin_fits(file, model, other, prefix)) {
            fsl_error_append(err, "; they fit model.name=%s with data.channels=%d, so set those", model,
                             other.channels);
            return;
        }
    }
    fsl_error_append(err, "; no built-in model fits, so set model.name to a model file with these names");
}

static void append_keys(fsl_error *err, const fsl_key_list *list, const char *kind)
{
    if (list->count) fsl_error_append(err, "; %zu %s: %s", list->count, kind, list->text);
}

static bool explain_mismatch(const fsl_tensor_file *file, const fsl_graph *graph, const char *prefix,
                             fsl_error *err)
{
    fsl_placement nearest = fsl_placement_nearest(file, graph, prefix);
    fsl_key_list missing = {0}, misshapen = {0};
    for (const fsl_parameter *p = graph->parameters; p < graph->parameters + graph->parameter_count; p++) {
        if (p->layer == FSL_NONE) continue;
        fsl_parameter_source source = fsl_placement_find(&nearest, file, p->name);
        if (fsl_parameter_source_fit(&source, file, graph, p) == FSL_SOURCE_UNFIT)
            compare_parameter(&missing, &misshapen, &source, p);
    }
    fsl_leftovers leftovers = fsl_placement_leftovers(&nearest, file, graph);
    fsl_error_set(err, FSL_BAD_INPUT, "%s: these are not the weights of %s", file->path, graph->name);
    append_keys(err, &missing, "missing");
    append_keys(err, &leftovers.unexpected, "unexpected");
    append_keys(err, &misshapen, "misshapen");
    append_advice(err, file, graph->layers[0].shape, prefix);
    return false;
}

static bool append_prefixes(fsl_error *err, const fsl_placements *fitting)
{
    for (size_t i = 0; i < fitting->count; i++)
        fsl_error_append(err, "%s'%s'", i ? ", " : "", fitting->items[i].prefix);
    if (fitting->count == FSL_MAX_PLACEMENTS) fsl_error_append(err, ", and perhaps others");
    return false;
}

static bool explain_none(const fsl_tensor_file *file, const fsl_graph *graph, const char *prefix,
                         fsl_error *err)
{
    fsl_placements elsewhere = {.count = 0};
    if (prefix && !file->ours) elsewhere = fsl_placements_fitting(file, graph, NULL);
    if (!elsewhere.count) return explain_mismatch(file, graph, prefix, err);
    fsl_error_set(err, FSL_BAD_INPUT,
                  "%s: it has no %s under '%s'; set model.prefix to where it has one: ", file->path,
                  graph->name, prefix);
    return append_prefixes(err, &elsewhere);
}

/* Whether a prefix only says "the model", as state_dict.module. does, and not which one, as ema. does. */
static bool is_plain(const char *prefix)
{
    static const char *const words[] = {"state_dict.", "model_state_dict.", "model.",   "params.",
                                        "module.",     "_orig_mod.",        "encoder.", "backbone."};
    for (size_t i = 0; i < FSL_COUNT(words); i++)
        if (strncmp(prefix, words[i], strlen(words[i])) == 0) return is_plain(prefix + strlen(words[i]));
    return !*prefix;
}

/* The user's prefix in full, or with none the one plain prefix; else NULL. */
static const fsl_placement *obvious_choice(const fsl_placements *fitting, const char *stated)
{
    if (fitting->count == 1) return fitting->items;
    const fsl_placement *choice = NULL;
    for (const fsl_placement *at = fitting->items; at < fitting->items + fitting->count; at++) {
        if (stated ? strlen(at->prefix) > strlen(stated) + 1 : !is_plain(at->prefix)) continue;
        if (choice) return NULL;
        choice = at;
    }
    return choice;
}

bool fsl_weight_names_match(fsl_name_match *out, const fsl_tensor_file *file, const fsl_graph *graph,
                            const char *prefix, fsl_error *err)
{
    /* A run's config still names the prefix of the file that it started from. */
    if (file->ours) prefix = "";
    fsl_placements fitting = fsl_placements_fitting(file, graph, prefix);
    if (!fitting.count) return explain_none(file, graph, prefix, err);
    const fsl_placement *choice = obvious_choice(&fitting, prefix);
    if (!choice) {
        fsl_error_set(err, FSL_BAD_INPUT,
                      "%s: it holds %s more than once; set model.prefix to one of: ", file->path,
                      graph->name);
        return append_prefixes(err, &fitting);
    }
    *out = (fsl_name_match){.at = *choice};
    for (const fsl_placement *at = fitting.items; !prefix && at < fitting.items + fitting.count; at++)
        if (at != choice) fsl_key_list_add(&out->others, at->prefix, "");
    return true;
}

/* A backbone's head has the backbone's convolutions beside it. The `fc` of an attention block has none. */
static bool lies_beside_convolution(const fsl_stored_tensors *tensors, const fsl_stored_tensor *head,
                                    size_t prefix_length, const fsl_naming *naming)
{
    for (int step = -1; step <= 1; step += 2)
        for (size_t i = head - tensors->items; i < tensors->count; i += step) {
            const fsl_stored_tensor *tensor = &tensors->items[i];
            if (strncmp(tensor->name, head->name, prefix_length) != 0) break;
            if (tensor->shape.rank == 4 && strstr(tensor->name, naming->convolution)) return true;
        }
    return false;
}

/* The length of the prefix before a naming's head, if `tensor` is the weight of one with a bias; else -1. */
static int head_prefix_length(const fsl_tensor_file *file, const fsl_stored_tensor *tensor,
                              const fsl_naming *naming)
{
    char module[FSL_STORE_MAX_NAME_BYTES + 1];
    if (tensor->shape.rank != 2 || strlen(tensor->name) >= sizeof module) return -1;
    for (const char *dot = strchr(tensor->name, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t length = (size_t)(dot + 1 - tensor->name);
        snprintf(module, sizeof module, "%.*s", (int)length, tensor->name);
        const fsl_stored_tensor *head[2];
        if (!fsl_prefix_answers_to(module, length, naming->head) || !fsl_saved_head_find(head, file, module))
            continue;
        if (head[FSL_ROLE_WEIGHT] == tensor) return (int)(length - strlen(naming->head));
    }
    return -1;
}

static void look_for_head(const fsl_stored_tensor **guess, const fsl_tensor_file *file, const char *prefix,
                          const fsl_naming *naming)
{
    for (size_t i = 0; i < file->tensors.count; i++) {
        const fsl_stored_tensor *tensor = &file->tensors.items[i];
        int length = head_prefix_length(file, tensor, naming);
        if (length < 0) continue;
        bool is_stated = !length || (prefix && fsl_prefix_answers_to(tensor->name, length, prefix));
        if (*guess && !is_stated) continue;
        if (lies_beside_convolution(&file->tensors, tensor, length, naming)) *guess = tensor;
    }
}

const fsl_stored_tensor *fsl_weight_names_guess_head(const fsl_tensor_file *file, const char *prefix)
{
    /* The `head` of the built-in models that have one. Beside a ResNet, such a module is someone's own. */
    static const fsl_naming timms[] = {{.head = "head.", .convolution = "patch_embed.proj."},
                                       {.head = "head.fc.", .convolution = ".conv_dw."},
                                       {.head = "classifier.", .convolution = "conv_stem."}};
    const fsl_stored_tensor *guess = NULL;
    for (size_t n = 0; fsl_naming_at(n); n++)
        look_for_head(&guess, file, prefix, fsl_naming_at(n));
    for (size_t n = 0; n < FSL_COUNT(timms); n++)
        look_for_head(&guess, file, prefix, &timms[n]);
    return guess;
}
