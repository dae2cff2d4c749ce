/* A strict stand-in for a GPU, on which the CUDA back end's unchanged source runs. It is for tests only.
 *
 * It replaces the CUDA runtime, cuBLAS, NVML, NCCL and the execution of cuDNN's plans; the real cuDNN still
 * builds them. A broken rule is printed, and fails every later call as a fault on a card does.
 *
 *   cuDNN    a plan runs from its own description, in the types that it names, and rounds to TF32 where the
 *            engine would. Alignment and overlap are checked, and the workspace is filled with NaN.
 *   kernels  threads take turns on the CPU. A barrier that only some of them reach is an error.
 *   cuBLAS   column-major BLAS, with its arguments checked.
 *   NCCL     sums between real processes. All must give the same counts and types in the same order, and
 *            capture alike. The host may wait behind a sum only by polling.
 *   streams  work runs only when something waits for it.
 *   graphs   captured work keeps its arguments. A wait, an allocation, a copy from the host or an engine's
 *            first run spoils the capture.
 *   memory   the host cannot touch the device's, a kernel cannot be given a host pointer, and new memory
 *            holds NaN.
 *
 * Each opening of the device reads the environment:
 *   STANDIN_ORDER   "forward" runs threads and blocks upwards, and copies as late as their events allow;
 *                   "reverse" runs them downwards, and copies as early as it may
 *   STANDIN_CARD    the card that cuDNN plans for; h100 if unset
 *   STANDIN_CARDS   how many of them there are; 1 if unset
 *   STANDIN_FAILING the name of a call that fails
 *   STANDIN_NCCL    "missing", "breaks" to report a lost connection after some collectives, or "switched" to
 *                   say so if NVLS is left on
 *   STANDIN_MEMORY  the card's size, and STANDIN_HELD what another process holds of it
 *   STANDIN_CAPTURE "fails" to have cuDNN make a call that is illegal while a stream is captured
 *   STANDIN_NVML    "missing", or "container" to list this process under another number */
#ifndef FSL_TESTS_CUDA_STANDIN_H
#define FSL_TESTS_CUDA_STANDIN_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    /* Set by a test. */
    int failing_call;      /* the call that fails, counted from 1 */
    int plans_to_refuse;   /* cuDNN will not finalise the next so many execution plans */
    int engines_to_refuse; /* and calls the next so many executions unsupported */
    bool refuses_to_pin;   /* the host has no pinned memory to give */

    /* Counted since the device was opened. A call that sets up a cuDNN descriptor counts once for each kind
     * of descriptor and attribute. */
    int calls;
    const char *failed_call;
    int device_allocations, host_waits, pinned_copies, plans_built, graphs_built, graph_launches;
    int executions, tensor_core_executions;
    int varying_executions; /* on engines that are not deterministic */
    int last_engine;        /* the number of the engine that was last executed */
    int host_calls;         /* as `calls`, with every repeat */

    /* While a test sets `counts_traffic`: the bytes that each of our kernels loads, plus those that it
     * stores, with repeats counted once. It sees only `load` and `store` of vectors.cuh. */
    bool counts_traffic;
    size_t traffic_bytes;

    int live_graphs;
    int live_objects; /* allocations, streams, events, handles and descriptors */
    char violation[256];
} standin_state;

extern standin_state standin;

#define STANDIN_CONTEXT_BYTES ((size_t)300 << 20)

#endif
