#ifndef FSL_CLI_VERSION_H
#define FSL_CLI_VERSION_H

#include <stdio.h>

#include "base/error.h"

/* Our version, then those of the libraries that this process has loaded. */
bool fsl_version_print(FILE *stream, fsl_error *err);

#endif
