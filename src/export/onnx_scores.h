/* The rule of a method that takes one image at a time, as ONNX nodes. */
#ifndef FSL_EXPORT_ONNX_SCORES_H
#define FSL_EXPORT_ONNX_SCORES_H

#include "export/onnx_graph.h"
#include "fewshot/rule.h"

/* Each is [batch][classes]. */
typedef struct {
    fsl_onnx_value logits; /* what the softmax takes */
    fsl_onnx_value distances;
} fsl_onnx_answers;

bool fsl_onnx_rule(fsl_onnx_answers *out, fsl_onnx_graph *graph, fsl_onnx_value features,
                   const fsl_rule *rule, fsl_error *err);

#endif
