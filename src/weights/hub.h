/* A model's folder from Hugging Face's hub, as timm and Transformers save it: where its weights are, and what
 * its config.json and preprocessor_config.json say that the tensors cannot show. */
#ifndef FSL_WEIGHTS_HUB_H
#define FSL_WEIGHTS_HUB_H

#include "graph/graph.h"

/* The names that a folder's weights may have, the preferred first. After the last comes NULL. */
const char *fsl_hub_weights_name(size_t index);

/* Whether a file of this name is read as part of such a folder. */
bool fsl_hub_reads(const char *name);

/* What the folder does not state is 0. */
typedef struct {
    char unlike[256];  /* "hidden_act is \"silu\"", if it states something that no built-in model does */
    char unknown[128]; /* the kind of model that it states, if we cannot tell what follows from that */
    fsl_shape input;
    int colours; /* how many means and deviations there are, of pixels in 0..1 */
    double mean[3], std[3];
    double epsilon; /* LayerNorm's */
} fsl_hub_notes;

/* Reads the files beside the weights, if these have one of the names above. */
bool fsl_hub_read(fsl_hub_notes *out, const char *weights_path, fsl_error *err);

#endif
