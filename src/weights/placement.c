#include "weights/placement.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "weights/parameter_io.h"
#include "weights/saved_head.h"

enum { NAMES_SHOWN = 4 };

/* Bounds on the search, so that no file makes it slow. */
enum { MOST_WHOLE_BACKBONES = 32, MOST_NEAR_MISSES = 128 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether the first `length` bytes of `name` end with these whole parts of a dotted name. */
static bool ends_with_parts(const char *name, size_t length, const char *parts, size_t parts_length)
{
    if (parts_length > length || memcmp(name + length - parts_length, parts, parts_length) != 0) return false;
    return parts_length == length || name[length - parts_length - 1] == '.';
}

static bool last_part_is(const char *name, const char *part)
{
    return ends_with_parts(name, strlen(name), part, strlen(part));
}

bool fsl_prefix_answers_to(const char *prefix, size_t length, const char *stated)
{
    if (!length || !*stated) return !length && !*stated;
    size_t stated_length = strlen(stated);
    return ends_with_parts(prefix, length - 1, stated, stated_length - (stated[stated_length - 1] == '.'));
}

fsl_parameter_source fsl_placement_find(const fsl_placement *at, const fsl_tensor_file *file,
                                        const char *parameter)
{
    fsl_spelling names;
    if (!at->naming->spell(&names, parameter)) return (fsl_parameter_source){.count = 1};
    fsl_parameter_source source = {.count = names.count};
    for (int part = 0; part < names.count; part++)
        source.parts[part] = fsl_tensor_file_find(file, at->prefix, names.parts[part]);
    return source;
}

/* It lies in the backbone's own module, as torchvision's fc does, or in one around that. */
void fsl_placement_head(const fsl_stored_tensor *out[2], const fsl_placement *at, const fsl_tensor_file *file,
                        const fsl_graph *graph)
{
    for (int length = (int)strlen(at->prefix); length >= 0; length--) {
        if (length && at->prefix[length - 1] != '.') continue;
        char head[sizeof at->prefix + FSL_NAME_SIZE];
        snprintf(head, sizeof head, "%.*s%s.", length, at->prefix, graph->head_name);
        if (fsl_saved_head_find(out, file, head)) return;
        snprintf(head, sizeof head, "%.*s%s", length, at->prefix, at->naming->head);
        if (fsl_saved_head_find(out, file, head)) return;
    }
}

void fsl_key_list_add(fsl_key_list *list, const char *name, const char *detail)
{
    size_t used = strlen(list->text);
    if (list->count < NAMES_SHOWN)
        snprintf(list->text + used, sizeof list->text - used, "%s%.100s%s", used ? ", " : "", name, detail);
    else if (list->count == NAMES_SHOWN)
        snprintf(list->text + used, sizeof list->text - used, ", ...");
    list->count++;
}

typedef struct {
    const fsl_placement *at;
    const fsl_stored_tensors *tensors;
    const fsl_graph *graph;
    const fsl_stored_tensor *any_parameter, *head[2];
    bool has_tokens;
    bool is_parameter[FSL_STORE_MAX_TENSORS];
} survey;

/* What we write beside the weights, a BatchNorm's counter, the token that hides patches in pre-training, and
 * the linear head may each be there or not. */
static bool is_optional(const survey *s, const fsl_stored_tensor *tensor)
{
    return starts_with(tensor->name, FSL_OPTIMIZER_PREFIX) || starts_with(tensor->name, FSL_SUPPORT_PREFIX) ||
           last_part_is(tensor->name, "num_batches_tracked") || last_part_is(tensor->name, "mask_token") ||
           tensor == s->head[FSL_ROLE_WEIGHT] || tensor == s->head[FSL_ROLE_BIAS];
}

/* As opposed to an optimiser's state, or whatever else a checkpoint holds. */
static bool is_in_same_dict(const survey *s, const fsl_stored_tensor *tensor)
{
    const fsl_stored_tensor *ours = s->any_parameter;
    return !ours || (tensor->key_at == ours->key_at && memcmp(tensor->name, ours->name, ours->key_at) == 0);
}

static bool is_spatial_convolution(const fsl_stored_tensor *tensor)
{
    return tensor->shape.rank == 4 && (tensor->shape.sizes[2] > 1 || tensor->shape.sizes[3] > 1);
}

/* What a transformer may have beside its blocks: tokens, such as registers, and a LayerNorm before the first.
 * `inside` is the tensor's name after its module's. */
static bool is_among_tokens(const survey *s, const fsl_stored_tensor *tensor, const char *inside)
{
    const fsl_stored_shape *shape = &tensor->shape;
    if (!s->has_tokens || !shape->rank || shape->sizes[shape->rank - 1] != (size_t)s->graph->feature_width)
        return false;
    return *inside ? shape->rank == 1 && strcmp(inside, ".weight") == 0 : shape->rank > 2;
}

static bool names_layer(const fsl_graph *graph, const char *module, size_t length)
{
    for (int i = 0; i < graph->layer_count; i++)
        if (strncmp(graph->layers[i].name, module, length) == 0 && !graph->layers[i].name[length])
            return true;
    return false;
}

/* Takes the tensors of one module below the prefix, such as layer1 or classifier, and gives their end. A
 * module that the graph lacks is a head, unless it has a convolution that looks at several pixels, or works
 * among a transformer's tokens. */
static size_t survey_module(fsl_leftovers *out, const survey *s, size_t first)
{
    const fsl_stored_tensor *items = s->tensors->items;
    size_t prefix_length = strlen(s->at->prefix);
    const char *module = items[first].name + prefix_length;
    size_t length = strcspn(module, ".");
    bool in_backbone = module[length] && names_layer(s->graph, module, length);
    size_t end = first;
    for (; end < s->tensors->count; end++) {
        if (strncmp(items[end].name, items[first].name, prefix_length + length + 1) != 0) break;
        bool is_no_head = is_spatial_convolution(&items[end]) ||
                          is_among_tokens(s, &items[end], items[end].name + prefix_length + length);
        in_backbone |= s->is_parameter[end] || (is_no_head && is_in_same_dict(s, &items[end]));
    }
    for (size_t i = first; i < end; i++) {
        if (s->is_parameter[i] || is_optional(s, &items[i])) continue;
        if (in_backbone)
            fsl_key_list_add(&out->unexpected, items[i].name, "");
        else if (is_in_same_dict(s, &items[i]) || last_part_is(items[i].name, "weight"))
            fsl_key_list_add(&out->unused, items[i].name, "");
    }
    return end;
}

fsl_leftovers fsl_placement_leftovers(const fsl_placement *at, const fsl_tensor_file *file,
                                      const fsl_graph *graph)
{
    fsl_leftovers leftovers = {0};
    survey s = {.at = at, .tensors = &file->tensors, .graph = graph};
    fsl_placement_head(s.head, at, file, graph);
    for (const fsl_parameter *p = graph->parameters; p < graph->parameters + graph->parameter_count; p++) {
        if (p->layer == FSL_NONE) continue;
        s.has_tokens |= p->rank == 3;
        fsl_parameter_source source = fsl_placement_find(at, file, p->name);
        for (int part = 0; part < source.count; part++) {
            if (!source.parts[part]) continue;
            s.is_parameter[source.parts[part] - file->tensors.items] = true;
            s.any_parameter = source.parts[part];
        }
    }
    for (size_t i = 0; i < file->tensors.count;) {
        const fsl_stored_tensor *tensor = &file->tensors.items[i];
        if (starts_with(tensor->name, at->prefix)) {
            i = survey_module(&leftovers, &s, i);
            continue;
        }
        if (!is_optional(&s, tensor) && (is_in_same_dict(&s, tensor) || last_part_is(tensor->name, "weight")))
            fsl_key_list_add(&leftovers.unused, tensor->name, "");
        i++;
    }
    return leftovers;
}

/* Goes through the places at which a file has one given parameter, naming by naming. */
typedef struct {
    const fsl_tensor_file *file;
    const char *parameter, *stated;
    size_t naming, tensor;
    fsl_placement at;
} candidates;

static bool next_candidate(candidates *c)
{
    for (; (c->at.naming = fsl_naming_at(c->naming)); c->naming++, c->tensor = 0) {
        fsl_spelling wanted;
        if (!c->at.naming->spell(&wanted, c->parameter)) continue;
        while (c->tensor < c->file->tensors.count) {
            const char *name = c->file->tensors.items[c->tensor++].name;
            if (!last_part_is(name, wanted.parts[0])) continue;
            size_t length = strlen(name) - strlen(wanted.parts[0]);
            if (length >= sizeof c->at.prefix) continue;
            if (c->stated && !fsl_prefix_answers_to(name, length, c->stated)) continue;
            snprintf(c->at.prefix, sizeof c->at.prefix, "%.*s", (int)length, name);
            return true;
        }
    }
    return false;
}

/* The backbone's parameters come before the head's. */
static int backbone_parameters(const fsl_graph *graph)
{
    int count = 0;
    while (count < graph->parameter_count && graph->parameters[count].layer != FSL_NONE)
        count++;
    return count;
}

static bool holds_backbone(const fsl_placement *at, const fsl_tensor_file *file, const fsl_graph *graph)
{
    for (int i = 0; i < graph->parameter_count && graph->parameters[i].layer != FSL_NONE; i++) {
        fsl_parameter_source source = fsl_placement_find(at, file, graph->parameters[i].name);
        if (fsl_parameter_source_fit(&source, file, graph, &graph->parameters[i]) == FSL_SOURCE_UNFIT)
            return false;
    }
    return true;
}

static bool same_tensors(const fsl_placement *a, const fsl_placement *b, const fsl_tensor_file *file,
                         const fsl_graph *graph)
{
    for (int i = 0; i < graph->parameter_count && graph->parameters[i].layer != FSL_NONE; i++) {
        const fsl_stored_tensor *in_a = fsl_placement_find(a, file, graph->parameters[i].name).parts[0];
        const fsl_stored_tensor *in_b = fsl_placement_find(b, file, graph->parameters[i].name).parts[0];
        if (in_a->storage != in_b->storage || in_a->offset != in_b->offset) return false;
    }
    return true;
}

static void add_if_fitting(fsl_placements *out, const fsl_placement *at, const fsl_tensor_file *file,
                           const fsl_graph *graph)
{
    for (size_t i = 0; i < out->count; i++)
        if (same_tensors(&out->items[i], at, file, graph)) return;
    if (!fsl_placement_leftovers(at, file, graph).unexpected.count) out->items[out->count++] = *at;
}

fsl_placements fsl_placements_fitting(const fsl_tensor_file *file, const fsl_graph *graph, const char *stated)
{
    fsl_placements fitting = {.count = 0};
    if (!backbone_parameters(graph)) {
        add_if_fitting(&fitting, &(fsl_placement){.naming = fsl_naming_at(0)}, file, graph);
        return fitting;
    }
    candidates c = {file, graph->parameters[0].name, .stated = stated};
    int whole = 0;
    while (whole < MOST_WHOLE_BACKBONES && fitting.count < FSL_MAX_PLACEMENTS && next_candidate(&c)) {
        if (!holds_backbone(&c.at, file, graph)) continue;
        whole++;
        add_if_fitting(&fitting, &c.at, file, graph);
    }
    return fitting;
}

fsl_placement fsl_placement_nearest(const fsl_tensor_file *file, const fsl_graph *graph, const char *stated)
{
    fsl_placement nearest = {.naming = fsl_naming_at(0)};
    int count = backbone_parameters(graph);
    int most = 0;
    /* Any one parameter may be among the missing, so the search starts from three. */
    const int starts[] = {count - 1, count / 2, 0};
    for (size_t start = 0; count && start < FSL_COUNT(starts); start++) {
        candidates c = {file, graph->parameters[starts[start]].name, .stated = stated};
        for (int tried = 0; tried < MOST_NEAR_MISSES && next_candidate(&c); tried++) {
            int found = 0;
            for (int i = 0; i < count; i++)
                found += fsl_placement_find(&c.at, file, graph->parameters[i].name).parts[0] != NULL;
            if (found <= most) continue;
            most = found;
            nearest = c.at;
        }
    }
    return nearest;
}
