/* Sizes, and the other numbers of a config. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/units.h"
#include "fuzz.h"

static void check_size(const char *text)
{
    size_t bytes;
    size_t again;
    if (!fsl_parse_bytes(&bytes, text) || bytes > (size_t)1 << 60) return;
    /* What is printed has three digits or so, and reads back. */
    assert(fsl_parse_bytes(&again, fsl_bytes_text(bytes).text));
    assert(fabs((double)again - (double)bytes) <= 0.06 * (double)bytes);
}

static void check_integer(const char *text)
{
    int64_t value;
    int64_t again;
    char plain[32];
    if (!fsl_parse_integer(&value, text)) return;
    snprintf(plain, sizeof plain, "%" PRId64, value);
    assert(fsl_parse_integer(&again, plain) && again == value);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fsl_error err;
    char *text = fsl_strndup((const char *)bytes, size, &err);
    assert(text);
    check_size(text);
    check_integer(text);
    double real;
    assert(!fsl_parse_real(&real, text) || isfinite(real));
    free(text);
    return 0;
}
