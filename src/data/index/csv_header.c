#include "data/index/csv_header.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_WITHIN_LINES = 50, MOST_HEADER_BYTES = 32 << 10, LEAST_ONE_HOT_WIDTH = 3 };
enum { UNRANKED = 1000 };

/* Without case, spaces or underscores, and the better name first. The first of each are EasyFSL's. */
static const char *const file_names[] = {
    "imagename", "filename", "filepath", "imagepath", "path",  "file",      "image",     "imagefilename",
    "imagefile", "imgpath",  "imgname",  "img",       "fname", "filenames", "filepaths", "images",
    "imageid",   "imgid",    "fileid",   "idcode",    "id",    "name",      NULL};
static const char *const class_names[] = {"classname", "label",      "class",        "category",   "labels",
                                          "classes",   "labelname",  "categoryname", "classlabel", "species",
                                          "breed",     "diagnosis",  "dx",           "target",     "classid",
                                          "labelid",   "categoryid", "classindex",   "level",      NULL};

static const char *const set_names[] = {"split",   "datasplit", "subset", "partition", "set", "imageset",
                                        "dataset", "phase",     "stage",  "usage",     NULL};
/* One is enough, since a list is refused for its boxes only if an image has several classes. */
static const char *const box_names[] = {"xmin", "x1",    "xcenter",  "centerx", "xtl",   "left",    "x",
                                        "bbox", "bboxx", "bboxxmin", "bboxes",  "boxes", "objects", NULL};

/* A name without its case, spaces, underscores and hyphens. */
static void make_word(char word[FSL_LIST_FIELD_SIZE], const char *name)
{
    size_t length = 0;
    for (; *name && length < FSL_LIST_MAX_FIELD_BYTES; name++)
        if (!isspace((unsigned char)*name) && *name != '_' && *name != '-')
            word[length++] = (char)tolower((unsigned char)*name);
    word[length] = '\0';
}

static int rank_among(const char *const *words, const char *word)
{
    for (int rank = 0; *word && words[rank]; rank++)
        if (*word == *words[rank] && strcmp(word, words[rank]) == 0) return rank;
    return UNRANKED;
}

bool fsl_csv_names_files(const char *field)
{
    char word[FSL_LIST_FIELD_SIZE];
    make_word(word, field);
    return rank_among(file_names, word) < UNRANKED;
}

/* What the user has asked of a role, or NULL. */
static const char *stated_column(const fsl_list_reader *reader, fsl_column_role role)
{
    if (role == FSL_COLUMN_GROUP) return reader->groups;
    return reader->columns && role <= FSL_COLUMN_CLASS ? reader->columns[role] : NULL;
}

/* From 1, or 0 for a name. */
static size_t stated_number(const char *stated)
{
    return stated && !stated[strspn(stated, "0123456789")] ? strtoul(stated, NULL, 10) : 0;
}

static int rank_for(const fsl_list_reader *reader, fsl_column_role role, const char *word, size_t column)
{
    static const char *const *const usual[FSL_COLUMN_ROLES] = {[FSL_COLUMN_FILE] = file_names,
                                                               [FSL_COLUMN_CLASS] = class_names,
                                                               [FSL_COLUMN_SET] = set_names,
                                                               [FSL_COLUMN_BOX] = box_names};
    const char *stated = stated_column(reader, role);
    if (!stated) return usual[role] ? rank_among(usual[role], word) : UNRANKED;
    if (stated_number(stated)) return stated_number(stated) == column + 1 ? 0 : UNRANKED;
    char stated_word[FSL_LIST_FIELD_SIZE];
    make_word(stated_word, stated);
    return rank_among((const char *[]){stated_word, NULL}, word);
}

fsl_column_choice fsl_no_columns(void)
{
    fsl_column_choice choice = {0};
    for (int role = 0; role < FSL_COLUMN_ROLES; role++) {
        choice.columns[role] = FSL_NO_COLUMN;
        choice.ranks[role] = UNRANKED;
    }
    return choice;
}

void fsl_offer_column(fsl_column_choice *choice, const fsl_list_reader *reader, const char *name,
                      size_t column)
{
    char word[FSL_LIST_FIELD_SIZE];
    make_word(word, name);
    bool is_class = false;
    for (fsl_column_role role = 0; role < FSL_COLUMN_ROLES; role++) {
        int rank = rank_for(reader, role, word, column);
        if (role == FSL_COLUMN_CLASS) is_class = rank < UNRANKED;
        if (rank == UNRANKED || rank > choice->ranks[role] || (role == FSL_COLUMN_SET && is_class)) continue;
        choice->repeated[role] = rank == choice->ranks[role];
        choice->columns[role] = column;
        choice->ranks[role] = rank;
    }
}

/* Reads the line at out->start as a header. False if it has no column of files. */
static bool read_header(fsl_csv_header *out, const fsl_list_reader *reader)
{
    fsl_column_choice choice = fsl_no_columns();
    fsl_csv_cursor *c = &out->rows;
    *c = out->start;
    for (; !c->row_ended; out->width++) {
        char field[FSL_LIST_FIELD_SIZE];
        if (c->at - out->start.at > MOST_HEADER_BYTES || !fsl_csv_read_field(c, field)) return false;
        fsl_offer_column(&choice, reader, field, out->width);
    }
    memcpy(out->columns, choice.columns, sizeof out->columns);
    memcpy(out->repeated, choice.repeated, sizeof out->repeated);
    out->in_class_folders =
        !reader->columns && !choice.ranks[FSL_COLUMN_FILE] && !choice.ranks[FSL_COLUMN_CLASS];
    return out->columns[FSL_COLUMN_FILE] != FSL_NO_COLUMN;
}

typedef struct {
    const char *separators;
    bool needs_class;
    size_t least_width;
} search;

static bool find_header(fsl_csv_header *out, const fsl_list_reader *reader, const char *text, search how)
{
    bool by_number = stated_number(stated_column(reader, FSL_COLUMN_FILE)) &&
                     stated_number(stated_column(reader, FSL_COLUMN_CLASS));
    for (size_t line = 1; text && line <= HEADER_WITHIN_LINES; line++) {
        bool is_comment = *text == '#' || *text == '\n';
        for (const char *separator = how.separators; *separator && !(by_number && is_comment); separator++) {
            *out =
                (fsl_csv_header){{.at = text, .line = line, .separator = *separator}, .by_number = by_number};
            bool words_of_a_comment = is_comment && *separator == ' ';
            if (words_of_a_comment || !read_header(out, reader) || out->width < how.least_width) continue;
            if (how.needs_class && out->columns[FSL_COLUMN_CLASS] == FSL_NO_COLUMN) continue;
            if (by_number) out->rows = out->start;
            return true;
        }
        /* Rows are no titles, so with numbers only the first line counts. */
        if (by_number && !is_comment) break;
        text = strchr(text, '\n');
        if (text) text++;
    }
    return false;
}

bool fsl_csv_header_find(fsl_csv_header *out, const fsl_list_reader *reader, const char *text)
{
    if (find_header(out, reader, text, (search){",;\t|", .needs_class = true})) return true;
    /* A folder's name has spaces too, so they part only the words of a header that stands first. */
    if (find_header(out, reader, text, (search){" ", .needs_class = true}) &&
        (out->start.line == 1 || reader->columns))
        return true;
    if (reader->files_only)
        return find_header(out, reader, text, (search){",;\t|", .least_width = 2}) ||
               (find_header(out, reader, text, (search){.separators = ","}) &&
                (out->start.line == 1 || reader->columns));
    return !reader->columns &&
           find_header(out, reader, text, (search){",;\t|", .least_width = LEAST_ONE_HOT_WIDTH});
}
