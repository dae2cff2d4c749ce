/* The ops of a model file. A row says all that the rest of the program needs to know of one. */
#ifndef FSL_GRAPH_OPS_H
#define FSL_GRAPH_OPS_H

#include "graph/step_builder.h"

/* Bits for the keys that a layer may have besides `op`, `name` and `from`. */
enum {
    FSL_KEY_CHANNELS = 1 << 0,
    FSL_KEY_KERNEL = 1 << 1,
    FSL_KEY_STRIDE = 1 << 2,
    FSL_KEY_PADDING = 1 << 3,
    FSL_KEY_BIAS = 1 << 4,
    FSL_KEY_SLOPE = 1 << 5,
    FSL_KEY_EPSILON = 1 << 6,
    FSL_KEY_GROUPS = 1 << 7,
    FSL_KEY_HEADS = 1 << 8,
    FSL_KEY_START = 1 << 9,
    FSL_KEY_CEIL_MODE = 1 << 10,
    FSL_KEY_COUNT_PADDING = 1 << 11,
};

typedef struct {
    const char *name;
    int inputs;
    bool chains; /* `from` may name more than two, which are then joined one after another */
    unsigned required_keys, optional_keys;
    fsl_layer defaults; /* of the keys; the rest are 0 */

    /* Fills in the layer's shape, and any default that follows from another key. */
    bool (*shape)(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err);

    /* NULL without any. Fills in those that the layer has. */
    void (*parameters)(fsl_parameter_spec specs[FSL_ROLE_COUNT], const fsl_graph *graph,
                       const fsl_layer *layer);

    /* Most ops are one node of this kind on their inputs. Another has `lower`, which adds the nodes that
     * must come first and returns the one that gives the layer's value. */
    fsl_node_kind node;
    fsl_node (*lower)(fsl_step_builder *b, int index, const fsl_layer *layer);
} fsl_op_def;

#define FSL_OP(NAME, name) extern const fsl_op_def fsl_##name##_op;
#include "graph/ops.def"

const fsl_op_def *fsl_op_definition(fsl_op op);

#endif
