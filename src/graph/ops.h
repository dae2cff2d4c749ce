/* The ops of a model file, one row each. */
#ifndef FSL_GRAPH_OPS_H
#define FSL_GRAPH_OPS_H

#include "graph/graph.h"

/* Bits for the keys that a layer may have besides `op`, `name` and `from`. */
enum {
    FSL_KEY_CHANNELS = 1 << 0,
    FSL_KEY_KERNEL = 1 << 1,
    FSL_KEY_STRIDE = 1 << 2,
    FSL_KEY_PADDING = 1 << 3,
    FSL_KEY_BIAS = 1 << 4,
    FSL_KEY_SLOPE = 1 << 5,
};

typedef struct {
    const char *name;
    int inputs;
    unsigned required_keys, optional_keys;

    /* Fills in the layer's defaults and its shape. */
    bool (*shape)(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err);
} fsl_op_def;

const fsl_op_def *fsl_op_definition(fsl_op op);

#endif
