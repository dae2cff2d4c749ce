#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"

static const struct {
    const char *name;
    int number;
    bool even_if_ignored; /* a shell makes its background jobs ignore SIGINT, though nobody asked for that */
} signals[] = {
    {"Ctrl-C", SIGINT, true},    {"SIGTERM", SIGTERM, true},  {"SIGHUP", SIGHUP, false},
    {"SIGUSR1", SIGUSR1, false}, {"SIGUSR2", SIGUSR2, false}, {"SIGXCPU", SIGXCPU, false},
    {"SIGALRM", SIGALRM, false},
};
static struct sigaction previous[FSL_COUNT(signals)];

static volatile sig_atomic_t requested;
static atomic_llong requested_at_ms;

void fsl_signals_end_now(int number)
{
    fsl_output_remove_unfinished();
    signal(number, SIG_DFL);
    kill(getpid(), number); /* not raise, since this thread may block it */
}

static void note_request(int number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
    if (!requested) {
        requested_at_ms = now_ms;
        requested = number;
    } else if (number == SIGINT && now_ms - requested_at_ms >= 1000) {
        /* The wait is there because tools such as timeout(1) send one request twice. */
        fsl_signals_end_now(number);
    }
}

static void handle(int number, void (*handler)(int), bool even_if_ignored, struct sigaction *old)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, NULL, old);
    if (even_if_ignored || old->sa_handler != SIG_IGN) sigaction(number, &action, NULL);
}

void fsl_signals_install(void)
{
    struct sigaction old;
    for (size_t i = 0; i < FSL_COUNT(signals); i++)
        handle(signals[i].number, fsl_signals_end_now, false, &old);
    handle(SIGQUIT, fsl_signals_end_now, false, &old);
}

void fsl_signals_catch(void)
{
    requested = 0;
    for (size_t i = 0; i < FSL_COUNT(signals); i++)
        handle(signals[i].number, note_request, signals[i].even_if_ignored, &previous[i]);
}

void fsl_signals_release(void)
{
    for (size_t i = 0; i < FSL_COUNT(signals); i++)
        sigaction(signals[i].number, &previous[i], NULL);
}

bool fsl_signals_check(fsl_error *err)
{
    int number = requested;
    for (size_t i = 0; number && i < FSL_COUNT(signals); i++)
        if (signals[i].number == number)
            fsl_error_set(err, FSL_SIGNALLED + number, "stopped by %s", signals[i].name);
    return !number;
}
