#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "cli/frame.h"
#include "cli/processes.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "data/image/decoding.h"

static void prepare_streams(void)
{
    /* Were one of these closed, the next file opened would take its number and receive our messages. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
    /* A reader that has gone, or a limit on file size, must not end a run between two saves. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Whole lines, in order, where both streams go to one log. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    setvbuf(stderr, NULL, _IOLBF, 0);
}

/* Left alone, glibc raises its threshold at the first large free, and each decoding thread then keeps what
 * its largest image needed. */
static void return_large_blocks_at_once(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, FSL_DECODE_THREAD_BYTES / 2);
    mallopt(M_TRIM_THRESHOLD, FSL_DECODE_THREAD_BYTES);
#endif
}

int main(int argc, char **argv)
{
    prepare_streams();
    return_large_blocks_at_once();
    fsl_signals_install();
    fsl_json_use_our_allocator();
    fsl_error err = {0};
    bool ok = fsl_frame_run(argc, argv, &err);
    if (ok) ok = fsl_check_stdout(&err);
    if (!ok && fsl_processes_prints_error()) fsl_terminal_print_error(&err);
    return fsl_processes_leave(ok ? FSL_OK : err.status);
}
