/* Reads a model file's layers; docs/models.md has the format. */
#ifndef FSL_GRAPH_MODEL_FILE_H
#define FSL_GRAPH_MODEL_FILE_H

#include "graph/graph.h"

/* Sets `layers` and `init` from graph->source. `path` starts each error. */
bool fsl_model_file_read(fsl_graph *graph, const char *path, fsl_shape input, fsl_error *err);

#endif
