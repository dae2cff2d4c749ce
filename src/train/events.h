/* TensorBoard's event file: Protocol Buffers messages in TFRecord's framing. None of this allocates. Whoever
 * owns the stream checks it for errors. Times are seconds since 1970. */
#ifndef FSL_TRAIN_EVENTS_H
#define FSL_TRAIN_EVENTS_H

#include <stdio.h>

void fsl_events_begin(FILE *stream, double time);
void fsl_events_add_scalar(FILE *stream, double time, int step, const char *tag, double value);

#endif
