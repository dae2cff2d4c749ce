/* The model of a card's time: its nominal rates, a gap for each launch, the multiprocessors that a small call
 * leaves idle, and a penalty for each place down cuDNN's list of engines. The efficiencies are assumed and
 * not measured, so the times are good only for ranking plans. Calls are those of a replayed CUDA graph. */
#ifndef FSL_BACKEND_CUDA_TIMING_H
#define FSL_BACKEND_CUDA_TIMING_H

#include "backend/cuda/card.h"
#include "backend/cuda/engines.h"

/* What a call costs besides, when the host makes it. */
#define FSL_HOST_LAUNCH_SECONDS 5e-6

double fsl_card_stream_seconds(const fsl_card *card, size_t bytes);

/* One call's matrix products, and the length of their sums. */
typedef struct {
    double multiply_adds, depth, bytes;
    fsl_precision precision;
    bool tensor_cores;
} fsl_card_product;

double fsl_card_product_seconds(const fsl_card *card, const fsl_card_product *product);

/* Sets what `costs` says of several processes. */
void fsl_card_describe_links(fsl_costs *costs, const fsl_card *card);

/* Of one call on `engine`, which is never modelled faster than the `best` that the problem has. */
double fsl_card_conv_seconds(const fsl_card *card, const fsl_conv_problem *problem, const fsl_engine *engine,
                             const fsl_engine *best);

#endif
