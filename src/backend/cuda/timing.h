/* The time model that ranks plans. It comes from cards' nominal rates and assumed efficiencies, and has not
 * been fitted to a measurement. */
#ifndef FSL_BACKEND_CUDA_TIMING_H
#define FSL_BACKEND_CUDA_TIMING_H

#include "backend/cuda/card.h"
#include "backend/cuda/engines.h"

double fsl_card_stream_seconds(const fsl_card *card, size_t bytes);

/* Of one call on engines[rank]. An engine is never modelled faster than one that cuDNN ranks first. */
double fsl_card_conv_seconds(const fsl_card *card, const fsl_conv_problem *problem, const fsl_engine *engines,
                             int rank);

#endif
