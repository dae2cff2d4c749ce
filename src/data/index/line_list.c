#include "data/index/line_list.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "data/image/formats.h"
#include "data/index/csv_fields.h"
#include "data/turns.h"

#define BLANKS " \t"
#define SEPARATORS " \t,;|"

typedef struct {
    const char *rest;
    size_t number;
    char text[FSL_LIST_FIELD_SIZE]; /* without the blanks around it */
    bool too_long;
} lines;

/* False at the end, and at a line that is too long. */
static bool next_line(lines *in)
{
    while (*in->rest) {
        const char *line = in->rest;
        size_t length = strcspn(line, "\n");
        in->rest += length + (line[length] == '\n');
        in->number++;
        if ((in->too_long = length > FSL_LIST_MAX_FIELD_BYTES)) return false;
        while (length && strchr(BLANKS, line[length - 1]))
            length--;
        size_t indent = length ? strspn(line, BLANKS) : 0;
        memcpy(in->text, line + indent, length - indent);
        in->text[length - indent] = '\0';
        if (*in->text && *in->text != '#') return true;
    }
    return false;
}

static bool require_end(const fsl_list_reader *reader, const lines *in, fsl_error *err)
{
    return !in->too_long ||
           fsl_reject(err, "%s:%zu: this line is over the limit of %d bytes; give one entry a line",
                      reader->name, in->number, FSL_LIST_MAX_FIELD_BYTES);
}

/* Drops the quotes and slashes around a folder's name, and turns Windows's slashes. */
static const char *tidy_folder(char *line)
{
    for (size_t length = strlen(line); length && strchr(BLANKS "\"/\\", line[length - 1]);)
        line[--length] = '\0';
    line += strspn(line, BLANKS "\"");
    for (char *at = line; (at = strchr(at, '\\'));)
        *at = '/';
    return strncmp(line, "./", 2) == 0 && line[2] ? line + 2 : line;
}

bool fsl_folder_lines_parse(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    lines in = {.rest = text};
    while (next_line(&in)) {
        const char *name = tidy_folder(in.text);
        if (!*name || *name == '#') continue;
        char folder[FSL_LIST_FIELD_SIZE];
        fsl_list_entry entry = {folder, .class_name = name, .is_folder = true};
        snprintf(folder, sizeof folder, "%.*s", (int)fsl_unturned_length(name, &entry.turns), name);
        if (!reader->add(reader->context, &entry, err)) return false;
    }
    return require_end(reader, &in, err);
}

/* The length of the line up to the end of its first image's extension, or 0. */
static size_t path_end(const char *line)
{
    for (size_t end = 0; line[end];) {
        end += 1 + strcspn(line + end + 1, SEPARATORS "\"");
        if (fsl_image_named(line, end)) return end;
    }
    return 0;
}

bool fsl_line_names_file(const char *text, size_t index)
{
    lines in = {.rest = text};
    for (size_t i = 0; i <= index; i++)
        if (!next_line(&in)) return false;
    return path_end(in.text);
}

/* The length of a leading number with the separator after it, or 0. */
static size_t serial_length(const char *line)
{
    size_t digits = strspn(line, "0123456789");
    size_t gap = strspn(line + digits, SEPARATORS);
    return digits && gap ? digits + gap : 0;
}

/* What follows a path: its separator, which is 0 at the line's end, and the text after that. */
static fsl_csv_cursor after_path(const char *line, size_t end)
{
    const char *at = line + end + (line[end] == '"');
    const char *mark = at + strspn(at, " ");
    if (*mark && strchr(SEPARATORS, *mark)) at = mark;
    return (fsl_csv_cursor){.at = at + (*at != '\0'),
                            .separator = *at && strchr(SEPARATORS, *at) ? *at : ' '};
}

static bool starts_with_number(const char *text)
{
    size_t length = strspn(text, "0123456789.-+eE");
    return length && strpbrk(text, "0123456789") && (!text[length] || text[length] == ' ');
}

static size_t count_words(const char *text)
{
    size_t words = 0;
    for (; *text; text++)
        words += *text != ' ' && (text[1] == ' ' || !text[1]);
    return words;
}

/* What only the whole list can show. */
typedef struct {
    bool numbered;    /* each line starts with a number */
    bool same_length; /* in words after the path, so spaces part columns and not the words of a name */
} list_form;

static list_form find_form(const char *text)
{
    list_form form = {true, true};
    size_t first_words = SIZE_MAX;
    for (lines in = {.rest = text}; next_line(&in);) {
        size_t end = path_end(in.text);
        size_t words = count_words(after_path(in.text, end).at);
        if (first_words == SIZE_MAX) first_words = words;
        form.numbered &= serial_length(in.text) && serial_length(in.text) < end;
        form.same_length &= words == first_words;
    }
    return form;
}

/* Leaves `label` empty if the line has none. */
static bool read_label(char *label, fsl_csv_cursor *c, list_form form)
{
    c->at += c->separator == ' ' ? strspn(c->at, " ") : 0;
    bool is_one_name =
        c->separator == ' ' && !form.same_length && *c->at != '"' && !starts_with_number(c->at);
    if (is_one_name) c->separator = '\n';
    return fsl_csv_read_field(c, label);
}

/* Whether four numbers follow one another, as a box's sides do. */
static bool holds_a_box(const char *text)
{
    enum { SIDES = 4 };
    int numbers = 0;
    for (text += strspn(text, SEPARATORS); *text && numbers < SIDES; text += strspn(text, SEPARATORS)) {
        size_t length = strcspn(text, SEPARATORS);
        numbers = strspn(text, "0123456789.-") == length ? numbers + 1 : 0;
        text += length;
    }
    return numbers == SIDES;
}

static const char *unquoted(const char *path)
{
    return path + (*path == '"');
}

bool fsl_file_lines_parse(const fsl_list_reader *reader, const char *text, fsl_error *err)
{
    list_form form = find_form(text);
    lines in = {.rest = text};
    for (bool first = true; next_line(&in); first = false) {
        size_t end = path_end(in.text);
        if (!end)
            return fsl_reject(err,
                              "%s:%zu: this line has no image's path, though the first has; mend it, or set "
                              "data.columns=[file, class] to the two columns' numbers",
                              reader->name, in.number);
        char label[FSL_LIST_FIELD_SIZE] = "";
        fsl_csv_cursor c = after_path(in.text, end);
        if (!reader->files_only && !read_label(label, &c, form))
            return fsl_reject(err, "%s:%zu: %s", reader->name, in.number, c.problem);
        if (first && *label && c.separator == ' ' && *c.at && !starts_with_number(label) &&
            !starts_with_number(c.at))
            fsl_warn(
                "%s:%zu: the class is taken to be '%s', and '%s' further columns; put quotes around a name "
                "of several words",
                reader->name, in.number, label, c.at);
        bool is_box = holds_a_box(in.text + end);
        in.text[end] = '\0';
        /* The number may be part of a name after all, as in "01 cat.jpg". */
        fsl_list_entry entry = {unquoted(in.text + (form.numbered ? serial_length(in.text) : 0)),
                                .other_path = form.numbered ? in.text : NULL,
                                .class_name = *label ? label : NULL, .is_box = is_box};
        if (!reader->add(reader->context, &entry, err)) return false;
    }
    return require_end(reader, &in, err);
}
