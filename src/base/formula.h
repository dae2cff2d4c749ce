/* A spreadsheet runs a cell such as =1+1 or +ve as a formula. So our CSV files put an apostrophe before such
 * text, and our reader takes it off. */
#ifndef FSL_BASE_FORMULA_H
#define FSL_BASE_FORMULA_H

#include <string.h>

#include "base/units.h"

/* A class that is named -1 is only a number. Text that seems to have its apostrophe gets another, so that it
 * is read back as it was. */
static inline bool fsl_needs_formula_guard(const char *text)
{
    double number;
    text += strspn(text, "'");
    const char *first = text + strspn(text, " ");
    return *first && strchr("=+-@\t\r\n", *first) && !fsl_parse_real(&number, text);
}

#endif
