/* Why one network takes more memory than another: their activations, stage by stage. */
#ifndef FSL_REPORT_MODEL_COMPARISON_H
#define FSL_REPORT_MODEL_COMPARISON_H

#include <stdio.h>

#include "graph/graph.h"

bool fsl_print_model_comparison(FILE *stream, const fsl_graph *model, const fsl_graph *reference,
                                fsl_error *err);

#endif
