#include "graph/model_file.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/document.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "graph/ops.h"

enum { MAX_BLOCK_DEPTH = 8, MAX_WINDOW = 63, MAX_CHAINED = 64 };

typedef struct {
    fsl_graph *graph;
    size_t capacity;
    const char *path;
    const fsl_doc *own_blocks, *borrowed_blocks; /* either may be NULL */
    fsl_error *err;
} reader;

/* The model's list of layers, or one use of a block. */
typedef struct scope {
    const struct scope *outer;
    const fsl_doc *use;         /* the entry that names the block and gives its $variables */
    bool *used;                 /* for each key of that entry */
    char prefix[FSL_NAME_SIZE]; /* of its layers' names */
    int input, depth;
} scope;

static const struct {
    const char *name;
    size_t offset;
    unsigned bit;
    enum { WHOLE, REAL, TRUTH } type;
    double least, most;
} layer_keys[] = {
    {"channels", offsetof(fsl_layer, channels), FSL_KEY_CHANNELS, WHOLE, 1, FSL_MAX_CHANNELS},
    {"kernel", offsetof(fsl_layer, kernel), FSL_KEY_KERNEL, WHOLE, 1, MAX_WINDOW},
    {"stride", offsetof(fsl_layer, stride), FSL_KEY_STRIDE, WHOLE, 1, MAX_WINDOW},
    {"padding", offsetof(fsl_layer, padding), FSL_KEY_PADDING, WHOLE, 0, MAX_WINDOW},
    {"bias", offsetof(fsl_layer, bias), FSL_KEY_BIAS, TRUTH, 0, 1},
    {"slope", offsetof(fsl_layer, slope), FSL_KEY_SLOPE, REAL, 0, 1},
    {"epsilon", offsetof(fsl_layer, epsilon), FSL_KEY_EPSILON, REAL, 1e-30, 1},
    {"groups", offsetof(fsl_layer, groups), FSL_KEY_GROUPS, WHOLE, 1, FSL_MAX_CHANNELS},
    {"heads", offsetof(fsl_layer, heads), FSL_KEY_HEADS, WHOLE, 1, FSL_MAX_CHANNELS},
    {"start", offsetof(fsl_layer, start), FSL_KEY_START, REAL, -1000, 1000},
    {"ceil_mode", offsetof(fsl_layer, ceil_mode), FSL_KEY_CEIL_MODE, TRUTH, 0, 1},
    {"count_padding", offsetof(fsl_layer, count_padding), FSL_KEY_COUNT_PADDING, TRUTH, 0, 1},
};

#define reject_at(r, doc, ...)                                                                               \
    (fsl_error_set((r)->err, FSL_BAD_INPUT, __VA_ARGS__),                                                    \
     fsl_context((r)->err, "%s:%d", (r)->path, (doc)->line))

static bool reject_unknown(reader *r, const fsl_doc *at, const char *what, const char *word,
                           const char *const *known, size_t count)
{
    fsl_suggestion suggestion = {.word = word};
    for (size_t i = 0; i < count; i++)
        fsl_suggest(&suggestion, known[i]);
    if (suggestion.best)
        return reject_at(r, at, "unknown %s '%s'; did you mean '%s'?", what, word, suggestion.best);
    (void)reject_at(r, at, "unknown %s '%s'; use one of:", what, word);
    for (size_t i = 0; i < count; i++)
        fsl_error_append(r->err, "%s %s", i ? "," : "", known[i]);
    return false;
}

static bool require_known_keys(reader *r, const fsl_doc *map, const char *const *known, size_t count)
{
    for (size_t i = 0; i < map->count; i++) {
        size_t k = 0;
        while (k < count && strcmp(known[k], map->items[i].key) != 0)
            k++;
        if (k == count) return reject_unknown(r, &map->items[i], "key", map->items[i].key, known, count);
    }
    return true;
}

/* A scalar's text, with a $variable looked up where its block is used. */
static bool read_text(reader *r, const scope *s, const fsl_doc *value, const char **out)
{
    if (value->kind != FSL_DOC_SCALAR) return reject_at(r, value, "expected one word or number here");
    *out = value->text;
    if (value->text[0] != '$') return true;
    const fsl_doc *argument = s->use ? fsl_doc_find(s->use, value->text + 1) : NULL;
    if (!argument)
        return reject_at(r, s->use ? s->use : value, "%s has no value; give '%s' where the block is used",
                         value->text, value->text + 1);
    s->used[argument - s->use->items] = true;
    return read_text(r, s->outer, argument, out);
}

static bool read_key(reader *r, const scope *s, fsl_layer *layer, size_t key, const fsl_doc *value)
{
    const char *text;
    if (!read_text(r, s, value, &text)) return false;
    void *member = (char *)layer + layer_keys[key].offset;
    double least = layer_keys[key].least, most = layer_keys[key].most;
    if (layer_keys[key].type == TRUTH) {
        if (!fsl_parse_bool(member, text))
            return reject_at(r, value, "%s is '%s'; write true or false", value->key, text);
    } else if (layer_keys[key].type == REAL) {
        double real;
        if (!fsl_parse_real(&real, text) || real < least || real > most)
            return reject_at(r, value, "%s is '%s'; write a number from %g to %g", value->key, text, least,
                             most);
        *(float *)member = (float)real;
    } else {
        int64_t whole;
        if (!fsl_parse_integer(&whole, text) || whole < (int)least || whole > (int)most)
            return reject_at(r, value, "%s is '%s'; write a whole number from %d to %d", value->key, text,
                             (int)least, (int)most);
        *(int *)member = (int)whole;
    }
    return true;
}

static bool read_keys(reader *r, const scope *s, fsl_layer *layer, const fsl_doc *entry)
{
    const fsl_op_def *op = fsl_op_definition(layer->op);
    const char *known[FSL_COUNT(layer_keys) + 3] = {"op", "name", "from"};
    size_t count = 3;
    for (size_t k = 0; k < FSL_COUNT(layer_keys); k++)
        if (layer_keys[k].bit & (op->required_keys | op->optional_keys)) known[count++] = layer_keys[k].name;
    if (!require_known_keys(r, entry, known, count)) return false;
    for (size_t k = 0; k < FSL_COUNT(layer_keys); k++) {
        const fsl_doc *value = fsl_doc_find(entry, layer_keys[k].name);
        if (value && !read_key(r, s, layer, k, value)) return false;
        if (!value && (layer_keys[k].bit & op->required_keys))
            return reject_at(r, entry, "%s needs '%s'", op->name, layer_keys[k].name);
    }
    return true;
}

/* The layer of this name, or else the last layer of the block of this name. */
static int find_layer(const fsl_graph *graph, const char *prefix, const char *name)
{
    size_t skipped = strlen(prefix), length = strlen(name);
    int in_block = FSL_NONE;
    for (int i = 0; i < graph->layer_count; i++) {
        const char *full = graph->layers[i].name;
        if (strncmp(full, prefix, skipped) != 0 || strncmp(full + skipped, name, length) != 0) continue;
        if (full[skipped + length] == '\0') return i;
        if (full[skipped + length] == '.') in_block = i;
    }
    return in_block;
}

/* `previous` stands in where the entry has no `from`. */
static bool read_inputs(reader *r, const scope *s, const fsl_doc *entry, int previous, int count, int *inputs)
{
    const fsl_doc *from = fsl_doc_find(entry, "from");
    inputs[0] = previous;
    if (!from && count == 1) return true;
    if (!from || (from->kind == FSL_DOC_LIST ? from->count : 1) != (size_t)count)
        return reject_at(r, entry, "'from' must name %s",
                         count == 1 ? "one layer" : "two layers: from: [a, b]");
    for (int i = 0; i < count; i++) {
        const char *name;
        if (!read_text(r, s, from->kind == FSL_DOC_LIST ? &from->items[i] : from, &name)) return false;
        inputs[i] = strcmp(name, "input") == 0 ? s->input : find_layer(r->graph, s->prefix, name);
        if (inputs[i] == FSL_NONE)
            return reject_at(r, from, "no layer '%s' stands above this one in its list; name one, or 'input'",
                             name);
    }
    return true;
}

static bool read_op(reader *r, const scope *s, const fsl_doc *entry, fsl_op *out)
{
    const fsl_doc *value = fsl_doc_find(entry, "op");
    const char *name, *known[FSL_OP_COUNT];
    if (!value) return reject_at(r, entry, "a layer needs 'op' or 'block'");
    if (!read_text(r, s, value, &name)) return false;
    size_t count = 0;
    for (fsl_op op = FSL_OP_INPUT + 1; op < FSL_OP_COUNT; op++) {
        *out = op;
        known[count] = fsl_op_definition(op)->name;
        if (strcmp(known[count++], name) == 0) return true;
    }
    return reject_unknown(r, value, "op", name, known, count);
}

static bool append_layer(reader *r, const fsl_layer *layer)
{
    fsl_graph *graph = r->graph;
    if (!FSL_RESERVE(graph->layers, r->capacity, (size_t)graph->layer_count + 1, r->err)) return false;
    graph->layers[graph->layer_count++] = *layer;
    return true;
}

static bool shape_layer(const fsl_graph *graph, fsl_layer *layer, fsl_error *err)
{
    const fsl_op_def *op = fsl_op_definition(layer->op);
    fsl_shape inputs[2];
    for (int i = 0; i < op->inputs; i++)
        inputs[i] = graph->layers[layer->inputs[i]].shape;
    if (!op->shape(layer, inputs, err)) return false;
    if (fsl_shape_elements(layer->shape) > FSL_MAX_TENSOR_ELEMENTS)
        return fsl_reject(err, "its output has more than %d values an image; lower data.image_size",
                          FSL_MAX_TENSOR_ELEMENTS);
    return true;
}

static bool add_layer(reader *r, const fsl_doc *entry, fsl_layer layer, const char *name)
{
    if (r->graph->layer_count > FSL_MAX_LAYERS)
        return reject_at(r, entry, "more than %d layers; use fewer", FSL_MAX_LAYERS);
    if (!shape_layer(r->graph, &layer, r->err))
        return fsl_context(r->err, "%s:%d: %s", r->path, entry->line, name);
    return append_layer(r, &layer);
}

static int input_count(const fsl_op_def *op, const fsl_doc *entry)
{
    const fsl_doc *from = fsl_doc_find(entry, "from");
    bool has_more = op->chains && from && from->kind == FSL_DOC_LIST && from->count > 2;
    return has_more ? (int)FSL_MIN(from->count, MAX_CHAINED + 1) : op->inputs;
}

static bool read_layer(reader *r, const scope *s, const fsl_doc *entry, const char *name, int previous)
{
    const fsl_graph *graph = r->graph;
    fsl_op op;
    if (!read_op(r, s, entry, &op)) return false;
    fsl_layer layer = fsl_op_definition(op)->defaults;
    layer.op = op;
    int count = input_count(fsl_op_definition(op), entry), inputs[MAX_CHAINED] = {FSL_NONE, FSL_NONE};
    if (count > MAX_CHAINED)
        return reject_at(r, entry, "'from' names more than %d layers; join them in steps", MAX_CHAINED);
    if (!read_keys(r, s, &layer, entry) || !read_inputs(r, s, entry, previous, count, inputs)) return false;
    int same = find_layer(graph, "", name);
    bool is_head = strcmp(name, FSL_HEAD_NAME) == 0 || strcmp(name, graph->head_name) == 0;
    if (is_head || (same != FSL_NONE && strcmp(graph->layers[same].name, name) == 0))
        return reject_at(r, entry, "the name '%s' is taken; choose another", name);
    memcpy(layer.inputs, inputs, sizeof layer.inputs);
    for (int next = 2; next < count; next++) {
        snprintf(layer.name, sizeof layer.name, "%.90s:%d", name, next); /* no one can write such a name */
        if (!add_layer(r, entry, layer, name)) return false;
        layer.inputs[0] = graph->layer_count - 1;
        layer.inputs[1] = inputs[next];
    }
    snprintf(layer.name, sizeof layer.name, "%s", name);
    return add_layer(r, entry, layer, name);
}

static bool read_list(reader *r, const scope *s, const fsl_doc *list);

/* A borrowed block's lines are not in this file, so its errors cite the line that uses it. */
static void move_to_line(fsl_doc *doc, int line)
{
    doc->line = line;
    for (size_t i = 0; i < doc->count; i++)
        move_to_line(&doc->items[i], line);
}

static bool require_used(reader *r, const scope *s, const char *block)
{
    for (size_t i = 0; i < s->use->count; i++) {
        const char *key = s->use->items[i].key;
        if (!s->used[i] && strcmp(key, "name") != 0 && strcmp(key, "block") != 0 && strcmp(key, "from") != 0)
            return reject_at(r, &s->use->items[i], "the block '%s' has no $%s; remove '%s', or correct it",
                             block, key, key);
    }
    return true;
}

static bool read_block(reader *r, const scope *s, const fsl_doc *entry, const char *name, int previous)
{
    bool used[FSL_DOCUMENT_MAX_KEYS] = {false};
    scope inner = {.outer = s, .use = entry, .used = used, .depth = s->depth + 1};
    const char *block;
    if (!read_text(r, s, fsl_doc_find(entry, "block"), &block) ||
        !read_inputs(r, s, entry, previous, 1, &inner.input))
        return false;
    const fsl_doc *list = r->own_blocks ? fsl_doc_find(r->own_blocks, block) : NULL;
    if (!list && r->borrowed_blocks) {
        list = fsl_doc_find(r->borrowed_blocks, block);
        if (list) move_to_line(&r->borrowed_blocks->items[list - r->borrowed_blocks->items], entry->line);
    }
    if (!list) return reject_at(r, entry, "no block '%s'; define it under 'blocks'", block);
    if (inner.depth > MAX_BLOCK_DEPTH)
        return reject_at(r, entry, "blocks nest more than %d deep; does '%s' use itself?", MAX_BLOCK_DEPTH,
                         block);
    snprintf(inner.prefix, sizeof inner.prefix, "%s.", name);
    return read_list(r, &inner, list) && require_used(r, &inner, block);
}

enum { NAME_ROOM = FSL_NAME_SIZE - 1 }; /* leaves room for a block's dot */

static bool read_name(reader *r, const scope *s, const fsl_doc *entry, const fsl_doc *value,
                      char out[NAME_ROOM])
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const char *own;
    if (!read_text(r, s, value, &own)) return false;
    if (snprintf(out, NAME_ROOM, "%s%s", s->prefix, own) >= NAME_ROOM || !own[0] || own[strspn(own, letters)])
        return reject_at(r, entry, "'%s%s' cannot be a name; use up to %d letters, digits and any of _.-",
                         s->prefix, own, NAME_ROOM - 1);
    return true;
}

static bool read_named(reader *r, const scope *s, const fsl_doc *entry, const fsl_doc *name_value,
                       int previous)
{
    char name[NAME_ROOM];
    if (!read_name(r, s, entry, name_value, name)) return false;
    return fsl_doc_find(entry, "block") ? read_block(r, s, entry, name, previous)
                                        : read_layer(r, s, entry, name, previous);
}

/* An entry with a list of names stands once for each. */
static bool read_list(reader *r, const scope *s, const fsl_doc *list)
{
    if (list->kind != FSL_DOC_LIST || list->count == 0)
        return reject_at(r, list, "'%s' must be a list of one or more layers", list->key);
    int previous = s->input;
    for (size_t i = 0; i < list->count; i++) {
        const fsl_doc *entry = &list->items[i];
        const fsl_doc *names = fsl_doc_find(entry, "name");
        if (!names || (names->kind == FSL_DOC_LIST && names->count == 0))
            return reject_at(r, entry, "a layer is a map with a name, such as {name: relu, op: relu}");
        bool several = names->kind == FSL_DOC_LIST;
        for (size_t k = 0; k < (several ? names->count : 1); k++) {
            if (!read_named(r, s, entry, several ? &names->items[k] : names, previous)) return false;
            previous = r->graph->layer_count - 1;
        }
    }
    return true;
}

static bool read_init(reader *r, const fsl_doc *value)
{
    static const char *const names[] = {[FSL_INIT_KAIMING_NORMAL] = "kaiming_normal",
                                        [FSL_INIT_UNIFORM] = "uniform",
                                        [FSL_INIT_NORMAL] = "normal"};
    const char *name;
    if (!read_text(r, &(scope){0}, value, &name)) return false;
    for (size_t i = 0; i < FSL_COUNT(names); i++)
        if (strcmp(names[i], name) == 0) {
            r->graph->init = (fsl_init)i;
            return true;
        }
    return reject_unknown(r, value, "init", name, names, FSL_COUNT(names));
}

/* Only a built-in model can lend blocks, so that a model file stays whole inside a weight file. */
static bool borrow_blocks(reader *r, fsl_doc *lender, const fsl_doc *value)
{
    const char *name;
    if (!read_text(r, &(scope){0}, value, &name)) return false;
    const char *text = fsl_builtin_model_text(name);
    if (!text) return reject_at(r, value, "'%s' is not a built-in model; name one, such as resnet18", name);
    if (!fsl_doc_parse(lender, text, name, r->err)) return false;
    r->borrowed_blocks = fsl_doc_find(lender, "blocks");
    return true;
}

static bool read_root(reader *r, const fsl_doc *root, fsl_doc *lender)
{
    static const char *const known[] = {"layers", "blocks", "blocks_from", "init", "head"};
    if (root->kind == FSL_DOC_MAP && !require_known_keys(r, root, known, FSL_COUNT(known))) return false;
    const fsl_doc *layers = fsl_doc_find(root, "layers");
    const fsl_doc *init = fsl_doc_find(root, "init");
    const fsl_doc *blocks_from = fsl_doc_find(root, "blocks_from");
    if (!layers)
        return reject_at(r, root, "a model file needs a list under 'layers'; docs/models.md has the format");
    const fsl_doc *head = fsl_doc_find(root, "head");
    snprintf(r->graph->head_name, sizeof r->graph->head_name, FSL_HEAD_NAME);
    if (head && !read_name(r, &(scope){0}, head, head, r->graph->head_name)) return false;
    r->own_blocks = fsl_doc_find(root, "blocks");
    return (!init || read_init(r, init)) && (!blocks_from || borrow_blocks(r, lender, blocks_from)) &&
           read_list(r, &(scope){0}, layers);
}

bool fsl_model_file_read(fsl_graph *graph, const char *path, fsl_shape input, fsl_error *err)
{
    reader r = {.graph = graph, .path = path, .err = err};
    fsl_layer first = {.name = "input", .op = FSL_OP_INPUT, .inputs = {FSL_NONE, FSL_NONE}, .shape = input};
    fsl_doc root, lender = {0};
    if (!append_layer(&r, &first) || !fsl_doc_parse(&root, graph->source, path, err)) return false;
    bool ok = read_root(&r, &root, &lender);
    fsl_doc_release(&lender);
    fsl_doc_release(&root);
    return ok;
}
