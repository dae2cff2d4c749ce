#include <string.h>

#include "base/numbers.h"
#include "graph/graph.h"

static const struct {
    const char *name;
    const unsigned char *text;
} models[] = {
#include "builtin_models.inc"
};

const char *fsl_builtin_model_name(size_t index)
{
    return index < FSL_COUNT(models) ? models[index].name : NULL;
}

const char *fsl_builtin_model_text(const char *name)
{
    for (size_t i = 0; i < FSL_COUNT(models); i++)
        if (strcmp(models[i].name, name) == 0) return (const char *)models[i].text;
    return NULL;
}
