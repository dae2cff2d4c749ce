/* What the rows of several ops share. Each other file here has one family: its ops, and their nodes. */
#ifndef FSL_GRAPH_OPS_COMMON_H
#define FSL_GRAPH_OPS_COMMON_H

#include "graph/nodes.h"
#include "graph/ops.h"

bool fsl_same_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err);
bool fsl_one_pixel_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err);

/* From the layer's kernel, stride and padding. */
bool fsl_window_shape(fsl_layer *layer, fsl_shape in, int channels, fsl_error *err);

/* A vector that starts at a constant. */
fsl_parameter_spec fsl_by_channel(const char *suffix, const fsl_layer *layer, double start);

#endif
