/* How other libraries name the parameters of the same network. */
#ifndef FSL_WEIGHTS_NAMINGS_H
#define FSL_WEIGHTS_NAMINGS_H

#include <stddef.h>

#include "graph/graph.h"

enum { FSL_MAX_PARTS = 3 };

/* The names of the tensors that make one parameter. Only a query, a key and a value come as several. */
typedef struct {
    char parts[FSL_MAX_PARTS][2 * FSL_NAME_SIZE];
    int count;
} fsl_spelling;

typedef struct {
    /* False if this library's networks have no such parameter. */
    bool (*spell)(fsl_spelling *out, const char *name);
    const char *head;        /* the module of its linear head, with a dot */
    const char *convolution; /* what the name of each of its convolutions holds */
} fsl_naming;

/* The first is the model file's own. After the last comes NULL. */
const fsl_naming *fsl_naming_at(size_t index);

#endif
