#include "base/threads.h"

#include <locale.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "base/numbers.h"

/* It lies on the starter's stack until it is `taken`. */
typedef struct {
    void *(*run)(void *);
    void *argument;
    locale_t locale;
    fsl_log_route route;
    sem_t taken;
} handover;

static void *take_over(void *argument)
{
    handover *given = argument;
    void *(*run)(void *) = given->run;
    void *own_argument = given->argument;
    uselocale(given->locale);
    fsl_log_set_route(given->route);
    sem_post(&given->taken);
    return run(own_argument);
}

bool fsl_thread_start(pthread_t *out, void *(*run)(void *), void *argument, fsl_error *err)
{
    handover given = {run, argument, uselocale(NULL), .route = fsl_log_get_route()};
    sem_init(&given.taken, 0, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, FSL_MIB);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(out, &attributes, take_over, &given);
    while (!cause && sem_wait(&given.taken) != 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    sem_destroy(&given.taken);
    if (!cause) return true;
    return fsl_fail(err,
                    "cannot start a thread (%s); lower `threads`, or raise the limit on processes "
                    "or on address space (ulimit -u, ulimit -v)",
                    strerror(cause));
}
