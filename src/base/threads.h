#ifndef FSL_BASE_THREADS_H
#define FSL_BASE_THREADS_H

#include <pthread.h>

#include "base/error.h"

/* The thread has a stack of 1 MiB and blocks every signal, which leaves those to the program's own. It
 * has its starter's locale and log route. */
bool fsl_thread_start(pthread_t *out, void *(*run)(void *), void *argument, fsl_error *err);

#endif
