/* Background threads for reading files. */
#ifndef FSL_DATA_THREADS_H
#define FSL_DATA_THREADS_H

#include <pthread.h>
#include <stddef.h>

#include "base/error.h"

/* How many to start for this many pieces of work: 1 to 32, beyond which a disk is the limit. */
size_t fsl_thread_count(int wanted, size_t pieces);

/* The thread has a small stack and blocks every signal, which leaves those to the program's own. */
bool fsl_thread_start(pthread_t *out, void *(*run)(void *), void *argument, fsl_error *err);

/* Calls `work` for each index below `count`, on the caller and other threads. A failure ends it early. */
bool fsl_parallel_for(size_t count, int threads, bool (*work)(void *context, size_t index, fsl_error *err),
                      void *context, fsl_error *err);

#endif
