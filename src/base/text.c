#include "base/text.h"

#include <ctype.h>
#include <string.h>

#include <utf8proc.h>

#include "base/alloc.h"
#include "base/numbers.h"

static bool is_surrogate(uint32_t code)
{
    return code >= 0xd800 && code <= 0xdfff;
}

size_t fsl_utf8_next(const char *text, uint32_t *code_point)
{
    enum { LONGEST_CHARACTER = 4 };
    utf8proc_int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text,
                                               (utf8proc_ssize_t)strnlen(text, LONGEST_CHARACTER), &code);
    *code_point = (uint32_t)code;
    return length > 0 ? (size_t)length : 0;
}

bool fsl_text_is_utf8(const char *text)
{
    uint32_t code_point;
    for (size_t length; *text; text += length)
        if (!(length = fsl_utf8_next(text, &code_point))) return false;
    return true;
}

static uint32_t utf16_unit(const unsigned char *bytes, bool big_endian)
{
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static bool from_utf16(char *out, size_t *length, const unsigned char *bytes, size_t size, bool big_endian)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        uint32_t code = utf16_unit(bytes + at, big_endian);
        if (is_surrogate(code)) {
            at += 2;
            uint32_t low = at + 1 < size ? utf16_unit(bytes + at, big_endian) : 0;
            if (code >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return false;
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        }
        *length += (size_t)utf8proc_encode_char((utf8proc_int32_t)code, (utf8proc_uint8_t *)out + *length);
    }
    return size % 2 == 0;
}

static void drop_bom_and_carriage_returns(char *text)
{
    const char *from = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (; *from; from++) {
        if (*from != '\r')
            *text++ = *from;
        else if (from[1] != '\n')
            *text++ = '\n';
    }
    *text = '\0';
}

bool fsl_text_decode(char **out, const unsigned char *bytes, size_t size, fsl_error *err)
{
    *out = NULL;
    /* Without a BOM, UTF-16 shows by the zero half of its first character. */
    bool little = size >= 2 && ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]));
    bool big = size >= 2 && ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]));
    char *text = fsl_calloc(fsl_size_add(size, (little || big ? size / 2 : 0) + 4), 1, err);
    if (!text) return false;
    size_t length = 0;
    bool valid = true;
    if (little || big)
        valid = from_utf16(text, &length, bytes, size, big);
    else if (size)
        memcpy(text, bytes, length = size);
    if (!valid || strlen(text) != length) {
        free(text);
        return fsl_reject(err, "this is not a text file; save it as UTF-8 text");
    }
    drop_bom_and_carriage_returns(text);
    *out = text;
    return true;
}

typedef struct {
    uint32_t first, last;
} code_range;

static bool is_in(uint32_t code, const code_range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (code >= ranges[i].first && code <= ranges[i].last) return true;
    return false;
}

size_t fsl_text_printable(const char *text, uint32_t *code_point)
{
    static const code_range unsafe[] = {
        {0, 0x1f}, {0x7f, 0x9f}, {0x2028, 0x202e}, {0x2066, 0x2069}, {0xfffe, 0xffff}};
    size_t length = fsl_utf8_next(text, code_point);
    return length && !is_in(*code_point, unsafe, FSL_COUNT(unsafe)) ? length : 0;
}

void fsl_text_print(FILE *stream, const char *text)
{
    while (*text) {
        uint32_t code;
        size_t length = fsl_text_printable(text, &code);
        if (length)
            fwrite(text, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        text += FSL_MAX(length, 1);
    }
}

size_t fsl_text_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        uint32_t code;
        size_t length = fsl_text_printable(text, &code);
        width += length ? (size_t)utf8proc_charwidth((utf8proc_int32_t)code) : strlen("\\xNN");
        text += FSL_MAX(length, 1);
    }
    return width;
}

enum { LONGEST_WORD = 63 };

/* Edits from `a` to `b`, ignoring case; swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)(i + j);
            if (i && j) {
                int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = FSL_MIN(edits[i - 1][j - 1] + differs, FSL_MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = FSL_MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    return edits[a_length][b_length];
}

void fsl_suggest(fsl_suggestion *suggestion, const char *candidate)
{
    size_t word_length = strlen(suggestion->word);
    size_t candidate_length = strlen(candidate);
    if (word_length > LONGEST_WORD || candidate_length > LONGEST_WORD) return;
    size_t distance = edit_distance(suggestion->word, word_length, candidate, candidate_length);
    if (distance > 1 + word_length / 4 || (suggestion->best && distance >= suggestion->distance)) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}
