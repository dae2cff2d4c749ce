/* Where a backbone lies among a file's tensors: under which prefix, and by which library's names. */
#ifndef FSL_WEIGHTS_PLACEMENT_H
#define FSL_WEIGHTS_PLACEMENT_H

#include "store/tensor_file.h"
#include "weights/parameter_source.h"

typedef struct {
    const fsl_naming *naming;
    char prefix[FSL_STORE_MAX_NAME_BYTES + 1]; /* "", or with a dot at its end */
} fsl_placement;

/* The tensors of one of the backbone's parameters. */
fsl_parameter_source fsl_placement_find(const fsl_placement *at, const fsl_tensor_file *file,
                                        const char *parameter);

/* The weight and bias of the linear head that goes with it, by role; both NULL if there is none. */
void fsl_placement_head(const fsl_stored_tensor *out[2], const fsl_placement *at, const fsl_tensor_file *file,
                        const fsl_graph *graph);

/* How many names there are, and the first few, for a message. */
typedef struct {
    size_t count;
    char text[600];
} fsl_key_list;

void fsl_key_list_add(fsl_key_list *list, const char *name, const char *detail);

typedef struct {
    fsl_key_list unexpected; /* parts of the backbone that the graph lacks, so it is another network */
    fsl_key_list unused;     /* of a head or another network beside it, which do no harm */
} fsl_leftovers;

fsl_leftovers fsl_placement_leftovers(const fsl_placement *at, const fsl_tensor_file *file,
                                      const fsl_graph *graph);

/* A user's prefix may leave out the last dot, and the start: encoder_q names state_dict.module.encoder_q. */
bool fsl_prefix_answers_to(const char *prefix, size_t length, const char *stated);

enum { FSL_MAX_PLACEMENTS = 8 };

typedef struct {
    fsl_placement items[FSL_MAX_PLACEMENTS];
    size_t count;
} fsl_placements;

/* The places that hold the whole backbone, in its shapes and with nothing unexpected. The same tensors
 * under a second name count once. `stated` is the user's prefix, or NULL for any. */
fsl_placements fsl_placements_fitting(const fsl_tensor_file *file, const fsl_graph *graph,
                                      const char *stated);

/* Where none fits: the place that has most of the backbone's names. */
fsl_placement fsl_placement_nearest(const fsl_tensor_file *file, const fsl_graph *graph, const char *stated);

#endif
