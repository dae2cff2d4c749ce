#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

fsl_short_text fsl_bytes_text(size_t bytes)
{
    fsl_short_text out;
    double size = (double)bytes;
    if (bytes < FSL_KIB)
        snprintf(out.text, sizeof out.text, "%zu B", bytes);
    else if (bytes < FSL_MIB)
        snprintf(out.text, sizeof out.text, "%.1f KiB", size / FSL_KIB);
    else if (bytes < 4 * FSL_GIB)
        snprintf(out.text, sizeof out.text, "%.1f MiB", size / FSL_MIB);
    else
        snprintf(out.text, sizeof out.text, "%.2f GiB", size / FSL_GIB);
    return out;
}

fsl_short_text fsl_duration_text(double seconds)
{
    fsl_short_text out;
    int whole = (int)fmin(round(seconds), 1e9);
    if (seconds < 0.9995)
        snprintf(out.text, sizeof out.text, "%.0f ms", seconds * 1e3);
    else if (whole < 60)
        snprintf(out.text, sizeof out.text, "%.1f s", seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%dm %02ds", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%dh %02dm", whole / 3600, whole / 60 % 60);
    return out;
}

enum { LONGEST_NUMBER = 63 };

/* Copies the decimal number that starts `text`, without underscores between digits. Returns the rest. */
static const char *take_number(char digits[LONGEST_NUMBER + 1], const char *text)
{
    size_t length = 0;
    for (; *text && length < LONGEST_NUMBER; text++) {
        if (*text == '_' && length && isdigit((unsigned char)text[-1]) && isdigit((unsigned char)text[1]))
            continue;
        if (!strchr("0123456789+-.eE", *text)) break;
        digits[length++] = *text;
    }
    digits[length] = '\0';
    return text;
}

static bool to_real(double *out, const char *digits)
{
    char *end;
    *out = strtod(digits, &end);
    return end != digits && !*end && isfinite(*out);
}

bool fsl_parse_real(double *out, const char *text)
{
    char digits[LONGEST_NUMBER + 1];
    return !*take_number(digits, text) && to_real(out, digits);
}

bool fsl_parse_integer(int64_t *out, const char *text)
{
    char digits[LONGEST_NUMBER + 1];
    if (*take_number(digits, text)) return false;
    char *end;
    errno = 0;
    *out = strtoll(digits, &end, 10);
    if (end != digits && !*end) return errno == 0;
    double real;
    if (!to_real(&real, digits) || real != floor(real) || fabs(real) > 0x1p53) return false;
    *out = (int64_t)real;
    return true;
}

bool fsl_parse_bool(bool *out, const char *text)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < FSL_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    return false;
}

/* The bytes in one `unit`, or 0 for an unknown one. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "kmgt";
    if (!*unit || strcasecmp(unit, "b") == 0) return 1;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    if (!prefix) return 0;
    double power = (double)(prefix - prefixes + 1);
    if (strcasecmp(unit + 1, "b") == 0) return pow(1000, power);
    bool binary = !unit[1] || strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "ib") == 0;
    return binary ? pow(1024, power) : 0;
}

bool fsl_parse_bytes(size_t *out, const char *text)
{
    char digits[LONGEST_NUMBER + 1];
    const char *unit = take_number(digits, text);
    double scale = unit_bytes(unit + strspn(unit, " "));
    double count;
    if (scale == 0 || !to_real(&count, digits) || count < 0 || count * scale >= 0x1p62) return false;
    *out = (size_t)round(count * scale);
    return true;
}
