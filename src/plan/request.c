#include "plan/request.h"

#include <string.h>

static const char *const names[FSL_PLAN_KIND_COUNT] = {"naive",    "inplace", "reuse", "fast",
                                                       "balanced", "min",     "budget"};

const char *fsl_plan_kind_name(fsl_plan_kind kind)
{
    return names[kind];
}

bool fsl_plan_kind_parse(fsl_plan_kind *out, const char *name)
{
    for (fsl_plan_kind kind = 0; kind < FSL_PLAN_KIND_COUNT; kind++)
        if (strcmp(names[kind], name) == 0) {
            *out = kind;
            return true;
        }
    return false;
}
