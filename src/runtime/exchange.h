/* Makes a reduction the whole batch's, where several processes each have a part of it.
 *
 * Every process then finishes it alike. So the gradients of the head, and of BatchNorm's scale and shift, are
 * whole as they are made, and only those of the convolutions' weights are summed themselves.
 *
 * Nothing else runs during a sum. Hiding the weights' gradients behind later layers would take a second NCCL
 * communicator beside the one for BatchNorm, whose sums cannot wait, and two at once can deadlock. */
#ifndef FSL_RUNTIME_EXCHANGE_H
#define FSL_RUNTIME_EXCHANGE_H

#include "runtime/arena.h"

/* `part` is the reduction's accumulator, its plain weight gradient, or the features. Does nothing for a
 * process that has joined no others. */
bool fsl_exchange_reduction(const fsl_arena *arena, const fsl_node *reduction, void *part, fsl_error *err);

#endif
