#include "fewshot/episode_file.h"

#include <limits.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/option.h"
#include "base/units.h"
#include "data/index/csv_fields.h"
#include "fewshot/image_finder.h"
#include "report/csv.h"

enum { EPISODE, ROLE, CLASS, PATH, COLUMNS, FIELD_BYTES = FSL_LIST_MAX_FIELD_BYTES + 1 };
static const char *const COLUMN_NAMES[COLUMNS] = {"episode", "role", "class", "path"};
static const char *const ROLE_NAMES[2] = {"support", "query"};

typedef struct {
    fsl_csv csv;
    const fsl_dataset *set;
    long long number;
} writer;

static bool write_episode(void *context, size_t index, const fsl_episode *episode, fsl_error *err)
{
    (void)index, (void)err;
    writer *out = context;
    out->number++;
    for (size_t place = 0; place < episode->support + episode->queries; place++) {
        const fsl_item *item = &out->set->items[episode->items[place]];
        fsl_short_text generated;
        fsl_csv_integer(&out->csv, out->number);
        fsl_csv_text(&out->csv, ROLE_NAMES[place >= episode->support]);
        fsl_csv_text(&out->csv, out->set->classes[item->label].name);
        fsl_csv_text(&out->csv, fsl_item_path(item, &generated));
        fsl_csv_end_row(&out->csv);
    }
    return true;
}

bool fsl_episodes_write(FILE *stream, const fsl_episodes *groups, size_t group_count, fsl_error *err)
{
    writer out = {.csv.stream = stream, .set = groups->set};
    for (size_t column = 0; column < COLUMNS; column++)
        fsl_csv_text(&out.csv, COLUMN_NAMES[column]);
    fsl_csv_end_row(&out.csv);
    for (size_t group = 0; group < group_count; group++)
        if (!fsl_episodes_visit(&groups[group], write_episode, &out, err)) return false;
    return true;
}

typedef struct {
    int64_t episode;
    bool is_query;
    size_t item, line;
} row;

typedef struct {
    fsl_episode_list *list;
    fsl_image_finder finder;
    fsl_csv_cursor cursor;
    size_t columns[COLUMNS];
    row *rows;
    size_t row_count, row_capacity;
    size_t *shots;    /* by class of the set: its support images in the episode in hand */
    int32_t *ways;    /* likewise: its label, if it has any */
    size_t *supports; /* by item: 1 + the last episode in which it was support */
} reader;

static bool read_header(reader *in, const char *text, fsl_error *err)
{
    for (const char *separator = ",;\t"; *separator; separator++) {
        in->cursor = (fsl_csv_cursor){.at = text, .line = 1, .separator = *separator};
        unsigned found = 0;
        char field[FIELD_BYTES];
        for (size_t at = 0; !in->cursor.row_ended && fsl_csv_read_field(&in->cursor, field); at++)
            for (int column = 0; column < COLUMNS; column++)
                if (strcasecmp(field, COLUMN_NAMES[column]) == 0) {
                    in->columns[column] = at;
                    found |= 1U << column;
                }
        if (found == (1U << COLUMNS) - 1 && !in->cursor.problem) return true;
    }
    return fsl_reject(err,
                      "%s: its first line must name the columns episode, role, class and path; "
                      "%s writes an example",
                      in->list->path, FSL_OPTION("save_episodes"));
}

static bool find_image(size_t *item, const reader *in, const char *class_name, const char *path,
                       fsl_error *err)
{
    const fsl_dataset *set = in->list->set;
    int32_t label = fsl_dataset_find_class(set, class_name);
    if (label < 0)
        return fsl_reject(err, "%s has no class '%s'; set data.test to the set that the episodes are of",
                          set->name, class_name);
    return fsl_image_finder_find(item, &in->finder, label, path, err);
}

static bool read_row(reader *in, fsl_error *err)
{
    char cells[COLUMNS + 1][FIELD_BYTES];
    row entry = {.line = in->cursor.line};
    bool blank = true;
    for (int column = 0; column < COLUMNS; column++)
        cells[column][0] = '\0';
    in->cursor.row_ended = false;
    for (size_t at = 0; !in->cursor.row_ended; at++) {
        int column = 0;
        while (column < COLUMNS && in->columns[column] != at)
            column++;
        if (!fsl_csv_read_field(&in->cursor, cells[column])) return fsl_reject(err, "%s", in->cursor.problem);
        blank = blank && !*cells[column];
    }
    if (blank) return true;
    if (!fsl_parse_integer(&entry.episode, cells[EPISODE]))
        return fsl_reject(err, "the episode is '%s'; write a whole number", cells[EPISODE]);
    entry.is_query = strcasecmp(cells[ROLE], ROLE_NAMES[true]) == 0;
    if (!entry.is_query && strcasecmp(cells[ROLE], ROLE_NAMES[false]) != 0)
        return fsl_reject(err, "the role is '%s'; write support or query", cells[ROLE]);
    if (!find_image(&entry.item, in, cells[CLASS], cells[PATH], err)) return false;
    if (!FSL_RESERVE(in->rows, in->row_capacity, in->row_count + 1, err)) return false;
    in->rows[in->row_count++] = entry;
    return true;
}

static bool read_rows(reader *in, fsl_error *err)
{
    const char *path = in->list->path;
    char *text = NULL;
    bool ok = fsl_file_read_text(&text, path, FSL_LIST_MAX_BYTES, err);
    if (ok) ok = read_header(in, text, err);
    while (ok && *in->cursor.at) {
        size_t line = in->cursor.line;
        ok = read_row(in, err);
        if (!ok) fsl_error_prefix(err, "%s:%zu", path, line);
    }
    free(text);
    if (!ok) return false;
    if (in->row_count) return true;
    return fsl_reject(err, "%s: it lists no episode; add rows below its header", path);
}

static int by_episode(const void *left, const void *right)
{
    const row *a = left, *b = right;
    if (a->episode != b->episode) return a->episode < b->episode ? -1 : 1;
    if (a->is_query != b->is_query) return a->is_query ? 1 : -1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Classes are labelled in the order in which their support comes. */
static bool add_row(reader *in, fsl_episode *episode, const row *entry, fsl_error *err)
{
    const fsl_dataset *set = in->list->set;
    int32_t own = set->items[entry->item].label;
    if (entry->is_query && !in->shots[own])
        return fsl_reject(err, "class '%s' has no support image in this episode; add one",
                          set->classes[own].name);
    if (entry->is_query && in->supports[entry->item] == in->list->count)
        return fsl_reject(
            err, "this query is a support image of its episode, which flatters the score; remove one");
    if (!entry->is_query) {
        if (!in->shots[own]++) in->ways[own] = (int32_t)episode->ways++;
        in->supports[entry->item] = in->list->count;
    }
    episode->items[episode->support + episode->queries] = entry->item;
    episode->labels[episode->support + episode->queries] = in->ways[own];
    ++*(entry->is_query ? &episode->queries : &episode->support);
    return true;
}

/* Takes the rows from *next on that have one number. */
static bool add_episode(reader *in, size_t *next, fsl_error *err)
{
    fsl_episode_list *list = in->list;
    const row *first = &in->rows[*next];
    fsl_episode *episode = &list->episodes[list->count++];
    *episode =
        (fsl_episode){.items = list->items + *next, .labels = list->labels + *next, .number = first->episode};
    for (; *next < in->row_count && in->rows[*next].episode == first->episode; ++*next)
        if (!add_row(in, episode, &in->rows[*next], err))
            return fsl_context(err, "%s:%zu", list->path, in->rows[*next].line);
    if (episode->ways < 2 || !episode->queries)
        return fsl_reject(
            err, "%s:%zu: an episode needs the support of two classes and a query; add rows to this one",
            list->path, first->line);
    episode->shots = SIZE_MAX;
    for (size_t place = 0; place < episode->support; place++) {
        size_t *shots = &in->shots[list->set->items[episode->items[place]].label];
        if (*shots) episode->shots = FSL_MIN(episode->shots, *shots);
        *shots = 0;
    }
    list->even = list->even && episode->shots * episode->ways == episode->support;
    return true;
}

static int by_shots(const void *left, const void *right)
{
    const fsl_episode *a = left, *b = right;
    if (a->shots != b->shots) return a->shots < b->shots ? -1 : 1;
    return (a->items > b->items) - (a->items < b->items);
}

static bool make_episodes(reader *in, fsl_error *err)
{
    fsl_episode_list *list = in->list;
    qsort(in->rows, in->row_count, sizeof *in->rows, by_episode);
    size_t count = 1;
    for (size_t i = 1; i < in->row_count; i++)
        count += in->rows[i].episode != in->rows[i - 1].episode;
    list->episodes = fsl_calloc(count, sizeof *list->episodes, err);
    list->items = fsl_calloc(in->row_count, sizeof *list->items, err);
    list->labels = fsl_calloc(in->row_count, sizeof *list->labels, err);
    in->shots = fsl_calloc(list->set->class_count, sizeof *in->shots, err);
    in->ways = fsl_calloc(list->set->class_count, sizeof *in->ways, err);
    in->supports = fsl_calloc(list->set->count, sizeof *in->supports, err);
    bool ok = list->episodes && list->items && list->labels && in->shots && in->ways && in->supports;
    for (size_t next = 0; ok && next < in->row_count;)
        ok = add_episode(in, &next, err);
    if (ok && list->even) qsort(list->episodes, list->count, sizeof *list->episodes, by_shots);
    return ok;
}

bool fsl_episode_list_read(fsl_episode_list *list, const char *path, const fsl_dataset *set, fsl_error *err)
{
    *list = (fsl_episode_list){.path = path, .set = set, .even = true};
    reader in = {.list = list};
    bool ok = fsl_image_finder_start(&in.finder, set, err);
    if (ok) ok = read_rows(&in, err);
    if (ok) ok = make_episodes(&in, err);
    fsl_image_finder_release(&in.finder);
    free(in.supports);
    free(in.ways);
    free(in.shots);
    free(in.rows);
    return ok;
}

void fsl_episode_list_release(fsl_episode_list *list)
{
    free(list->episodes);
    free(list->items);
    free(list->labels);
    *list = (fsl_episode_list){0};
}

int fsl_episode_list_next_shots(const fsl_episode_list *list, int after)
{
    for (size_t i = 0; list->even && i < list->count; i++)
        if (list->episodes[i].shots > (size_t)after) return (int)list->episodes[i].shots;
    return 0;
}

bool fsl_episode_list_select(fsl_episodes *out, const fsl_episode_list *list, int shots, fsl_error *err)
{
    *out = (fsl_episodes){.set = list->set, .shape = {INT_MAX, INT_MAX, INT_MAX}};
    for (const fsl_episode *episode = list->episodes; episode < list->episodes + list->count; episode++) {
        if (shots && !(list->even && episode->shots == (size_t)shots)) continue;
        if (!out->count++) out->listed = episode;
        out->shape.ways = FSL_MIN(out->shape.ways, (int)episode->ways);
        out->shape.shots = FSL_MIN(out->shape.shots, (int)episode->shots);
        out->shape.queries = FSL_MIN(out->shape.queries, (int)(episode->queries / episode->ways));
    }
    if (out->count) return true;
    return fsl_reject(err,
                      "%s: it has no %d-shot episodes; leave the shots to the file, or save such episodes",
                      list->path, shots);
}
