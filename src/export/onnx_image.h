/* The graph's input, and the nodes that make it into what the backbone takes. */
#ifndef FSL_EXPORT_ONNX_IMAGE_H
#define FSL_EXPORT_ONNX_IMAGE_H

#include "data/transform.h"
#include "export/onnx_graph.h"

/* Each declares the input, and gives images in 0..1, [batch][channels][height][width]. The first takes just
 * those. The second takes one decoded picture of any size, and does to it what data/render.c does. */
fsl_onnx_value fsl_onnx_sized_images(fsl_onnx_graph *graph, const fsl_transform *transform);
fsl_onnx_value fsl_onnx_any_picture(fsl_onnx_graph *graph, const fsl_transform *transform);

/* *images gains their mirror images, as the second half of the batch. */
bool fsl_onnx_add_mirror_images(fsl_onnx_graph *graph, fsl_onnx_value *images, int width, fsl_error *err);

#endif
