/* A network's weights in a file, under torchvision's names and in its layouts. */
#ifndef FSL_WEIGHTS_WEIGHTS_H
#define FSL_WEIGHTS_WEIGHTS_H

#include "runtime/network.h"
#include "store/safetensors.h"

/* What a file says besides its tensors and its model. */
typedef struct {
    const char *settings;           /* YAML: the network, the distance and the preprocessing */
    const char *const *class_names; /* one for each class of the graph's linear head */
    const char *trained_on;         /* the fingerprints of images (data/fingerprint.h), or NULL */
} fsl_weights_notes;

/* The old file stays until the new one is whole. Values that are not finite are refused. */
bool fsl_weights_save(fsl_network *net, const char *path, const fsl_weights_notes *notes, fsl_error *err);

/* For a file that holds more than weights: the metadata alone. */
bool fsl_weights_describe(fsl_safetensors_writer *writer, const fsl_graph *graph,
                          const fsl_weights_notes *notes, fsl_error *err);

typedef struct {
    fsl_tensor_file *file;
    const char *model_text, *settings; /* NULL unless fsltrain wrote the file */
    const char *trained_on;            /* as in the notes */
    char *prefix;                      /* the user's choice among several backbones, or NULL */
    int classes;                       /* of its linear head; 0 without one */
    char **class_names;                /* `classes` of them; NULL unless the file names them */
} fsl_weights;

/* Reads the list of tensors and none of their values. The caller closes *out. */
bool fsl_weights_open(fsl_weights **out, const char *path, fsl_error *err);

/* The same for a file that may hold several backbones. `prefix` is model.prefix, which may be NULL. */
bool fsl_weights_open_at(fsl_weights **out, const char *path, const char *prefix, fsl_error *err);

/* Accepts NULL. */
void fsl_weights_close(fsl_weights *weights);

/* Whether the file's linear head has the shape of the graph's. */
bool fsl_weights_fit_classifier(const fsl_weights *weights, const fsl_graph *graph);

/* Refuses a file that does not hold the graph's backbone, and says what differs and which model fits. */
bool fsl_weights_check(const fsl_weights *weights, const fsl_graph *graph, fsl_error *err);

/* Checks, then loads the backbone, and if `with_classifier` the linear head, which must fit. */
bool fsl_weights_load(const fsl_weights *weights, fsl_network *net, bool with_classifier, fsl_error *err);

/* Of the values of the backbone, whatever the file's format and names. */
bool fsl_weights_checksum(uint64_t *out, const fsl_weights *weights, const fsl_graph *graph, fsl_error *err);

/* Moves the backbone, its running statistics included, `share` of the way to the file's. */
bool fsl_weights_blend(const fsl_weights *weights, fsl_network *net, double share, fsl_error *err);

#endif
