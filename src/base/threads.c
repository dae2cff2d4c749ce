#include "base/threads.h"

#include <signal.h>
#include <string.h>

#include "base/numbers.h"

bool fsl_thread_start(pthread_t *out, void *(*run)(void *), void *argument, fsl_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, FSL_MIB);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(out, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!cause) return true;
    return fsl_fail(err,
                    "cannot start a thread (%s); lower `threads`, or raise the limit on processes "
                    "or on address space (ulimit -u, ulimit -v)",
                    strerror(cause));
}
