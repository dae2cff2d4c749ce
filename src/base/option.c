#include "base/option.h"

#include <stdio.h>

static fsl_option_speller *installed;

void fsl_option_set_speller(fsl_option_speller *speller)
{
    installed = speller;
}

fsl_short_text fsl_option_spelling(const char *name)
{
    if (installed) return installed(name);
    fsl_short_text quoted;
    snprintf(quoted.text, sizeof quoted.text, "`%s`", name);
    return quoted;
}
