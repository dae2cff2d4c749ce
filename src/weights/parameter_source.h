/* The tensors of a file that one of the backbone's parameters is made from. Most are one tensor as it is. But
 * Transformers keeps attention's query, key and value apart, a grey image needs the sum of a first
 * convolution's colours, and position embeddings for another image size are resampled. */
#ifndef FSL_WEIGHTS_PARAMETER_SOURCE_H
#define FSL_WEIGHTS_PARAMETER_SOURCE_H

#include "graph/graph.h"
#include "store/safetensors.h"
#include "weights/namings.h"

typedef struct {
    const fsl_stored_tensor *parts[FSL_MAX_PARTS]; /* to be stacked by rows; NULL for each that is missing */
    int count;                                     /* at least 1 */
} fsl_parameter_source;

typedef enum {
    FSL_SOURCE_UNFIT,
    FSL_SOURCE_AS_IT_IS,
    FSL_SOURCE_IN_COLOUR,
    FSL_SOURCE_ON_ANOTHER_GRID,
} fsl_source_fit;

fsl_source_fit fsl_parameter_source_fit(const fsl_parameter_source *source, const fsl_tensor_file *file,
                                        const fsl_graph *graph, const fsl_parameter *parameter);

/* The shape that each part has if it fits as it is. */
fsl_stored_shape fsl_parameter_part_shape(const fsl_parameter *parameter, int parts);

/* The parameter's values, from a source that fits. Values that are not finite are refused. */
bool fsl_parameter_source_read(float *to, const fsl_parameter_source *source, fsl_tensor_file *file,
                               const fsl_graph *graph, const fsl_parameter *parameter, fsl_error *err);

/* Records the rows and columns of the graph's position embeddings, if it has any, since their shape gives
 * only the product. */
bool fsl_describe_patch_grid(fsl_safetensors_writer *writer, const fsl_graph *graph, fsl_error *err);

#endif
