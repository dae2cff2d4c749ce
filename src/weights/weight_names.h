/* Chooses a graph's backbone among all that a file holds, or says why none will do. */
#ifndef FSL_WEIGHTS_WEIGHT_NAMES_H
#define FSL_WEIGHTS_WEIGHT_NAMES_H

#include "weights/placement.h"

typedef struct {
    fsl_placement at;
    fsl_key_list others; /* the prefixes of further backbones that fit as well */
} fsl_name_match;

/* `prefix` is the user's, or NULL. Where several backbones fit, the error lists them. Where none does, it
 * lists the missing, unexpected and misshapen keys, and names a built-in model that fits. */
bool fsl_weight_names_match(fsl_name_match *out, const fsl_tensor_file *file, const fsl_graph *graph,
                            const char *prefix, fsl_error *err);

bool fsl_builtin_fits(const fsl_tensor_file *file, const char *model, fsl_shape image, const char *prefix);

/* NULL if none fits, or several do. */
const char *fsl_only_builtin_fitting(const fsl_tensor_file *file, fsl_shape image, const char *prefix);

/* Whether the file holds a Vision Transformer without DINOv2's scales, and by whose names. */
typedef enum { FSL_NO_PLAIN_VIT, FSL_VIT_OF_TIMM, FSL_VIT_OF_TRANSFORMERS } fsl_vit_names;
fsl_vit_names fsl_plain_vit_names(const fsl_tensor_file *file);

/* Before there is a graph: the weight of what looks like a linear head in another program's file, or NULL. */
const fsl_stored_tensor *fsl_weight_names_guess_head(const fsl_tensor_file *file, const char *prefix);

#endif
