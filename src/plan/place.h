/* Lifetimes and sizes in, offsets out. The largest buffer goes first, into the tightest gap. Three more
 * orders are tried, and the buffer that sticks out is moved forward. That is slow, so only a plan that might
 * be chosen is placed. */
#ifndef FSL_PLAN_PLACE_H
#define FSL_PLAN_PLACE_H

#include "plan/plan.h"

/* Sets each offset so that buffers that live together share no byte, and *bytes to the end of the highest.
 * Sizes are multiples of FSL_ALIGNMENT. It stops trying further orders on reaching `lower_bound`. */
bool fsl_place(fsl_span *buffers, int count, size_t lower_bound, size_t *bytes, fsl_error *err);

/* The same for values that are stored with all their images together. One that is born in the pass in which
 * another dies may take its place only if it trails it: it starts no higher and ends no higher. Then the
 * chunks written so far never reach the chunks that are still to be read. */
bool fsl_place_stored(fsl_span *values, int count, size_t lower_bound, size_t *bytes, fsl_error *err);

/* The most bytes live at once, and in *when the first time at which they are. `changes` is working space for
 * `duration` + 1 entries, where every lifetime ends before `duration`. */
size_t fsl_most_live(const fsl_span *buffers, int count, size_t *changes, int duration, int *when);

#endif
