/* UTF-8 text: decoding what editors save, printing it safely, and finding the word that was meant. */
#ifndef FSL_BASE_TEXT_H
#define FSL_BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* The length of the valid UTF-8 character that starts the terminated `text`, or 0 if there is none. */
size_t fsl_utf8_next(const char *text, uint32_t *code_point);

/* The same for a character that is safe to show: no control, and none that turns the text's direction. */
size_t fsl_text_printable(const char *text, uint32_t *code_point);

bool fsl_text_is_utf8(const char *text);

/* Turns a file's bytes (UTF-8 or UTF-16, with or without a BOM; LF, CRLF or CR) into terminated text
 * with LF line ends. Other bytes pass through, since file names need not be UTF-8. The caller frees it. */
bool fsl_text_decode(char **out, const unsigned char *bytes, size_t size, fsl_error *err);

/* Writes `text` with control characters and invalid bytes as \xNN, so a name cannot steer a terminal. */
void fsl_text_print(FILE *stream, const char *text);

/* The terminal columns that fsl_text_print takes. */
size_t fsl_text_width(const char *text);

/* Offer candidates one by one; `best` is then the nearest that is plausibly a misspelling, or NULL. */
typedef struct {
    const char *word;
    const char *best;
    size_t distance;
} fsl_suggestion;

void fsl_suggest(fsl_suggestion *suggestion, const char *candidate);

#endif
