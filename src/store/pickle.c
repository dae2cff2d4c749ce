/* The opcodes are those of Python's pickletools, protocols 2 to 5. */
#include "store/pickle.h"

#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

#define WAY_OUT "in Python, save the weights alone with torch.save(model.state_dict(), path)"

typedef enum { ORDERED_DICT, REBUILD_TENSOR, REBUILD_PARAMETER } function;

static const struct {
    const char *module, *name;
    fsl_pickle_kind kind;
    int meaning;
} allowed_names[] = {
    {"collections", "OrderedDict", FSL_PICKLE_FUNCTION, ORDERED_DICT},
    {"torch._utils", "_rebuild_tensor_v2", FSL_PICKLE_FUNCTION, REBUILD_TENSOR},
    {"torch._utils", "_rebuild_parameter", FSL_PICKLE_FUNCTION, REBUILD_PARAMETER},
    {"torch", "FloatStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_F32},
    {"torch", "HalfStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_F16},
    {"torch", "BFloat16Storage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_BF16},
    {"torch", "DoubleStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_F64},
    {"torch", "LongStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_OTHER},
    {"torch", "IntStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_OTHER},
    {"torch", "ShortStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_OTHER},
    {"torch", "CharStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_OTHER},
    {"torch", "ByteStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_OTHER},
    {"torch", "BoolStorage", FSL_PICKLE_STORAGE_TYPE, FSL_STORED_OTHER},
};

typedef struct {
    fsl_pickle_id *items;
    size_t count, capacity;
} id_list;

typedef struct {
    fsl_pickle *pickle;
    const unsigned char *bytes;
    size_t size, at;
    id_list stack, memo;
    id_list marks; /* heights of the stack */
    fsl_error *err;
} reader;

static bool malformed(const reader *r)
{
    return fsl_reject(r->err, "its pickle is malformed near byte %zu" FSL_DAMAGED_ADVICE, r->at);
}

static bool too_large(const reader *r)
{
    return fsl_reject(r->err, "its pickle is over the limit of %d values; " WAY_OUT, FSL_PICKLE_MAX_VALUES);
}

static bool take(reader *r, const unsigned char **bytes, size_t count)
{
    if (count > r->size - r->at) return malformed(r);
    *bytes = r->bytes + r->at;
    r->at += count;
    return true;
}

static bool append(reader *r, id_list *list, size_t id)
{
    if (list->count == FSL_PICKLE_MAX_VALUES) return too_large(r);
    if (!FSL_RESERVE(list->items, list->capacity, list->count + 1, r->err)) return false;
    list->items[list->count++] = (fsl_pickle_id)id;
    return true;
}

static bool push(reader *r, fsl_pickle_value value)
{
    fsl_pickle *pickle = r->pickle;
    if (pickle->count == FSL_PICKLE_MAX_VALUES) return too_large(r);
    if (!FSL_RESERVE(pickle->values, pickle->capacity, pickle->count + 1, r->err)) return false;
    pickle->values[pickle->count] = value;
    return append(r, &r->stack, pickle->count++);
}

/* Whether the stack has `count` values above its last mark. */
static bool holds(const reader *r, size_t count)
{
    size_t floor = r->marks.count ? r->marks.items[r->marks.count - 1] : 0;
    return r->stack.count - floor >= count || malformed(r);
}

/* Valid until the next push. */
static fsl_pickle_value *peek(const reader *r, size_t depth)
{
    return &r->pickle->values[r->stack.items[r->stack.count - 1 - depth]];
}

/* Removes the last mark and counts the values above it. */
static bool close_mark(reader *r, size_t *count)
{
    if (!r->marks.count) return malformed(r);
    *count = r->stack.count - r->marks.items[--r->marks.count];
    return true;
}

/* Each of the following carries out an opcode with its argument. */

static bool ignore(reader *r, size_t argument)
{
    (void)r;
    (void)argument;
    return true;
}

static bool push_empty(reader *r, size_t kind)
{
    return push(r, (fsl_pickle_value){.kind = (fsl_pickle_kind)kind});
}

static bool push_skipped(reader *r, size_t length)
{
    const unsigned char *bytes;
    return take(r, &bytes, length) && push_empty(r, FSL_PICKLE_OTHER);
}

static bool push_unsigned(reader *r, size_t value)
{
    return push(r, (fsl_pickle_value){.kind = FSL_PICKLE_INTEGER, .integer = (int64_t)value});
}

static bool push_signed(reader *r, size_t length)
{
    if (length > sizeof(int64_t)) return push_skipped(r, length);
    const unsigned char *bytes;
    if (!take(r, &bytes, length)) return false;
    int64_t value = length && bytes[length - 1] >= 0x80 ? -1 : 0;
    memcpy(&value, bytes, length);
    return push(r, (fsl_pickle_value){.kind = FSL_PICKLE_INTEGER, .integer = value});
}

static bool push_text(reader *r, size_t length)
{
    const unsigned char *bytes;
    return take(r, &bytes, length) &&
           push(r, (fsl_pickle_value){.kind = FSL_PICKLE_TEXT, .text = (const char *)bytes, .count = length});
}

static bool mark(reader *r, size_t unused)
{
    (void)unused;
    return append(r, &r->marks, r->stack.count);
}

/* Python numbers its memo densely, so an index is either an old one or the next. */
static bool remember(reader *r, size_t index)
{
    if (!holds(r, 1)) return false;
    if (index > r->memo.count) return malformed(r);
    fsl_pickle_id top = r->stack.items[r->stack.count - 1];
    if (index == r->memo.count) return append(r, &r->memo, top);
    r->memo.items[index] = top;
    return true;
}

static bool remember_next(reader *r, size_t unused)
{
    (void)unused;
    return remember(r, r->memo.count);
}

static bool recall(reader *r, size_t index)
{
    return index < r->memo.count ? append(r, &r->stack, r->memo.items[index]) : malformed(r);
}

static bool make_tuple(reader *r, size_t count)
{
    if (!holds(r, count)) return false;
    r->stack.count -= count;
    if (!count) return push_empty(r, FSL_PICKLE_TUPLE);
    fsl_pickle_id *items = fsl_duplicate(r->stack.items + r->stack.count, count, sizeof *items, r->err);
    if (!items || !push_empty(r, FSL_PICKLE_TUPLE)) {
        free(items);
        return false;
    }
    *peek(r, 0) = (fsl_pickle_value){.kind = FSL_PICKLE_TUPLE, .items = items, .count = count};
    return true;
}

static bool add_to_list(reader *r, size_t count)
{
    if (!holds(r, count + 1)) return false;
    r->stack.count -= count;
    return peek(r, 0)->kind == FSL_PICKLE_LIST || malformed(r);
}

static bool add_to_dict(reader *r, size_t count)
{
    if (!holds(r, count + 1)) return false;
    r->stack.count -= count;
    fsl_pickle_value *dict = peek(r, 0);
    if (dict->kind != FSL_PICKLE_DICT || count % 2) return malformed(r);
    if (!FSL_RESERVE(dict->items, dict->capacity, dict->count + count, r->err)) return false;
    for (size_t i = 0; i < count; i++)
        dict->items[dict->count++] = r->stack.items[r->stack.count + i];
    return true;
}

/* The only state is an OrderedDict's attributes, such as _metadata, which say nothing of the weights. */
static bool drop_state(reader *r, size_t unused)
{
    (void)unused;
    if (!holds(r, 2)) return false;
    r->stack.count--;
    return peek(r, 0)->kind == FSL_PICKLE_DICT || malformed(r);
}

/* Replaces the two texts on top by the name that they spell. */
static bool look_up(reader *r, size_t unused)
{
    (void)unused;
    if (!holds(r, 2)) return false;
    const fsl_pickle_value *module = peek(r, 1), *name = peek(r, 0);
    if (module->kind != FSL_PICKLE_TEXT || name->kind != FSL_PICKLE_TEXT) return malformed(r);
    r->stack.count -= 2;
    for (size_t i = 0; i < FSL_COUNT(allowed_names); i++)
        if (fsl_pickle_text_is(module, allowed_names[i].module) &&
            fsl_pickle_text_is(name, allowed_names[i].name))
            return push(
                r, (fsl_pickle_value){.kind = allowed_names[i].kind, .integer = allowed_names[i].meaning});
    return fsl_reject(r->err, "its pickle names %.*s.%.*s, and fsltrain runs no code from a file; " WAY_OUT,
                      (int)FSL_MIN(module->count, 200), module->text, (int)FSL_MIN(name->count, 200),
                      name->text);
}

static bool push_line(reader *r)
{
    const unsigned char *end = memchr(r->bytes + r->at, '\n', r->size - r->at);
    if (!end) return malformed(r);
    if (!push_text(r, end - (r->bytes + r->at))) return false;
    r->at++;
    return true;
}

static bool look_up_lines(reader *r, size_t lines)
{
    for (size_t i = 0; i < lines; i++)
        if (!push_line(r)) return false;
    return look_up(r, 0);
}

/* Replaces the tuple on top by a value of `kind` with its first few items. */
static bool wrap_tuple(reader *r, size_t kind)
{
    enum { ITEMS_USED = 7 }; /* bounded, since a remembered tuple can be wrapped any number of times */
    if (!holds(r, 1)) return false;
    fsl_pickle_value tuple = *peek(r, 0);
    if (tuple.kind != FSL_PICKLE_TUPLE) return malformed(r);
    r->stack.count--;
    size_t count = FSL_MIN(tuple.count, ITEMS_USED);
    for (size_t i = 0; i < count; i++)
        if (!append(r, &r->stack, tuple.items[i])) return false;
    if (!make_tuple(r, count)) return false;
    peek(r, 0)->kind = (fsl_pickle_kind)kind;
    return true;
}

static bool record_call(reader *r, size_t unused)
{
    (void)unused;
    if (!holds(r, 2)) return false;
    const fsl_pickle_value *callee = peek(r, 1), *arguments = peek(r, 0);
    if (callee->kind != FSL_PICKLE_FUNCTION || arguments->kind != FSL_PICKLE_TUPLE) return malformed(r);
    fsl_pickle_id arguments_id = r->stack.items[r->stack.count - 1];
    r->stack.count -= 2;
    if (callee->integer == REBUILD_TENSOR)
        return append(r, &r->stack, arguments_id) && wrap_tuple(r, FSL_PICKLE_TENSOR);
    if (callee->integer == ORDERED_DICT)
        return arguments->count ? malformed(r) : push_empty(r, FSL_PICKLE_DICT);
    return arguments->count ? append(r, &r->stack, arguments->items[0]) : malformed(r);
}

enum { STOP = '.', UP_TO_MARK = -1 };

static const struct {
    bool (*run)(reader *r, size_t argument);
    int operand_bytes; /* the argument follows in this many bytes; or is counted UP_TO_MARK; or else is: */
    size_t argument;
} opcodes[256] = {
    [0x80] = {ignore, 1, 0},                    /* PROTO */
    [0x95] = {ignore, 8, 0},                    /* FRAME */
    ['('] = {mark, 0, 0},                       /* MARK */
    ['N'] = {push_skipped, 0, 0},               /* NONE */
    ['G'] = {push_skipped, 0, 8},               /* BINFLOAT */
    ['C'] = {push_skipped, 1, 0},               /* SHORT_BINBYTES */
    ['B'] = {push_skipped, 4, 0},               /* BINBYTES */
    [0x88] = {push_unsigned, 0, 1},             /* NEWTRUE */
    [0x89] = {push_unsigned, 0, 0},             /* NEWFALSE */
    ['K'] = {push_unsigned, 1, 0},              /* BININT1 */
    ['M'] = {push_unsigned, 2, 0},              /* BININT2 */
    ['J'] = {push_signed, 0, 4},                /* BININT */
    [0x8a] = {push_signed, 1, 0},               /* LONG1 */
    [0x8c] = {push_text, 1, 0},                 /* SHORT_BINUNICODE */
    ['X'] = {push_text, 4, 0},                  /* BINUNICODE */
    [')'] = {make_tuple, 0, 0},                 /* EMPTY_TUPLE */
    [0x85] = {make_tuple, 0, 1},                /* TUPLE1 */
    [0x86] = {make_tuple, 0, 2},                /* TUPLE2 */
    [0x87] = {make_tuple, 0, 3},                /* TUPLE3 */
    ['t'] = {make_tuple, UP_TO_MARK, 0},        /* TUPLE */
    [']'] = {push_empty, 0, FSL_PICKLE_LIST},   /* EMPTY_LIST */
    ['a'] = {add_to_list, 0, 1},                /* APPEND */
    ['e'] = {add_to_list, UP_TO_MARK, 0},       /* APPENDS */
    ['}'] = {push_empty, 0, FSL_PICKLE_DICT},   /* EMPTY_DICT */
    ['s'] = {add_to_dict, 0, 2},                /* SETITEM */
    ['u'] = {add_to_dict, UP_TO_MARK, 0},       /* SETITEMS */
    ['q'] = {remember, 1, 0},                   /* BINPUT */
    ['r'] = {remember, 4, 0},                   /* LONG_BINPUT */
    [0x94] = {remember_next, 0, 0},             /* MEMOIZE */
    ['h'] = {recall, 1, 0},                     /* BINGET */
    ['j'] = {recall, 4, 0},                     /* LONG_BINGET */
    ['c'] = {look_up_lines, 0, 2},              /* GLOBAL */
    [0x93] = {look_up, 0, 0},                   /* STACK_GLOBAL */
    ['R'] = {record_call, 0, 0},                /* REDUCE */
    ['b'] = {drop_state, 0, 0},                 /* BUILD */
    ['Q'] = {wrap_tuple, 0, FSL_PICKLE_STORAGE} /* BINPERSID */
};

static bool run_opcode(reader *r, unsigned char code)
{
    if (!opcodes[code].run)
        return fsl_reject(r->err,
                          "its pickle has opcode 0x%02x at byte %zu, which no state dict needs; " WAY_OUT,
                          code, r->at - 1);
    size_t argument = opcodes[code].argument;
    int operand_bytes = opcodes[code].operand_bytes;
    if (operand_bytes == UP_TO_MARK) {
        if (!close_mark(r, &argument)) return false;
    } else {
        const unsigned char *operand;
        if (!take(r, &operand, operand_bytes)) return false;
        memcpy(&argument, operand, operand_bytes);
    }
    return opcodes[code].run(r, argument);
}

static bool run_to_stop(reader *r)
{
    const unsigned char *code;
    while (take(r, &code, 1)) {
        if (*code == STOP) return holds(r, 1);
        if (!run_opcode(r, *code)) break;
    }
    return false;
}

bool fsl_pickle_parse(fsl_pickle *out, const unsigned char *bytes, size_t size, fsl_error *err)
{
    *out = (fsl_pickle){0};
    reader r = {.pickle = out, .bytes = bytes, .size = size, .err = err};
    bool ok = run_to_stop(&r);
    if (ok) out->root = r.stack.items[r.stack.count - 1];
    free(r.stack.items);
    free(r.memo.items);
    free(r.marks.items);
    return ok;
}

void fsl_pickle_release(fsl_pickle *pickle)
{
    for (size_t i = 0; i < pickle->count; i++)
        free(pickle->values[i].items);
    free(pickle->values);
    *pickle = (fsl_pickle){0};
}

const fsl_pickle_value *fsl_pickle_item(const fsl_pickle *pickle, const fsl_pickle_value *container,
                                        size_t index, fsl_pickle_kind kind)
{
    if (!container || !container->items || index >= container->count) return NULL;
    const fsl_pickle_value *item = &pickle->values[container->items[index]];
    return item->kind == kind ? item : NULL;
}

bool fsl_pickle_text_is(const fsl_pickle_value *value, const char *text)
{
    return value && value->kind == FSL_PICKLE_TEXT && value->count == strlen(text) &&
           memcmp(value->text, text, value->count) == 0;
}
