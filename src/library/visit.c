#include "library/visit.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/open.h"
#include "base/alloc.h"
#include "base/system.h"

_Static_assert((int)FSLTRAIN_FAILED == FSL_FAILED && (int)FSLTRAIN_BAD_INPUT == FSL_BAD_INPUT &&
                   (int)FSLTRAIN_NO_FIT == FSL_NO_FIT,
               "a call's status is its error's");

/* A listener may have to wait for its interpreter, so short work does not ask it whether to stop. */
static const double SECONDS_BETWEEN_ASKING = 0.2;

struct fsl_queued_line {
    fsl_queued_line *next;
    fsl_log_level level;
    char text[];
};

static void queue_line(void *context, fsl_log_level level, const char *text)
{
    fsl_visit *visit = context;
    if (!visit->report || !visit->report->listen) return;
    fsl_error unreported;
    size_t bytes = strlen(text) + 1;
    fsl_queued_line *line = fsl_calloc(1, sizeof *line + bytes, &unreported);
    if (!line) return;
    line->level = level;
    memcpy(line->text, text, bytes);
    pthread_mutex_lock(&visit->queue_lock);
    *visit->next_line = line;
    visit->next_line = &line->next;
    pthread_mutex_unlock(&visit->queue_lock);
}

/* The C library keeps this one ready, so asking for it allocates nothing. */
static locale_t c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", NULL);
}

static void take_thread(fsl_visit *visit)
{
    visit->host_locale = uselocale(c_locale());
    visit->host_route = fsl_log_get_route();
    fsl_log_set_route((fsl_log_route){queue_line, visit});
}

static void take_gpu(fsl_visit *visit, void *context)
{
    visit->may_use_gpu = true;
    visit->host_gpu_context = fsl_backend_swap_gpu_context(context);
}

/* Gives the GPU context that was ours. */
static void *return_thread(fsl_visit *visit)
{
    uselocale(visit->host_locale);
    fsl_log_set_route(visit->host_route);
    return visit->may_use_gpu ? fsl_backend_swap_gpu_context(visit->host_gpu_context) : NULL;
}

int fsl_visit_call_host(fsl_visit *visit, int (*call)(void *argument), void *argument)
{
    void *context = return_thread(visit);
    int answer = call(argument);
    take_thread(visit);
    if (visit->may_use_gpu) take_gpu(visit, context);
    return answer;
}

typedef struct {
    const fsltrain_report *report;
    fsltrain_event event;
} telling;

static int call_listener(void *argument)
{
    telling *told = argument;
    told->event.context = told->report->context;
    return told->report->listen(&told->event);
}

static void tell(fsl_visit *visit, fsltrain_event event)
{
    if (!visit->report || !visit->report->listen) return;
    if (fsl_visit_call_host(visit, call_listener, &(telling){visit->report, event})) visit->is_stopped = true;
    visit->asked_at = fsl_now();
}

static void tell_lines(fsl_visit *visit)
{
    pthread_mutex_lock(&visit->queue_lock);
    fsl_queued_line *line = visit->first_line;
    visit->first_line = NULL;
    visit->next_line = &visit->first_line;
    pthread_mutex_unlock(&visit->queue_lock);
    for (fsl_queued_line *next; line; line = next) {
        int kind = line->level == FSL_LOG_WARNING ? FSLTRAIN_WARNING : FSLTRAIN_NOTE;
        tell(visit, (fsltrain_event){.kind = kind, .text = line->text});
        next = line->next;
        free(line);
    }
}

static bool may_go_on(void *object, fsl_error *err)
{
    fsl_visit *visit = ((fsl_object *)object)->visit;
    if (pthread_equal(pthread_self(), visit->thread)) {
        tell_lines(visit);
        if (fsl_now() - visit->asked_at >= SECONDS_BETWEEN_ASKING)
            tell(visit, (fsltrain_event){.kind = FSLTRAIN_WORKING});
    }
    if (!visit->is_stopped) return true;
    fsl_error_set(err, FSLTRAIN_STOPPED, "stopped by the caller");
    return false;
}

static void tell_step(void *object, const fsl_step_figures *step)
{
    fsl_visit *visit = ((fsl_object *)object)->visit;
    tell_lines(visit);
    tell(visit,
         (fsltrain_event){FSLTRAIN_STEP, NULL, step->step, step->loss, step->accuracy, step->lr, NULL});
}

void fsl_visit_begin(fsl_visit *visit, fsltrain_report *report)
{
    *visit = (fsl_visit){.report = report,
                         .thread = pthread_self(),
                         .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                         .next_line = &visit->first_line,
                         .asked_at = fsl_now()};
    take_thread(visit);
}

int fsl_visit_end(fsl_visit *visit, bool ok)
{
    fsl_object *object = visit->object;
    if (object) {
        pthread_mutex_unlock(&object->lock);
        object->users--;
    }
    tell_lines(visit);
    return_thread(visit);
    if (visit->report)
        snprintf(visit->report->message, sizeof visit->report->message, "%s", ok ? "" : visit->err.message);
    return ok ? FSLTRAIN_OK : visit->err.status;
}

/* Users in another process were threads of the parent, which will never leave. */
static bool join_users(fsl_object *object, fsl_error *err)
{
    pid_t process = getpid();
    if (object->gpu_process && object->gpu_process != process)
        return fsl_reject(err,
                          "this was opened on a GPU before the process forked, and CUDA cannot go on in a "
                          "child; open it after the fork, or spawn the process");
    uint64_t users = object->users, own = (uint64_t)process << 32;
    do {
        if ((uint32_t)users && users >> 32 != own >> 32)
            return fsl_reject(err, "this was in use when the process forked, so the child's copy may be half "
                                   "changed; open it again, or fork while no thread is using it");
    } while (!atomic_compare_exchange_weak(&object->users, &users, own | ((uint32_t)users + 1)));
    return true;
}

bool fsl_visit_enter(fsl_visit *visit, fsl_object *object)
{
    if (!join_users(object, &visit->err)) return false;
    if (pthread_mutex_lock(&object->lock) != 0) {
        object->users--;
        return fsl_reject(&visit->err, "a loss or a listener cannot use the object that called it; do that "
                                       "before or after the call");
    }
    visit->object = object;
    object->visit = visit;
    if (object->gpu_process) take_gpu(visit, object->gpu_context);
    return true;
}

static bool copy_settings(fsl_object *object, size_t *count, const char *const *settings, fsl_error *err)
{
    for (*count = 0; settings && settings[*count];)
        ++*count;
    object->settings = fsl_calloc(*count + 1, sizeof *object->settings, err);
    if (!object->settings) return false;
    for (size_t i = 0; i < *count; i++) {
        object->settings[i] = fsl_strdup(settings[i], err);
        if (!object->settings[i]) return false;
    }
    return true;
}

bool fsl_visit_open(fsl_visit *visit, fsl_object *object, fsl_config_loader *load, const char *config,
                    const char *const *settings)
{
    fsl_error *err = &visit->err;
    object->lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    object->monitor = (fsl_monitor){.may_go_on = may_go_on, .stepped = tell_step, .context = object};
    object->caller.monitor = &object->monitor;
    object->caller.input_folder = getcwd(object->folder, sizeof object->folder);
    if (!fsl_visit_enter(visit, object)) return false;
    take_gpu(visit, NULL);

    size_t count;
    if (!copy_settings(object, &count, settings, err)) return false;
    if (config) {
        object->config_path = fsl_strdup(config, err);
        if (!object->config_path) return false;
    }
    if (!load(&object->config, object->config_path, (const char *const *)object->settings, count, err))
        return false;
    if (!object->config.distributed) return true;
    return fsl_reject(err,
                      "%s: only the program shares a job among processes; run `fsltrain train` under mpirun",
                      fsl_config_where(&object->config, &object->config.distributed).text);
}

void fsl_visit_keep_gpu(fsl_visit *visit)
{
    fsl_object *object = visit->object;
    object->gpu_process = getpid();
    object->gpu_context = fsl_backend_swap_gpu_context(NULL);
    fsl_backend_swap_gpu_context(object->gpu_context);
}

void fsl_object_close(fsl_object *object, void (*close)(fsl_object *object))
{
    if (!object) return;
    fsl_visit visit;
    fsl_visit_begin(&visit, NULL);
    bool is_usable = fsl_visit_enter(&visit, object);
    if (is_usable && close) close(object);
    fsl_visit_end(&visit, is_usable);
    if (!is_usable) return;
    fsl_config_release(&object->config);
    for (char **setting = object->settings; setting && *setting; setting++)
        free(*setting);
    free(object->settings);
    free(object->config_path);
    free(object);
}
