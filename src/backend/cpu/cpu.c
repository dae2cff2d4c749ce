#include "backend/cpu/cpu.h"

#include <stdio.h>

#include "backend/reference/reference.h"

bool fsl_cpu_open(fsl_backend **out, int threads, fsl_error *err)
{
    (void)threads;
    if (!fsl_reference_open(out, err)) return false;
    snprintf((*out)->name, sizeof(*out)->name, "cpu");
    return true;
}
