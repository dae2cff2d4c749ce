#include "backend/cpu/team.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "base/threads.h"

enum { LINE_BYTES = 64 };

/* Waking a thread takes tens of microseconds, so on an idle machine it pays to spin through most waits. On a
 * busy one the spinning is lost, so it is kept well below a scheduler's time slice. */
static double spin_seconds(void)
{
    const char *policy = getenv("OMP_WAIT_POLICY"); /* as people set it for PyTorch */
    return policy && strcasecmp(policy, "passive") == 0 ? 0 : 3e-4;
}

/* A counter that threads can wait for. */
typedef struct {
    _Alignas(LINE_BYTES) atomic_uint count;
    atomic_int sleepers;
    double spin_seconds; /* before a waiting thread sleeps */
} event;

typedef struct {
    _Alignas(LINE_BYTES) atomic_bool unclaimed; /* the part of this member's number */
    fsl_team *team;
    pthread_t thread; /* the first member is the caller, and has none */
} member;

struct fsl_team {
    event called, finished;
    _Alignas(LINE_BYTES) atomic_int unclaimed, unfinished;
    atomic_bool closing;
    int size, started;
    pid_t process; /* that has the helpers */

    /* A thread reads these only once it has claimed a part, and they last until every part is finished. */
    void (*work)(const void *job, int part);
    const void *job;

    member members[];
};

static void announce(event *self)
{
    self->count++;
    if (self->sleepers) syscall(SYS_futex, &self->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Returns once the count is no longer `seen`. */
static void await(event *self, unsigned seen)
{
    double bedtime = fsl_now() + self->spin_seconds;
    while (self->count == seen && fsl_now() < bedtime)
        relax();
    while (self->count == seen) {
        self->sleepers++;
        syscall(SYS_futex, &self->count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        self->sleepers--;
    }
}

static void take_parts(fsl_team *team, int own)
{
    for (int i = 0; i < team->size && team->unclaimed > 0; i++) {
        int part = (own + i) % team->size;
        atomic_bool *unclaimed = &team->members[part].unclaimed;
        if (!*unclaimed || !atomic_exchange(unclaimed, false)) continue;
        team->unclaimed--;
        team->work(team->job, part);
        if (--team->unfinished == 0) announce(&team->finished);
    }
}

static void *help(void *argument)
{
    member *self = argument;
    fsl_team *team = self->team;
    for (;;) {
        unsigned calls = team->called.count;
        if (team->closing) return NULL;
        take_parts(team, (int)(self - team->members));
        await(&team->called, calls);
    }
}

static bool start_helpers(fsl_team *team, fsl_error *err)
{
    team->process = getpid();
    team->called.sleepers = 0;
    for (team->started = 1; team->started < team->size; team->started++) {
        member *helper = &team->members[team->started];
        helper->team = team;
        if (!fsl_thread_start(&helper->thread, help, helper, err))
            return fsl_context(err, "threads is %d, but only %d could be started", team->size, team->started);
    }
    return true;
}

/* A fork leaves the helpers behind. The parts of any that cannot be replaced are taken by the others. */
static void replace_lost_helpers(fsl_team *team)
{
    fsl_error unused;
    if (team->process != getpid()) start_helpers(team, &unused);
}

void fsl_team_run(fsl_team *team, int parts, void (*work)(const void *job, int part), const void *job)
{
    assert(parts >= 1 && parts <= team->size);
    if (parts == 1) {
        work(job, 0);
        return;
    }
    replace_lost_helpers(team);
    unsigned finished = team->finished.count;
    team->work = work;
    team->job = job;
    team->unclaimed = parts;
    team->unfinished = parts;
    for (int part = parts - 1; part >= 0; part--)
        atomic_store_explicit(&team->members[part].unclaimed, true, memory_order_release);
    announce(&team->called);
    take_parts(team, 0);
    await(&team->finished, finished);
}

bool fsl_team_create(fsl_team **out, int threads, fsl_error *err)
{
    *out = NULL;
    size_t bytes = sizeof(fsl_team) + sizeof(member) * threads;
    fsl_team *team = fsl_alloc_aligned(bytes, LINE_BYTES, err);
    if (!team) return false;
    memset(team, 0, bytes);
    team->size = threads;
    team->called.spin_seconds = team->finished.spin_seconds = spin_seconds();
    if (!start_helpers(team, err)) {
        fsl_team_free(team);
        return false;
    }
    *out = team;
    return true;
}

void fsl_team_free(fsl_team *team)
{
    if (!team) return;
    team->closing = true;
    announce(&team->called);
    for (int i = 1; team->process == getpid() && i < team->started; i++)
        pthread_join(team->members[i].thread, NULL);
    free(team);
}
