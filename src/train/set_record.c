#include "train/set_record.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/numbers.h"

#define FIRST_LINE "# fsltrain's record of a run's data, format 1: set, class, file, bytes, checksum"
/* The same columns, of sets that a folder's metadata or a column for the split has chosen. */
#define FIRST_LINE_BY_OWN_LIST                                                                               \
    "# fsltrain's record of a run's data, format 2: set, class, file, bytes, checksum"
#define SOURCE_LINE "# the test set's source: "
#define LAST_LINE "# end"

enum { ESCAPED_LENGTH = 3, LINE_SIZE = 2 * ESCAPED_LENGTH * PATH_MAX + 64 };

static const char *const set_names[FSL_RECORDED_SETS] = {"train", "val", "test", "once trained"};

typedef struct {
    int set;
    const char *class_name, *file_name;
    uint32_t size, checksum;
} entry;

static entry entry_of(const fsl_dataset *set, int role, const fsl_item *item)
{
    return (entry){role, set->classes[item->label].name, fsl_item_name(item), item->size, item->key};
}

static fsl_image_hashes hashes_of(const entry *e)
{
    uint64_t class_hash = fsl_hash_text(e->class_name), content = (uint64_t)e->size << 32 | e->checksum;
    uint64_t file = fsl_hash_bytes(class_hash ^ content, e->file_name, strlen(e->file_name));
    return (fsl_image_hashes){
        {[FSL_SAME_CLASS] = class_hash, [FSL_SAME_CONTENT] = content, [FSL_SAME_FILE] = file}};
}

fsl_image_hashes fsl_hash_image(const fsl_dataset *set, const fsl_item *item)
{
    entry e = entry_of(set, 0, item);
    return hashes_of(&e);
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

bool fsl_hash_set_has(const fsl_hash_set *set, uint64_t hash)
{
    return set->count && bsearch(&hash, set->items, set->count, sizeof hash, compare_hashes);
}

size_t fsl_hash_set_shared(const fsl_hash_set *a, const fsl_hash_set *b)
{
    size_t shared = 0;
    for (size_t i = 0; i < a->count; i++)
        shared += fsl_hash_set_has(b, a->items[i]);
    return shared;
}

static bool add_entry(fsl_set_record *record, const entry *e, fsl_error *err)
{
    fsl_image_hashes hashes = hashes_of(e);
    for (fsl_sameness kind = 0; kind < FSL_SAMENESS_COUNT; kind++) {
        fsl_hash_set *set = &record->sets[e->set][kind];
        if (set->count && set->items[set->count - 1] == hashes.by[kind]) continue;
        if (!FSL_RESERVE(set->items, set->capacity, set->count + 1, err)) return false;
        set->items[set->count++] = hashes.by[kind];
    }
    return true;
}

static void sort_hashes(fsl_hash_set *set)
{
    if (!set->count) return;
    qsort(set->items, set->count, sizeof *set->items, compare_hashes);
    size_t kept = 1;
    for (size_t i = 1; i < set->count; i++)
        if (set->items[i] != set->items[kept - 1]) set->items[kept++] = set->items[i];
    set->count = kept;
}

static void sort_record(fsl_set_record *record)
{
    for (int set = 0; set < FSL_RECORDED_SETS; set++)
        for (fsl_sameness kind = 0; kind < FSL_SAMENESS_COUNT; kind++)
            sort_hashes(&record->sets[set][kind]);
}

static size_t file_count(const fsl_dataset *set)
{
    return set && set->kind == FSL_SOURCE_FILES ? set->count : 0;
}

bool fsl_set_record_of(fsl_set_record *out, fsl_dataset *const sets[FSL_SET_COUNT], fsl_error *err)
{
    *out = (fsl_set_record){0};
    for (int role = 0; role < FSL_SET_COUNT; role++)
        for (size_t i = 0; i < file_count(sets[role]); i++) {
            entry e = entry_of(sets[role], role, &sets[role]->items[i]);
            if (!add_entry(out, &e, err)) return false;
        }
    sort_record(out);
    return true;
}

void fsl_set_record_release(fsl_set_record *record)
{
    for (int set = 0; set < FSL_RECORDED_SETS; set++)
        for (fsl_sameness kind = 0; kind < FSL_SAMENESS_COUNT; kind++)
            free(record->sets[set][kind].items);
    *record = (fsl_set_record){0};
}

/* A name may hold tabs and line ends, so control characters are written as in a URL. */
static void write_name(FILE *stream, const char *name, char after)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at < ' ' || *at == '%')
            fprintf(stream, "%%%02X", *at);
        else
            fputc(*at, stream);
    fputc(after, stream);
}

static const char *unescaped(char *name)
{
    char *to = name;
    for (const char *from = name; *from; to++) {
        bool is_escape = from[0] == '%' && from[1] && from[2];
        *to = (char)(is_escape ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        from += is_escape ? ESCAPED_LENGTH : 1;
    }
    *to = '\0';
    return name;
}

static void write_entry(FILE *stream, const entry *e)
{
    write_name(stream, set_names[e->set], '\t');
    write_name(stream, e->class_name, '\t');
    write_name(stream, e->file_name, '\t');
    fprintf(stream, "%" PRIu32 "\t%08" PRIx32 "\n", e->size, e->checksum);
}

static bool parse_number(uint32_t *out, const char *text, int base)
{
    char *end;
    *out = (uint32_t)strtoul(text, &end, base);
    return end != text && !*end;
}

/* *out points into `line`. */
static bool parse_entry(entry *out, char *line)
{
    enum { SET, CLASS, NAME, SIZE, CHECKSUM, FIELDS };
    char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        if (!(fields[i] = strsep(&line, "\t"))) return false;
    *out = (entry){.class_name = unescaped(fields[CLASS]), .file_name = unescaped(fields[NAME])};
    while (out->set < FSL_RECORDED_SETS && strcmp(fields[SET], set_names[out->set]) != 0)
        out->set++;
    return out->set < FSL_RECORDED_SETS && parse_number(&out->size, fields[SIZE], 10) &&
           parse_number(&out->checksum, fields[CHECKSUM], 16);
}

typedef struct {
    FILE *stream;
    char line[LINE_SIZE];
    uint64_t test_source;
    bool by_own_list;
    bool ended; /* at the last line, so nothing is missing */
} reader;

static bool next_line(reader *in)
{
    if (!fgets(in->line, sizeof in->line, in->stream)) return false;
    in->line[strcspn(in->line, "\r\n")] = '\0';
    return true;
}

static bool read_opening(reader *in)
{
    if (!next_line(in)) return false;
    in->by_own_list = strcmp(in->line, FIRST_LINE_BY_OWN_LIST) == 0;
    if (!in->by_own_list && strcmp(in->line, FIRST_LINE) != 0) return false;
    if (!next_line(in) || strncmp(in->line, SOURCE_LINE, strlen(SOURCE_LINE)) != 0) return false;
    in->test_source = fsl_hash_text(unescaped(in->line + strlen(SOURCE_LINE)));
    return true;
}

static bool next_entry(reader *in, entry *out)
{
    if (!next_line(in)) return false;
    in->ended = strcmp(in->line, LAST_LINE) == 0;
    return !in->ended && parse_entry(out, in->line);
}

static bool open_reader(reader *in, const char *path, fsl_error *err)
{
    *in = (reader){.stream = fopen(path, "re")};
    if (in->stream) return true;
    return fsl_reject(err, "%s: cannot open it (%s)", path, strerror(errno));
}

bool fsl_set_record_read(fsl_set_record *out, const char *path, fsl_error *err)
{
    *out = (fsl_set_record){0};
    reader in;
    if (!open_reader(&in, path, err)) return false;
    bool ok = true;
    entry e;
    for (bool opened = read_opening(&in); ok && opened && next_entry(&in, &e);)
        ok = add_entry(out, &e, err);
    fclose(in.stream);
    out->test_source = in.test_source;
    sort_record(out);
    if (!ok) return false;
    if (in.ended) return true;
    return fsl_reject(err, "%s: it is damaged, or of a newer format", path);
}

bool fsl_set_record_peek(bool *by_own_list, uint64_t *test_source, const char *path)
{
    reader in;
    fsl_error unreadable;
    if (!open_reader(&in, path, &unreadable)) return false;
    bool is_record = read_opening(&in);
    fclose(in.stream);
    *by_own_list = in.by_own_list;
    *test_source = in.test_source;
    return is_record;
}

static bool copy_once_trained(FILE *stream, const char *path, const fsl_hash_set *still_trained,
                              fsl_error *err)
{
    reader in;
    if (!open_reader(&in, path, err)) return false;
    entry e;
    for (bool opened = read_opening(&in); opened && next_entry(&in, &e);) {
        bool was_trained = e.set == FSL_SET_TRAIN || e.set == FSL_SET_ONCE_TRAINED;
        e.set = FSL_SET_ONCE_TRAINED;
        if (was_trained && !fsl_hash_set_has(still_trained, hashes_of(&e).by[FSL_SAME_FILE]))
            write_entry(stream, &e);
    }
    fclose(in.stream);
    return true;
}

bool fsl_set_record_write(const char *path, fsl_dataset *const sets[FSL_SET_COUNT], const char *test_source,
                          bool adds, fsl_error *err)
{
    fsl_output_file file;
    if (!fsl_output_open(&file, path, err)) return false;
    bool by_own_list = false;
    for (int role = 0; role < FSL_SET_COUNT; role++)
        by_own_list |= sets[role] && sets[role]->by_own_list;
    fprintf(file.stream, "%s\n" SOURCE_LINE, by_own_list ? FIRST_LINE_BY_OWN_LIST : FIRST_LINE);
    write_name(file.stream, test_source, '\n');
    for (int role = 0; role < FSL_SET_COUNT; role++)
        for (size_t i = 0; i < file_count(sets[role]); i++) {
            entry e = entry_of(sets[role], role, &sets[role]->items[i]);
            write_entry(file.stream, &e);
        }
    fsl_set_record now = {0};
    bool ok = true;
    if (adds) {
        ok = fsl_set_record_of(&now, sets, err);
        if (ok) ok = copy_once_trained(file.stream, path, &now.sets[FSL_SET_TRAIN][FSL_SAME_FILE], err);
    }
    fputs(LAST_LINE "\n", file.stream);
    if (ok) ok = fsl_output_commit(&file, err);
    fsl_output_discard(&file);
    fsl_set_record_release(&now);
    return ok;
}
