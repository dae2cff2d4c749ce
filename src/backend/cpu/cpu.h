/* The CPU back end. */
#ifndef FSL_BACKEND_CPU_CPU_H
#define FSL_BACKEND_CPU_CPU_H

#include "backend/backend.h"

/* Uses the widest vectors that the processor has. The caller closes *out. */
bool fsl_cpu_open(fsl_backend **out, int threads, fsl_error *err);

#endif
