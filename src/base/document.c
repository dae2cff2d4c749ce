#include "base/document.h"

#include <assert.h>
#include <string.h>
#include <yaml.h>

#include "base/alloc.h"
#include "base/numbers.h"

typedef struct {
    char *name;
    fsl_doc value;
} anchor;

typedef struct {
    yaml_parser_t yaml;
    const char *name;
    char *text;
    anchor *anchors;
    size_t anchor_count, anchor_capacity;
    size_t nodes, text_bytes;
    fsl_error *err;
} parser;

enum { MAX_TEXT_BYTES = 16 * FSL_DOCUMENT_MAX_BYTES };

void fsl_doc_release(fsl_doc *doc)
{
    for (size_t i = 0; i < doc->count; i++)
        fsl_doc_release(&doc->items[i]);
    free(doc->items);
    free(doc->key);
    free(doc->text);
    *doc = (fsl_doc){0};
}

const fsl_doc *fsl_doc_find(const fsl_doc *map, const char *key)
{
    for (size_t i = 0; map->kind == FSL_DOC_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0) return &map->items[i];
    return NULL;
}

static bool is_indented_by_tab(const char *text, size_t line_index)
{
    for (; *text && line_index; text++)
        line_index -= *text == '\n';
    return text[strspn(text, " ")] == '\t';
}

static bool next_event(parser *p, yaml_event_t *event)
{
    if (yaml_parser_parse(&p->yaml, event)) return true;
    if (p->yaml.error == YAML_MEMORY_ERROR) return fsl_fail(p->err, "%s: out of memory", p->name);
    if (p->yaml.error == YAML_READER_ERROR)
        return fsl_reject(p->err, "%s: %s at byte %zu; save it as UTF-8 text", p->name, p->yaml.problem,
                          p->yaml.problem_offset);
    if (is_indented_by_tab(p->text, p->yaml.problem_mark.line))
        return fsl_reject(p->err, "%s:%zu: YAML does not allow a tab in the indentation; use spaces", p->name,
                          p->yaml.problem_mark.line + 1);
    return fsl_reject(p->err,
                      "%s:%zu: not valid YAML: %s; indent with spaces, close each bracket, and put text that "
                      "holds ':', '#' or '\\' in single quotes",
                      p->name, p->yaml.problem_mark.line + 1, p->yaml.problem);
}

static bool count_node(parser *p, int line, int depth)
{
    if (depth > FSL_DOCUMENT_MAX_DEPTH)
        return fsl_reject(p->err, "%s:%d: nested more than %d deep; flatten it", p->name, line,
                          FSL_DOCUMENT_MAX_DEPTH);
    if (++p->nodes > FSL_DOCUMENT_MAX_NODES || p->text_bytes > MAX_TEXT_BYTES)
        return fsl_reject(p->err,
                          "%s:%d: more than %d values or %d MiB, counting each use of an alias; shorten it",
                          p->name, line, FSL_DOCUMENT_MAX_NODES, MAX_TEXT_BYTES >> 20);
    return true;
}

static bool copy_text(parser *p, char **out, const char *text)
{
    if (!text) return true;
    p->text_bytes += strlen(text);
    *out = fsl_strdup(text, p->err);
    return *out != NULL;
}

/* On failure *out is partly built, and can be released. */
static bool copy_node(parser *p, fsl_doc *out, const fsl_doc *from, int depth)
{
    *out = (fsl_doc){.kind = from->kind, .line = from->line};
    if (!count_node(p, from->line, depth) || !copy_text(p, &out->key, from->key) ||
        !copy_text(p, &out->text, from->text))
        return false;
    if (from->count == 0) return true;
    out->items = fsl_calloc(from->count, sizeof *out->items, p->err);
    if (!out->items) return false;
    out->count = from->count;
    for (size_t i = 0; i < from->count; i++)
        if (!copy_node(p, &out->items[i], &from->items[i], depth + 1)) return false;
    return true;
}

static bool remember_anchor(parser *p, const yaml_char_t *name, const fsl_doc *value)
{
    if (!name) return true;
    if (!FSL_RESERVE(p->anchors, p->anchor_capacity, p->anchor_count + 1, p->err)) return false;
    anchor *entry = &p->anchors[p->anchor_count++];
    *entry = (anchor){0};
    return copy_text(p, &entry->name, (const char *)name) && copy_node(p, &entry->value, value, 0);
}

static bool expand_alias(parser *p, fsl_doc *out, const char *name, int depth)
{
    for (size_t i = p->anchor_count; i-- > 0;)
        if (strcmp(p->anchors[i].name, name) == 0) return copy_node(p, out, &p->anchors[i].value, depth);
    return fsl_reject(p->err, "%s:%d: *%s refers to no &%s above it; define it, or quote the text", p->name,
                      out->line, name, name);
}

static bool read_scalar(parser *p, fsl_doc *out, const yaml_event_t *event)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return fsl_reject(p->err, "%s:%d: a value holds a NUL character; remove it", p->name, out->line);
    out->kind = FSL_DOC_SCALAR;
    for (size_t i = 0; i < FSL_COUNT(nulls); i++)
        if (event->data.scalar.plain_implicit && strcmp(text, nulls[i]) == 0) out->kind = FSL_DOC_NULL;
    return copy_text(p, &out->text, text);
}

static bool read_node(parser *p, fsl_doc *out, const yaml_event_t *event, int depth);

/* Reads nodes up to the end of a list or map; a map's keys and values alternate. */
static bool read_items(parser *p, fsl_doc *out, int depth)
{
    size_t capacity = 0;
    for (;;) {
        yaml_event_t event;
        if (!next_event(p, &event)) return false;
        bool ended = event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        bool ok = ended || (FSL_RESERVE(out->items, capacity, out->count + 1, p->err) &&
                            read_node(p, &out->items[out->count++], &event, depth + 1));
        yaml_event_delete(&event);
        if (ended || !ok) return ok;
    }
}

static bool pair_keys_with_values(parser *p, fsl_doc *map)
{
    for (size_t i = 0; i < map->count; i += 2)
        if (!map->items[i].text)
            return fsl_reject(p->err, "%s:%d: a key must be plain text, not a list or a map", p->name,
                              map->items[i].line);
    map->count /= 2;
    for (size_t i = 0; i < map->count; i++) {
        fsl_doc key = map->items[2 * i];
        map->items[i] = map->items[2 * i + 1];
        map->items[i].key = key.text;
        map->items[i].line = key.line;
    }
    return true;
}

static bool refuse_repeated_keys(parser *p, const fsl_doc *map)
{
    if (map->count > FSL_DOCUMENT_MAX_KEYS)
        return fsl_reject(p->err, "%s:%d: a map has more than %d keys; shorten it", p->name, map->line,
                          FSL_DOCUMENT_MAX_KEYS);
    for (size_t i = 0; i < map->count; i++) {
        const fsl_doc *item = &map->items[i];
        const fsl_doc *first = fsl_doc_find(map, item->key);
        if (first != item)
            return fsl_reject(p->err, "%s:%d: '%s' is repeated from line %d; keep one of them", p->name,
                              item->line, item->key, first->line);
    }
    return true;
}

/* Moves into `map` the items of `source` whose keys it lacks. */
static bool merge_map(parser *p, fsl_doc *map, fsl_doc *source)
{
    if (source->kind != FSL_DOC_MAP)
        return fsl_reject(p->err, "%s:%d: '<<' takes a map, or a list of maps", p->name, source->line);
    size_t capacity = map->count;
    if (!FSL_RESERVE(map->items, capacity, map->count + source->count, p->err)) return false;
    for (size_t i = 0; i < source->count; i++)
        if (!fsl_doc_find(map, source->items[i].key)) {
            map->items[map->count++] = source->items[i];
            source->items[i] = (fsl_doc){0};
        }
    return refuse_repeated_keys(p, map);
}

static bool apply_merge(parser *p, fsl_doc *map)
{
    const fsl_doc *found = fsl_doc_find(map, "<<");
    if (!found) return true;
    assert(map->items);
    size_t at = (size_t)(found - map->items);
    fsl_doc merged = *found;
    memmove(&map->items[at], &map->items[at + 1], (--map->count - at) * sizeof *map->items);

    bool ok = merged.kind == FSL_DOC_LIST || merge_map(p, map, &merged);
    for (size_t i = 0; ok && merged.kind == FSL_DOC_LIST && i < merged.count; i++)
        ok = merge_map(p, map, &merged.items[i]);
    fsl_doc_release(&merged);
    return ok;
}

/* On failure *out is partly built, and can be released. */
static bool read_node(parser *p, fsl_doc *out, const yaml_event_t *event, int depth)
{
    *out = (fsl_doc){.line = (int)event->start_mark.line + 1};
    if (!count_node(p, out->line, depth)) return false;
    switch (event->type) {
    case YAML_ALIAS_EVENT: return expand_alias(p, out, (const char *)event->data.alias.anchor, depth);
    case YAML_SEQUENCE_START_EVENT:
        out->kind = FSL_DOC_LIST;
        return read_items(p, out, depth) && remember_anchor(p, event->data.sequence_start.anchor, out);
    case YAML_MAPPING_START_EVENT:
        out->kind = FSL_DOC_MAP;
        return read_items(p, out, depth) && pair_keys_with_values(p, out) && refuse_repeated_keys(p, out) &&
               apply_merge(p, out) && remember_anchor(p, event->data.mapping_start.anchor, out);
    default: return read_scalar(p, out, event) && remember_anchor(p, event->data.scalar.anchor, out);
    }
}

/* Empty documents, such as a closing `---` leaves, are passed over. */
static bool read_document(parser *p, fsl_doc *out, const yaml_event_t *event)
{
    fsl_doc root;
    bool ok = read_node(p, &root, event, 0);
    if (ok && out->kind == FSL_DOC_NULL) {
        fsl_doc_release(out);
        *out = root;
        return true;
    }
    if (ok && root.kind != FSL_DOC_NULL)
        ok = fsl_reject(p->err, "%s:%d: a second YAML document starts here; remove the '---' above it",
                        p->name, root.line);
    fsl_doc_release(&root);
    return ok;
}

static bool read_stream(parser *p, fsl_doc *out)
{
    for (;;) {
        yaml_event_t event;
        if (!next_event(p, &event)) return false;
        bool ended = event.type == YAML_STREAM_END_EVENT;
        bool framing = ended || event.type == YAML_STREAM_START_EVENT ||
                       event.type == YAML_DOCUMENT_START_EVENT || event.type == YAML_DOCUMENT_END_EVENT;
        bool ok = framing || read_document(p, out, &event);
        yaml_event_delete(&event);
        if (ended || !ok) return ok;
    }
}

/* Text from a web page has no-break spaces. Those before a line's value become the spaces that they look
 * like; a value keeps its own. */
static void mend_spaces(char *text)
{
    bool in_value = false, after_key = false;
    for (const char *from = text; (*text = *from); text++, from++) {
        if (!in_value && strncmp(from, "\xc2\xa0", 2) == 0) {
            *text = ' ';
            from++;
        }
        in_value = *text != '\n' && (in_value || strchr("\"'", *text) || (after_key && *text != ' '));
        after_key = *text != '\n' && (after_key || *text == ':' || (*text == '-' && from[1] == ' '));
    }
}

bool fsl_doc_parse(fsl_doc *out, const char *text, const char *name, fsl_error *err)
{
    *out = (fsl_doc){.line = 1};
    size_t length = strlen(text);
    if (length > FSL_DOCUMENT_MAX_BYTES)
        return fsl_reject(err, "%s: longer than %d MiB; shorten it", name, FSL_DOCUMENT_MAX_BYTES >> 20);
    parser p = {.name = name, .text = fsl_strdup(text, err), .err = err};
    if (!p.text || !yaml_parser_initialize(&p.yaml)) {
        free(p.text);
        return fsl_fail(err, "%s: out of memory", name);
    }
    mend_spaces(p.text);
    yaml_parser_set_input_string(&p.yaml, (const unsigned char *)p.text, strlen(p.text));

    bool ok = read_stream(&p, out);
    for (size_t i = 0; i < p.anchor_count; i++) {
        free(p.anchors[i].name);
        fsl_doc_release(&p.anchors[i].value);
    }
    free(p.anchors);
    yaml_parser_delete(&p.yaml);
    free(p.text);
    if (!ok) fsl_doc_release(out);
    return ok;
}
