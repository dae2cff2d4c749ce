/* How a message names one of its caller's options. Below `cli` an option has a plain name, such as
 * "resume" or "episodes_from", and the program decides how that is spelt for its users. */
#ifndef FSL_BASE_OPTION_H
#define FSL_BASE_OPTION_H

#include "base/units.h"

typedef fsl_short_text fsl_option_speller(const char *name);

/* Without a speller, a name is put in backquotes. */
void fsl_option_set_speller(fsl_option_speller *speller);
fsl_short_text fsl_option_spelling(const char *name);

/* To stand in a printf call: fsl_reject(err, "add %s to go on", FSL_OPTION("resume")). */
#define FSL_OPTION(name) (fsl_option_spelling(name).text)

#endif
