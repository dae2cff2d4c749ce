/* A network, and perhaps a classifier on it, as one ONNX file. docs/export.md describes its input and
 * outputs. */
#ifndef FSL_EXPORT_ONNX_H
#define FSL_EXPORT_ONNX_H

#include <jansson.h>

#include "data/transform.h"
#include "fewshot/rule.h"
#include "runtime/network.h"

typedef struct {
    fsl_network *network;
    const fsl_transform *transform;
    bool resizes;            /* the input is one picture of any size */
    const float *mean, *std; /* [channels], of pixels in 0..1 */
    bool flip;               /* average each image's features with its mirror's */
    const fsl_rule *rule;    /* gives scores and distances; without one, a linear head gives scores */
    json_t *metadata;        /* an object; a value that is no string is written as JSON */
} fsl_onnx_model;

/* The old file stays until the new one is whole. */
bool fsl_onnx_save(const char *path, const fsl_onnx_model *model, fsl_error *err);

#endif
