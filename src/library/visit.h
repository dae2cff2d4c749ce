/* A visit is one call from the host program. While it lasts, the thread has the C locale, our log and the
 * object's GPU. The host has its own back for each callback, and at the end. */
#ifndef FSL_LIBRARY_VISIT_H
#define FSL_LIBRARY_VISIT_H

#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "base/log.h"
#include "config/config.h"
#include "job/outputs.h"
#include "library/fsltrain.h"

typedef struct fsl_visit fsl_visit;

/* What each of the library's objects starts with. */
typedef struct {
    pthread_mutex_t lock;
    _Atomic uint64_t users; /* their process's id in the upper half, and their number in the lower */
    fsl_visit *visit;       /* that holds the lock */

    pid_t gpu_process; /* 0 unless it is on a GPU */
    void *gpu_context;

    /* The config and the caller borrow the rest. */
    fsl_config config;
    fsl_caller caller;
    fsl_monitor monitor;
    char *config_path, **settings;
    char folder[PATH_MAX];
} fsl_object;

typedef struct fsl_queued_line fsl_queued_line;

struct fsl_visit {
    fsl_error err;
    fsltrain_report *report;
    fsl_object *object; /* once it is locked */
    pthread_t thread;

    /* What the thread had. */
    locale_t host_locale;
    fsl_log_route host_route;
    void *host_gpu_context;
    bool may_use_gpu;

    /* Any of our threads may log, so lines wait for the calling one. */
    pthread_mutex_t queue_lock;
    fsl_queued_line *first_line, **next_line;

    double asked_at; /* when the listener last had a chance to stop the work */
    atomic_bool is_stopped;
};

/* Each visit is ended, whatever fails in between. The end gives the call's status. */
void fsl_visit_begin(fsl_visit *visit, fsltrain_report *report);
int fsl_visit_end(fsl_visit *visit, bool ok);

/* Refuses NULL, which messages call `name`. */
static inline bool fsl_visit_require(fsl_visit *visit, const void *argument, const char *name)
{
    return argument || fsl_reject(&visit->err, "`%s` is NULL", name);
}

/* Readies a zeroed object, reads its config by `load`, and enters it. Close the object whether or not this
 * succeeds, after the visit. */
bool fsl_visit_open(fsl_visit *visit, fsl_object *object, fsl_config_loader *load, const char *config,
                    const char *const *settings);

/* After the object has opened a GPU on this thread. */
void fsl_visit_keep_gpu(fsl_visit *visit);

/* Waits for the object's turn. */
bool fsl_visit_enter(fsl_visit *visit, fsl_object *object);

/* Runs some code of the host's. */
int fsl_visit_call_host(fsl_visit *visit, int (*call)(void *argument), void *argument);

/* Has `close`, unless it is NULL, free what the object works with, and then frees it. It leaves one that a
 * fork has made unusable. */
void fsl_object_close(fsl_object *object, void (*close)(fsl_object *object));

#endif
